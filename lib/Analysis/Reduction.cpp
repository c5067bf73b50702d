#include "Analysis/Reduction.h"
#include "Analysis/ElementTypes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pcf;
using vector::CombiningKind;

Value Reduction::Fold::build(OpBuilder &builder, Location loc, Value lhs,
                             Value rhs) const {
  return vector::makeArithReduction(builder, loc, kind, lhs, rhs);
}

bool Reduction::Fold::ignores(OpFoldResult scalar) const {
  return dyn_cast_if_present<Attribute>(scalar) == neutral;
}

Operation *pcf::findCombiner(linalg::LinalgOp op, unsigned result) {
  Value sum = op.getRegionOutputArgs()[result];
  Value next = op.getBlock()->getTerminator()->getOperand(result);
  return sum.hasOneUse() && next.hasOneUse() &&
                 *sum.user_begin() == next.getDefiningOp()
             ? next.getDefiningOp()
             : nullptr;
}

static std::optional<Reduction::Fold> matchFold(linalg::LinalgOp op,
                                                unsigned result) {
  Value sum = op.getRegionOutputArgs()[result];
  Operation *combiner = findCombiner(op, result);
  if (!combiner || !sum.getType().isIntOrFloat() || isSmallFloat(sum.getType()))
    return std::nullopt;
  // Only a negative zero leaves every number as it is.
  if (auto fma = dyn_cast<math::FmaOp>(combiner);
      isa<arith::AddFOp>(combiner) || (fma && fma.getC() == sum))
    return {{CombiningKind::ADD, FloatAttr::get(sum.getType(), -0.0)}};
  std::optional<CombiningKind> kind = linalg::getCombinerOpKind(combiner);
  std::optional<TypedAttr> neutral = arith::getNeutralElement(combiner);
  if (!kind || !neutral)
    return std::nullopt;
  return {{*kind, *neutral}};
}

Value pcf::getFoldedTerm(linalg::LinalgOp op, unsigned result) {
  Operation *combiner = findCombiner(op, result);
  bool isSumFirst = combiner->getOperand(0) == op.getRegionOutputArgs()[result];
  return combiner->getOperand(isSumFirst ? 1 : 0);
}

bool pcf::isPlainReduction(linalg::LinalgOp op) {
  return op.hasPureTensorSemantics() && op.getNumReductionLoops() &&
         op.hasOnlyProjectedPermutations() && op->getNumResults() &&
         llvm::all_equal(ArrayRef<AffineMap>(op.getIndexingMapsArray())
                             .take_back(op->getNumResults()));
}

std::optional<Reduction> Reduction::match(linalg::LinalgOp op) {
  if (!isPlainReduction(op))
    return std::nullopt;
  Reduction reduction;
  for (unsigned result : llvm::seq(op->getNumResults())) {
    std::optional<Fold> fold = matchFold(op, result);
    if (!fold)
      return std::nullopt;
    reduction.folds.push_back(*fold);
  }
  return reduction;
}
