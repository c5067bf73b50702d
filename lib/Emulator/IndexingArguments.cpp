// Follows each argument forward through the program, to see how it is used.

#include "Emulator/Checker.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::pcf;

static bool needsSmall(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return use.getOperandNumber() < loop.getNumControlOperands();
  return getElementTypeOrSelf(use.get()).isIndex() || isa<cf::AssertOp>(op) ||
         (use.getOperandNumber() == 1 &&
          isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp, math::FPowIOp,
              math::IPowIOp>(op));
}

/// Adds the values that may depend on `use`.
static void addDependents(OpOperand &use, SetVector<Value> &reached) {
  Operation *op = use.getOwner();
  // A size does not depend on the elements.
  if (isa<ShapedDimOpInterface, tensor::RankOp, memref::RankOp>(op))
    return;
  auto addBuffers = [&](Operation *writer) {
    for (Value operand : writer->getOperands()) {
      if (!hasEffect<MemoryEffects::Write>(writer, operand))
        continue;
      while (auto view = operand.getDefiningOp<ViewLikeOpInterface>())
        operand = view.getViewSource();
      reached.insert(operand);
    }
  };
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    reached.insert(linalgOp.getMatchingBlockArgument(&use));
    return;
  }
  if (auto call = dyn_cast<func::CallOp>(op))
    if (auto callee = dyn_cast_or_null<func::FuncOp>(call.resolveCallable());
        callee && !callee.isExternal())
      reached.insert(callee.getArgument(use.getOperandNumber()));
  if (op->hasTrait<OpTrait::IsTerminator>() ||
      isa<scf::InParallelOp>(op->getParentOp()))
    op = op->getParentOp()->hasTrait<OpTrait::IsTerminator>()
             ? op->getParentOp()->getParentOp()
             : op->getParentOp();
  reached.insert_range(op->getResults());
  addBuffers(op);
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
    reached.insert_range(loop.getRegionIterArgs());
}

std::set<size_t> emulator::findIndexingArguments(func::FuncOp function) {
  std::set<size_t> indexing;
  for (BlockArgument argument : function.getArguments()) {
    if (!getElementTypeOrSelf(argument).isIntOrIndex())
      continue;
    SetVector<Value> reached;
    reached.insert(argument);
    for (size_t next = 0; next < reached.size(); ++next)
      for (OpOperand &use : Value(reached[next]).getUses()) {
        if (needsSmall(use))
          indexing.insert(argument.getArgNumber());
        addDependents(use, reached);
      }
  }
  return indexing;
}
