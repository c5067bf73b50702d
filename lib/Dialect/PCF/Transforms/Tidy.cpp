#include "Dialect/PCF/Transforms/Tidy.h"

#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/FoldUtils.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

static void hoistIndexArithmetic(Operation *parent) {
  Region &body = parent->getRegion(0);
  moveLoopInvariantCode(
      &body,
      [&](Value value, Region *) {
        return !body.isAncestor(value.getParentRegion());
      },
      [](Operation *op, Region *) {
        // A hoisted vector or read would hold registers through the loop.
        return isPure(op) && !op->getNumRegions() && op->getNumResults() == 1 &&
               !isa<ShapedType, FloatType>(op->getResult(0).getType()) &&
               llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>);
      },
      [&](Operation *op, Region *) { op->moveBefore(parent); });
}

void pcf::tidy(RewriterBase &rewriter, Operation *function) {
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
  {
    OperationFolder folder(function->getContext());
    function->walk([&](Operation *op) {
      // Folding a transfer would take a negative index to be in bounds.
      if (op != function && !op->getNumRegions() &&
          !isa<vector::TransferReadOp>(op))
        (void)folder.tryToFold(op);
    });
  }
  function->walk([](Operation *op) {
    if (isa<scf::ForOp>(op) || op->hasTrait<GroupsOps>())
      hoistIndexArithmetic(op);
  });
  // Equal tensors outside the kernels may be there to have separate buffers.
  DominanceInfo dominance(function);
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<ParallelOpInterface, gpu::GPUFuncOp>(op))
      return WalkResult::advance();
    eliminateCommonSubExpressions(rewriter, dominance, op);
    return WalkResult::skip();
  });
  eraseDeadOps(rewriter, function);
}
