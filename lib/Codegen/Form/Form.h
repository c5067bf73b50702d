// The steps of --pcf-form-kernels, in their order.

#ifndef PCF_CODEGEN_FORM_FORM_H
#define PCF_CODEGEN_FORM_FORM_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pcf {

/// Inlines every call of the compiled functions, and erases the private
/// functions that only they called.
LogicalResult inlineCalls(RewriterBase &rewriter, ModuleOp module);

/// Refuses the types and dialects that no stage can compile.
LogicalResult checkSupported(func::FuncOp function);

/// Leaves of each memref argument one `to_tensor`, and one write of all of it.
LogicalResult tensorize(RewriterBase &rewriter, func::FuncOp function);

/// Leaves only linalg ops, views, pads and joins to compute tensors.
LogicalResult decompose(RewriterBase &rewriter, func::FuncOp function);

/// Removes the slices inside `root` that take or put back all of a tensor.
void foldSlices(RewriterBase &rewriter, Operation *root);

/// Has loops stop carrying tensors whose elements nothing reads.
void dropScratch(RewriterBase &rewriter, func::FuncOp function);

/// Leaves of each nest of loops on tensors one `scf.forall`, or no loop.
LogicalResult adoptTiling(RewriterBase &rewriter, func::FuncOp function);

/// Gives one name to the dynamic sizes of arguments that the program needs to
/// be equal, and erases its assertions.
LogicalResult unifySizes(RewriterBase &rewriter, func::FuncOp function);

/// Writes the pieces of a buffer's new content, or of a result, one by one.
void splitJoins(RewriterBase &rewriter, func::FuncOp function);

/// Has sums of narrow floats be made in f32, and rounded once.
void widenSums(RewriterBase &rewriter, Block &block);

/// Moves what the producers of a reduction transpose, broadcast or widen into
/// it.
void foldProducers(RewriterBase &rewriter, Block &block);

/// Makes the factors of contractions plain inputs, and merges those that share
/// an input and an epilogue.
void normalizeContractions(RewriterBase &rewriter, Block &block);

/// Puts a plan on each op of `block` that must be the root of a kernel, adding
/// copies where there is no such op. Does the same inside its loops. Settles
/// which kernel makes each write to a buffer.
LogicalResult markRoots(RewriterBase &rewriter, Block &block);

/// All of the above but the inlining.
LogicalResult formKernels(RewriterBase &rewriter, func::FuncOp function);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_FORM_H
