// What the stages agree on about the functions that they compile.

#ifndef PCF_ANALYSIS_FUNCTIONS_H
#define PCF_ANALYSIS_FUNCTIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pcf {

/// Selects the functions to compile, if any function has it.
constexpr llvm::StringLiteral kKernelAttr = "pcf.kernel";

/// On an argument with dynamic sizes: for each dimension its size, or the name
/// that it shares with the dimensions that must be equal to it.
constexpr llvm::StringLiteral kSizesAttr = "pcf.sizes";

/// Those with `pcf.kernel`, or else all that have a body.
SmallVector<func::FuncOp> getCompiledFunctions(ModuleOp module);

/// The name of an argument in the manifest.
std::string getArgumentName(unsigned argument);

/// A dimension of an argument: an integer, or the name of its size.
Attribute getArgumentSize(func::FuncOp function, unsigned argument,
                          int64_t dim);

/// The symbol of a function's kernel number `index`.
std::string getKernelName(func::FuncOp function, unsigned index);

/// The bytes that one element takes in memory.
int64_t getElementBytes(Type type);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_FUNCTIONS_H
