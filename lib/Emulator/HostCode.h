#ifndef PCF_EMULATOR_HOSTCODE_H
#define PCF_EMULATOR_HOSTCODE_H

#include "Emulator/Emulator.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace mlir::pcf::emulator {

/// Adds `void NAME(void **)`, which calls `function` with the values pointed
/// to.
void addPackedEntry(llvm::Function &function, const llvm::Twine &name);

/// Compiles for this CPU. Integer division, which traps here but not on a GPU,
/// divides by one where it is undefined.
runtime::Result<std::unique_ptr<llvm::orc::LLJIT>>
compileForHost(llvm::orc::ThreadSafeModule module, llvm::CodeGenOptLevel level);

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_HOSTCODE_H
