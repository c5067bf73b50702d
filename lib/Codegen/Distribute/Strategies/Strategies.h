// Each builds the kernel of a root whose plan has that strategy.

#ifndef PCF_CODEGEN_DISTRIBUTE_STRATEGIES_STRATEGIES_H
#define PCF_CODEGEN_DISTRIBUTE_STRATEGIES_STRATEGIES_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pcf {

void distributeMatrix(RewriterBase &rewriter, linalg::LinalgOp root);
void distributeMatrixRoles(RewriterBase &rewriter, linalg::LinalgOp root);
void distributeReduce(RewriterBase &rewriter, linalg::LinalgOp root);
void distributeParallel(RewriterBase &rewriter, linalg::LinalgOp root);
/// These fail where the IR was edited since it was planned.
LogicalResult distributeRows(RewriterBase &rewriter, linalg::LinalgOp root);
LogicalResult distributeAttention(RewriterBase &rewriter,
                                  linalg::LinalgOp root);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_DISTRIBUTE_STRATEGIES_STRATEGIES_H
