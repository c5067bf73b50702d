#ifndef PCF_CODEGEN_TILE_TILING_H
#define PCF_CODEGEN_TILE_TILING_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Puts `root`, which has a whole plan, into a loop over workgroups.
FailureOr<scf::ForallOp> tileRoot(RewriterBase &rewriter,
                                  linalg::LinalgOp root);

/// Brings the inner ops of an attention, which is tiled, into its loop.
void tileInnerOps(RewriterBase &rewriter, linalg::LinalgOp root);

/// Replaces `root`, whose whole plan has a split, with a root without a whole
/// plan that joins the parts, and adds a kernel before it that computes them.
LogicalResult splitReduction(RewriterBase &rewriter, linalg::LinalgOp root);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_TILE_TILING_H
