#ifndef PCF_SUPPORT_INDEXPROVER_H
#define PCF_SUPPORT_INDEXPROVER_H

#include "pcf/Dialect/PCF/IR/PCF.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::pcf {

/// Compares index values by the arithmetic that defines them.
class IndexProver {
public:
  explicit IndexProver(MLIRContext *context) : context(context) {}

  /// `index` in terms of the values that no affine arithmetic defines.
  AffineExpr expand(OpFoldResult index);
  /// The size of a dimension of a tensor or memref.
  AffineExpr getSize(Value shaped, int64_t dim);
  /// The expressions that a size is the least of, unless it is clamped at zero.
  SmallVector<AffineExpr> getLimits(OpFoldResult index);

  /// What `expr` is sure to be a multiple of, whichever way its minima and
  /// maxima fall.
  int64_t getDivisor(AffineExpr expr);

  std::optional<int64_t> getConstant(AffineExpr expr) const;
  bool isEqual(AffineExpr lhs, AffineExpr rhs) const;
  bool isEqual(const Slice &lhs, const Slice &rhs);
  bool isAtLeast(AffineExpr lhs, AffineExpr rhs) const;
  /// Whether `expr` is evidently not negative.
  bool isNatural(AffineExpr expr) const;
  /// Whether two slices of one tensor have no element in common.
  bool areApart(const Slice &lhs, const Slice &rhs);
  AffineExpr simplify(AffineExpr expr) const;

  /// The indices, and the tensors with sizes, that `expr` is in terms of.
  SmallVector<Value> getValues(AffineExpr expr) const;
  /// Whether `expr` has a value in it that is defined inside `op`.
  bool variesIn(AffineExpr expr, Operation *op) const;
  /// Builds `expr` from its values, which must be at hand.
  OpFoldResult build(OpBuilder &builder, Location loc, AffineExpr expr) const;

private:
  AffineExpr expandDefinition(Value value);
  int64_t getDivisorOfChoices(Value value);
  SmallVector<AffineExpr> expandResults(AffineMap map, ValueRange operands);
  AffineExpr getSymbol(Value value, int64_t dim);

  MLIRContext *context;
  DenseMap<Value, AffineExpr> expanded;
  DenseMap<Value, int64_t> divisors;
  DenseMap<std::pair<Value, int64_t>, AffineExpr> sizes;
  /// Keyed by a value and -1, or by a shaped value and one of its dimensions.
  llvm::MapVector<std::pair<Value, int64_t>, AffineExpr> symbols;
};

} // namespace mlir::pcf

#endif // PCF_SUPPORT_INDEXPROVER_H
