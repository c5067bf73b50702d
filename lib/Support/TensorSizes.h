// The sizes of tensors, in terms of what defines them.

#ifndef PCF_SUPPORT_TENSORSIZES_H
#define PCF_SUPPORT_TENSORSIZES_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::pcf {

/// The tensor whose shape `tensor` is bound to have, or null.
Value getShapeSource(Value tensor);

/// How a client of `deriveSize` spells the operands of an op.
struct SizeTerms {
  function_ref<AffineExpr(OpFoldResult)> index;
  function_ref<AffineExpr(Value shaped, int64_t dim)> size;
};

/// The one rule for sizes: a dimension of a tensor or memref in terms of the
/// operands of its op. Null for an argument, and for an op that has no rule.
AffineExpr deriveSize(Value shaped, int64_t dim, SizeTerms terms);

/// The dimensions of a slice that a value of `shape` lacks.
llvm::SmallBitVector getDroppedDims(ArrayRef<OpFoldResult> sizes,
                                    ArrayRef<int64_t> shape);

/// The sizes of `tensor`, in terms of what defines it and not of the tensor
/// itself wherever that is possible.
SmallVector<OpFoldResult> buildSizes(OpBuilder &builder, Location loc,
                                     Value tensor);

/// Whether the type of `shaped` has a size of 0.
bool hasNoElements(Value shaped);

/// An untied result of the given sizes.
ResultSpec getUntiedResult(OpBuilder &builder, Location loc, Type type,
                           ArrayRef<OpFoldResult> sizes);

/// A `tensor.empty` of the type and sizes of `tensor`.
Value buildEmptyLike(OpBuilder &builder, Location loc, Value tensor);

/// Replaces each `tensor.dim` of an op's result inside `root` with arithmetic
/// on that op's operands.
void resolveSizes(RewriterBase &rewriter, Operation *root);

} // namespace mlir::pcf

#endif // PCF_SUPPORT_TENSORSIZES_H
