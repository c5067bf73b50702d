#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;

/// The results that are used, and those that they depend on from one point to
/// the next.
static BitVector findLiveResults(linalg::GenericOp op) {
  BitVector live(op.getNumResults());
  Operation *yield = op.getBody()->getTerminator();
  SetVector<Value> needed;
  auto keep = [&](unsigned result) {
    live.set(result);
    needed.insert(yield->getOperand(result));
  };
  for (OpResult result : op.getResults())
    if (!result.use_empty())
      keep(result.getResultNumber());
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    if (value.getParentBlock() != op.getBody())
      continue;
    if (Operation *nested = value.getDefiningOp())
      needed.insert_range(getInputs(nested));
    else if (int64_t result = cast<BlockArgument>(value).getArgNumber() -
                              op.getNumDpsInputs();
             result >= 0)
      keep(result);
  }
  return live;
}

/// Front ends give a maximum its index, whether or not anything wants that.
static void dropUnusedResults(RewriterBase &rewriter, linalg::GenericOp op) {
  BitVector live = findLiveResults(op), dead = BitVector(live).flip();
  int64_t inputs = op.getNumDpsInputs();
  SmallVector<AffineMap> all = op.getIndexingMapsArray(),
                         maps(all.begin(), all.begin() + inputs);
  SmallVector<Value> inits, kept;
  for (unsigned result : live.set_bits()) {
    maps.push_back(all[inputs + result]);
    inits.push_back(op.getOutputs()[result]);
    kept.push_back(op.getResult(result));
  }
  // Some operand must still give each loop its size.
  if (dead.none() || live.none() ||
      !inversePermutation(concatAffineMaps(maps, op.getContext())))
    return;

  rewriter.setInsertionPoint(op);
  auto pruned = linalg::GenericOp::create(
      rewriter, op.getLoc(), ValueRange(inits).getTypes(), op.getInputs(),
      inits, maps, op.getIteratorTypesArray());
  pruned.getRegion().takeBody(op.getRegion());
  Block &body = *pruned.getBody();
  body.getTerminator()->eraseOperands(dead);
  eraseDeadOps(rewriter, pruned);
  body.eraseArguments([&](BlockArgument argument) {
    return argument.getArgNumber() >= inputs &&
           dead[argument.getArgNumber() - inputs];
  });
  rewriter.replaceAllUsesWith(kept, pruned.getResults());
  rewriter.eraseOp(op);
}

/// Front ends spell a scalar as a tensor of one value, or as an f64 that is
/// rounded.
static void foldConstants(RewriterBase &rewriter, linalg::LinalgOp op) {
  rewriter.setInsertionPoint(op);
  for (OpOperand *input : op.getDpsInputOperands())
    if (auto constant = dyn_cast_if_present<Attribute>(
            isa<TensorType>(input->get().getType()) ? getSplat(input->get())
                                                    : OpFoldResult()))
      rewriter.replaceAllUsesWith(
          op.getMatchingBlockArgument(input),
          arith::ConstantOp::create(rewriter, op.getLoc(),
                                    cast<TypedAttr>(constant)));
  op->walk([&](Operation *cast) {
    APFloat number(0.0);
    auto truncate = dyn_cast<arith::TruncFOp>(cast);
    if (!(truncate ? !truncate.getRoundingmode() : isa<arith::ExtFOp>(cast)) ||
        !matchPattern(cast->getOperand(0), m_ConstantFloat(&number)))
      return;
    auto type = dyn_cast<FloatType>(cast->getResult(0).getType());
    if (!type || type.getWidth() < 16)
      return;
    bool isInexact = false;
    number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                   &isInexact);
    rewriter.replaceOpWithNewOp<arith::ConstantFloatOp>(cast, type, number);
  });
}

/// The loop that `index` is, or 0, if that walks all of a dimension of this
/// `size`. Front ends guard an open size in case it is to be broadcast.
static AffineExpr findWalk(IndexProver &prover, linalg::GenericOp op,
                           Value index, AffineExpr size) {
  if (isZeroInteger(index))
    return size == 1 ? size * 0 : AffineExpr();
  if (auto guard = index.getDefiningOp<arith::SelectOp>()) {
    auto isOne = guard.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!isOne || isOne.getPredicate() != arith::CmpIPredicate::eq ||
        !isOneInteger(isOne.getRhs()) || !isZeroInteger(guard.getTrueValue()) ||
        !isOne.getLhs().getType().isIndex() ||
        !prover.isEqual(prover.expand(isOne.getLhs()), size))
      return {};
    index = guard.getFalseValue();
  }
  auto loop = index.getDefiningOp<linalg::IndexOp>();
  if (!loop)
    return {};
  AffineExpr walk = getAffineDimExpr(loop.getDim(), op.getContext());
  unsigned dim =
      op.getIndexingMapsArray().back().getResultPosition(walk).value_or(0);
  return prover.isEqual(prover.getSize(op.getOutputs().back(), dim), size)
             ? walk
             : AffineExpr();
}

/// Makes an input of each tensor that the body reads as if it were one.
static void takeAsInputs(RewriterBase &rewriter, linalg::GenericOp op) {
  IndexProver prover(op.getContext());
  for (auto read : llvm::to_vector(op.getOps<tensor::ExtractOp>())) {
    rewriter.setInsertionPoint(op);
    SmallVector<AffineExpr> walks;
    for (auto [dim, index] : llvm::enumerate(read.getIndices()))
      walks.push_back(
          findWalk(prover, op, index, prover.getSize(read.getTensor(), dim)));
    if (llvm::is_contained(walks, AffineExpr()) ||
        op->isAncestor(read.getTensor().getParentRegion()->getParentOp()))
      continue;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    int64_t inputs = op.getNumDpsInputs();
    maps.insert(maps.begin() + inputs,
                AffineMap::get(op.getNumLoops(), 0, walks, op.getContext()));
    rewriter.modifyOpInPlace(op, [&] {
      op.getInputsMutable().append(read.getTensor());
      op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    });
    rewriter.replaceOp(read, op.getBody()->insertArgument(
                                 inputs, read.getType(), read.getLoc()));
  }
}

void pcf::simplifyBodies(RewriterBase &rewriter, func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](linalg::LinalgOp op) {
        if (op->getParentOfType<ParallelOpInterface>() ||
            !op.hasPureTensorSemantics() || !isMemoryEffectFree(op) ||
            pcf_gpu::getPlan(op) || pcf_gpu::isInner(op))
          return;
        // A named op's body follows from its name, and is not printed.
        if (auto generic = dyn_cast<linalg::GenericOp>(*op);
            generic && isElementwise(op)) {
          foldConstants(rewriter, op);
          takeAsInputs(rewriter, generic);
        }
        if (auto generic = dyn_cast<linalg::GenericOp>(*op))
          dropUnusedResults(rewriter, generic);
      });
  eraseDeadOps(rewriter, function);
}
