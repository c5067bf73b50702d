#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

/// Moves a worker's region to the rewriter's position.
static void inlineBody(RewriterBase &rewriter, Region &body,
                       ValueRange arguments) {
  Location loc = body.getLoc();
  if (body.hasOneBlock()) {
    rewriter.eraseOp(body.front().getTerminator());
    rewriter.inlineBlockBefore(&body.front(), &*rewriter.getInsertionPoint(),
                               arguments);
    return;
  }
  rewriter.replaceAllUsesWith(ValueRange(body.getArguments()), arguments);
  body.front().eraseArguments(0, arguments.size());
  Region &region =
      scf::ExecuteRegionOp::create(rewriter, loc, TypeRange()).getRegion();
  rewriter.inlineRegionBefore(body, region, region.end());
  Block *exit = rewriter.createBlock(&region, region.end());
  scf::YieldOp::create(rewriter, loc);
  for (Block &block : region) {
    Operation *terminator = block.getTerminator();
    rewriter.setInsertionPoint(terminator);
    if (auto branch = dyn_cast<CondReturnOp>(terminator))
      rewriter.replaceOpWithNewOp<cf::CondBranchOp>(
          branch, branch.getCondition(), exit, ValueRange(), branch.getDest(),
          branch.getDestOperands());
    else if (isa<ReturnOp>(terminator))
      rewriter.replaceOpWithNewOp<cf::BranchOp>(terminator, exit);
  }
}

static LogicalResult buildBarrier(RewriterBase &rewriter, Operation *op,
                                  ScopeAttrInterface scope) {
  rewriter.setInsertionPoint(op);
  if (succeeded(scope.buildBarrier(rewriter, op->getLoc())))
    return success();
  return op->emitOpError() << "needs a barrier, but the workers of " << scope
                           << " cannot wait for each other here; let a kernel "
                              "end where they must meet";
}

static LogicalResult lowerParallelOp(RewriterBase &rewriter,
                                     ParallelOpInterface op) {
  ScopeAttrInterface scope = op.getScope();
  if (op.getSync() && failed(buildBarrier(rewriter, op, scope)))
    return failure();

  rewriter.setInsertionPoint(op);
  Location loc = op.getLoc();
  auto asValue = [&](OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(rewriter, loc, index);
  };
  Value id = asValue(scope.buildWorkerId(rewriter, loc));
  Value workers = asValue(scope.buildWorkerCount(rewriter, loc));
  Value zero = asValue(rewriter.getIndexAttr(0));
  Value one = asValue(rewriter.getIndexAttr(1));
  SmallVector<Value> arguments;
  if (auto generic = dyn_cast<GenericOp>(*op)) {
    size_t others = generic.getIds().size() - 1;
    arguments.push_back(id);
    arguments.append(others, zero);
    arguments.push_back(workers);
    arguments.append(others, one);
  } else {
    Value total = one;
    SmallVector<Value> basis;
    for (Value count : cast<LoopOp>(*op).getCounts()) {
      total = rewriter.createOrFold<arith::MulIOp>(
          loc, total, rewriter.createOrFold<arith::MaxSIOp>(loc, count, zero));
      basis.push_back(rewriter.createOrFold<arith::MaxSIOp>(loc, count, one));
    }
    auto loop = scf::ForOp::create(rewriter, loc, id, total, workers);
    rewriter.setInsertionPointToStart(loop.getBody());
    rewriter.createOrFold<affine::AffineDelinearizeIndexOp>(
        arguments, loc, loop.getInductionVar(), getAsOpFoldResult(basis));
  }
  inlineBody(rewriter, op.getBody(), arguments);

  if (op.getSync() && failed(buildBarrier(rewriter, op, scope)))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

LogicalResult pcf::lowerStructure(RewriterBase &rewriter, Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<BarrierOp, ParallelOpInterface>(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (op->getNumResults() ||
        (isa<GenericOp>(op) && !cast<GenericOp>(op).getInitializer().empty()))
      return op->emitOpError(
          "still has results or an initializer; lower refs first");

  OpBuilder::InsertionGuard guard(rewriter);
  for (Operation *op : ops) {
    if (auto barrier = dyn_cast<BarrierOp>(op)) {
      if (failed(buildBarrier(rewriter, op, barrier.getScope())))
        return failure();
      rewriter.eraseOp(op);
    } else if (failed(
                   lowerParallelOp(rewriter, cast<ParallelOpInterface>(op)))) {
      return failure();
    }
  }
  return success();
}
