#include "Compiler/Pipeline.h"
#include "common/Version.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  // The server adds its own options later.
  for (auto [name, option] : llvm::cl::getRegisteredOptions())
    if (name != "help" && name != "version")
      option->setHiddenFlag(llvm::cl::Hidden);
  llvm::cl::SetVersionPrinter(mlir::pcf::printVersion);
  mlir::DialectRegistry registry = mlir::pcf::makeRegistry();
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
