// The order of the stages.

#include "Codegen/Passes.h"
#include "Compiler/Compiler.h"
#include "Conversion/Conversion.h"
#include "Conversion/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"

#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;
using namespace mlir::pcf;

void pcf::buildPipeline(OpPassManager &passes, const CompileOptions &options,
                        ArrayRef<std::string> fallbacks) {
  const std::string &target = options.target, &chip = options.chip;
  passes.addPass(createFormKernelsPass());
  passes.addPass(createPlanPass({target, chip, options.tile, options.strategy,
                                 options.splitK, options.persistent,
                                 options.config, llvm::to_vector(fallbacks)}));
  passes.addPass(createTilePass());
  // Again, for the kernels that join the parts of split reductions.
  passes.addPass(createPlanPass({.target = target,
                                 .chip = chip,
                                 .config = options.config,
                                 .fallbacks = llvm::to_vector(fallbacks)}));
  passes.addPass(createTilePass());
  passes.addPass(createDistributeAndPromotePass(
      {.target = target, .chip = chip, .isFormed = true}));
  passes.addPass(createFuseConsumersPass());
  passes.addPass(createFoldWritesPass());
  passes.addPass(createFuseProducersPass());
  passes.addPass(createTidyPass());
  if (options.emit == Emit::Pcf)
    return;

  passes.addPass(createSchedulePass({target}));
  passes.addPass(createBufferizePass());
  passes.addPass(createLowerRefsPass());
  passes.addPass(createOutlinePass({target, chip}));
  passes.addPass(createAssignWorkersPass({target}));
  passes.addPass(createLowerStructurePass());
  passes.addPass(createLowerAccessesPass({target}));
  passes.addPass(createAllocatePass({target}));
  passes.addPass(createConvertToTargetPass({target}));
  if (options.emit == Emit::Binary)
    passes.addPass(createLinkPass({target}));
}

namespace {
/// Copies the IR as distribution gets it.
struct PlanKeeper final : PassInstrumentation {
  explicit PlanKeeper(OwningOpRef<ModuleOp> &copy) : copy(copy) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (pass->getArgument() == "pcf-distribute-and-promote")
      copy = cast<ModuleOp>(op->clone());
  }

  OwningOpRef<ModuleOp> &copy;
};
} // namespace

static FailureOr<Compiled> compileOnce(ModuleOp input,
                                       const CompileOptions &options,
                                       const Target &target,
                                       ArrayRef<std::string> fallbacks) {
  Compiled result{input.clone()};
  PassManager passes(input.getContext());
  CompileOptions stages = options;
  stages.emit = std::min(options.emit, Emit::Rocdl);
  buildPipeline(passes, stages, fallbacks);
  if (options.keepsPlans)
    passes.addInstrumentation(std::make_unique<PlanKeeper>(result.planned));
  if ((options.configure && failed(options.configure(passes))) ||
      failed(passes.run(*result.module)))
    return failure();
  if (options.emit == Emit::Pcf)
    return result;

  auto manifest = readManifest(*result.module, options.target);
  if (failed(manifest))
    return failure();
  result.manifest = std::move(*manifest);
  if (options.emit == Emit::Rocdl)
    return result;
  FailureOr<Code> code =
      target.serialize(getKernelModule(*result.module), CodeFormat::Binary);
  if (failed(code))
    return failure();
  result.code = std::move(*code);
  return result;
}

FailureOr<Compiled> pcf::compile(ModuleOp input,
                                 const CompileOptions &options) {
  constexpr int kMaxAttempts = 4;
  const Target *target = findTarget(options.target, options.chip,
                                    [&] { return emitError(input.getLoc()); });
  if (!target)
    return failure();
  SmallVector<std::string> fallbacks;
  FailureOr<Compiled> result = compileOnce(input, options, *target, fallbacks);
  for (int attempt = 1;
       succeeded(result) && options.tile.empty() && attempt < kMaxAttempts;
       ++attempt) {
    size_t before = fallbacks.size();
    for (const auto &[name, usage] : result->code.usage)
      if (usage.spillsToMemory)
        fallbacks.push_back(name.str());
    if (fallbacks.size() == before)
      break;
    // Each warning has been given once already.
    ScopedDiagnosticHandler quiet(
        input.getContext(), [](Diagnostic &diagnostic) {
          return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
        });
    std::string previous = std::move(result->code.bytes);
    result = compileOnce(input, options, *target, fallbacks);
    if (succeeded(result) && result->code.bytes == previous)
      break;
  }
  if (failed(result) ||
      (options.emit != Emit::Llvm && options.emit != Emit::Asm))
    return result;
  FailureOr<Code> text = target->serialize(
      getKernelModule(*result->module),
      options.emit == Emit::Llvm ? CodeFormat::LLVM : CodeFormat::Assembly);
  if (failed(text))
    return failure();
  result->code.bytes = std::move(text->bytes);
  return result;
}
