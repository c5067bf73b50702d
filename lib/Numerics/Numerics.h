// What a program's float arithmetic may become, and what that costs.

#ifndef PCF_NUMERICS_NUMERICS_H
#define PCF_NUMERICS_NUMERICS_H

#include "Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::pcf {

/// Records on the ops of linalg bodies how exact their results must be, as
/// `pcf_gpu.precision` and `pcf_gpu.unrounded`.
void markPrecision(func::FuncOp function, const Target &target);

/// The bits of the widest float that maps make of `tensor` in the end.
/// `keptBits` remembers the answers.
int64_t findKeptBits(Value tensor, DenseMap<Value, int64_t> &keptBits);

/// Widens or narrows `value` to `type`, unless it has that.
Value convertFloat(OpBuilder &builder, Location loc, Value value, Type type);

/// Spells each `arith.scaling_extf` and `scaling_truncf` inside `root` as a
/// product. None may be on tensors.
void expandScaling(RewriterBase &rewriter, Operation *root);

/// Fails on a conversion inside `root` that cannot be rounded as it says.
LogicalResult checkFloats(Operation *root);

/// Leaves only float ops that a target converts inside `root`, the cheapest
/// that their marks allow. Does math on narrow floats in f32, and converts the
/// smallest with integer ops unless the chip can.
void legalizeFloats(RewriterBase &rewriter, Operation *root,
                    const Target &target);

/// The instructions that a lane issues for one point of `op`, once that is
/// done.
double countInstructions(linalg::LinalgOp op, const Target &target);

} // namespace mlir::pcf

#endif // PCF_NUMERICS_NUMERICS_H
