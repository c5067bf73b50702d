// The compiler, for a host that links it.

#ifndef PCF_COMPILER_H
#define PCF_COMPILER_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::pcf {

/// Adds our dialects, and all upstream ones that the passes can meet.
void registerDialects(DialectRegistry &registry);

/// Adds our passes, `--pcf-pipeline` and `--pcf-report` to MLIR's registry.
/// Only pipelines that are parsed from text need this.
void registerPasses();

/// The stages of the pipeline, in their order.
enum class Stage : uint8_t {
  Form,
  Plan,
  Tile,
  Distribute,
  Fuse,
  Schedule,
  Bufferize,
  Outline,
  Lower,
  Link
};

/// What to compile to. `Rocdl` is the LLVM dialect with any vendor's own.
enum class Emit : uint8_t { Pcf, Rocdl, Llvm, Asm, Binary };

enum class ReportFormat : uint8_t { None, Text, Json, Svg };

/// Each string is spelled as the flag of `pcf-compile` that has its name. An
/// empty one leaves the choice to the planner.
struct CompileOptions {
  std::string target = "gfx942", chip, tile, strategy, splitK, persistent,
              config;
  Emit emit = Emit::Binary;
  ReportFormat report = ReportFormat::None;
  /// The sizes that a report counts with, and the function that has them.
  std::string function, shapes;
  /// Called on each pass manager that `compile` makes, before it runs.
  std::function<LogicalResult(PassManager &)> configure;
  /// "as-written", or by default "relaxed".
  std::string rounding;
  std::string streamK, variants;
};

/// Adds the stages from `first` to `last` to the passes of a `builtin.module`.
/// `Stage::Link` leaves a `gpu.binary`, and functions that launch its kernels.
void buildPipeline(OpPassManager &passes, const CompileOptions &options,
                   Stage first = Stage::Form, Stage last = Stage::Link);

struct Compilation {
  /// A binary, or the text that `emit` asked for.
  std::string code;
  /// JSON. Empty for `Emit::Pcf`.
  std::string manifest;
  /// Empty unless it was asked for.
  std::string report;
};

/// Compiles a copy of `module`. A kernel that the back end spills is planned
/// again. The context must have had `registerDialects`, and gets the
/// diagnostics. Threads may share one that has loaded all of its dialects.
FailureOr<Compilation> compile(ModuleOp module, const CompileOptions &options);

} // namespace mlir::pcf

#endif // PCF_COMPILER_H
