// Regroups the elements of vectors without going through the vectors between.

#ifndef PCF_CONVERSION_ELEMENTS_H
#define PCF_CONVERSION_ELEMENTS_H

#include "mlir/IR/Builders.h"

namespace mlir::pcf {

/// An element of a vector, counted in row-major order.
struct Element {
  Value vector;
  int64_t index;
};

/// The elements of `vector`, traced back through the ops that only move them.
SmallVector<Element> traceElements(Value vector);

/// A vector of `type` with these elements.
Value buildVector(OpBuilder &builder, Location loc, VectorType type,
                  ArrayRef<Element> elements);

/// A vector of rank 1 with these elements.
Value buildVector(OpBuilder &builder, Location loc, ArrayRef<Element> elements);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_ELEMENTS_H
