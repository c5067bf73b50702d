// No stage compiles a branch on tensors, but some have a side that always
// serves:
//
//   %t = scf.if (%size == 0) { generate %zero } else { pad %slice with %zero }
//   =>  %t = pad %slice with %zero

#include "Codegen/Form/Form.h"
#include "Support/IndexProver.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::pcf;

/// Whether `condition` says that `tensor` has no elements.
static bool testsForEmpty(Value condition, Value tensor) {
  if (auto either = condition.getDefiningOp<arith::OrIOp>())
    return testsForEmpty(either.getLhs(), tensor) &&
           testsForEmpty(either.getRhs(), tensor);
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (compare && getConstantIntValue(compare.getLhs()) > 0)
    return compare.getPredicate() == arith::CmpIPredicate::eq &&
           isZeroInteger(compare.getRhs());
  IndexProver prover(condition.getContext());
  auto isTested = [&](int64_t dim) {
    return prover.isEqual(prover.getSize(tensor, dim),
                          prover.expand(compare.getLhs()));
  };
  return isZeroInteger(condition) ||
         (compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
          compare.getLhs().getType().isIndex() &&
          llvm::any_of(llvm::seq(cast<ShapedType>(tensor.getType()).getRank()),
                       isTested) &&
          isZeroInteger(compare.getRhs()));
}

/// What the body that makes each element of `tensor` yields, or null.
static OpFoldResult getFiller(Value tensor) {
  Operation *op = stripCasts(tensor).getDefiningOp();
  if (!isa_and_present<tensor::GenerateOp, linalg::MapOp>(op))
    return {};
  return getAsOpFoldResult(
      op->getRegion(0).front().getTerminator()->getOperand(0));
}

/// The source of a pad and its filler. Bufferization fills, and then inserts.
static std::pair<Value, OpFoldResult> matchPad(Value tensor) {
  tensor = stripCasts(tensor);
  if (auto insert = tensor.getDefiningOp<tensor::InsertSliceOp>())
    return {insert.getSource(), getFiller(insert.getDest())};
  if (auto pad = tensor.getDefiningOp<tensor::PadOp>())
    return {pad.getSource(), getAsOpFoldResult(pad.getConstantPaddingValue())};
  return {};
}

/// Tiling a pad adds a branch for tiles that are all padding. Our pad takes an
/// empty slice, so it serves for those too.
static bool guardsPad(scf::IfOp branch) {
  if (branch.getNumResults() != 1 || !isMemoryEffectFree(branch))
    return false;
  auto [source, filler] = matchPad(branch.elseYield().getOperand(0));
  if (!filler || filler != getFiller(branch.thenYield().getOperand(0)))
    return false;
  return testsForEmpty(branch.getCondition(), source);
}

/// Replaces `branch` by one of its sides, if that always serves.
static void inlineBranch(RewriterBase &rewriter, scf::IfOp branch) {
  std::optional<int64_t> known = getConstantIntValue(branch.getCondition());
  if (!branch.getNumResults() || (!known && !guardsPad(branch)))
    return;
  scf::YieldOp yield =
      known.value_or(0) ? branch.thenYield() : branch.elseYield();
  rewriter.inlineBlockBefore(yield->getBlock(), branch);
  rewriter.replaceOp(branch, yield.getOperands());
  rewriter.eraseOp(yield);
}

void pcf::inlineBranches(RewriterBase &rewriter, func::FuncOp function) {
  function.walk([&](scf::IfOp branch) {
    if (!branch->getParentOfType<ParallelOpInterface>())
      inlineBranch(rewriter, branch);
  });
}
