#ifndef PCF_SUPPORT_CONSTANTS_H
#define PCF_SUPPORT_CONSTANTS_H

#include "mlir/IR/Operation.h"

namespace mlir::pcf {

/// Gives each constant inside `root` its ordinary spelling: dense where it is
/// sparse, and in the op where it is the size of a packed tile.
LogicalResult spellOutConstants(Operation *root);

/// The largest magnitude in `value`, if it has integers that can be read.
std::optional<double> findLargestInteger(Attribute value);

/// Whether `value` is a resource with two 4-bit elements in each byte.
bool isPackedResource(Attribute value);
/// Gives each element of those a byte, which is how upstream reads them.
void unpackResources(Operation *root);

} // namespace mlir::pcf

#endif // PCF_SUPPORT_CONSTANTS_H
