// A team of threads takes each row, and holds it in registers if it can.

#include "Analysis/Kernels.h"
#include "Codegen/Plan/Plan.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kUsualWaves = 4, kLongestRun = 8;

bool pcf::suitsRows(linalg::LinalgOp root, ArrayRef<unsigned> columns,
                    const Target &target) {
  SmallVector<int64_t> sizes = root.getStaticLoopRanges();
  auto loops = llvm::filter_to_vector(
      getResultLoops(root), [&](unsigned loop) { return sizes[loop] != 1; });
  if (llvm::is_contained(sizes, 0) || loops.back() != columns.back() ||
      llvm::any_of(columns.drop_front(), [&](unsigned loop) {
        return ShapedType::isDynamic(sizes[loop]);
      }))
    return false;
  double rows = 1, length = 1;
  for (unsigned loop : loops)
    (llvm::is_contained(columns, loop) ? length : rows) *=
        real(ShapedType::isStatic(sizes[loop]) ? sizes[loop] : kAssumedSize);
  // A few long rows are better split over workgroups, in several kernels.
  Resources resources = target.getResources();
  return length <=
             real(kMaxHeldElements * resources.maxWaves * resources.lanes) ||
         rows >= real(target.getChip().computeUnits) / 2;
}

/// The root's loops on which the first inner reduction has its own.
static SmallVector<unsigned> findColumns(linalg::LinalgOp root) {
  SmallVector<unsigned> columns;
  for (auto [op, map] : getInnerReductions(root))
    if (columns.empty())
      for (unsigned loop : getReductionLoops(op))
        if (auto column = dyn_cast<AffineDimExpr>(map.getResult(loop)))
          columns.push_back(column.getPosition());
  return columns;
}

FailureOr<Candidate> pcf::planRows(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  Resources resources = problem.target.getResources();
  SmallVector<unsigned> columns = findColumns(root);
  if (columns.empty() || root.getNumReductionLoops())
    return root.emitError(
        "cannot use the rows strategy: the op needs no reduction of its own "
        "rows; leave the strategy to the planner");
  auto rows = llvm::filter_to_vector(getResultLoops(root), [&](unsigned loop) {
    return !llvm::is_contained(columns, loop);
  });
  int64_t length = problem.getExtent(columns),
          inner = problem.sizes[columns.back()];
  int64_t longest =
      ShapedType::isStatic(inner) ? std::gcd(inner, kLongestRun) : 1;
  int64_t run = given.run.value_or(longest);

  // The fewest threads that hold a row, or more while the chip has room.
  int64_t most = resources.maxWaves * resources.lanes,
          runs = llvm::divideCeilSigned(length, run);
  int64_t held = std::max<int64_t>(
      kMaxHeldElements / std::max<int64_t>(run, 2) >> problem.spills, 1);
  int64_t team = 1;
  while (
      team < most && team < runs &&
      (team * held < runs || team * run < resources.lanes ||
       team * problem.getExtent(rows) < problem.target.getChip().computeUnits *
                                            kUsualWaves * resources.lanes))
    team *= 2;
  if (given.threads)
    team = given.threads[columns.back()];
  // Teams share nothing, and small workgroups leave less of a tail.
  constexpr int64_t kGroupWaves = 2;
  int64_t waves =
      given.waves
          ? llvm::product_of(given.waves.asArrayRef())
          : llvm::divideCeilSigned(
                std::clamp(team * problem.getExtent(rows), team,
                           std::max(team, kGroupWaves * resources.lanes)),
                resources.lanes);
  waves = given.waves ? waves : static_cast<int64_t>(llvm::PowerOf2Ceil(waves));
  int64_t threads = waves * resources.lanes;
  if (!llvm::isPowerOf2_64(team) || threads % team ||
      waves > resources.maxWaves || longest % run)
    return root.emitError() << "the plan's threads of a row must be a power of "
                               "two that divides the workgroup's at most "
                            << most << ", and its run must divide " << longest;

  SmallVector<int64_t> tile(root.getNumLoops(), 1),
      along(root.getNumLoops(), 1);
  problem.splitOverLoops(threads / team, rows, tile);
  for (unsigned loop : columns)
    tile[loop] = 0;
  along[columns.back()] = team;
  if (given.tile && given.tile.asArrayRef() != ArrayRef(tile))
    return root.emitError()
           << "the plan's tile follows from its threads and waves, as ["
           << ArrayRef(tile) << "]; leave it out";

  Builder builder(root.getContext());
  AffineExpr wave, lane, element;
  bindDims(builder.getContext(), wave, lane, element);
  AffineExpr thread = wave * resources.lanes + lane;
  Layout layout{
      {waves, resources.lanes, run},
      AffineMap::get(3, 0,
                     {thread.floorDiv(team), thread % team * run + element},
                     builder.getContext())};
  return Candidate{
      {.strategy = pcf_gpu::Strategy::Rows,
       .tile = builder.getDenseI64ArrayAttr(tile),
       .waves = builder.getDenseI64ArrayAttr(waves),
       .threads = builder.getDenseI64ArrayAttr(along),
       .run = run,
       .stages = 1,
       .accumulator = pcf_gpu::LayoutAttr::get(builder.getContext(), layout)},
      {.split = 1, .resident = resources.getOccupancy(waves, 0, 0)}};
}
