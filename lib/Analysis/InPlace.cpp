#include "Analysis/InPlace.h"

#include "Analysis/Buffers.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/IndexProver.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

/// Which element of a tensor goes into an element of what is written, whose
/// indices are the dimensions. Nothing stands for any.
using Position = std::optional<SmallVector<AffineExpr>>;

namespace {
/// Walks back from the values of a kernel to the old contents of a buffer.
class ReadFinder {
public:
  explicit ReadFinder(Value view) : view(view), prover(view.getContext()) {}

  Position getIdentity(Value tensor) const;
  /// Whether computing `value` reads nothing that it must not.
  bool isSafe(Value value, const Position &position);
  /// Likewise for all that `op` reads, anywhere, but for `except`.
  bool areInputsSafe(Operation *op, ValueRange except = {});

  /// The ops that have been followed at a known position.
  DenseSet<Operation *> followed;

private:
  Position intoSource(OffsetSizeAndStrideOpInterface slice,
                      const llvm::SmallBitVector &dropped,
                      const Position &position);
  bool isOwnElement(const Position &position);
  bool isSafeLinalg(OpResult result, const Position &position);
  bool isSafeLoop(OpResult result, const Position &position);

  Value view;
  IndexProver prover;
  DenseSet<std::pair<Value, AffineMap>> seen;
};
} // namespace

Position ReadFinder::getIdentity(Value shaped) const {
  SmallVector<AffineExpr> indices;
  for (int64_t size : cast<ShapedType>(shaped.getType()).getShape())
    indices.push_back(getAffineDimExpr(indices.size(), shaped.getContext()) *
                      (size == 1 ? 0 : 1));
  return indices;
}

Position ReadFinder::intoSource(OffsetSizeAndStrideOpInterface slice,
                                const llvm::SmallBitVector &dropped,
                                const Position &position) {
  if (!position)
    return position;
  SmallVector<AffineExpr> indices;
  ArrayRef<AffineExpr> inner = *position;
  for (auto [dim, offset, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedStrides())) {
    indices.push_back(prover.expand(offset));
    if (!dropped[dim])
      indices.back() =
          indices.back() + inner.consume_front() * prover.expand(stride);
  }
  return indices;
}

bool ReadFinder::isOwnElement(const Position &position) {
  Position written = getIdentity(view);
  for (auto subview = view.getDefiningOp<memref::SubViewOp>(); subview;
       subview = subview.getSource().getDefiningOp<memref::SubViewOp>())
    written = intoSource(subview, getDroppedDims(subview), written);
  return position &&
         llvm::equal(*position, *written, [&](AffineExpr a, AffineExpr b) {
           return prover.isEqual(a, b);
         });
}

/// The subview that `view` takes of its buffer, or null if it is all of it.
static memref::SubViewOp getOutermostSubview(Value view) {
  memref::SubViewOp outermost;
  while (auto subview = view.getDefiningOp<memref::SubViewOp>()) {
    outermost = subview;
    view = subview.getSource();
  }
  return outermost;
}

bool pcf::isOldContent(Value tensor, Value view) {
  if (auto toTensor = tensor.getDefiningOp<bufferization::ToTensorOp>())
    return toTensor.getBuffer() == view;
  auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
  auto subview = view.getDefiningOp<memref::SubViewOp>();
  return slice && subview &&
         IndexProver(view.getContext())
             .isEqual(Slice::of(slice), Slice::of(subview)) &&
         isOldContent(slice.getSource(), subview.getSource());
}

bool pcf::areViewsApart(Value first, Value second) {
  memref::SubViewOp a = getOutermostSubview(first),
                    b = getOutermostSubview(second);
  return a && b &&
         IndexProver(a.getContext()).areApart(Slice::of(a), Slice::of(b));
}

bool ReadFinder::areInputsSafe(Operation *op, ValueRange except) {
  // A loop reads through the ops of its body, which may read only parts.
  if (auto forall = dyn_cast<scf::ForallOp>(op))
    return llvm::all_of(forall.getOutputs(),
                        [&](Value init) { return isSafe(init, {}); }) &&
           llvm::all_of(forall.getTerminator().getYieldingOps(),
                        [&](Operation &insert) {
                          return areInputsSafe(&insert, except);
                        });
  return llvm::all_of(getInputs(op), [&](Value input) {
    return llvm::is_contained(except, input) || isSafe(input, {});
  });
}

