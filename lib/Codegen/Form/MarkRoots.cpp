// Only reductions become roots, and what computes a value that is to be in
// memory but can be no epilogue.

#include "Codegen/Form/Form.h"
#include "Codegen/Plan/PlanFields.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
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
      return isElementwise(&op) &&
             (holders.isEpilogue(&op) ||
              (!isNeeded &&
               holders.countRecomputedOps(&op) <= kMaxRecomputedOps));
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

LogicalResult pcf::checkCompilable(Operation *op) {
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    if (linalgOp.hasPureTensorSemantics() && isMemoryEffectFree(op))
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
  if (!isMemoryEffectFree(op) && !isa<AllocOp>(op))
    return op->emitError()
           << "cannot compile '" << op->getName()
           << "', which has side effects; compute on tensors, or "
              "write the kernel in PCF";
  return success();
}
