// A result that is only written on needs no memory of its own:
//
//   %t = pcf.generic execute(%inner) { write %v into %inner[%i] }
//   write %t into %outer[%o]
//   =>  pcf.generic { write %v into %outer[%o + %i] }

#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/AffineBuilder.h"
#include "Support/Coverage.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::pcf;

/// Whether `write` may happen as early as the start of `source`.
static bool canMoveInto(WriteSliceOp write, ParallelOpInterface source) {
  Value ref = getOrigin(write.getRef());
  auto blocks = [&](Operation *op) {
    if (auto barrier = dyn_cast<BarrierOp>(op)) {
      Operation *owner = getEnclosingOp(barrier, barrier.getScope());
      // The barriers of a later op's own workers order nothing that only this
      // write touches.
      bool isOfSibling = owner && write.getRef().hasOneUse() &&
                         write->getBlock()->findAncestorOpInBlock(*owner);
      return !owner || !(source->isAncestor(owner) || isOfSibling);
    }
    if (auto parallel = dyn_cast<ParallelOpInterface>(op))
      return parallel.getSync() && parallel != source;
    if (op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
        isMemoryEffectFree(op) || isa<cf::AssertOp, gpu::SubgroupReduceOp>(op))
      return false;
    // A memref, or an op that we do not know, may reach the same memory.
    bool isHint =
        isa<MemoryEffectOpInterface>(op) && op->getNumOperands() &&
        llvm::all_of(op->getOperandTypes(), llvm::IsaPred<VectorType>);
    bool isKnown = isa<AllocOp, ReadSliceOp, WriteSliceOp>(op) || isHint ||
                   op->hasTrait<TakesBuffers>();
    return !isKnown || llvm::any_of(op->getOperands(), [&](Value value) {
      return getOrigin(value) == ref || isa<MemRefType>(value.getType());
    });
  };
  for (Operation *op = source; op != write; op = op->getNextNode())
    if (op->walk([&](Operation *nested) {
            return blocks(nested) ? WalkResult::interrupt()
                                  : WalkResult::advance();
          }).wasInterrupted())
      return false;
  return true;
}

static Slice compose(OpBuilder &builder, Location loc, const Slice &outer,
                     Slice inner) {
  AffineBuilder math(builder, loc);
  for (auto [offset, stride, outerOffset, outerStride] : llvm::zip_equal(
           inner.offsets, inner.strides, outer.offsets, outer.strides)) {
    AffineExpr start = math.getExpr(outerOffset),
               step = math.getExpr(outerStride);
    offset = math.build(start + math.getExpr(offset) * step);
    stride = math.build(math.getExpr(stride) * step);
  }
  return inner;
}

FailureOr<ParallelOpInterface> pcf::foldNestedWrite(RewriterBase &rewriter,
                                                    WriteSliceOp write) {
  auto refuse = [&](const char *reason) {
    return rewriter.notifyMatchFailure(write, reason);
  };
  auto source = write.getValue().getDefiningOp<ParallelOpInterface>();
  if (!source || source->getBlock() != write->getBlock() ||
      !isa<TensorType>(write.getValue().getType()))
    return refuse("it does not write a tensor from a parallel op in its block");
  unsigned result = cast<OpResult>(write.getValue()).getResultNumber();
  Value inner = source.getRefs()[result];
  if (!initIsIrrelevant(source, result))
    return refuse("the nested writes may not cover the result, and the rest of "
                  "its init would be lost");
  if (!llvm::all_of(inner.getUsers(), llvm::IsaPred<ReadSliceOp, WriteSliceOp>))
    return refuse("the result may be written through a memref or an alias");
  FailureOr<SmallVector<Operation *>> hoisted =
      findOpsToHoist(write->getOperands().drop_front(), source);
  if (failed(hoisted))
    return refuse(
        "its ref or its slice is not ready before the nested op runs");
  if (!canMoveInto(write, source))
    return refuse("it would pass a barrier or another access to its ref");

  OpBuilder::InsertionGuard guard(rewriter);
  for (Operation *op : *hoisted)
    rewriter.moveOpBefore(op, source);
  for (Operation *user : llvm::to_vector(inner.getUsers())) {
    auto piece = dyn_cast<WriteSliceOp>(user);
    if (!piece)
      continue;
    rewriter.setInsertionPointAfter(piece);
    Slice slice =
        compose(rewriter, piece.getLoc(), Slice::of(write), Slice::of(piece));
    WriteSliceOp::create(rewriter, piece.getLoc(), piece.getValue(),
                         write.getRef(), slice);
  }
  rewriter.eraseOp(write);
  return eraseDeadResults(rewriter, source);
}
