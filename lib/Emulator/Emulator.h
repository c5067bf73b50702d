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

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_EMULATOR_H
