#ifndef PCF_CODEGEN_FORM_HOLDERS_H
#define PCF_CODEGEN_FORM_HOLDERS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pcf {

/// Says which root's lanes can compute a value from just the elements that they
/// hold, and so have it as an epilogue. It follows the ops of one block in
/// their order.
class Holders {
public:
  void add(Operation *op, bool isRoot);

  /// Whether `op`, if it came next, could be part of an epilogue.
  bool isEpilogue(Operation *op) const { return trace(op).frame != nullptr; }
  /// How many ops each read of its results would otherwise compute again.
  int64_t countRecomputedOps(Operation *op) const {
    return trace(op).recomputedOps;
  }

  /// The root that `value` is a result of, or can be in the epilogue of. Null
  /// if there is none.
  Operation *getHolder(Value value) const;

  /// Linalg ops, loops over workgroups, and PCF.
  SetVector<Operation *> roots;

private:
  /// Where a value comes from.
  struct Source {
    /// The last root that it depends on.
    int64_t kernel = -1;
    /// Set if that root's lanes hold it. Values of one frame are held in the
    /// same pieces, and `map` takes a value's indices to those of its frame.
    Value frame;
    AffineMap map;
    int64_t recomputedOps = 0;
    /// Whether a lane holds pairs along its last dimension, which may share a
    /// byte.
    bool holdsPairs = false;
  };

  Source trace(Operation *op) const;
  void addRoot(linalg::LinalgOp root);
  void addLoop(scf::ForallOp forall);

  DenseMap<Value, Source> sources;
};

/// The insert that alone writes a result of a loop, if its pieces can go
/// elsewhere just as well.
tensor::ParallelInsertSliceOp findSoleInsert(OpResult result);

/// The roots that `block` needs for these values to be in memory, and what they
/// hold. Only reductions become roots, and what computes a value that is to be
/// in memory but can be no epilogue.
Holders findHolders(Block &block, const DenseSet<Value> &inMemory);

/// Gives `op` an empty plan, unless it is a root already.
void markRoot(Operation *op);
/// Whether `op` has a plan, or is a loop over workgroups or PCF.
bool isMarkedRoot(Operation *op);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_HOLDERS_H
