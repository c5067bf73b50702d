// Chooses each root's strategy, and holds what the strategies' planners share.

#include "Codegen/Plan/Plan.h"

#include "Analysis/Functions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PlanAttr;
using pcf_gpu::Strategy;

FailureOr<PlanOptions>
PlanOptions::parse(StringRef tile, StringRef strategy,
                   function_ref<InFlightDiagnostic()> emitError) {
  PlanOptions options;
  if (!tile.empty()) {
    auto parts = llvm::to_vector(llvm::split(tile, 'x'));
    std::array<int64_t, 3> sizes{};
    bool valid = parts.size() == sizes.size();
    for (auto [part, size] : llvm::zip(parts, sizes))
      valid = valid && !part.getAsInteger(10, size) && size >= 1 &&
              size <= kMaxTileSize;
    if (!valid)
      return emitError() << "invalid tile '" << tile
                         << "'; write MxNxK, such as 128x128x32, "
                         << "with sizes from 1 to the limit of "
                         << kMaxTileSize;
    options.tile = sizes;
  }
  options.strategy = pcf_gpu::symbolizeStrategy(strategy);
  if (!strategy.empty() && !options.strategy)
    return emitError() << "unknown strategy '" << strategy
                       << "'; choose matrix, reduce or parallel";
  return options;
}

int64_t Problem::getExtent(ArrayRef<unsigned> loops) const {
  constexpr int64_t kAssumedSize = 4096;
  constexpr double kMaxExtent = 1e15;
  double extent = 1;
  for (unsigned loop : loops)
    extent *= static_cast<double>(
        ShapedType::isDynamic(sizes[loop]) ? kAssumedSize : sizes[loop]);
  return static_cast<int64_t>(std::clamp(extent, 1.0, kMaxExtent));
}

void Problem::spread(int64_t extent, ArrayRef<unsigned> loops,
                     MutableArrayRef<int64_t> tile) const {
  for (unsigned loop : llvm::reverse(loops)) {
    tile[loop] = std::min(extent, getExtent(loop));
    extent /= tile[loop];
  }
}

SmallVector<int64_t> pcf::getLoopBounds(linalg::LinalgOp op) {
  SmallVector<int64_t> bounds = op.getStaticLoopRanges();
  for (auto [loop, bound] : llvm::enumerate(bounds)) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(loop, dims);
    for (auto [operand, dim] : dims) {
      if (ShapedType::isStatic(bound))
        break;
      bound = ValueBoundsConstraintSet::computeConstantBound(
                  presburger::BoundType::UB, {operand, dim}, nullptr,
                  /*closedUB=*/true)
                  .value_or(ShapedType::kDynamic);
    }
  }
  return bounds;
}

SmallVector<unsigned> pcf::getResultLoops(linalg::LinalgOp op) {
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  return llvm::map_to_vector(
      llvm::seq(map.getNumResults()),
      [&](unsigned position) { return map.getDimPosition(position); });
}

SmallVector<unsigned> pcf::getSpannedLoops(ArrayRef<unsigned> loops,
                                           ArrayRef<int64_t> tile) {
  auto spanned = llvm::filter_to_vector(
      loops, [&](unsigned loop) { return tile[loop] > 1; });
  return spanned.empty() ? llvm::to_vector(loops.take_back()) : spanned;
}

int64_t pcf::getRunLimit(ArrayRef<unsigned> loops, ArrayRef<int64_t> tile,
                         int64_t limit) {
  SmallVector<unsigned> spanned = getSpannedLoops(loops, tile);
  return spanned.size() > 1 ? std::gcd(tile[spanned.back()], limit) : limit;
}

static LogicalResult checkRoot(linalg::LinalgOp root, PlanAttr given) {
  for (OpOperand &init : root.getDpsInitsMutable()) {
    AffineMap map = root.getMatchingIndexingMap(&init);
    bool isPlain = map.isProjectedPermutation();
    for (auto [loop, kind] : llvm::enumerate(root.getIteratorTypesArray()))
      isPlain &=
          map.isFunctionOfDim(loop) == (kind == utils::IteratorType::parallel);
    if (!isPlain)
      return root.emitError()
             << "cannot compile a result indexed by " << AffineMapAttr::get(map)
             << "; index it by each parallel loop once, and by no reduction";
  }
  for (Operation &nested : *root.getBlock())
    if (!llvm::all_of(nested.getResultTypes(),
                      [](Type type) { return type.isIntOrIndexOrFloat(); }))
      return nested.emitError(
          "cannot compile a linalg body that computes more than scalars");
  auto isSize = [](int64_t size) { return size >= 1 && size <= kMaxTileSize; };
  if (DenseI64ArrayAttr tile = given.getTile();
      tile && (tile.size() != root.getNumLoops() ||
               !llvm::all_of(tile.asArrayRef(), isSize)))
    return root.emitError()
           << "the plan's tile needs " << root.getNumLoops()
           << " sizes, one for each loop, from 1 to " << kMaxTileSize;
  if (given.getWaves() && !llvm::all_of(given.getWaves().asArrayRef(), isSize))
    return root.emitError("the plan's waves must be positive");
  return success();
}

