#include "Support/AffineBuilder.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::pcf;

AffineExpr AffineBuilder::getExpr(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return builder.getAffineConstantExpr(*constant);
  symbols.insert(cast<Value>(index));
  return builder.getAffineSymbolExpr(llvm::find(symbols, cast<Value>(index)) -
                                     symbols.begin());
}

/// `sum + expr`, with all sums grouped from the left as the parser groups them.
/// IR then lowers the same whether or not it has been printed in between.
static AffineExpr addFromLeft(AffineExpr sum, AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return sum + expr;
  if (expr.getKind() == AffineExprKind::Add)
    return addFromLeft(addFromLeft(sum, binary.getLHS()), binary.getRHS());
  AffineExpr zero = getAffineConstantExpr(0, expr.getContext());
  return sum + getAffineBinaryOpExpr(expr.getKind(),
                                     addFromLeft(zero, binary.getLHS()),
                                     addFromLeft(zero, binary.getRHS()));
}

OpFoldResult AffineBuilder::build(AffineExpr expr, StringRef name) {
  // Simplifying spells out each `mod`, which is only worth it if terms cancel.
  auto countTerms = [](AffineExpr whole) {
    int64_t count = 0;
    whole.walk([&](AffineExpr) { ++count; });
    return count;
  };
  if (AffineExpr simpler = simplifyAffineExpr(expr, 0, symbols.size());
      countTerms(simpler) < countTerms(expr))
    expr = simpler;
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return builder.getIndexAttr(constant.getValue());
  auto map = AffineMap::get(
      0, symbols.size(), addFromLeft(builder.getAffineConstantExpr(0), expr));
  SmallVector<Value> operands(symbols.getArrayRef());
  affine::canonicalizeMapAndOperands(&map, &operands);
  Location place =
      name.empty() ? loc : NameLoc::get(builder.getStringAttr(name), loc);
  return builder.createOrFold<affine::AffineApplyOp>(place, map, operands);
}

Value AffineBuilder::buildValue(AffineExpr expr) {
  return getValueOrCreateConstantIndexOp(builder, loc, build(expr));
}

AffineExpr AffineBuilder::min(AffineExpr a, AffineExpr b) {
  Value first = buildValue(a);
  return getExpr(
      builder.createOrFold<arith::MinSIOp>(loc, first, buildValue(b)));
}

AffineExpr AffineBuilder::max(AffineExpr a, AffineExpr b) {
  Value first = buildValue(a);
  return getExpr(
      builder.createOrFold<arith::MaxSIOp>(loc, first, buildValue(b)));
}
