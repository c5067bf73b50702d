// How the elements of a type lie in memory. Each takes a shaped type too.

#ifndef PCF_ANALYSIS_ELEMENTTYPES_H
#define PCF_ANALYSIS_ELEMENTTYPES_H

#include "mlir/IR/Types.h"

namespace mlir::pcf {

/// The bytes that one element takes in memory, rounded up.
int64_t getElementBytes(Type type);

/// The same, not rounded.
double getElementSize(Type type);

/// How many make the widest access.
int64_t getElementsPerAccess(Type type);

/// Whether two elements share a byte, the first in its low bits.
bool isPacked(Type type);
/// Whether its elements are floats that no target computes with.
bool isSmallFloat(Type type);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_ELEMENTTYPES_H
