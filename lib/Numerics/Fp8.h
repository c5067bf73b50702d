// Conversions between f32 and any fp8, in either family and on any target.

#ifndef PCF_NUMERICS_FP8_H
#define PCF_NUMERICS_FP8_H

#include "mlir/IR/Builders.h"

namespace mlir::pcf {

/// A scalar or vector type like `type`, of `element`.
Type withElement(Type type, Type element);

Value extendFp8(OpBuilder &builder, Location loc, Value value);
Value truncateToFp8(OpBuilder &builder, Location loc, Value value, Type type);

} // namespace mlir::pcf

#endif // PCF_NUMERICS_FP8_H
