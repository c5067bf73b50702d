#include "Codegen/Form/Loops.h"

#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::pcf;

/// Has the body scale its ids itself, and gives their counts. Upstream's
/// function for this builds invalid IR when only some bounds are dynamic.
static SmallVector<OpFoldResult> rescaleIds(RewriterBase &rewriter,
                                            LoopLikeOpInterface loop) {
  VectorEvaluator math(rewriter, loop.getLoc());
  SmallVector<OpFoldResult> counts;
  for (auto [lower, upper, step, id] : llvm::zip_equal(
           *loop.getLoopLowerBounds(), *loop.getLoopUpperBounds(),
           *loop.getLoopSteps(), *loop.getLoopInductionVars())) {
    AffineExpr first = math.getExpr(lower), stride = math.getExpr(step);
    rewriter.setInsertionPoint(loop);
    counts.push_back(math.build((math.getExpr(upper) - first).ceilDiv(stride)));
    rewriter.setInsertionPointToStart(id.getParentBlock());
    Value scaled = math.buildValue(first + math.getExpr(id) * stride);
    rewriter.replaceAllUsesExcept(id, scaled, scaled.getDefiningOp());
  }
  rewriter.setInsertionPoint(loop);
  return counts;
}

void pcf::normalizeLoop(RewriterBase &rewriter, scf::ForallOp forall) {
  if (forall.isNormalized())
    return;
  auto [staticCounts, dynamicCounts] =
      decomposeMixedValues(rescaleIds(rewriter, forall));
  forall.getDynamicLowerBoundMutable().clear();
  forall.getDynamicStepMutable().clear();
  forall.getDynamicUpperBoundMutable().assign(dynamicCounts);
  forall.setStaticLowerBound(SmallVector<int64_t>(staticCounts.size(), 0));
  forall.setStaticStep(SmallVector<int64_t>(staticCounts.size(), 1));
  forall.setStaticUpperBound(staticCounts);
}

void pcf::normalizeLoop(RewriterBase &rewriter, scf::ForOp loop) {
  if (!loop.getStep().getType().isIndex() || loop.getUnsignedCmp() ||
      (isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep())))
    return;
  Location loc = loop.getLoc();
  OpFoldResult count = rescaleIds(rewriter, loop).front();
  loop.setUpperBound(getValueOrCreateConstantIndexOp(rewriter, loc, count));
  loop.setLowerBound(arith::ConstantIndexOp::create(rewriter, loc, 0));
  loop.setStep(arith::ConstantIndexOp::create(rewriter, loc, 1));
}
