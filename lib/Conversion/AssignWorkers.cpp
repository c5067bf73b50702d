// Every thread runs all of a kernel, while PCF says that code outside the lane
// level runs once for its wave or workgroup. That makes no difference to code
// which only computes. This step deals with the code that writes.

#include "Analysis/Buffers.h"
#include "Conversion/Conversion.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult lowerToLoops(RewriterBase &rewriter,
                                  gpu::GPUFuncOp kernel) {
  kernel.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto copy = dyn_cast<memref::CopyOp>(op);
        copy && copy.getSource() != copy.getTarget())
      rewriter.replaceOpWithNewOp<linalg::CopyOp>(op, copy.getSource(),
                                                  copy.getTarget());
    else if (isa<memref::CopyOp, memref::DeallocOp>(op))
      rewriter.eraseOp(op);
  });
  WalkResult result = kernel.walk([&](linalg::LinalgOp op) -> WalkResult {
    rewriter.setInsertionPoint(op);
    if (!op.hasPureBufferSemantics() ||
        failed(linalg::linalgOpToLoops(rewriter, op)))
      return op.emitError(
          "cannot lower this op to loops; write it as linalg.generic");
    rewriter.eraseOp(op);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Moves the mask of each `vector.mask` into the access that it holds.
static void lowerMasks(gpu::GPUFuncOp kernel) {
  RewritePatternSet patterns(kernel.getContext());
  vector::populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  SmallVector<Operation *> masks;
  kernel.walk([&](vector::MaskOp mask) { masks.push_back(mask); });
  if (!masks.empty())
    (void)applyOpPatternsGreedily(masks, std::move(patterns),
                                  GreedyRewriteConfig().setStrictness(
                                      GreedyRewriteStrictness::ExistingOps));
}

/// Makes a temporary private, unless workers that part after it write to it.
static void placeTemporary(RewriterBase &rewriter, Operation *alloc) {
  MLIRContext *context = rewriter.getContext();
  Value buffer = alloc->getResult(0);
  ScopeAttrInterface scope = SequentialScopeAttr::get(context);
  for (OpOperand *use : getBufferUses(buffer))
    for (ScopeAttrInterface wider :
         {ScopeAttrInterface(LaneScopeAttr::get(context)),
          ScopeAttrInterface(SubgroupScopeAttr::get(context))})
      if (ParallelOpInterface workers = getEnclosingOp(use->getOwner(), wider);
          workers && !workers->isAncestor(alloc) && mayWrite(use) &&
          !isa<SubgroupScopeAttr>(scope))
        scope = wider;
  if (isa<memref::AllocaOp>(alloc) && isa<SequentialScopeAttr>(scope))
    return;

  rewriter.setInsertionPoint(alloc);
  auto type = cast<MemRefType>(buffer.getType());
  Value placed = scope.buildAlloc(
      rewriter, alloc->getLoc(), type,
      alloc->getOperands().take_front(type.getNumDynamicDims()), {});
  if (placed.getType() != type)
    placed = memref::MemorySpaceCastOp::create(rewriter, alloc->getLoc(), type,
                                               placed);
  rewriter.replaceOp(alloc, placed);
}

/// Has only the first worker of each of `scopes`, the widest first, run `op`.
static void runOnce(RewriterBase &rewriter, Operation *op,
                    ArrayRef<ScopeAttrInterface> scopes) {
  Location loc = op->getLoc();
  rewriter.setInsertionPoint(op);
  Value zero = arith::ConstantIndexOp::create(rewriter, loc, 0);
  Value isFirst;
  for (ScopeAttrInterface scope : scopes) {
    Value test = arith::CmpIOp::create(
        rewriter, loc, arith::CmpIPredicate::eq,
        cast<Value>(scope.buildWorkerId(rewriter, loc)), zero);
    isFirst =
        isFirst ? arith::AndIOp::create(rewriter, loc, isFirst, test) : test;
  }
  // The others must have read the old value before, and see the new one after.
  (void)scopes.front().buildBarrier(rewriter, loc);
  auto branch = scf::IfOp::create(rewriter, loc, isFirst);
  (void)scopes.front().buildBarrier(rewriter, loc);
  rewriter.moveOpBefore(op, branch.thenYield());
}

LogicalResult pcf::assignWorkers(RewriterBase &rewriter,
                                 gpu::GPUFuncOp kernel) {
  lowerMasks(kernel);
  if (failed(lowerToLoops(rewriter, kernel)))
    return failure();
  MLIRContext *context = rewriter.getContext();
  ScopeAttrInterface subgroup = SubgroupScopeAttr::get(context),
                     lane = LaneScopeAttr::get(context);
  SmallVector<Operation *> temporaries;
  kernel.walk([&](Operation *op) {
    if (isa<memref::AllocOp, memref::AllocaOp>(op) &&
        !isInSharedMemory(op->getResult(0)))
      temporaries.push_back(op);
  });
  for (Operation *alloc : temporaries)
    placeTemporary(rewriter, alloc);
  if (kernel.getKnownBlockSize() && kernel.getKnownBlockSizeAttr()[0] == 1)
    return success();

  SmallVector<std::pair<Operation *, SmallVector<ScopeAttrInterface>>> single;
  kernel.walk([&](Operation *op) {
    SmallVector<ScopeAttrInterface> missing;
    for (ScopeAttrInterface scope : {subgroup, lane})
      if (!getEnclosingOp(op, scope))
        missing.push_back(scope);
    if (!llvm::is_contained(missing, lane))
      return;
    // Each time round a loop the same memory stands for a new allocation.
    if (isa<memref::AllocOp>(op) && !op->hasAttr(pcf_gpu::kLastingAttr) &&
        (op->getParentOfType<LoopLikeOpInterface>() ||
         op->getParentOfType<LoopOp>())) {
      rewriter.setInsertionPoint(op);
      (void)missing.front().buildBarrier(rewriter, op->getLoc());
    }
    auto parallel = dyn_cast<ParallelOpInterface>(op);
    if (parallel && parallel.getScope() == lane && missing.size() == 2)
      single.push_back({op, {subgroup}});
    else if (isa<memref::StoreOp, vector::StoreOp, vector::TransferWriteOp,
                 memref::AtomicRMWOp>(op) &&
             !getRootBuffer(op->getOperand(1))
                  .getDefiningOp<memref::AllocaOp>())
      single.emplace_back(op, missing);
  });
  for (auto &[op, scopes] : single) {
    if (isa<memref::AtomicRMWOp>(op) && !op->use_empty())
      return op->emitError("only one thread makes this update, so the others "
                           "cannot have its result; move it to the lane level");
    runOnce(rewriter, op, scopes);
  }
  return success();
}
