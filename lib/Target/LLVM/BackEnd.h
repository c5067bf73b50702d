// Runs LLVM on a module of kernels.

#ifndef PCF_TARGET_LLVM_BACKEND_H
#define PCF_TARGET_LLVM_BACKEND_H

#include "Target/Target.h"

#include "llvm/Target/TargetMachine.h"

namespace mlir::pcf {

/// Runs `passes`, which inline the device libraries from the folder
/// `libraries`, and cleans up.
LogicalResult optimize(llvm::Module &module, llvm::TargetMachine &machine,
                       StringRef passes, StringRef libraries, Location loc);

/// For `CodeFormat::Binary`, this is a relocatable object.
FailureOr<SmallVector<char, 0>> emitCode(llvm::Module &module,
                                         llvm::TargetMachine &machine,
                                         CodeFormat format, Location loc);

void warnOfSpills(gpu::GPUModuleOp kernels, const Code &code);

} // namespace mlir::pcf

#endif // PCF_TARGET_LLVM_BACKEND_H
