// What the tools need of the compiler, beyond its public header.

#ifndef PCF_COMPILER_PIPELINE_H
#define PCF_COMPILER_PIPELINE_H

#include "Runtime/Manifest.h"
#include "Target/Target.h"
#include "pcf/Compiler.h"

namespace mlir::pcf {

struct Compiled {
  /// The IR as far as passes took it: PCF, or ROCDL for all later forms.
  OwningOpRef<ModuleOp> module;
  /// Empty for PCF.
  runtime::Manifest manifest;
  /// Empty for PCF and ROCDL.
  Code code;
  /// If a report was asked for: the IR with all roots planned and tiled.
  OwningOpRef<ModuleOp> planned;
};

DialectRegistry makeRegistry();

/// The stage that a pass pipeline ends with.
Stage getLastStage(Emit emit);

/// Each mention of a kernel in `fallbacks` takes its next smaller plan.
void addStage(OpPassManager &passes, Stage stage, const CompileOptions &options,
              ArrayRef<std::string> fallbacks = {}, bool isFormed = true);

/// Like `compile`, but leaves the results as they are in memory.
FailureOr<Compiled> runPipeline(ModuleOp input, const CompileOptions &options);

/// Reads the manifest off the functions that launch kernels.
FailureOr<runtime::Manifest> readManifest(ModuleOp module, StringRef target);

} // namespace mlir::pcf

#endif // PCF_COMPILER_PIPELINE_H
