// Each lane computes one short run of the result, reductions and all. Where
// that transposes an input, it takes a square, and so has runs on both sides.

#include "Analysis/ElementTypes.h"
#include "Analysis/Slide.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Plan.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

/// Whether a reduction gains by runs: no input has to be gathered for them, and
/// there are still enough lanes to fill the chip.
static bool reducesInRuns(const Problem &problem, unsigned innermost) {
  constexpr int64_t kResultsForEachUnit = 4096;
  linalg::LinalgOp root = problem.root;
  std::optional<Slide> slide = Slide::match(root);
  return problem.getExtent(getResultLoops(root)) >=
             kResultsForEachUnit * problem.target.getChip().computeUnits &&
         llvm::all_of(root.getDpsInputOperands(), [&](OpOperand *input) {
           return !root.getMatchingIndexingMap(input).isFunctionOfDim(
                      innermost) ||
                  getInnermostLoop(root, input) == innermost ||
                  (slide && slide->input == input);
         });
}

/// The elements of a run: as many as fill 16 bytes, if the rows are whole runs.
static int64_t chooseRunLength(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  if (problem.given.run)
    return *problem.given.run;
  std::optional<unsigned> innermost =
      getInnermostLoop(root, root.getDpsInitOperand(0));
  if (!innermost || problem.spills ||
      (root.getNumReductionLoops() && !reducesInRuns(problem, *innermost)))
    return 1;
  int64_t size = root.getStaticLoopRanges()[*innermost];
  // Sums are often wider than what is loaded.
  int64_t bytes = getElementBytes(
      (root.getNumReductionLoops() ? root->getOperand(0) : root->getResult(0))
          .getType());
  return ShapedType::isDynamic(size)
             ? 1
             : std::gcd(size, std::min<int64_t>(16 / bytes, 8));
}

/// The lanes that store one line of a transposed result.
constexpr int64_t kLanesInLine = 8;

constexpr int64_t kUsualWaves = 4;

/// The tile of an elementwise root whose input runs along another loop than its
/// result, if both have whole runs. Sets `waves` if it is open.
static std::optional<SmallVector<int64_t>>
findSquares(const Problem &problem, int64_t run,
            std::optional<int64_t> &waves) {
  linalg::LinalgOp root = problem.root;
  if (root.getNumReductionLoops() || run == 1 || problem.isTiled)
    return std::nullopt;
  unsigned along = getResultLoops(root).back();
  SmallVector<int64_t> sizes = root.getStaticLoopRanges(),
                       tile(sizes.size(), 1);
  for (OpOperand *input : root.getDpsInputOperands()) {
    std::optional<unsigned> across = getInnermostLoop(root, input);
    if (!across || across == along ||
        !root.getMatchingIndexingMap(input).isPermutation() ||
        sizes[*across] <= 0)
      continue;
    int64_t rows = std::gcd(sizes[*across], run);
    tile[along] = kLanesInLine * run;
    int64_t count = 2 * waves.value_or(kUsualWaves);
    do {
      count /= 2;
      tile[*across] =
          count * problem.target.getResources().lanes / kLanesInLine * rows;
    } while (!waves && count > 1 && problem.padsMuch(tile));
    if (rows > 1 && 2 * sizes[along] >= tile[along] &&
        2 * sizes[*across] >= tile[*across]) {
      waves = count;
      return tile;
    }
  }
  return std::nullopt;
}

FailureOr<Candidate> pcf::planParallel(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  MLIRContext *context = root.getContext();
  Resources resources = problem.target.getResources();
  SmallVector<unsigned> loops = getResultLoops(root);
  const PlanFields &given = problem.given;

  int64_t run = chooseRunLength(problem);
  SmallVector<int64_t> tile(root.getNumLoops(), 1);
  std::optional<int64_t> waves = problem.waves;
  if (given.waves)
    waves = llvm::product_of(given.waves.asArrayRef());
  if (given.tile) {
    tile.assign(given.tile.asArrayRef());
  } else if (auto squares = findSquares(problem, run, waves)) {
    tile = *squares;
  } else {
    problem.splitOverLoops(
        std::min(waves.value_or(kUsualWaves) * resources.lanes * run,
                 kMaxTileSize),
        loops, tile);
    // Tiles of several rows share those evenly.
    SmallVector<unsigned> spanned = getSpannedLoops(loops, tile);
    for (unsigned loop : ArrayRef(spanned).drop_back(!spanned.empty())) {
      int64_t extent = problem.getExtent(loop);
      tile[loop] = llvm::divideCeilSigned(
          extent, llvm::divideCeilSigned(extent, tile[loop]));
    }
  }
  constexpr int64_t kLongestRun = 16;
  int64_t row = loops.empty() ? 1 : tile[getSpannedLoops(loops, tile).back()];
  run = std::gcd(std::gcd(run, kLongestRun), row);
  if (run != given.run.value_or(run))
    return root.emitError() << "the plan's run of " << given.run.value_or(0)
                            << " must divide both " << kLongestRun
                            << " and the tile's rows of " << row;

  double elements = 1;
  for (unsigned loop : loops)
    elements *= static_cast<double>(tile[loop]);
  auto needed = static_cast<int64_t>(std::min(
      std::ceil(elements / static_cast<double>(resources.lanes * run)), 1e9));
  // A tile of such lines may have several rows for each lane.
  int64_t rows = 1;
  if (waves && needed % *waves == 0 && needed <= run * *waves &&
      row == kLanesInLine * run &&
      elements == real(needed * resources.lanes * run) &&
      !root.getNumReductionLoops() && getSpannedLoops(loops, tile).size() == 2)
    rows = std::exchange(needed, *waves) / *waves;
  if (needed > waves.value_or(resources.maxWaves) ||
      waves > resources.maxWaves || (problem.waves && waves != problem.waves))
    return root.emitError()
           << "the plan's tile needs " << needed
           << " waves, but the workgroup has "
           << std::min(problem.waves.value_or(waves.value_or(needed)),
                       resources.maxWaves)
           << "; choose a smaller tile";

  AffineExpr wave, lane, element;
  bindDims(context, wave, lane, element);
  Layout layout{
      {waves.value_or(needed), resources.lanes, run},
      AffineMap::get(3, 0, (wave * resources.lanes + lane) * run + element)};
  if (rows > 1) {
    AffineExpr thread = wave * resources.lanes + lane;
    layout = {
        {needed, resources.lanes, rows, run},
        AffineMap::get(4, 0,
                       (thread.floorDiv(kLanesInLine) * rows + element) * row +
                           thread % kLanesInLine * run +
                           getAffineDimExpr(3, context))};
  }
  constexpr int64_t kUsualRegisters = 64;
  PlanFields plan{.strategy = pcf_gpu::Strategy::Parallel,
                  .tile = DenseI64ArrayAttr::get(context, tile),
                  .waves =
                      DenseI64ArrayAttr::get(context, layout.domain[kWaveDim]),
                  .run = run,
                  .stages = 1,
                  .accumulator = pcf_gpu::LayoutAttr::get(context, layout)};
  CostParams params = problem.target.getCostParams();
  int64_t resident =
      resources.getOccupancy(layout.domain[kWaveDim], kUsualRegisters, 0);
  // This is the last resort, so its cost is compared with no other.
  return Candidate{
      plan,
      {.cycles = problem.memorySeconds * problem.target.getChip().clockHz /
                     params.memoryShare +
                 2 * params.latency,
       .split = given.split.value_or(1),
       .resident = resident,
       .streamK = given.streamK == kWholeChip
                      ? problem.target.getChip().computeUnits * resident
                      : given.streamK.value_or(0)}};
}
