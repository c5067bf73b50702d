// Functions from the hardware's estimates, for results that are narrowed.

#ifndef PCF_NUMERICS_APPROXIMATIONS_H
#define PCF_NUMERICS_APPROXIMATIONS_H

#include "Target/Target.h"

namespace mlir::pcf {

/// How an error in the operand of a function shows in its result, and where an
/// approximation of it is accurate.
struct MathFunction {
  /// The bits that are lost from the operand to the result, at worst.
  int64_t lostBits;
  /// The function's values lie in this range. An approximation is accurate
  /// relative to its distance from zero, and from any number outside.
  double least, greatest;
  /// Whether it is the operand's distance from 1 that counts, too.
  bool isZeroAtOne = false;
  /// With fewer bits than this, only the distance from zero is accurate.
  int64_t leastBitsOffZero = 1;

  /// Nothing unless `op` is a function that may have an approximation.
  static std::optional<MathFunction> of(Operation *op);
};

/// Builds `op`, which is on f32 or f64, with at least `bits` right. Null if
/// that would be no cheaper.
Value approximate(OpBuilder &builder, Operation *op, int64_t bits,
                  const Target &target);

} // namespace mlir::pcf

#endif // PCF_NUMERICS_APPROXIMATIONS_H
