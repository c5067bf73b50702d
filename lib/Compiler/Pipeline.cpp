// The order of the stages.

#include "Compiler/Pipeline.h"

#include "Codegen/Passes.h"
#include "Conversion/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"

#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr llvm::StringLiteral kUsualVariants = "6";

Stage pcf::getLastStage(Emit emit) {
  if (emit == Emit::Pcf)
    return Stage::Fuse;
  return emit == Emit::Binary ? Stage::Link : Stage::Lower;
}

template <typename PassOptions>
static PassOptions getPlanning(const CompileOptions &options,
                               const Attempt &attempt) {
  return {.target = options.target,
          .chip = options.chip,
          .tile = options.tile,
          .strategy = options.strategy,
          .splitK = options.splitK,
          .persistent = options.persistent,
          .config = options.config,
          .fallbacks = attempt.fallbacks,
          .alternative = attempt.alternative,
          .streamK = options.streamK,
          .variants = options.variants.empty() ? kUsualVariants.str()
                                               : options.variants};
}

static void addStage(OpPassManager &passes, Stage stage,
                     const CompileOptions &options, const Attempt &attempt,
                     bool isFormed) {
  const std::string &target = options.target, &chip = options.chip;
  switch (stage) {
  case Stage::Form:
    return passes.addPass(createFormKernelsPass(
        {target, chip, options.config, options.rounding}));
  case Stage::Plan:
    return passes.addPass(
        createPlanPass(getPlanning<PlanPassOptions>(options, attempt)));
  case Stage::Tile:
    passes.addPass(createTilePass());
    // Again, for the kernels that join the parts of split reductions.
    passes.addPass(createPlanPass({.target = target,
                                   .chip = chip,
                                   .config = options.config,
                                   .fallbacks = attempt.fallbacks}));
    return passes.addPass(createTilePass());
  case Stage::Distribute: {
    DistributeAndPromotePassOptions distribution{
        .target = target, .chip = chip, .isFormed = true};
    if (!isFormed)
      distribution =
          getPlanning<DistributeAndPromotePassOptions>(options, attempt);
    distribution.rounding = options.rounding;
    return passes.addPass(createDistributeAndPromotePass(distribution));
  }
  case Stage::Fuse:
    passes.addPass(createFuseConsumersPass());
    passes.addPass(createFoldWritesPass());
    passes.addPass(createFuseProducersPass());
    passes.addPass(createChainVariantsPass());
    return passes.addPass(createTidyPass());
  case Stage::Schedule:
    return passes.addPass(createSchedulePass({target}));
  case Stage::Bufferize:
    passes.addPass(createBufferizePass());
    return passes.addPass(createLowerRefsPass());
  case Stage::Outline:
    return passes.addPass(createOutlinePass({target, chip}));
  case Stage::Lower:
    passes.addPass(createAssignWorkersPass({target}));
    passes.addPass(createLowerStructurePass());
    passes.addPass(createLowerAccessesPass({target}));
    passes.addPass(createAllocatePass({target}));
    return passes.addPass(createConvertToTargetPass({target}));
  case Stage::Link:
    return passes.addPass(createLinkPass({target}));
  }
}

void pcf::addStages(OpPassManager &passes, const CompileOptions &options,
                    Stage first, Stage last, const Attempt &attempt,
                    bool isFormed) {
  for (Stage stage : llvm::enum_seq_inclusive(
           first, last, llvm::force_iteration_on_noniterable_enum))
    addStage(passes, stage, options, attempt, isFormed);
}

void pcf::buildPipeline(OpPassManager &passes, const CompileOptions &options,
                        Stage first, Stage last) {
  if (first <= last)
    addStages(passes, options, first, last, {},
              /*isFormed=*/first < Stage::Distribute);
}

WarningMute::WarningMute(MLIRContext *context)
    : ScopedDiagnosticHandler(context, [thread = llvm::get_threadid()](
                                           Diagnostic &diagnostic) {
        return success(diagnostic.getSeverity() != DiagnosticSeverity::Error &&
                       llvm::get_threadid() == thread);
      }) {}
