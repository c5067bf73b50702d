// What the tools need of the compiler, beyond its public header.

#ifndef PCF_COMPILER_PIPELINE_H
#define PCF_COMPILER_PIPELINE_H

#include "Runtime/Manifest.h"
#include "Target/Target.h"
#include "pcf/Compiler.h"

namespace mlir::pcf {

struct Compiled {
  /// The IR as far as passes took it: PCF, or else the LLVM dialect.
  OwningOpRef<ModuleOp> module;
  /// Empty for PCF.
  runtime::Manifest manifest;
  /// Empty for `Emit::Pcf` and `Emit::Rocdl`.
  Code code;
  /// If a report was asked for: the IR with all roots planned, before and after
  /// they are tiled.
  OwningOpRef<ModuleOp> untiled, planned;
  /// By name, of the kernels that there are before any is split.
  llvm::StringMap<std::string> signatures;
};

DialectRegistry makeRegistry();

/// The stage that a pass pipeline ends with.
Stage getLastStage(Emit emit);

/// Which of the planner's plans to take.
struct Attempt {
  /// Each mention of a kernel, by its name or signature, takes its next smaller
  /// plan.
  SmallVector<std::string> fallbacks;
  /// If not 0, the place of the plan among those that are worth a trial.
  unsigned alternative = 0;
};
void addStages(OpPassManager &passes, const CompileOptions &options,
               Stage first, Stage last, const Attempt &attempt = {},
               bool isFormed = true);

/// Drops this thread's warnings, for a pipeline that has given them before.
struct WarningMute : ScopedDiagnosticHandler {
  explicit WarningMute(MLIRContext *context);
};

/// Like `compile`, but leaves the results as they are in memory.
FailureOr<Compiled> runPipeline(ModuleOp input, const CompileOptions &options,
                                unsigned alternative = 0);

/// A binary, and the config that gives it again.
struct TuningCandidate {
  std::string binary, manifest, config, report;
};

/// At most `count` different ones. The first is the planner's own choice.
FailureOr<std::vector<TuningCandidate>>
compileCandidates(ModuleOp input, const CompileOptions &options,
                  unsigned count);

/// Reads the manifest off the functions that launch kernels.
FailureOr<runtime::Manifest> readManifest(ModuleOp module, StringRef target);

} // namespace mlir::pcf

#endif // PCF_COMPILER_PIPELINE_H
