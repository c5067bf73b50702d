// What mlir-opt looks for in --load-dialect-plugin and --load-pass-plugin.

#include "pcf/Compiler.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "PCF", PCF_VERSION,
          [](mlir::DialectRegistry *registry) {
            mlir::pcf::registerDialects(*registry);
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "PCF", PCF_VERSION,
          mlir::pcf::registerPasses};
}
