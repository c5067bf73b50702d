// Each lane computes one short run of the result, reductions and all.

#include "Analysis/Functions.h"
#include "Codegen/Plan/Plan.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

/// The elements of a run: as many as fill 16 bytes, if the rows are whole runs.
static int64_t chooseRunLength(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  if (problem.given.run)
    return *problem.given.run;
  std::optional<unsigned> innermost =
      getInnermostLoop(root, root.getDpsInitOperand(0));
  if (!innermost || root.getNumReductionLoops() || problem.spills)
    return 1;
  int64_t size = root.getStaticLoopRanges()[*innermost];
  int64_t bytes = getElementBytes(root->getResult(0).getType());
  return ShapedType::isDynamic(size)
             ? 1
             : std::gcd(size, std::min<int64_t>(16 / bytes, 8));
}

FailureOr<Candidate> pcf::planParallel(const Problem &problem) {
  constexpr int64_t kUsualWaves = 4;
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
  if (given.tile)
    tile.assign(given.tile.asArrayRef());
  else
    problem.spread(std::min(waves.value_or(kUsualWaves) * resources.lanes * run,
                            kMaxTileSize),
                   loops, tile);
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
  constexpr int64_t kUsualRegisters = 64;
  PlanFields plan{.strategy = pcf_gpu::Strategy::Parallel,
                  .tile = DenseI64ArrayAttr::get(context, tile),
                  .waves = DenseI64ArrayAttr::get(context, layout.domain[0]),
                  .run = run,
                  .stages = 1,
                  .accumulator = pcf_gpu::LayoutAttr::get(context, layout)};
  // This is the last resort, so its cost is compared with no other.
  return Candidate{plan,
                   {.split = given.split.value_or(1),
                    .resident = resources.countResident(layout.domain[0],
                                                        kUsualRegisters, 0)}};
}
