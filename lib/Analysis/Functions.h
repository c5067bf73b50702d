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

/// On a memref argument: the bytes that its first element is aligned to, if
/// more than its own.
constexpr llvm::StringLiteral kAlignmentAttr = "pcf.alignment";

/// On a memref argument that kernels write.
constexpr llvm::StringLiteral kWrittenAttr = "pcf.written";

/// On a launch whose kernel waits for the one before it by itself.
constexpr llvm::StringLiteral kEarlyAttr = "pcf.early";
/// On a launch of a kernel that stands for an equal one: the name of that.
constexpr llvm::StringLiteral kOriginAttr = "pcf.origin";

/// On the trap that an assertion has become.
constexpr llvm::StringLiteral kMessageAttr = "pcf.message";

/// Of a tensor's buffer, in bytes.
constexpr int64_t kBufferAlignment = 256;

/// Those with `pcf.kernel`, or else all that have a body.
SmallVector<func::FuncOp> getCompiledFunctions(ModuleOp module);

/// The name of an argument in the manifest.
std::string getArgumentName(unsigned argument);

/// A dimension of an argument: an integer, or the name of its size.
Attribute getArgumentSize(func::FuncOp function, unsigned argument,
                          int64_t dim);

/// The argument of a function that `value` is, or is the tensor or buffer of.
BlockArgument getArgument(Value value);

/// The bytes that the start of a tensor or memref argument is aligned to.
int64_t getAlignment(BlockArgument argument);

/// The dimension whose stride is dynamic and steps from one dense row to the
/// next. That stride has a limit, so that 32 bits span the rows of a tile.
std::optional<int64_t> getLeadingDimension(MemRefType type);
int64_t getMaxLeadingStride(MemRefType type);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_FUNCTIONS_H
