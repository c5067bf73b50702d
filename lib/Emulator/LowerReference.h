#ifndef PCF_EMULATOR_LOWERREFERENCE_H
#define PCF_EMULATOR_LOWERREFERENCE_H

#include "Emulator/Emulator.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pcf::emulator {

constexpr llvm::StringLiteral kEntryName = "pcf_reference";

/// Takes `module` to the LLVM dialect, with a copy of `function` as its entry.
LogicalResult lowerReference(ModuleOp module, func::FuncOp function, Sums sums);

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_LOWERREFERENCE_H
