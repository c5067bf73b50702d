#ifndef PCF_SUPPORT_CONSTANTS_H
#define PCF_SUPPORT_CONSTANTS_H

#include "mlir/IR/Operation.h"

namespace mlir::pcf {

/// Gives each constant inside `root` its ordinary spelling: dense where it is
/// sparse or packed, and in the op where it is the size of a packed tile.
LogicalResult spellOutConstants(Operation *root);

} // namespace mlir::pcf

#endif // PCF_SUPPORT_CONSTANTS_H
