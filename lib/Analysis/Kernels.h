#ifndef PCF_ANALYSIS_KERNELS_H
#define PCF_ANALYSIS_KERNELS_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::pcf {

/// The op of `kernel` that the grid runs: a root, a loop over workgroups, or
/// PCF.
Operation *getMainOp(pcf_gpu::KernelOp kernel);

/// The ops with a plan. Contractions and then other reductions come first,
/// since the first chooses the waves.
SmallVector<linalg::LinalgOp> getRoots(pcf_gpu::KernelOp kernel);

/// The inner reductions of a root of rows in their order, each with its loops
/// in those of the whole root.
SmallVector<std::pair<linalg::LinalgOp, AffineMap>>
getInnerReductions(linalg::LinalgOp root);

/// The ops after `op` in its block that depend on it, in their order.
SetVector<Operation *> getEpilogue(Operation *op);

/// Whether `op` is, or is the kernel of, a linalg op with assertions in it.
bool isCheck(Operation *op);

/// Names the kernels of a function, in their order.
class KernelNamer {
public:
  explicit KernelNamer(func::FuncOp function) : function(function) {}

  void name(pcf_gpu::KernelOp kernel);
  /// Takes the next name for a kernel that is not an op yet.
  std::string takeName();
  /// Likewise for the one that is to join the parts of `kernel`.
  std::string takeJoinName(pcf_gpu::KernelOp kernel);
  /// Names all of them.
  void run();

private:
  std::string getPrefix();

  func::FuncOp function;
  unsigned count = 0, checks = 0;
  /// The name that the current variants share, and the number of the last.
  std::string shared;
  std::optional<uint64_t> lastVariant;
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_KERNELS_H
