// Where the workers write all of a result, each can make what it reads of the
// init:
//
//   %z = linalg.fill %zero
//   pcf.loop execute(%ref = %z) { %v = read %ref[%i]; ... }
//   =>  pcf.loop execute(%ref) { %v = splat %zero; ... }

#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/Coverage.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::pcf;

/// Whether a worker is done with `read` before it starts on `write`.
static bool isBefore(Operation *read, Operation *write, Block &body) {
  Operation *first = body.findAncestorOpInBlock(*read);
  Operation *second = body.findAncestorOpInBlock(*write);
  if (!first || !second)
    return false;
  // Another iteration may have come first, unless it touches other elements.
  auto slice = [](Operation *op) {
    return Slice::of(cast<OffsetSizeAndStrideOpInterface>(op));
  };
  if (auto loop = dyn_cast<LoopOp>(body.getParentOp());
      loop && !loop.getScope().getDepth() &&
      !(IndexProver(loop.getContext()).isEqual(slice(read), slice(write)) &&
        tilesAreApart(loop.getIds(), slice(write))))
    return false;
  if (first != second)
    return first->isBeforeInBlock(second);
  // Nested workers that read what another wrote would race.
  auto nested = dyn_cast<ParallelOpInterface>(first);
  return nested && isBefore(read, write, nested.getBody().front());
}

static FailureOr<Value> buildTile(RewriterBase &rewriter, OpResult init,
                                  ReadSliceOp read) {
  Slice slice = Slice::of(read);
  if (auto type = dyn_cast<VectorType>(read.getType())) {
    VectorEvaluator evaluator(rewriter, read.getLoc());
    Window window = evaluator.getWindow(slice, type.getShape());
    Value computed = evaluator.read(init, window);
    return evaluator.select(
        window, window.bounds, computed,
        evaluator.splat(window, rewriter.getZeroAttr(type.getElementType())));
  }
  FailureOr<TilingResult> tiled = failure();
  auto linalgOp = dyn_cast<linalg::LinalgOp>(init.getOwner());
  if (llvm::all_of(slice.strides, isOneInteger) &&
      (!linalgOp || llvm::all_of(linalgOp.getIndexingMapsArray(), canTile)))
    tiled = cast<TilingInterface>(init.getOwner())
                .generateResultTileValue(rewriter, init.getResultNumber(),
                                         slice.offsets, slice.sizes);
  if (failed(tiled))
    return failure();
  return rewriter.createOrFold<tensor::CastOp>(read.getLoc(), read.getType(),
                                               tiled->tiledValues.front());
}

LogicalResult pcf::fuseInitProducer(RewriterBase &rewriter,
                                    ParallelOpInterface op, unsigned result) {
  auto refuse = [&](const char *reason) {
    return rewriter.notifyMatchFailure(op, reason);
  };
  OpOperand *init = op.getInit(result);
  auto producer = init ? init->get().getDefiningOp<TilingInterface>() : nullptr;
  if (!producer || !isMemoryEffectFree(producer))
    return refuse("the result is not tied to that of a tileable op");
  if (!writesCoverResult(op, result))
    return refuse("the writes may not cover the result, whose other elements "
                  "need the init");

  SmallVector<ReadSliceOp> reads;
  SmallVector<Operation *> writes;
  for (Operation *user : op.getRefs()[result].getUsers()) {
    if (isa<WriteSliceOp>(user))
      writes.push_back(user);
    else if (auto read = dyn_cast<ReadSliceOp>(user))
      reads.push_back(read);
    else
      return refuse("the result may be read through a memref");
  }
  for (ReadSliceOp read : reads) {
    if (!llvm::all_of(writes, [&](Operation *write) {
          return isBefore(read, write, op.getBody().front());
        }))
      return refuse("a read may see a write, and not the init");
    if (isa<VectorType>(read.getType()) && !isComputedOnRead(init->get()))
      return refuse(
          "the init is read as vectors, and its producer is not elementwise");
  }

  OpBuilder::InsertionGuard guard(rewriter);
  SmallVector<Value> tiles;
  for (ReadSliceOp read : reads) {
    rewriter.setInsertionPoint(read);
    FailureOr<Value> tile =
        buildTile(rewriter, cast<OpResult>(init->get()), read);
    if (failed(tile)) {
      eraseDeadOps(rewriter, op);
      return refuse("the producer cannot be tiled to a slice that is read");
    }
    tiles.push_back(*tile);
  }
  for (auto [read, tile] : llvm::zip_equal(reads, tiles))
    rewriter.replaceOp(read, tile);

  rewriter.setInsertionPoint(op);
  Value empty = buildEmptyLike(rewriter, op.getLoc(), init->get());
  rewriter.modifyOpInPlace(op, [&] { init->set(empty); });
  if (producer->use_empty())
    rewriter.eraseOp(producer);
  return success();
}
