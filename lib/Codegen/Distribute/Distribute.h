#ifndef PCF_CODEGEN_DISTRIBUTE_DISTRIBUTE_H
#define PCF_CODEGEN_DISTRIBUTE_DISTRIBUTE_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// On a K loop: how many of its steps the schedule should overlap.
constexpr llvm::StringLiteral kStagesAttr = "pcf_gpu.stages";

/// Puts `root`, which has a whole plan, into a loop over workgroups.
FailureOr<scf::ForallOp> tileRoot(RewriterBase &rewriter,
                                  linalg::LinalgOp root);

/// Replaces `root`, whose whole plan has a split, with a loop over workgroups
/// that computes the parts, and a root without a whole plan that joins them.
LogicalResult splitReduction(RewriterBase &rewriter, linalg::LinalgOp root);

/// Replaces a function's loops over workgroups, whose roots have whole plans,
/// with PCF.
LogicalResult distributeAndPromote(RewriterBase &rewriter, Block &block);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_DISTRIBUTE_DISTRIBUTE_H
