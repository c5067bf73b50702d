// Upstream folds a slice of all of a tensor only if its sizes are static.
// Tiling leaves many whose sizes are merely the same values.

#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::pcf;

static bool isAllOf(const Slice &slice, Value tensor) {
  IndexProver prover(tensor.getContext());
  return llvm::all_of(llvm::seq(slice.sizes.size()), [&](size_t dim) {
    AffineExpr size = prover.expand(slice.sizes[dim]);
    return prover.getConstant(prover.expand(slice.offsets[dim])) == 0 &&
           isOneInteger(slice.strides[dim]) &&
           prover.isEqual(size,
                          prover.getSize(tensor, static_cast<int64_t>(dim)));
  });
}

/// Whether `slice` takes all of what an `scf.for` carries, because it does in
/// the first iteration and gives the next its size.
static bool takesAllCarried(tensor::ExtractSliceOp slice) {
  auto carried = dyn_cast<BlockArgument>(slice.getSource());
  auto loop = carried ? dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp())
                      : nullptr;
  if (!loop)
    return false;
  Value yielded = loop.getTiedLoopYieldedValue(carried)->get();
  while (yielded && yielded != slice && yielded.getDefiningOp())
    yielded = getShapeSource(yielded);
  if (yielded != slice)
    return false;
  // The same goes for the loops around it that only pass the tensor on.
  Value init = stripCasts(loop.getTiedLoopInit(carried)->get());
  for (auto outer = dyn_cast<scf::ForOp>(loop->getParentOp());
       outer && llvm::is_contained(outer.getRegionIterArgs(), init);
       outer = dyn_cast<scf::ForOp>(loop->getParentOp())) {
    if (stripCasts(
            outer.getTiedLoopYieldedValue(cast<BlockArgument>(init))->get()) !=
        loop.getTiedLoopResult(carried))
      break;
    loop = outer;
    carried = cast<BlockArgument>(init);
    init = stripCasts(loop.getTiedLoopInit(carried)->get());
  }
  return isAllOf(Slice::of(slice), init);
}

/// Whether `extract` takes what `insert` puts, in the same shape.
static bool isSamePart(tensor::InsertSliceOp insert,
                       tensor::ExtractSliceOp extract) {
  return insert && extract &&
         IndexProver(insert.getContext())
             .isEqual(Slice::of(insert), Slice::of(extract)) &&
         insert.getDroppedDims() == extract.getDroppedDims();
}

/// A tensor that `op` gives just the elements of, or null.
static Value findSame(Operation *op) {
  if (isa<tensor::CastOp>(op) &&
      op->getOperand(0).getDefiningOp<tensor::CastOp>())
    return stripCasts(op->getOperand(0));
  if (auto extract = dyn_cast<tensor::ExtractSliceOp>(op)) {
    auto insert =
        stripCasts(extract.getSource()).getDefiningOp<tensor::InsertSliceOp>();
    if (isSamePart(insert, extract))
      return insert.getSource();
    return isAllOf(Slice::of(extract), extract.getSource()) ||
                   takesAllCarried(extract)
               ? extract.getSource()
               : Value();
  }
  auto insert = dyn_cast<tensor::InsertSliceOp>(op);
  if (!insert)
    return {};
  auto extract =
      stripCasts(insert.getSource()).getDefiningOp<tensor::ExtractSliceOp>();
  if (isSamePart(insert, extract) && extract.getSource() == insert.getDest())
    return insert.getDest();
  return isAllOf(Slice::of(insert), insert.getDest()) ? insert.getSource()
                                                      : Value();
}

void pcf::foldSlices(RewriterBase &rewriter, Operation *root) {
  resolveSizes(rewriter, root);
  root->walk([&](Operation *op) {
    SmallVector<Value> folded;
    rewriter.setInsertionPoint(op);
    if (isa<affine::AffineDialect>(op->getDialect()) &&
        succeeded(rewriter.tryFold(op, folded)) && !folded.empty())
      rewriter.replaceOp(op, folded);
  });
  DominanceInfo dominance(root);
  eliminateCommonSubExpressions(rewriter, dominance, root);
  root->walk([&](Operation *op) {
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      if (auto hidden = insert.getDest().getDefiningOp<tensor::InsertSliceOp>();
          hidden && IndexProver(op->getContext())
                        .isEqual(Slice::of(hidden), Slice::of(insert)))
        rewriter.modifyOpInPlace(
            op, [&] { insert.getDestMutable().set(hidden.getDest()); });
    Value same = findSame(op);
    if (!same || failed(verifyCompatibleShape(stripCasts(same).getType(),
                                              op->getResult(0).getType())))
      return;
    rewriter.setInsertionPoint(op);
    rewriter.replaceOp(op, castTensor(rewriter, op->getLoc(), stripCasts(same),
                                      op->getResult(0).getType()));
  });
  eraseDeadOps(rewriter, root);
}
