#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

static bool isOnlyWritten(Value ref) {
  return llvm::all_of(ref.getUsers(), llvm::IsaPred<WriteSliceOp>);
}

static void eraseUsers(RewriterBase &rewriter, Value value) {
  for (Operation *user : llvm::make_early_inc_range(value.getUsers()))
    rewriter.eraseOp(user);
}

/// Whether `op` touches memory that code before or after it may touch too.
static bool sharesMemoryWithNeighbours(Operation *op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  return llvm::any_of(captured, [&](Value value) {
    if (!isa<RefType>(value.getType()))
      return isa<MemRefType>(value.getType());
    return value.getParentRegion() != op->getParentRegion() ||
           llvm::any_of(value.getUsers(),
                        [&](Operation *user) { return !op->isAncestor(user); });
  });
}

ParallelOpInterface pcf::eraseDeadResults(RewriterBase &rewriter,
                                          ParallelOpInterface op) {
  BitVector dead(op->getNumResults());
  for (auto [index, result, ref] :
       llvm::enumerate(op->getResults(), op.getRefs())) {
    if (isa<TensorType>(result.getType()) && result.use_empty() &&
        isOnlyWritten(ref)) {
      eraseUsers(rewriter, ref);
      dead.set(index);
    }
  }
  if (dead.none())
    return op;
  // The barriers that results imply may order other memory too.
  if (dead.all() && sharesMemoryWithNeighbours(op))
    op.setSync(true);
  return eraseResults(rewriter, op, dead);
}

/// Whether nothing outside `op` can tell that it ran.
static bool isUnobservable(ParallelOpInterface op) {
  if (op->getNumResults() || op.getSync())
    return false;
  auto isOwnRef = [&](Value ref) {
    Operation *alloc = getOrigin(ref).getDefiningOp<AllocOp>();
    return alloc && op->isAncestor(alloc);
  };
  auto isHarmless = [&](Operation *nested) {
    if (auto barrier = dyn_cast<BarrierOp>(nested)) {
      Operation *owner = getEnclosingOp(barrier, barrier.getScope());
      return owner && op->isAncestor(owner);
    }
    if (auto write = dyn_cast<WriteSliceOp>(nested))
      return isOwnRef(write.getRef());
    auto effects = dyn_cast<MemoryEffectOpInterface>(nested);
    if (!effects)
      return nested->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    return !effects.hasEffect<MemoryEffects::Write>() &&
           !effects.hasEffect<MemoryEffects::Free>();
  };
  return !op->walk([&](Operation *nested) {
              return isHarmless(nested) ? WalkResult::advance()
                                        : WalkResult::interrupt();
            }).wasInterrupted();
}

template <typename ParallelOp>
static LogicalResult removeDeadWork(ParallelOp op, PatternRewriter &rewriter) {
  if (!isUnobservable(op))
    return success(eraseDeadResults(rewriter, op) != op);
  rewriter.eraseOp(op);
  return success();
}

static LogicalResult removeEmptyLoop(LoopOp loop, PatternRewriter &rewriter) {
  if (llvm::none_of(loop.getCounts(), isZeroInteger) || loop.getSync() ||
      loop.getInits().size() != loop.getNumResults())
    return rewriter.notifyMatchFailure(loop, "the loop may run, or allocates");
  rewriter.replaceOp(loop, loop.getInits());
  return success();
}

void GenericOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                            MLIRContext *) {
  patterns.add(removeDeadWork<GenericOp>);
}

void LoopOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                         MLIRContext *) {
  patterns.add(removeDeadWork<LoopOp>);
  patterns.add(removeEmptyLoop);
}

LogicalResult BarrierOp::canonicalize(BarrierOp op, PatternRewriter &rewriter) {
  auto next = dyn_cast_if_present<BarrierOp>(op->getNextNode());
  if (!next || next.getScope() != op.getScope())
    return rewriter.notifyMatchFailure(op, "no like barrier follows");
  rewriter.eraseOp(op);
  return success();
}

LogicalResult AllocOp::canonicalize(AllocOp op, PatternRewriter &rewriter) {
  if (!isOnlyWritten(op))
    return rewriter.notifyMatchFailure(op, "the ref may be read");
  eraseUsers(rewriter, op);
  rewriter.eraseOp(op);
  return success();
}

LogicalResult WriteSliceOp::canonicalize(WriteSliceOp op,
                                         PatternRewriter &rewriter) {
  if (!llvm::is_contained(op.getStaticSizes(), 0))
    return rewriter.notifyMatchFailure(op, "the slice may have elements");
  rewriter.eraseOp(op);
  return success();
}

LogicalResult CondReturnOp::canonicalize(CondReturnOp op,
                                         PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return rewriter.notifyMatchFailure(op, "the worker may go on");
  rewriter.replaceOpWithNewOp<ReturnOp>(op);
  return success();
}
