#include "Compiler/Pipeline.h"
#include "Conversion/Conversion.h"
#include "Emulator/Checker.h"
#include "Emulator/Emulator.h"
#include "pcf/Emulator.h"

using namespace mlir;
using namespace mlir::pcf;

LogicalResult pcf::checkOnEmulator(ModuleOp lowered, ModuleOp reference,
                                   const CheckOptions &options) {
  gpu::GPUModuleOp kernels = getKernelModule(lowered);
  if (!kernels || !kernels.getTargets())
    return emitError(lowered.getLoc(), "the module has no lowered kernels; end "
                                       "the pipeline with Stage::Lower");
  FailureOr<runtime::Manifest> manifest = readManifest(lowered, "");
  if (failed(manifest))
    return failure();
  auto function = manifest->find(options.function);
  runtime::DataOptions data{{.shapes = options.shapes, .seed = options.seed}};
  if (auto program =
          function ? reference.lookupSymbol<func::FuncOp>((*function)->name)
                   : nullptr)
    data.indexing = emulator::findIndexingArguments(program);
  auto call =
      function ? runtime::prepareCall(**function, data) : function.error();
  auto checker = call ? emulator::Checker::prepare(*call) : call.error();
  auto counters = checker ? emulator::run(kernels, *call, {}) : checker.error();
  auto verdict = counters ? checker->check(reference, *call) : counters.error();
  if (!verdict && !verdict.error().message.empty())
    emitError(lowered.getLoc(), verdict.error().message);
  if (verdict && verdict->isAllNan)
    emitWarning(
        lowered.getLoc(),
        "a result of the reference is all NaN, so the check shows little");
  return success(static_cast<bool>(verdict));
}
