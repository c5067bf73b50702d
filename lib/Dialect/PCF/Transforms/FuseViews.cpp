#include "Dialect/PCF/Transforms/FuseViews.h"

#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/AffineBuilder.h"
#include "Support/Coverage.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

bool pcf::isCrop(Operation *op) {
  auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op);
  return slice && slice.hasUnitStride() && slice.getDroppedDims().none() &&
         slice.getType().getRank() > 0;
}

bool pcf::isWriteBack(Operation *op) {
  auto write = dyn_cast<bufferization::MaterializeInDestinationOp>(op);
  return write && isa<MemRefType>(write.getDest().getType()) &&
         op->hasAttr(kInPlaceAttr);
}

FailureOr<SmallVector<WriteSliceOp>>
pcf::prepareToMirror(RewriterBase &rewriter, ParallelOpInterface producer,
                     Operation *consumer) {
  auto refuse = [&](const char *reason) {
    return rewriter.notifyMatchFailure(consumer, reason);
  };
  auto source = dyn_cast<OpResult>(consumer->getOperand(0));
  if (!source || source.getOwner() != producer)
    return refuse("it moves no result of the op");
  if (!initIsIrrelevant(producer, source.getResultNumber()))
    return refuse("the writes may not cover the result");
  SmallVector<WriteSliceOp> writes;
  for (Operation *user :
       producer.getRefs()[source.getResultNumber()].getUsers()) {
    auto write = dyn_cast<WriteSliceOp>(user);
    if (!isa<ReadSliceOp, WriteSliceOp>(user) ||
        (write && isa<MemRefType>(write.getValue().getType())))
      return refuse("the result may be written through a memref or an alias");
    if (write && isCrop(consumer) &&
        !llvm::all_of(write.getMixedStrides(), isOneInteger))
      return refuse("the result is written with a stride");
    if (write)
      writes.push_back(write);
  }
  FailureOr<SmallVector<Operation *>> hoisted =
      findOpsToHoist(consumer->getOperands().drop_front(), producer);
  if (failed(hoisted))
    return refuse("its other operands are not ready before the op runs");
  for (Operation *op : *hoisted)
    rewriter.moveOpBefore(op, producer);
  return writes;
}

/// The least of `values`, or zero if that is more.
static OpFoldResult buildClamped(OpBuilder &builder, Location loc,
                                 ArrayRef<OpFoldResult> values) {
  auto all = [&](size_t count) {
    return builder.getMultiDimIdentityMap(count);
  };
  OpFoldResult least = affine::makeComposedFoldedAffineMin(
      builder, loc, all(values.size()), values);
  return affine::makeComposedFoldedAffineMax(builder, loc, all(2),
                                             {least, builder.getIndexAttr(0)});
}

/// A vector is cut into pieces that the start of the box cannot fall into.
static void cropVector(OpBuilder &builder, WriteSliceOp write, const Slice &box,
                       Value ref) {
  Location loc = write.getLoc();
  auto type = cast<VectorType>(write.getValue().getType());
  Slice written = Slice::of(write);
  IndexProver prover(builder.getContext());
  auto shape = llvm::to_vector(type.getShape());
  for (auto [length, offset, start] :
       llvm::zip_equal(shape, written.offsets, box.offsets)) {
    AffineExpr first = prover.expand(offset);
    if (!isZeroInteger(start))
      length = std::gcd(length, prover.simplify(first - prover.expand(start))
                                    .getLargestKnownDivisor());
  }
  AffineBuilder math(builder, loc);
  for (SmallVector<int64_t> position :
       StaticTileOffsetRange(type.getShape(), shape)) {
    Slice piece = written;
    for (size_t dim : llvm::seq(shape.size())) {
      AffineExpr offset = math.getExpr(written.offsets[dim]) + position[dim];
      offset = offset - math.getExpr(box.offsets[dim]);
      SmallVector<OpFoldResult> limits{
          builder.getIndexAttr(shape[dim]),
          math.build(math.getExpr(written.sizes[dim]) - position[dim])};
      limits.push_back(math.build(math.getExpr(box.sizes[dim]) - offset));
      // This is at most zero before the box, and no limit inside it.
      if (!isZeroInteger(box.offsets[dim]))
        limits.push_back(math.build((offset + 1) * shape[dim]));
      piece.offsets[dim] = math.build(offset);
      piece.sizes[dim] = buildClamped(builder, loc, limits);
    }
    if (llvm::none_of(piece.sizes, isZeroInteger))
      WriteSliceOp::create(builder, loc,
                           builder.createOrFold<vector::ExtractStridedSliceOp>(
                               loc, write.getValue(), position, shape,
                               SmallVector<int64_t>(shape.size(), 1)),
                           ref, piece);
  }
}

