#ifndef PCF_COMPILER_PARSE_H
#define PCF_COMPILER_PARSE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::pcf {

/// Reads and verifies text or bytecode, which `sources` then owns. Refuses what
/// is past our limits. Null after an error.
OwningOpRef<ModuleOp> parseProgram(std::unique_ptr<llvm::MemoryBuffer> file,
                                   llvm::SourceMgr &sources,
                                   MLIRContext *context);

/// The error, with its place, if brackets nest too deeply for MLIR's parser.
std::optional<std::string> checkNesting(llvm::MemoryBufferRef file);

/// Runs `body` with a stack for any program within those limits.
void runWithDeepStack(function_ref<void()> body);

} // namespace mlir::pcf

#endif // PCF_COMPILER_PARSE_H
