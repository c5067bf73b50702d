// A kernel with dynamic sizes may have several plans, of which a call runs one.

#ifndef PCF_CODEGEN_VARIANTS_VARIANTS_H
#define PCF_CODEGEN_VARIANTS_VARIANTS_H

#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pcf {

/// The most iterations of one of a root's loops.
struct LoopBound {
  unsigned loop;
  int64_t size;
};

struct Variant {
  pcf_gpu::KernelOp kernel;
  /// What it is to be planned for.
  std::optional<LoopBound> bound;
};

/// That a dynamic loop of a root is whole runs, and no longer than a limit.
struct Alignment {
  unsigned loop;
  int64_t multiple;
  std::optional<int64_t> limit;
};

/// Follows the kernel of a contraction with the variants that pay. The first
/// is that kernel. `getProblem` gives the problem of a kernel's root.
SmallVector<Variant>
buildVariants(pcf_gpu::KernelOp kernel,
              function_ref<Problem(pcf_gpu::KernelOp)> getProblem);

/// The sizes, from `most` down and above `least`, up to which `loop` should
/// take a plan of its own. At most `count`.
SmallVector<int64_t> chooseRanges(Problem problem, unsigned loop, int64_t least,
                                  int64_t most, int64_t count);

/// These spell the sizes in the kernel of `root` so that later stages can see
/// what is promised.
void alignRoot(linalg::LinalgOp root, ArrayRef<Alignment> alignments);
void limitRoot(linalg::LinalgOp root, LoopBound bound);

/// Builds the size of a loop of `root` outside its kernel.
Value buildLoopSize(OpBuilder &builder, linalg::LinalgOp root, unsigned loop);

/// See `--pcf-chain-variants`.
LogicalResult chainVariants(RewriterBase &rewriter, func::FuncOp function);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_VARIANTS_VARIANTS_H
