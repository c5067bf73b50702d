// Only reductions become roots, and what computes a value that is to be in
// memory but can be no epilogue.

#include "Codegen/Form/Form.h"
#include "Codegen/Plan/PlanFields.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "Analysis/Kernels.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::pcf;

/// The most ops that may be computed again for each read of a value.
constexpr int64_t kMaxRecomputedOps = 64;

Holders pcf::findHolders(Block &block, const DenseSet<Value> &inMemory) {
  Holders holders;
  for (Operation &op : block) {
    bool isNeeded = llvm::any_of(op.getResults(), [&](Value result) {
      return inMemory.contains(result);
    });
    auto isFused = [&] {
      return pcf_gpu::isInner(&op) ||
             (isElementwise(&op) &&
              (holders.isEpilogue(&op) ||
               (!isNeeded &&
                holders.countRecomputedOps(&op) <= kMaxRecomputedOps)));
    };
    holders.add(&op,
                isMarkedRoot(&op) || (isa<linalg::LinalgOp>(op) && !isFused()));
  }
  return holders;
}

void pcf::markRoot(Operation *op) {
  if (!isMarkedRoot(op))
    pcf_gpu::setPlan(op, PlanFields().toAttr(op->getContext()));
}

void pcf::cutJoinChains(RewriterBase &rewriter, Block &block) {
  constexpr int64_t kMaxReads = 8;
  // How many reads of memory or of other ops one element takes.
  DenseMap<Value, int64_t> reads;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumResults() != 1 || isa<linalg::LinalgOp>(op) ||
        !isComputedOnRead(op.getResult(0)))
      continue;
    Value result = op.getResult(0);
    int64_t count = 0;
    for (Value operand : op.getOperands())
      if (isa<TensorType>(operand.getType()))
        count += reads.lookup_or(operand, 1);
    int64_t uses = llvm::count_if(result.getUsers(), [](Operation *user) {
      return !isa<tensor::DimOp>(user);
    });
    if (count < kMaxReads || uses < 2) {
      reads[result] = count;
      continue;
    }
    rewriter.setInsertionPointAfter(&op);
    linalg::LinalgOp copy = buildCopy(rewriter, result);
    rewriter.replaceAllUsesExcept(result, copy->getResult(0), copy);
    markRoot(copy);
  }
}

LogicalResult pcf::checkCompilable(Operation *op) {
  if (!isa<scf::ForallOp, ParallelOpInterface>(op) &&
      op->walk([&](Operation *nested) -> WalkResult {
          if (nested == op ||
              !isa<linalg::LinalgOp, ParallelOpInterface>(nested))
            return WalkResult::advance();
          return nested->emitError()
                 << "cannot compile '" << nested->getName() << "' inside '"
                 << op->getName()
                 << "'; compute it outside, and choose between the results";
        }).wasInterrupted())
    return failure();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    if (linalgOp.hasPureTensorSemantics() &&
        (isMemoryEffectFree(op) || isCheck(op)))
      return success();
    return op->emitError("cannot compile a linalg op on memrefs or with side "
                         "effects; write it on tensors");
  }
  if (isa<func::FuncOp>(op->getParentOp()) &&
      isa<scf::ForallOp, ParallelOpInterface, bufferization::ToTensorOp,
          bufferization::MaterializeInDestinationOp, memref::AllocOp>(op))
    return success();
  for (Value result : op->getResults())
    if (isa<TensorType>(result.getType()) && !isComputedOnRead(result) &&
        !isReshape(op) && !isa<arith::ConstantOp, tensor::ExtractSliceOp>(op))
      return op->emitError()
             << "cannot compile '" << op->getName()
             << "' on tensors here; use linalg ops, reshapes, slices with "
                "constant strides, pads and concatenations";
  if (!isMemoryEffectFree(op) && !isa<AllocOp, cf::AssertOp>(op))
    return op->emitError()
           << "cannot compile '" << op->getName()
           << "', which has side effects; compute on tensors, or "
              "write the kernel in PCF";
  return success();
}
