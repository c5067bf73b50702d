#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

void pcf::eraseDeadOps(RewriterBase &rewriter, Operation *root) {
  for (Region &region : root->getRegions())
    for (Block &block : llvm::reverse(region))
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
        if (isOpTriviallyDead(&op))
          rewriter.eraseOp(&op);
        else
          eraseDeadOps(rewriter, &op);
      }
}

static bool isPositiveSum(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary) {
    auto constant = dyn_cast<AffineConstantExpr>(index);
    return !constant || constant.getValue() >= 0;
  }
  return llvm::is_contained({AffineExprKind::Add, AffineExprKind::Mul},
                            index.getKind()) &&
         isPositiveSum(binary.getLHS()) && isPositiveSum(binary.getRHS());
}

bool pcf::canTile(AffineMap map) {
  return llvm::all_of(map.getResults(), isPositiveSum);
}

SetVector<Value> pcf::getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

FailureOr<SmallVector<Operation *>> pcf::findOpsToHoist(ValueRange values,
                                                        Operation *anchor) {
  SetVector<Operation *> found;
  auto pending = llvm::to_vector(values);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || op->getBlock() != anchor->getBlock() ||
        op->isBeforeInBlock(anchor) || !found.insert(op))
      continue;
    if (op == anchor || isa<ParallelOpInterface>(op) || !isMemoryEffectFree(op))
      return failure();
    llvm::append_range(pending, getInputs(op));
  }
  SmallVector<Operation *> ops = found.takeVector();
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

void RefusalListener::notifyMatchFailure(
    Location loc, function_ref<void(Diagnostic &)> describe) {
  Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
  describe(diagnostic);
  location = loc;
  reason = diagnostic.str();
}
