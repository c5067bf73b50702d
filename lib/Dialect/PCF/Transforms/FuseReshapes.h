#ifndef PCF_DIALECT_PCF_TRANSFORMS_FUSERESHAPES_H
#define PCF_DIALECT_PCF_TRANSFORMS_FUSERESHAPES_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::pcf {

/// Whether `op` keeps the elements of a tensor, and their row-major order.
bool isReshape(Operation *op);

/// Gives `producer` the reshaped tensor as one more result.
FailureOr<ParallelOpInterface> fuseReshape(RewriterBase &rewriter,
                                           ParallelOpInterface producer,
                                           Operation *reshape);

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_FUSERESHAPES_H
