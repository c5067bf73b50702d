// Ops that show the elements of a tensor in another shape.

#ifndef PCF_SUPPORT_TENSORVIEWS_H
#define PCF_SUPPORT_TENSORVIEWS_H

#include "mlir/IR/Builders.h"

namespace mlir::pcf {

/// Whether `op`, which may be null, is a slice, a reshape or a cast of a
/// tensor.
bool isTensorView(Operation *op);
/// What `tensor` is a view of, or itself.
Value stripViews(Value tensor);

/// The slice of `tensor` that has `sizes`, and starts at its first element.
Value takeCorner(OpBuilder &builder, Location loc, Value tensor,
                 ArrayRef<OpFoldResult> sizes);

/// `tensor` as a `type` that knows more or fewer of its sizes.
Value castTensor(OpBuilder &builder, Location loc, Value tensor, Type type);

/// What `tensor` is a cast of, or itself.
Value stripCasts(Value tensor);

/// A copy of `source` with these sizes, each of whose elements is read through
/// `map`.
Value buildIndexedCopy(OpBuilder &builder, Location loc, Value source,
                       AffineMap map, ArrayRef<OpFoldResult> sizes);

/// The groups of a reshape that leaves `rank` dimensions as they are.
SmallVector<SmallVector<int64_t, 2>> listSingles(int64_t rank);

} // namespace mlir::pcf

#endif // PCF_SUPPORT_TENSORVIEWS_H
