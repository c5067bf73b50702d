// What a program gives, by upstream's lowering to loops on the CPU.

#ifndef PCF_EMULATOR_REFERENCE_H
#define PCF_EMULATOR_REFERENCE_H

#include "Runtime/Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pcf::emulator {

enum class Arithmetic : uint8_t {
  AsWritten,
  /// But for sums of narrow floats, which are made in f32 and rounded once.
  SumsInF32,
  /// All floats are f64, those of arguments and results too. What is rounded to
  /// an integer or to fp8 still is; near a tie it goes down, or up.
  Wide,
  WideTiesUp
};

/// The results of a function of `program`. It updates the arguments that are
/// memrefs. If the program holds PCF, that must be sequential.
FailureOr<std::vector<runtime::Array>>
runReference(ModuleOp program, StringRef function,
             std::span<const runtime::Array> arguments,
             Arithmetic arithmetic = Arithmetic::AsWritten);

constexpr llvm::StringLiteral kEntryName = "pcf_reference";

/// Takes `module` to the LLVM dialect, with a copy of `function` as its entry.
LogicalResult lowerReference(ModuleOp module, func::FuncOp function,
                             Arithmetic arithmetic);

/// Rewrites a program of linalg ops to compute in `arithmetic`.
void setArithmetic(ModuleOp module, Arithmetic arithmetic);

/// Replace the scaling ops, and all arithmetic on floats of 8 bits or fewer, by
/// their definitions.
void defineScaling(ModuleOp module);
void defineSmallFloats(ModuleOp module);

/// Whether `WideTiesUp` may differ from `Wide`.
bool mayRoundAtTies(ModuleOp program);

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_REFERENCE_H
