#ifndef PCF_CONVERSION_PASSES_H
#define PCF_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pcf {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Conversion/Passes.h.inc"

} // namespace mlir::pcf

#endif // PCF_CONVERSION_PASSES_H