/// Whether layouts that were given, if any, are the planned ones. Printing and
/// parsing regroups their sums.
static bool agrees(Attribute given, Attribute planned) {
  AttrTypeReplacer simplifier;
  simplifier.addReplacement([](pcf_gpu::LayoutAttr attribute) {
    Layout layout = attribute.getValue();
    layout.map = simplifyAffineMap(layout.map);
    return pcf_gpu::LayoutAttr::get(attribute.getContext(), layout);
  });
  return !given || given == planned ||
         (planned && simplifier.replace(given) == simplifier.replace(planned));
}

static FailureOr<PlanAttr> planRoot(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  PlanAttr given = problem.given;
  if (failed(checkRoot(root, given)))
    return failure();
  std::optional<Contraction> contraction = Contraction::match(root);
  std::optional<Strategy> strategy = given.getStrategy();
  if (!strategy && contraction)
    strategy =
        given.getInstruction() ? Strategy::Matrix : problem.options.strategy;

  std::optional<std::string> obstacle =
      "it is not a sum of products of two inputs";
  if (contraction)
    obstacle = findMatrixObstacle(problem, *contraction);
  if (strategy == Strategy::Matrix && obstacle)
    return root.emitError() << "cannot use the matrix strategy: " << *obstacle
                            << "; leave the strategy to the planner";
  if (strategy == Strategy::Reduce)
    return root.emitError(
        "the reduce strategy is not available; choose matrix or parallel");
  if (!strategy && contraction && obstacle && !contraction->rows.empty() &&
      !contraction->columns.empty())
    emitWarning(root.getLoc())
        << "this contraction runs without matrix instructions: " << *obstacle;

  FailureOr<PlanAttr> plan =
      contraction && !obstacle && strategy != Strategy::Parallel
          ? planMatrix(problem, *contraction)
          : planParallel(problem);
  if (failed(plan))
    return failure();
  if (!agrees(given.getPromotions(), plan->getPromotions()) ||
      !agrees(given.getAccumulator(), plan->getAccumulator()))
    return root.emitError(
        "the plan's layouts do not follow from its other fields on this "
        "target; leave out 'promotions' and 'accumulator'");
  return plan;
}

LogicalResult pcf::planKernels(func::FuncOp function, const Target &target,
                               const PlanOptions &options) {
  unsigned kernel = 0;
  for (Operation &op : function.front()) {
    if (!isa<scf::ForallOp, ParallelOpInterface>(op) && !pcf_gpu::getPlan(&op))
      continue;
    int64_t spills =
        llvm::count(options.fallbacks, getKernelName(function, kernel++));
    SmallVector<linalg::LinalgOp> roots;
    if (auto forall = dyn_cast<scf::ForallOp>(op))
      roots = llvm::filter_to_vector(forall.getOps<linalg::LinalgOp>(),
                                     pcf_gpu::getPlan);
    else if (auto root = dyn_cast<linalg::LinalgOp>(op))
      roots.push_back(root);

    // The roots of one loop share its waves, and a contraction chooses them.
    std::stable_partition(roots.begin(), roots.end(),
                          [](linalg::LinalgOp root) {
                            return Contraction::match(root).has_value();
                          });
    std::optional<int64_t> waves;
    for (linalg::LinalgOp root : roots) {
      FailureOr<PlanAttr> plan =
          planRoot({root, target, options, pcf_gpu::getPlan(root),
                    getLoopBounds(root), root != &op, waves, spills});
      if (failed(plan))
        return failure();
      pcf_gpu::setPlan(root, *plan);
      waves = llvm::product_of(plan->getWaves().asArrayRef());
    }
  }
  return success();
}
