// Refuses roots, and fields of plans, that cannot work.

#include "Analysis/Reduction.h"
#include "Codegen/Plan/Plan.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Strategy;

static LogicalResult checkRoot(linalg::LinalgOp root) {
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
  return success();
}

static LogicalResult checkStreamK(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  if (given.streamK < kWholeChip || given.streamK > kMaxGridWidth)
    return root.emitError()
           << "the plan's stream_k is " << given.streamK.value_or(0)
           << ", but must be from 0 to " << kMaxGridWidth;
  if (!Reduction::match(root) || !root.getNumReductionLoops() ||
      given.strategy == Strategy::Rows)
    return root.emitError("cannot use Stream-K for this op: it does not fold "
                          "terms in with one associative op; leave it out");
  if (given.split > 1 ||
      given.workgroups.value_or(problem.options.workgroups.value_or(0)))
    return root.emitError("Stream-K has its own parts and its own grid; leave "
                          "out the split and the persistent grid");
  if (problem.isTiled &&
      (!given.tile || !problem.isAlone ||
       llvm::any_of(getResultLoops(root), [&](unsigned loop) {
         return ShapedType::isDynamic(problem.sizes[loop]) ||
                problem.sizes[loop] > given.tile[loop];
       })))
    return root.emitError("cannot use Stream-K in a loop that the caller has "
                          "tiled; leave out one of the two");
  return success();
}

LogicalResult pcf::checkGiven(const Problem &problem) {
  if (failed(checkRoot(problem.root)))
    return failure();
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  auto isSize = [](int64_t size) { return size >= 1 && size <= kMaxTileSize; };
  for (auto [name, list, least] : {std::tuple("tile", given.tile, 0),
                                   std::tuple("threads", given.threads, 1)})
    if (list && (list.size() != root.getNumLoops() ||
                 llvm::any_of(list.asArrayRef(), [least = least](int64_t size) {
                   return size < least || size > kMaxTileSize;
                 })))
      return root.emitError()
             << "the plan's " << name << " needs " << root.getNumLoops()
             << " sizes, one for each loop, from " << least << " to "
             << kMaxTileSize << ", but is [" << list.asArrayRef() << "]";
  if (given.waves && (given.waves.empty() || given.waves.size() > 2 ||
                      !llvm::all_of(given.waves.asArrayRef(), isSize)))
    return root.emitError()
           << "the plan's waves must be one or two positive numbers, but are ["
           << given.waves.asArrayRef() << "]";
  for (auto [name, number] :
       {std::pair("run", given.run), std::pair("band", given.band),
        std::pair("split", given.split), std::pair("stages", given.stages)})
    if (number && !isSize(*number))
      return root.emitError() << "the plan's " << name << " is " << *number
                              << ", but must be from 1 to " << kMaxTileSize;
  if (given.workgroups.value_or(0) < 0 || given.workgroups > kMaxGridWidth)
    return root.emitError()
           << "the plan's workgroups are " << given.workgroups.value_or(0)
           << ", but must be from 0 to " << kMaxGridWidth;
  if (given.streamK.value_or(0) && failed(checkStreamK(problem)))
    return failure();
  if (given.split.value_or(1) == 1)
    return success();
  if (!Reduction::match(root) && !root->hasAttr(pcf_gpu::kAttentionAttr))
    return root.emitError("cannot split this op: its terms cannot be taken in "
                          "another order; leave out the split");
  if (problem.isTiled && llvm::any_of(getResultLoops(root), [&](unsigned loop) {
        return ShapedType::isDynamic(problem.sizes[loop]);
      }))
    return root.emitError("cannot split this op: its tile has no bound to size "
                          "a workspace by; tile by constant sizes");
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

LogicalResult pcf::checkKept(const Problem &problem, const PlanFields &plan) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  if (given.strategy && given.strategy != plan.strategy)
    return root.emitError()
           << "the plan's strategy must be "
           << stringifyStrategy(plan.strategy.value_or(Strategy::Parallel))
           << " here; leave it out";
  if (!agrees(given.promotions, plan.promotions) ||
      !agrees(given.accumulator, plan.accumulator))
    return root.emitError(
        "the plan's layouts do not follow from its other fields on this "
        "target; leave out 'promotions' and 'accumulator'");
  if ((given.threads && !plan.threads) || (given.run && !plan.run) ||
      ((given.instruction || given.band) && !plan.instruction) ||
      given.stages.value_or(1) > plan.stages)
    return root.emitError()
           << "the plan has a field that is not for "
           << stringifyStrategy(plan.strategy.value_or(Strategy::Parallel))
           << ": only matrix and attention have an instruction, a band and "
              "several stages, only reduce and rows have threads, and matrix "
              "has no run";

  // In a whole plan they are the planner's own, and follow any edit.
  if (!given.isWhole() && ((given.copies && given.copies != plan.copies) ||
                           (given.schedule && given.schedule != plan.schedule)))
    return root.emitError(
        "the plan's copies or schedule do not follow from its other fields on "
        "this target; leave them out, and give 'stages'");
  SmallVector<int64_t> promoted;
  if (plan.promotions)
    for (auto promotion : plan.promotions.getAsRange<pcf_gpu::PromotionAttr>())
      promoted.push_back(promotion.getInput());
  llvm::sort(promoted);
  if (given.promote &&
      !std::ranges::is_permutation(given.promote.asArrayRef(), promoted))
    return root.emitError()
           << "the plan's promote is [" << given.promote.asArrayRef()
           << "], but its strategy takes the inputs [" << ArrayRef(promoted)
           << "] through LDS; list those, or leave it out";
  return success();
}