static void cropTensor(OpBuilder &builder, WriteSliceOp write, const Slice &box,
                       Value ref) {
  Location loc = write.getLoc();
  AffineBuilder math(builder, loc);
  Slice from = Slice::of(write), to = from;
  for (size_t dim : llvm::seq(from.offsets.size())) {
    AffineExpr offset = math.getExpr(from.offsets[dim]);
    offset = offset - math.getExpr(box.offsets[dim]);
    from.offsets[dim] = buildClamped(builder, loc, math.build(-offset));
    AffineExpr skipped = math.getExpr(from.offsets[dim]);
    to.offsets[dim] = math.build(offset + skipped);
    from.sizes[dim] = to.sizes[dim] = buildClamped(
        builder, loc,
        {math.build(math.getExpr(from.sizes[dim]) - skipped),
         math.build(math.getExpr(box.sizes[dim]) - offset - skipped)});
  }
  if (llvm::none_of(to.sizes, isZeroInteger))
    WriteSliceOp::create(
        builder, loc,
        tensor::ExtractSliceOp::create(builder, loc, write.getValue(),
                                       from.offsets, from.sizes, from.strides),
        ref, to);
}

FailureOr<ParallelOpInterface> pcf::fuseCrop(RewriterBase &rewriter,
                                             ParallelOpInterface producer,
                                             Operation *crop) {
  FailureOr<SmallVector<WriteSliceOp>> writes =
      prepareToMirror(rewriter, producer, crop);
  if (failed(writes))
    return failure();
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(producer);
  Slice box = Slice::of(cast<tensor::ExtractSliceOp>(crop));
  ParallelOpInterface result =
      appendResults(rewriter, producer,
                    getUntiedResult(rewriter, crop->getLoc(),
                                    crop->getResult(0).getType(), box.sizes));
  for (WriteSliceOp write : *writes) {
    rewriter.setInsertionPointAfter(write);
    (isa<VectorType>(write.getValue().getType()) ? cropVector : cropTensor)(
        rewriter, write, box, result.getRefs().back());
  }
  rewriter.replaceOp(crop, result->getResults().back());
  return result;
}

FailureOr<ParallelOpInterface> pcf::fuseWriteBack(RewriterBase &rewriter,
                                                  ParallelOpInterface producer,
                                                  Operation *writeBack) {
  FailureOr<SmallVector<WriteSliceOp>> writes =
      prepareToMirror(rewriter, producer, writeBack);
  if (failed(writes))
    return failure();
  OpBuilder::InsertionGuard guard(rewriter);
  Value buffer = writeBack->getOperand(1);
  ParallelOpInterface result =
      appendResults(rewriter, producer, ResultSpec{buffer.getType(), buffer});
  for (WriteSliceOp write : *writes) {
    rewriter.setInsertionPointAfter(write);
    WriteSliceOp::create(rewriter, write.getLoc(), write.getValue(),
                         result.getRefs().back(), Slice::of(write));
  }
  rewriter.eraseOp(writeBack);
  return result;
}
