// The steps of --pcf-form-kernels. `formKernels` has their order.

#ifndef PCF_CODEGEN_FORM_FORM_H
#define PCF_CODEGEN_FORM_FORM_H

#include "Codegen/Form/Holders.h"
#include "Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pcf {

/// A few lines of calls or loops can stand for more ops than memory holds.
constexpr int64_t kMaxCopiedOps = 1'000'000;

struct FormOptions {
  const Target &target;
  /// Whether every op rounds as it is written, with the libraries' functions.
  bool roundsAsWritten = false;
  /// Whether each root must stay as it is, and none be added for speed, since
  /// configs name them so.
  bool keepsRoots = false;
};

/// What is to become of the values of a function.
struct Fusion {
  /// Those that go through memory. Each reader computes the others itself.
  DenseSet<Value> inMemory;
  /// Why, by the op that they concern.
  DenseMap<Operation *, SmallVector<std::string>> reasons;
};

/// Inlines every call of the compiled functions. If none has `pcf.kernel`, the
/// private ones that were called go.
LogicalResult inlineCalls(RewriterBase &rewriter, ModuleOp module);

/// Refuses the types and dialects that no stage can compile.
LogicalResult checkSupported(func::FuncOp function);

/// Works out what front ends compute of sizes, and takes reshapes with dynamic
/// sizes apart.
LogicalResult simplifySizes(RewriterBase &rewriter, func::FuncOp function);

/// Asserts what the function's ops need of their sizes, if a call can break it.
void assertNeededSizes(RewriterBase &rewriter, func::FuncOp function);
/// The message of such an assertion.
std::string describeNeed(Operation *op, StringRef need);
constexpr llvm::StringLiteral kAgreeingOperands =
    "operands that agree in their sizes";

/// Leaves of each memref argument one `to_tensor`, and one write of all of it.
LogicalResult tensorize(RewriterBase &rewriter, func::FuncOp function);

/// Replaces each `scf.if` outside PCF by one of its sides, if that always
/// serves.
void inlineBranches(RewriterBase &rewriter, func::FuncOp function);

/// Leaves only linalg ops, views, pads and joins to compute tensors.
LogicalResult decompose(RewriterBase &rewriter, func::FuncOp function);

/// Moves the assertions on data to linalg ops that do nothing else.
LogicalResult splitChecks(RewriterBase &rewriter, func::FuncOp function);

/// Removes the slices inside `root` that take or put back all of a tensor.
void foldSlices(RewriterBase &rewriter, Operation *root);

/// Has a loop stop carrying tensors whose elements nothing reads. Gives the op
/// that stands in its place.
Operation *dropScratch(RewriterBase &rewriter, Operation *op);

/// Leaves of each nest of loops on tensors one `scf.forall`, or no loop.
LogicalResult adoptTiling(RewriterBase &rewriter, func::FuncOp function);

/// Gives one name to the dynamic sizes of arguments that the program needs to
/// be equal.
LogicalResult unifySizes(RewriterBase &rewriter, func::FuncOp function);

/// Moves the assertions on sizes to the start, and drops those that always
/// hold.
void gatherAssertions(RewriterBase &rewriter, func::FuncOp function);

/// Has joins that are read in many ways go through memory, so that the reads of
/// a chain of them do not multiply.
void cutJoinChains(RewriterBase &rewriter, Block &block);

/// Writes the pieces of a buffer's new content, or of a result, one by one.
void splitJoins(RewriterBase &rewriter, func::FuncOp function);

/// Drops the results of linalg ops that nothing uses, and folds constants into
/// their bodies.
void simplifyBodies(RewriterBase &rewriter, func::FuncOp function);

/// Moves reshapes from between a contraction and what could fuse with it.
void moveReshapes(RewriterBase &rewriter, Block &block);

/// Makes two contractions of one whose two slices meet in an epilogue.
void splitHalves(RewriterBase &rewriter, Block &block);

/// Has sums of narrow floats be made in f32, and rounded once.
void widenSums(RewriterBase &rewriter, Block &block);

/// Moves what the producers of a reduction transpose, broadcast or widen into
/// it.
void foldProducers(RewriterBase &rewriter, Block &block);

/// Makes the factors of contractions plain inputs, and merges those that share
/// an input and an epilogue.
void normalizeContractions(RewriterBase &rewriter, Block &block);

/// Gives each convolution one loop of pixels, and operands whose channels are
/// adjacent where that pays. Says whether there were any.
bool flattenConvolutions(RewriterBase &rewriter, Block &block,
                         const Target &target);

/// Makes plain reductions of those that keep the place of their best term.
void rewriteArgReductions(RewriterBase &rewriter, Block &block);

/// Makes one root of each softmax between two products. `fusion` gets the
/// reason where it cannot.
void findAttention(RewriterBase &rewriter, Block &block, const Target &target,
                   Fusion &fusion);

/// Has products of quantized factors multiply their codes, and adjust the sums.
/// Says whether there were any.
bool liftScales(RewriterBase &rewriter, Block &block,
                const FormOptions &options);

/// Marks the ops that are to make the reductions along their own rows.
void findRows(Block &block, const Target &target);

/// The values of `block` that must be in memory.
DenseSet<Value> requireBuffers(RewriterBase &rewriter, Block &block);
linalg::LinalgOp buildCopy(OpBuilder &builder, Value tensor);

/// Refuses an op that can neither be a root nor be fused.
LogicalResult checkCompilable(Operation *op);

/// Has more values go through memory, where that is cheaper than computing them
/// again.
void chooseFusion(RewriterBase &rewriter, Block &block,
                  const FormOptions &options, Fusion &fusion);

/// Puts each root of the function into a `pcf_gpu.kernel`, with all that is
/// fused into it.
void wrapKernels(RewriterBase &rewriter, func::FuncOp function,
                 const Fusion &fusion);

/// Gives `root`, which needs no other root of its kernel, a kernel of its own
/// before that.
void extractKernel(RewriterBase &rewriter, Operation *root);

/// Drops the results of kernels that nothing uses, and all that only they need.
void pruneKernels(RewriterBase &rewriter, func::FuncOp function);

/// Has each write to a buffer be made by the kernel that computes it, or else
/// by a copy after all others.
LogicalResult placeWrites(RewriterBase &rewriter, func::FuncOp function);

/// Makes an `scf.forall` of each loop over workgroups that holds only linalg.
void adoptWorkgroupLoops(RewriterBase &rewriter, Block &block);

/// Moves elementwise ops into the PCF kernels whose results they take.
void fuseIntoWrittenKernels(RewriterBase &rewriter, Block &block);

/// Gives a kernel that was written in PCF the attributes that a plan would
/// have.
void annotateWrittenKernel(ParallelOpInterface op);

/// Runs all the steps on a function whose calls are inlined.
LogicalResult formKernels(RewriterBase &rewriter, func::FuncOp function,
                          const FormOptions &options);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_FORM_H
