#ifndef PCF_EMULATOR_EMULATOR_H
#define PCF_EMULATOR_EMULATOR_H

#include "Runtime/Call.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pcf::emulator {

/// What the kernels did, as executed.
struct Counters {
  int64_t matrixFlops = 0, bankConflicts = 0;
  /// By the name of the manifest's value.
  std::map<std::string, int64_t> bytesRead, bytesWritten;
};

struct RunOptions {
  /// Counting bank conflicts makes a run slower.
  bool countConflicts = false;
  /// Runs only this many workgroups at each end of a grid, and leaves the
  /// outputs unpoisoned, so that huge arrays stay sparse.
  std::optional<int64_t> onlyEnds;
  /// Called before each workgroup, with its kernel, its number, and their
  /// count.
  std::function<void(StringRef, int64_t, int64_t)> onProgress;
};

/// Runs the launches of `call` on the CPU, with the kernels of `module`, which
/// is ROCDL or NVVM. Stops at the first fault that hardware would hide, and
/// describes it.
runtime::Result<Counters> run(gpu::GPUModuleOp module,
                              const runtime::Call &call,
                              const RunOptions &options);

/// How sums of narrow floats are made.
enum class Sums : uint8_t { AsWritten, InF32 };

/// The sums of `program` that are most like those of its kernels.
Sums getKernelSums(ModuleOp program);

/// The results of a function of `program`, by upstream's lowering to CPU loops.
/// It updates the arguments that are memrefs. If the program holds PCF, that
/// must be sequential.
FailureOr<std::vector<runtime::Array>>
runReference(ModuleOp program, StringRef function,
             std::span<const runtime::Array> arguments,
             Sums sums = Sums::AsWritten);

/// Compares what a call has written with what a program gives.
class Checker {
public:
  /// Keeps the arguments as they are before `call` runs.
  static runtime::Result<Checker> prepare(const runtime::Call &call);

  /// Gives the sums under which the two agree. If the reference cannot run, the
  /// error is empty and has been reported as a diagnostic.
  runtime::Result<Sums> check(ModuleOp program,
                              const runtime::Call &call) const;

  /// What the call should leave in the values that it writes. Fails likewise.
  runtime::Result<std::vector<runtime::Array>>
  getExpected(ModuleOp program, const runtime::Function &function,
              Sums sums) const;

private:
  std::vector<runtime::Array> arguments;
};

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_EMULATOR_H
