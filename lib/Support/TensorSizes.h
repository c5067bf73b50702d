// The sizes of tensors, in terms of what defines them.

#ifndef PCF_SUPPORT_TENSORSIZES_H
#define PCF_SUPPORT_TENSORSIZES_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::pcf {

/// The tensor whose shape `tensor` is bound to have, or null.
Value getShapeSource(Value tensor);

/// The sizes of `tensor`, in terms of what defines it and not of the tensor
/// itself wherever that is possible.
SmallVector<OpFoldResult> buildSizes(OpBuilder &builder, Location loc,
                                     Value tensor);

/// An untied result of the given sizes.
ResultSpec getUntiedResult(OpBuilder &builder, Location loc, Type type,
                           ArrayRef<OpFoldResult> sizes);

/// A `tensor.empty` of the type and sizes of `tensor`.
Value buildEmptyLike(OpBuilder &builder, Location loc, Value tensor);

/// `tensor` as a `type` that knows more or fewer of its sizes.
Value castTensor(OpBuilder &builder, Location loc, Value tensor, Type type);

/// What `tensor` is a cast of, or itself.
Value stripCasts(Value tensor);

/// Replaces each `tensor.dim` of an op's result inside `root` with arithmetic
/// on that op's operands.
void resolveSizes(RewriterBase &rewriter, Operation *root);

} // namespace mlir::pcf

#endif // PCF_SUPPORT_TENSORSIZES_H
