// Conversions between f32 and the floats of 8 bits or fewer, in integer ops
// that any target has.

#ifndef PCF_NUMERICS_SMALLFLOATS_H
#define PCF_NUMERICS_SMALLFLOATS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::pcf {

/// A scalar or vector type like `type`, of `element`.
Type withElement(Type type, Type element);

Value extendSmallFloat(OpBuilder &builder, Location loc, Value value);
/// Only a power of two can be rounded other than to nearest.
Value truncateToSmallFloat(OpBuilder &builder, Location loc, Value value,
                           Type type, arith::RoundingMode mode);

} // namespace mlir::pcf

#endif // PCF_NUMERICS_SMALLFLOATS_H
