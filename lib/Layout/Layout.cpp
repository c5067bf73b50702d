#include "pcf/Layout/Layout.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::pcf;

int64_t pcf::evaluate(AffineExpr expr, ArrayRef<int64_t> dims,
                      ArrayRef<int64_t> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t lhs = evaluate(binary.getLHS(), dims, symbols);
  int64_t rhs = evaluate(binary.getRHS(), dims, symbols);
  if (expr.getKind() == AffineExprKind::Add)
    return static_cast<int64_t>(static_cast<uint64_t>(lhs) + rhs);
  if (expr.getKind() == AffineExprKind::Mul)
    return static_cast<int64_t>(static_cast<uint64_t>(lhs) * rhs);
  // Affine division by less than one is undefined, so any value will do.
  rhs = std::max<int64_t>(rhs, 1);
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(lhs, rhs);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(lhs, rhs)
             : llvm::divideCeilSigned(lhs, rhs);
}

int64_t Layout::applySwizzle(int64_t offset) const {
  int64_t result = offset;
  for (auto [bit, flipped] : llvm::enumerate(swizzle))
    if (offset >> bit & 1)
      result ^= flipped;
  return result;
}

SmallVector<int64_t> Layout::at(ArrayRef<int64_t> point) const {
  SmallVector<int64_t> result;
  for (AffineExpr expr : map.getResults())
    result.push_back(evaluate(expr, point));
  result.back() = applySwizzle(result.back());
  return result;
}

SmallVector<AffineExpr> Layout::at(ArrayRef<AffineExpr> point) const {
  SmallVector<AffineExpr> result;
  for (AffineExpr expr : map.getResults())
    result.push_back(expr.replaceDims(point));
  return result;
}

SmallVector<int64_t> Layout::getStep(unsigned dim) const {
  SmallVector<int64_t> point(domain.size(), 0);
  SmallVector<int64_t> first = at(point);
  point[dim] = 1;
  SmallVector<int64_t> step = at(point);
  for (auto [to, from] : llvm::zip_equal(step, first))
    to -= from;
  return step;
}

int64_t Layout::getSize() const { return computeProduct(domain); }
