#ifndef PCF_EMULATOR_INSTRUMENT_H
#define PCF_EMULATOR_INSTRUMENT_H

#include "Emulator/Machine.h"

#include "llvm/IR/Module.h"

namespace mlir::pcf::emulator {

/// A call of a function with this name, and a message in hex after it, traps.
constexpr llvm::StringLiteral kTrapPrefix = "pcf.trap.";

/// Makes GPU code fit for the CPU: each intrinsic and each access becomes a
/// site of `machine`, and the device libraries' functions become libm's.
std::optional<runtime::Error> instrument(llvm::Module &module,
                                         Machine &machine);

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_INSTRUMENT_H
