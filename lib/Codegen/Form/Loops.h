// The loops that a caller has tiled with.

#ifndef PCF_CODEGEN_FORM_LOOPS_H
#define PCF_CODEGEN_FORM_LOOPS_H

#include "Support/IndexProver.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Makes a loop over indices count from zero in steps of one.
void normalizeLoop(RewriterBase &rewriter, scf::ForallOp forall);
void normalizeLoop(RewriterBase &rewriter, scf::ForOp loop);

/// How one id of a loop walks one dimension.
struct Tiling {
  size_t id;
  /// Iteration `i` takes at most `step` elements from `base + i * step` on.
  AffineExpr base, step;
  /// Set if the tiles leave no gap: how many elements they take together.
  AffineExpr extent;
};

/// An `scf.for` or `scf.forall` that counts from zero, has no effects, and puts
/// one piece into each of its tensors in each iteration.
struct TiledLoop {
  struct Output {
    Value init;
    BlockArgument carried;
    Value piece;
    /// What inserts the piece. Without one, the piece is the whole tensor.
    OffsetSizeAndStrideOpInterface insert;

    /// Whether `value` is what is carried where the piece goes.
    bool isOwnPart(Value value) const;
    /// Whether all that reads what is carried takes just that part.
    bool readsOnlyOwnPart() const;
  };

  Operation *op;
  SmallVector<Value> ids;
  SmallVector<OpFoldResult> counts;
  SmallVector<Output> outputs;

  static std::optional<TiledLoop> match(Operation *op);

  bool contains(Value value) const {
    return op->isAncestor(value.getParentRegion()->getParentOp());
  }
  /// Nothing unless the offset follows just one id, and the tiles lie apart.
  std::optional<Tiling> findTiling(IndexProver &prover, OpFoldResult offset,
                                   OpFoldResult size) const;
  /// Whether no two iterations have an element of `slice` in common.
  bool keepsApart(const Slice &slice) const;
};

/// Replaces a loop over the tiles of some ops with those ops on whole tensors.
/// A reduction keeps the size of its tiles as a hint in its plan. After a
/// failure the loop is as it was.
LogicalResult untile(RewriterBase &rewriter, const TiledLoop &loop);

inline bool hasConstantBounds(scf::ForOp loop) {
  return llvm::all_of(
      loop->getOperands().take_front(loop.getNumControlOperands()),
      [](Value bound) { return getConstantIntValue(bound).has_value(); });
}

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_LOOPS_H
