#ifndef PCF_COMPILER_COMPILER_H
#define PCF_COMPILER_COMPILER_H

#include "Runtime/Manifest.h"
#include "Target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::pcf {

/// How far to compile.
enum class Emit : uint8_t { Pcf, Rocdl, Llvm, Asm, Binary };

struct CompileOptions {
  std::string target = "gfx942", chip, tile, strategy, splitK, persistent,
              config;
  Emit emit = Emit::Binary;
  /// Whether to keep what a report is made from.
  bool keepsPlans = false;
  /// Called on each pass manager before it runs.
  std::function<LogicalResult(PassManager &)> configure;
};

struct Compiled {
  /// The IR as far as passes took it: PCF, or ROCDL for all later forms.
  OwningOpRef<ModuleOp> module;
  /// Empty for PCF.
  runtime::Manifest manifest;
  /// Empty for PCF and ROCDL.
  Code code;
  /// If it was asked for: the IR with all roots planned and tiled.
  OwningOpRef<ModuleOp> planned;
};

/// Adds our dialects, and all upstream ones that the passes can meet.
void registerDialects(DialectRegistry &registry);
DialectRegistry makeRegistry();

/// Adds our passes, and `--pcf-pipeline`.
void registerPasses();

/// Adds the stages up to `options.emit`; for LLVM IR and assembly, up to ROCDL.
void buildPipeline(OpPassManager &passes, const CompileOptions &options,
                   ArrayRef<std::string> fallbacks = {});

/// Compiles a copy of `input`. A kernel that the back end spills is planned
/// again.
FailureOr<Compiled> compile(ModuleOp input, const CompileOptions &options);

/// Reads the manifest off the functions that launch kernels.
FailureOr<runtime::Manifest> readManifest(ModuleOp module, StringRef target);

} // namespace mlir::pcf

#endif // PCF_COMPILER_COMPILER_H
