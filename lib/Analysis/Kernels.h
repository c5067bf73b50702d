// Foresees what fusion will do. An op that is no root is fused into the last
// kernel that it depends on if that kernel's lanes hold just the elements it
// needs, and otherwise into each op that reads it.

#ifndef PCF_ANALYSIS_KERNELS_H
#define PCF_ANALYSIS_KERNELS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::linalg {
class LinalgOp;
} // namespace mlir::linalg

namespace mlir::pcf {

struct Kernel {
  /// A root, a loop over workgroups, or PCF.
  Operation *op;
  /// The ops after it that fusion will move in, in their order.
  SmallVector<Operation *> epilogue;

  /// The ops with a plan. Contractions and then other reductions come first,
  /// since the first chooses the waves.
  SmallVector<linalg::LinalgOp> getRoots() const;
};

/// Follows the ops of one block, in their order.
class KernelTracker {
public:
  void add(Operation *op);

  /// Whether `op`, if it came next, would be part of an epilogue.
  bool isEpilogue(Operation *op) const { return trace(op).frame != nullptr; }
  /// How many ops each read of its results would otherwise compute again.
  int64_t countRecomputedOps(Operation *op) const {
    return trace(op).recomputedOps;
  }

  /// The last kernel that `value` depends on, or -1.
  int64_t getLastKernel(Value value) const {
    return sources.lookup(value).kernel;
  }
  /// Whether that kernel's lanes hold `value`.
  bool isHeld(Value value) const {
    return sources.lookup(value).frame != nullptr;
  }

  SmallVector<Kernel> kernels;

private:
  /// Where a value comes from.
  struct Source {
    /// The last kernel that it depends on.
    int64_t kernel = -1;
    /// Set if that kernel's lanes hold it. Values of one frame are held in the
    /// same pieces, and `map` takes a value's indices to those of its frame.
    Value frame;
    AffineMap map;
    int64_t recomputedOps = 0;
  };

  Source trace(Operation *op) const;
  void addRoot(linalg::LinalgOp root);
  void addLoop(scf::ForallOp forall);

  DenseMap<Value, Source> sources;
};

/// The kernels of a block whose roots are marked, in the order of their names.
SmallVector<Kernel> findKernels(Block &block);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_KERNELS_H
