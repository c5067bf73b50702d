// Only reductions become roots, and values that must be in memory but that
// fusion would not get there.

#include "Analysis/Buffers.h"
#include "Analysis/InPlace.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Plan/PlanFields.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;
using bufferization::MaterializeInDestinationOp;

/// The most ops that may be computed again for each read of a value.
constexpr int64_t kMaxRecomputedOps = 64;

namespace {
class RootMarker {
public:
  RootMarker(RewriterBase &rewriter, Block &block)
      : rewriter(rewriter), block(block) {}

  LogicalResult run();

private:
  linalg::LinalgOp buildCopy(Operation *before, Value tensor);
  void requireBuffer(OpOperand &use, bool exclusive);
  void requireOwnBuffer(OpOperand &init);
  void requireBuffers();
  void prepareLoop(scf::ForallOp forall);
  LogicalResult visit(Operation *op);
  bool placeWrites();

  RewriterBase &rewriter;
  Block &block;
  DenseSet<Value> inMemory, claimed;
  KernelTracker tracker;
  /// The inits that were dropped in the hope that their loop runs in place.
  DenseMap<Value, Value> droppedInits;
};
} // namespace

static Value findLater(Value first, Value second) {
  Operation *a = first.getDefiningOp(), *b = second.getDefiningOp();
  return b && (!a || a->isBeforeInBlock(b)) ? second : first;
}

linalg::LinalgOp RootMarker::buildCopy(Operation *before, Value tensor) {
  rewriter.setInsertionPoint(before);
  // A write to a buffer stands at the end, but its kernel should run early.
  if (isa<MaterializeInDestinationOp>(before))
    rewriter.setInsertionPointAfterValue(
        findLater(tensor, getRootBuffer(before->getOperand(1))));
  return linalg::CopyOp::create(
      rewriter, tensor.getLoc(), tensor,
      buildEmptyLike(rewriter, tensor.getLoc(), tensor));
}

/// Makes sure that some kernel writes what `use` takes. If `exclusive`, it must
/// fill a buffer that no other such use has.
void RootMarker::requireBuffer(OpOperand &use, bool exclusive) {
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
void RootMarker::requireOwnBuffer(OpOperand &init) {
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
void RootMarker::prepareLoop(scf::ForallOp forall) {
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
    if (!isDropped && isWrittenBack(result, init.get()))
      droppedInits[result] = init.get();
    if (isDropped || droppedInits.contains(result))
      init.set(empty);
    else
      requireOwnBuffer(init);
  }
}

void RootMarker::requireBuffers() {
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

static LogicalResult makeRoot(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return op.emitError("cannot compile a linalg op on memrefs or with side "
                        "effects; write it on tensors");
  if (!pcf_gpu::getPlan(op))
    pcf_gpu::setPlan(op, PlanFields().toAttr(op.getContext()));
  return success();
}

LogicalResult RootMarker::visit(Operation *op) {
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    bool isNeeded = llvm::any_of(op->getResults(), [&](Value result) {
      return inMemory.contains(result);
    });
    bool isFused =
        isElementwise(op) &&
        (tracker.isEpilogue(op) ||
         (!isNeeded && tracker.countRecomputedOps(op) <= kMaxRecomputedOps));
    return isFused ? success() : makeRoot(linalgOp);
  }

  if (isa<scf::ForallOp, ParallelOpInterface>(op) &&
      isa<func::FuncOp>(block.getParentOp())) {
    auto forall = dyn_cast<scf::ForallOp>(op);
    return forall ? markRoots(rewriter, *forall.getBody()) : success();
  }
  if (isa<func::FuncOp>(block.getParentOp()) &&
      isa<bufferization::ToTensorOp, MaterializeInDestinationOp,
          memref::AllocOp>(op))
    return success();

  for (Value result : op->getResults())
    if (isa<TensorType>(result.getType()) && !isComputedOnRead(result) &&
        !isReshape(op) && !isa<arith::ConstantOp, tensor::ExtractSliceOp>(op))
      return op->emitError()
             << "cannot compile '" << op->getName()
             << "' on tensors here; use linalg ops, reshapes, slices with "
                "constant strides, pads and concatenations";
  if (!isMemoryEffectFree(op) && !isa<AllocOp>(op))
    return op->emitError()
           << "cannot compile '" << op->getName()
           << "', which has side effects; compute on tensors, or "
              "write the kernel in PCF";
  return success();
}

/// Has each write to a buffer be made by the kernel that computes it, or else
/// by a copy after all others. Gives whether it has added a copy.
bool RootMarker::placeWrites() {
  bool hasCopies = false;
  // The earlier writes to each buffer, with their kernels.
  DenseMap<Value, SmallVector<std::pair<Value, int64_t>>> earlier;
  for (auto write :
       llvm::to_vector(block.getOps<MaterializeInDestinationOp>())) {
    if (isWriteBack(write))
      continue;
    Value tensor = write.getSource(), view = write.getDest();
    int64_t kernel = tracker.getLastKernel(tensor);
    auto &others = earlier[getRootBuffer(view)];
    write->setDiscardableAttr(kInPlaceAttr, rewriter.getUnitAttr());
    if (canWriteInPlace(tracker, tensor, view) &&
        llvm::all_of(others, [&](auto other) {
          return other.second < kernel || areViewsApart(other.first, view);
        })) {
      others.emplace_back(view, kernel);
      continue;
    }
    others.emplace_back(view, INT64_MAX);
    hasCopies = true;
    if (Value init = droppedInits.lookup(tensor))
      tensor.getDefiningOp<scf::ForallOp>()
          .getTiedOpOperand(cast<OpResult>(tensor))
          ->set(init);
    Operation *end = block.getTerminator();
    linalg::LinalgOp copy = buildCopy(end, tensor);
    (void)makeRoot(copy);
    write.getSourceMutable().set(copy->getResult(0));
    rewriter.moveOpBefore(write, end);
  }
  for (auto returned :
       llvm::to_vector(block.getOps<bufferization::ToTensorOp>()))
    if (hasCopies && returned.getBuffer().getDefiningOp<memref::AllocOp>())
      rewriter.moveOpBefore(returned, block.getTerminator());
  return hasCopies;
}

LogicalResult RootMarker::run() {
  widenSums(rewriter, block);
  foldProducers(rewriter, block);
  normalizeContractions(rewriter, block);
  requireBuffers();
  for (Operation &op : block) {
    if (failed(visit(&op)))
      return failure();
    tracker.add(&op);
  }
  // A loop that got its init back may now need a copy of it.
  return placeWrites() ? markRoots(rewriter, block) : success();
}

LogicalResult pcf::markRoots(RewriterBase &rewriter, Block &block) {
  return RootMarker(rewriter, block).run();
}
