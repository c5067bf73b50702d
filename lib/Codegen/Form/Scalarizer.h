#ifndef PCF_CODEGEN_FORM_SCALARIZER_H
#define PCF_CODEGEN_FORM_SCALARIZER_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::pcf {

/// Computes values of the regions of `scope` again in another place, one
/// element at a time, from the indices of its loops and from what is outside.
/// Each function gives null if more is needed, such as a running sum.
class Scalarizer {
public:
  Scalarizer(OpBuilder &builder, Operation *scope)
      : builder(builder), scope(scope) {}

  /// Says what the index of a loop is in the new place.
  void bind(Value index, Value value) { mapping.map(index, value); }
  /// Likewise for the loops of a linalg op.
  void bind(linalg::LinalgOp op, ValueRange point) { points[op] = point; }

  Value getScalar(Value value);
  Value getScalar(OpFoldResult index, Location loc);
  Value getSize(Value tensor, int64_t dim);
  Value getElement(Value tensor, ValueRange indices);
  /// The element that a point of the op's loops has of one of its operands.
  Value getElement(OpOperand &operand, ValueRange point);

private:
  bool isOutside(Value value) const {
    return !scope->isAncestor(value.getParentRegion()->getParentOp());
  }
  Value buildScalar(Value value);

  OpBuilder &builder;
  Operation *scope;
  IRMapping mapping;
  DenseMap<Operation *, SmallVector<Value>> points;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_SCALARIZER_H
