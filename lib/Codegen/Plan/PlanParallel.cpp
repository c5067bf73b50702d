// Each lane computes one short run of the result, reductions and all.

#include "Analysis/Functions.h"
#include "Codegen/Plan/Plan.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PlanAttr;

/// The elements of a run: as many as fill 16 bytes, if the rows are whole runs.
static int64_t chooseRunLength(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  if (pcf_gpu::LayoutAttr given = problem.given.getAccumulator())
    return std::gcd<int64_t>(given.getValue().domain.back(), 8);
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

FailureOr<PlanAttr> pcf::planParallel(const Problem &problem) {
  constexpr int64_t kUsualWaves = 4;
  linalg::LinalgOp root = problem.root;
  MLIRContext *context = root.getContext();
  Resources resources = problem.target.getResources();
  SmallVector<unsigned> loops = getResultLoops(root);
  PlanAttr given = problem.given;
  if (given.getInstruction() || given.getStages().value_or(1) != 1)
    return root.emitError("a parallel plan has no instruction and one stage");

  int64_t run = chooseRunLength(problem);
  SmallVector<int64_t> tile(root.getNumLoops(), 1);
  std::optional<int64_t> waves = problem.waves;
  if (given.getWaves())
    waves = llvm::product_of(given.getWaves().asArrayRef());
  if (given.getTile())
    tile.assign(given.getTile().asArrayRef());
  else
    problem.spread(std::min(waves.value_or(kUsualWaves) * resources.lanes * run,
                            kMaxTileSize),
                   loops, tile);
  if (!loops.empty())
    run = std::gcd(run, tile[getSpannedLoops(loops, tile).back()]);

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
  return PlanAttr::get(context, pcf_gpu::Strategy::Parallel,
                       DenseI64ArrayAttr::get(context, tile),
                       DenseI64ArrayAttr::get(context, layout.domain.front()),
                       {}, 1, {}, pcf_gpu::LayoutAttr::get(context, layout));
}
