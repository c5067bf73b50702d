#include "Codegen/Passes.h"
#include "Compiler/Compiler.h"
#include "Conversion/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace mlir::pcf;

void pcf::registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry.insert<PCFDialect, pcf_gpu::PCFGPUDialect>();
  registerBufferizationModels(registry);
  registerTransformOps(registry);
  registerTargetDialects(registry);
}

namespace {
struct PipelineOptions final : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("The target"),
                             llvm::cl::init(CompileOptions().target)};
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The chip to plan for")};
  Option<std::string> tile{
      *this, "tile", llvm::cl::desc("The workgroup tile and K step, as MxNxK")};
  Option<std::string> strategy{*this, "strategy",
                               llvm::cl::desc("The strategy of contractions")};
  Option<Emit> emit{
      *this, "emit", llvm::cl::desc("Where to stop"),
      llvm::cl::init(Emit::Rocdl),
      llvm::cl::values(
          clEnumValN(Emit::Pcf, "pcf", "After fusion"),
          clEnumValN(Emit::Rocdl, "rocdl", "At a gpu.module of ROCDL"),
          clEnumValN(Emit::Binary, "binary", "At a gpu.binary"))};
};
} // namespace

void pcf::registerPasses() {
  registerPCFTransformsPasses();
  registerPCFCodegenPasses();
  registerPCFConversionPasses();
  PassPipelineRegistration<PipelineOptions>(
      "pcf-pipeline",
      "Compiles linalg on tensors, or PCF, to GPU kernels and their launches",
      [](OpPassManager &passes, const PipelineOptions &options) {
        buildPipeline(passes, {options.target, options.chip, options.tile,
                               options.strategy, options.emit});
      });
}
