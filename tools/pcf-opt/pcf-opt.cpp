#include "Compiler/Compiler.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::pcf::registerPasses();
  mlir::DialectRegistry registry = mlir::pcf::makeRegistry();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs passes on MLIR and PCF\n", registry));
}
