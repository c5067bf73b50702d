#ifndef PCF_TARGET_LLVM_GLOBALS_H
#define PCF_TARGET_LLVM_GLOBALS_H

#include "Target/Target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::pcf {

/// The back ends agree on these.
constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3, kPrivateSpace = 5;

/// Makes LLVM's globals of the constants of `module`.
LogicalResult convertConstants(gpu::GPUModuleOp module, SymbolTable &symbols);

/// The bytes of a constant that is too large to be copied freely. Empty for any
/// other global.
ArrayRef<char> getLargeConstant(LLVM::GlobalOp global);

/// The globals and functions that `kernel` names, in the order of their use.
SetVector<Operation *> getUsedSymbols(Operation *kernel,
                                      const SymbolTable &symbols);

/// An array of bytes. It is constant if it has a `value`.
LLVM::GlobalOp addGlobal(SymbolTable &symbols, Location loc, const Twine &name,
                         int64_t bytes, unsigned space, Attribute value);

} // namespace mlir::pcf

#endif // PCF_TARGET_LLVM_GLOBALS_H
