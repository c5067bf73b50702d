#ifndef PCF_SUPPORT_AFFINEBUILDER_H
#define PCF_SUPPORT_AFFINEBUILDER_H

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pcf {

/// Index arithmetic as affine expressions whose symbols are values. Only what
/// is asked for in the end is built.
class AffineBuilder {
public:
  AffineBuilder(OpBuilder &builder, Location loc)
      : builder(builder), loc(loc) {}

  AffineExpr getExpr(OpFoldResult index);
  /// Builds an expression that has no dimensions. IR can be printed with the
  /// name.
  OpFoldResult build(AffineExpr expr, StringRef name = {});
  Value buildValue(AffineExpr expr);
  Value buildValue(int64_t number) { return buildValue(getConstant(number)); }

  AffineExpr getConstant(int64_t number) {
    return builder.getAffineConstantExpr(number);
  }
  /// These build their result at once, and give its symbol.
  AffineExpr settle(AffineExpr expr) { return getExpr(build(expr)); }
  AffineExpr min(AffineExpr a, AffineExpr b);
  AffineExpr max(AffineExpr a, AffineExpr b);

protected:
  OpBuilder &builder;
  Location loc;
  SetVector<Value> symbols;
};

} // namespace mlir::pcf

#endif // PCF_SUPPORT_AFFINEBUILDER_H
