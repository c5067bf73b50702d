// Does a linalg op on reshaped tensors, so that a reshape moves to its other
// side.

#ifndef PCF_CODEGEN_FORM_REGROUP_H
#define PCF_CODEGEN_FORM_REGROUP_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pcf {

/// What `reshape` gives, with no more reshapes on the way than it needs.
Value shortenReshapes(OpBuilder &builder, Operation *reshape);

/// Replaces the owner of `operand` with one whose loops have the shape on the
/// other side of `reshape`, which gives `operand` or takes the result that is
/// tied to it. Fails, and changes nothing, unless all operands can follow.
FailureOr<linalg::LinalgOp> regroup(RewriterBase &rewriter, OpOperand &operand,
                                    Operation *reshape);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_REGROUP_H
