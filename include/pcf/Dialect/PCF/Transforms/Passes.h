#ifndef PCF_DIALECT_PCF_TRANSFORMS_PASSES_H
#define PCF_DIALECT_PCF_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::pcf {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pcf/Dialect/PCF/Transforms/Passes.h.inc"

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_PASSES_H
