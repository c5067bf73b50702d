// A buffer that each iteration fills anew becomes a tensor that the loop
// carries, and makes the iterations look as if they depended on each other.

#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

/// Whether the elements of `tensor` can reach anything but a copy of it.
static bool isRead(Value tensor, DenseSet<Value> &seen) {
  if (!seen.insert(tensor).second)
    return false;
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto op = dyn_cast<linalg::LinalgOp>(user))
      return !op.isDpsInit(&use) || op.payloadUsesValueFromOperand(&use) ||
             !op.getMatchingIndexingMap(&use).isPermutation();
    if (isa<tensor::CastOp, tensor::ExtractSliceOp, tensor::InsertSliceOp>(
            user))
      return isRead(user->getResult(0), seen);
    bool isYield = isa<scf::YieldOp>(user);
    auto loop = dyn_cast<scf::ForOp>(isYield ? user->getParentOp() : user);
    if (!loop)
      return !isa<tensor::DimOp>(user);
    unsigned index =
        use.getOperandNumber() - (isYield ? 0 : loop.getNumControlOperands());
    return isRead(loop.getRegionIterArg(index), seen) ||
           isRead(loop.getResult(index), seen);
  });
}

static bool isScratch(scf::ForOp loop, BlockArgument carried) {
  auto type = dyn_cast<RankedTensorType>(carried.getType());
  DenseSet<Value> seen;
  if (!type || isRead(carried, seen) ||
      isRead(loop.getTiedLoopResult(carried), seen))
    return false;
  IndexProver prover(loop.getContext());
  return llvm::all_of(llvm::seq(type.getRank()), [&](int64_t dim) {
    AffineExpr size = prover.getSize(loop.getTiedLoopInit(carried)->get(), dim);
    return prover.isEqual(
        size,
        prover.getSize(loop.getTiedLoopYieldedValue(carried)->get(), dim));
  });
}

Operation *pcf::dropScratch(RewriterBase &rewriter, Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop)
    return op;
  BitVector dropped(loop.getNumResults());
  SmallVector<Value> inits;
  for (auto [index, carried, init] :
       llvm::enumerate(loop.getRegionIterArgs(), loop.getInitArgs())) {
    dropped[index] = isScratch(loop, carried);
    if (!dropped[index])
      inits.push_back(init);
  }
  if (dropped.none())
    return op;
  rewriter.setInsertionPoint(loop);
  SmallVector<Value> results(dropped.size());
  for (unsigned index : dropped.set_bits())
    results[index] =
        buildEmptyLike(rewriter, loop.getLoc(), loop.getInitArgs()[index]);
  auto kept = scf::ForOp::create(
      rewriter, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
      loop.getStep(), inits, [](OpBuilder &, Location, Value, ValueRange) {},
      loop.getUnsignedCmp());
  SmallVector<Value> arguments{kept.getInductionVar()};
  unsigned next = 0;
  for (auto [result, init] : llvm::zip_equal(results, loop.getInitArgs())) {
    arguments.push_back(result ? result : kept.getRegionIterArg(next));
    // The init shows a loop around this one that the sizes stay.
    result = result ? init : kept.getResult(next++);
  }
  loop.getBody()->getTerminator()->eraseOperands(dropped);
  rewriter.mergeBlocks(loop.getBody(), kept.getBody(), arguments);
  rewriter.replaceOp(loop, results);
  eraseDeadOps(rewriter, kept);
  return kept;
}
