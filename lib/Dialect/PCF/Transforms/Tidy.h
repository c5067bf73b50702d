#ifndef PCF_DIALECT_PCF_TRANSFORMS_TIDY_H
#define PCF_DIALECT_PCF_TRANSFORMS_TIDY_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::pcf {

/// Folds, hoists index arithmetic out of loops, and merges what is computed
/// twice. Unlike canonicalization, it leaves all structure as it is.
void tidy(RewriterBase &rewriter, Operation *function);

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_TIDY_H
