// Accesses to elements of 4 bits, which memory has two to a byte.

#ifndef PCF_CONVERSION_PACKED_H
#define PCF_CONVERSION_PACKED_H

#include "Conversion/Elements.h"
#include "Conversion/Runs.h"

namespace mlir::pcf {

/// The offset of the byte that holds the element at `offset`.
Value halve(IndexBuilder &builder, const LinearForm &offset);

/// Loads the bytes that a run lies in, and gives its elements.
Value loadPacked(IndexBuilder &builder, Value buffer, const Run &run,
                 Value condition, bool keepsBytes);

/// Two to a byte, the first in its low bits.
Value packNibbles(OpBuilder &builder, Location loc, ArrayRef<Element> elements);

/// The bytes that the elements of `packed` were loaded as, or else new ones.
Value findBytes(OpBuilder &builder, Location loc, Value packed,
                VectorType type);

/// Whether `op` makes bytes of such elements, and whether all of its users do.
bool isPacking(Operation *op);
bool isOnlyPacked(Operation *op);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_PACKED_H
