#include "Compiler/Pipeline.h"
#include "Conversion/Conversion.h"
#include "Emulator/Emulator.h"
#include "Runtime/Case.h"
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
  auto call = function
                  ? runtime::prepareCall(**function, {.shapes = options.shapes,
                                                      .seed = options.seed})
                  : function.error();
  auto checker = call ? emulator::Checker::prepare(*call) : call.error();
  auto counters = checker ? emulator::run(kernels, *call, {}) : checker.error();
  auto sums = counters ? checker->check(reference, *call) : counters.error();
  if (!sums && !sums.error().message.empty())
    emitError(lowered.getLoc(), sums.error().message);
  return success(static_cast<bool>(sums));
}
