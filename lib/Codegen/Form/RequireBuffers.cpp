// Finds the values that must be in memory whatever is fused, and adds a copy
// where no op could write one.

#include "Analysis/Buffers.h"
#include "Analysis/InPlace.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/Coverage.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;
using bufferization::MaterializeInDestinationOp;

namespace {
class BufferFinder {
public:
  BufferFinder(RewriterBase &rewriter, Block &block)
      : rewriter(rewriter), block(block) {}

  void run();

  DenseSet<Value> inMemory;

private:
  linalg::LinalgOp buildCopy(Operation *before, Value tensor);
  void requireBuffer(OpOperand &use, bool exclusive);
  void requireOwnBuffer(OpOperand &init);
  void prepareLoop(scf::ForallOp forall);

  RewriterBase &rewriter;
  Block &block;
  DenseSet<Value> claimed;
};
} // namespace

static Value findLater(Value first, Value second) {
  Operation *a = first.getDefiningOp(), *b = second.getDefiningOp();
  return b && (!a || a->isBeforeInBlock(b)) ? second : first;
}

linalg::LinalgOp BufferFinder::buildCopy(Operation *before, Value tensor) {
  rewriter.setInsertionPoint(before);
  // A write to a buffer stands at the end, but its kernel should run early.
  if (isa<MaterializeInDestinationOp>(before))
    rewriter.setInsertionPointAfterValue(
        findLater(tensor, getRootBuffer(before->getOperand(1))));
  return pcf::buildCopy(rewriter, tensor);
}

/// Makes sure that some kernel writes what `use` takes. If `exclusive`, it must
/// fill a buffer that no other such use has.
void BufferFinder::requireBuffer(OpOperand &use, bool exclusive) {
  Value tensor = use.get();
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type ||
      (!exclusive && (!isComputedOnRead(tensor) || isUndefined(tensor))))
    return;
  Operation *user = block.findAncestorOpInBlock(*use.getOwner());
  if (llvm::is_contained(type.getShape(), 0) && !isa<scf::InParallelOp>(user)) {
    rewriter.setInsertionPoint(user);
    return use.set(buildEmptyLike(rewriter, user->getLoc(), tensor));
  }
  while (isReshape(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Operation *op = tensor.getDefiningOp();
  // A result that was put together in a buffer of its own.
  if (auto toTensor = dyn_cast_if_present<bufferization::ToTensorOp>(op);
      toTensor && toTensor.getBuffer().getDefiningOp<memref::AllocOp>() &&
      claimed.insert(tensor).second)
    return;
  bool isWritten =
      isa_and_present<linalg::LinalgOp, scf::ForallOp, ParallelOpInterface>(
          op) &&
      op->getBlock() == &block;
  if (!isWritten || (exclusive && !claimed.insert(tensor).second)) {
    tensor = buildCopy(user, use.get())->getResult(0);
    use.set(tensor);
  }
  inMemory.insert(tensor);
}

/// A kernel writes into its init, so nothing else may read that.
void BufferFinder::requireOwnBuffer(OpOperand &init) {
  if (!init.get().hasOneUse() || isReshape(init.get().getDefiningOp()))
    init.set(buildCopy(init.getOwner(), init.get())->getResult(0));
  requireBuffer(init, /*exclusive=*/true);
}

/// Whether the only use of `result` is the first write to the buffer that
/// `init` is the old content of.
static bool isWrittenBack(Value result, Value init) {
  auto write = result.hasOneUse()
                   ? dyn_cast<MaterializeInDestinationOp>(*result.user_begin())
                   : nullptr;
  return write && !isWriteBack(write) && isOldContent(init, write.getDest()) &&
         llvm::none_of(getBufferUses(getRootBuffer(write.getDest())),
                       [&](OpOperand *use) {
                         return isa<MaterializeInDestinationOp>(
                                    use->getOwner()) &&
                                use->getOwner()->isBeforeInBlock(write);
                       });
}

/// A loop that writes all of a result does not need its init there, and any
/// other needs a copy of it to write into.
void BufferFinder::prepareLoop(scf::ForallOp forall) {
  for (OpOperand &init : forall.getOutputsMutable()) {
    BlockArgument shared = forall.getTiedBlockArgument(&init);
    rewriter.replaceUsesWithIf(shared, init.get(), [](OpOperand &use) {
      auto insert = dyn_cast<tensor::ParallelInsertSliceOp>(use.getOwner());
      return !insert || &use != &insert.getDestMutable();
    });
    rewriter.setInsertionPoint(forall);
    Value empty = buildEmptyLike(rewriter, forall.getLoc(), init.get());
    auto covers = [&](Operation *user) {
      return tilesCover(forall.getInductionVars(), forall.getMixedUpperBound(),
                        Slice::of(cast<tensor::ParallelInsertSliceOp>(user)),
                        empty);
    };
    Value result = forall.getTiedOpResult(&init);
    bool isDropped =
        isUndefined(init.get()) || llvm::any_of(shared.getUsers(), covers);
    // One that may run in place keeps its init until the writes are placed.
    if (isDropped)
      init.set(empty);
    else if (!isWrittenBack(result, init.get()))
      requireOwnBuffer(init);
  }
}

void BufferFinder::run() {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto forall = dyn_cast<scf::ForallOp>(op)) {
      prepareLoop(forall);
    } else if (auto terminator = dyn_cast<scf::InParallelOp>(op)) {
      for (auto insert :
           terminator.getRegion().getOps<tensor::ParallelInsertSliceOp>())
        requireBuffer(insert.getSourceMutable(), /*exclusive=*/true);
    } else if (auto write = dyn_cast<MaterializeInDestinationOp>(op)) {
      // Several buffers can be written with one tensor.
      DenseSet<Value> others = std::exchange(claimed, {});
      requireBuffer(write.getSourceMutable(), /*exclusive=*/true);
      claimed = std::move(others);
    } else if (isa<func::ReturnOp, tensor::ExtractOp>(op)) {
      for (OpOperand &use : op->getOpOperands())
        requireBuffer(use, isa<func::ReturnOp>(op));
    } else if (auto kernel = dyn_cast<ParallelOpInterface>(op)) {
      for (OpOperand &init : kernel.getInitsMutable()) {
        rewriter.setInsertionPoint(op);
        if (!isa<TensorType>(init.get().getType()))
          continue;
        if (isUndefined(init.get()))
          init.set(buildEmptyLike(rewriter, op->getLoc(), init.get()));
        else
          requireOwnBuffer(init);
      }
      SmallVector<OpOperand *> captured;
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
        auto read = dyn_cast<vector::TransferReadOp>(use->getOwner());
        if (!read || read.getMask())
          captured.push_back(use);
      });
      for (OpOperand *use : captured)
        requireBuffer(*use, /*exclusive=*/false);
    }
  }
}

linalg::LinalgOp pcf::buildCopy(OpBuilder &builder, Value tensor) {
  return linalg::CopyOp::create(
      builder, tensor.getLoc(), tensor,
      buildEmptyLike(builder, tensor.getLoc(), tensor));
}

DenseSet<Value> pcf::requireBuffers(RewriterBase &rewriter, Block &block) {
  BufferFinder finder(rewriter, block);
  finder.run();
  return std::move(finder.inMemory);
}
