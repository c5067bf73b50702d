#ifndef PCF_CODEGEN_PASSES_H
#define PCF_CODEGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pcf {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Codegen/Passes.h.inc"

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PASSES_H
