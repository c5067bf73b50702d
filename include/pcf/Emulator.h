// Checking kernels without a GPU, for a host's tests.

#ifndef PCF_EMULATOR_H
#define PCF_EMULATOR_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pcf {

/// Spelled as the flags of `pcf-run`.
struct CheckOptions {
  std::string function, shapes;
  uint64_t seed = 0;
};

/// Runs a function of `lowered`, which has been through `Stage::Lower`, on the
/// emulator with random arguments. Emits an error if a kernel races or strays,
/// or if the results differ from those of `reference` on the CPU. One check may
/// run at a time: it takes the process's signals while the reference runs.
LogicalResult checkOnEmulator(ModuleOp lowered, ModuleOp reference,
                              const CheckOptions &options = {});

} // namespace mlir::pcf

#endif // PCF_EMULATOR_H