bool ReadFinder::isSafeLinalg(OpResult result, const Position &position) {
  auto op = cast<linalg::LinalgOp>(result.getOwner());
  AffineMap toResult = op.getIndexingMapMatchingResult(result);
  if (!toResult.isProjectedPermutation())
    return areInputsSafe(op);
  AffineMap toLoops = inverseAndBroadcastProjectedPermutation(toResult);
  for (OpOperand &operand : op->getOpOperands()) {
    Position source;
    if (op.getNumReductionLoops()
            ? &operand == op.getDpsInitOperand(result.getResultNumber())
            : toResult.isPermutation())
      source = llvm::map_to_vector(
          op.getMatchingIndexingMap(&operand).compose(toLoops).getResults(),
          [&](AffineExpr expr) { return expr.replaceDims(*position); });
    if (op.payloadUsesValueFromOperand(&operand) &&
        !isSafe(operand.get(), source))
      return false;
  }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  return llvm::all_of(captured, [&](Value value) { return isSafe(value, {}); });
}

bool ReadFinder::isSafeLoop(OpResult result, const Position &position) {
  auto forall = cast<scf::ForallOp>(result.getOwner());
  BlockArgument shared = forall.getRegionOutArgs()[result.getResultNumber()];
  return llvm::all_of(forall.getOutputs(),
                      [&](Value init) { return isSafe(init, {}); }) &&
         llvm::all_of(
             forall.getTerminator().getYieldingOps(), [&](Operation &op) {
               auto insert = cast<tensor::ParallelInsertSliceOp>(op);
               if (insert.getDest() != shared || !insert.hasUnitStride())
                 return areInputsSafe(insert);
               SmallVector<AffineExpr> inPiece;
               llvm::SmallBitVector dropped = insert.getDroppedDims();
               for (auto [dim, index, offset] :
                    llvm::enumerate(*position, insert.getMixedOffsets()))
                 if (!dropped[dim])
                   inPiece.push_back(index - prover.expand(offset));
               return isSafe(insert.getSource(), inPiece) &&
                      areInputsSafe(insert, insert.getSource());
             });
}

/// The same element of a tensor of another static shape.
static Position reshape(const Position &position, Type from, Type to) {
  ArrayRef<int64_t> before = cast<ShapedType>(from).getShape(),
                    after = cast<ShapedType>(to).getShape();
  if (!ShapedType::isStaticShape(before) || !ShapedType::isStaticShape(after) ||
      llvm::is_contained(after, 0))
    return std::nullopt;
  return delinearize(
      linearize(from.getContext(), *position, computeStrides(before)),
      computeStrides(after));
}

bool ReadFinder::isSafe(Value value, const Position &position) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<tensor::DimOp, tensor::EmptyOp, pcf_gpu::KernelOp>(op))
    return true;
  AffineMap key = position ? AffineMap::get(INT32_MAX, INT32_MAX, *position,
                                            value.getContext())
                           : AffineMap();
  if (!seen.insert({value, key}).second)
    return true;
  if (auto toTensor = dyn_cast<bufferization::ToTensorOp>(op))
    return toTensor.getBuffer() != getRootBuffer(view) ||
           isOwnElement(position);

  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    auto old = slice.getSource().getDefiningOp<bufferization::ToTensorOp>();
    memref::SubViewOp written = getOutermostSubview(view);
    bool isApart = old && written && old.getBuffer() == written.getSource() &&
                   prover.areApart(Slice::of(slice), Slice::of(written));
    if (position)
      followed.insert(op);
    return areInputsSafe(op, slice.getSource()) &&
           (isApart ||
            isSafe(slice.getSource(),
                   intoSource(slice, slice.getDroppedDims(), position)));
  }
  if (!position)
    return areInputsSafe(op);
  followed.insert(op);
  if (isa<linalg::LinalgOp>(op))
    return isSafeLinalg(cast<OpResult>(value), position);
  if (isa<scf::ForallOp>(op))
    return isSafeLoop(cast<OpResult>(value), position);
  if (isa<tensor::CastOp>(op))
    return isSafe(op->getOperand(0), position);
  if (isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op))
    return areInputsSafe(op, op->getOperand(0)) &&
           isSafe(op->getOperand(0), reshape(position, value.getType(),
                                             op->getOperand(0).getType()));
  return areInputsSafe(op);
}

bool pcf::canWriteInPlace(pcf_gpu::KernelOp kernel, Value tensor, Value view) {
  ReadFinder finder(view);
  if (!finder.isSafe(tensor, finder.getIdentity(tensor)))
    return false;
  // The rest of the epilogue may come after the write.
  DenseSet<Operation *> upstream = finder.followed;
  for (Operation *next = kernel; next; next = next->getNextNode()) {
    auto reader = dyn_cast<pcf_gpu::KernelOp>(next);
    if (!reader)
      continue;
    SetVector<Operation *> held = getEpilogue(getMainOp(reader));
    held.insert(getMainOp(reader));
    auto isHeld = [&](Value value) {
      return held.contains(value.getDefiningOp());
    };
    for (Operation *op : held)
      if (!upstream.contains(op) &&
          !finder.areInputsSafe(
              op, llvm::filter_to_vector(op->getOperands(), isHeld)))
        return false;
  }
  return true;
}
