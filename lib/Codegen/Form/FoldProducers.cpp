// The planner reads the order of memory, and what an input is shared along,
// from the root's indexing maps, and the instruction from its types. So what a
// producer transposes, broadcasts or widens moves into the root.

#include "Analysis/Contraction.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;
using namespace mlir::pcf;

/// The loops that an elementwise op varies along, in the order of its input of
/// the highest rank.
static SmallVector<unsigned> findNaturalOrder(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands())
    if (op.payloadUsesValueFromOperand(&operand))
      maps.push_back(op.getMatchingIndexingMap(&operand));
  llvm::stable_sort(maps, [](AffineMap a, AffineMap b) {
    return a.getNumResults() > b.getNumResults();
  });
  SetVector<unsigned> loops;
  for (AffineMap map : maps)
    for (AffineExpr expr : llvm::reverse(map.getResults()))
      loops.insert(cast<AffineDimExpr>(expr).getPosition());
  return llvm::to_vector(llvm::reverse(loops));
}

/// What `op` computes, over just the loops that `toLoops` picks, in that order.
static Value reorder(RewriterBase &rewriter, linalg::LinalgOp op,
                     AffineMap toLoops) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  AffineMap fromLoops = inverseAndBroadcastProjectedPermutation(toLoops);
  auto yielded =
      dyn_cast<BlockArgument>(op.getBlock()->getTerminator()->getOperand(0));
  if (yielded && yielded.getOwner() == op.getBlock())
    if (OpOperand *source = op.getMatchingOpOperand(yielded);
        isa<TensorType>(source->get().getType()) &&
        op.getMatchingIndexingMap(source) == toLoops)
      return source->get();

  Value result = op->getResult(0);
  SmallVector<OpFoldResult> all = buildSizes(rewriter, loc, result);
  AffineMap toResult = op.getIndexingMapsArray().back();
  Value empty = tensor::EmptyOp::create(
      rewriter, loc,
      applyPermutationMap(toLoops.compose(inversePermutation(toResult)),
                          ArrayRef(all)),
      getElementTypeOrSelf(result));
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  SmallVector<BlockArgument> arguments;
  for (OpOperand &operand : op->getOpOperands())
    if (op.payloadUsesValueFromOperand(&operand)) {
      inputs.push_back(operand.get());
      maps.push_back(op.getMatchingIndexingMap(&operand).compose(fromLoops));
      arguments.push_back(op.getMatchingBlockArgument(&operand));
    }
  maps.push_back(rewriter.getMultiDimIdentityMap(toLoops.getNumResults()));
  return linalg::GenericOp::create(
             rewriter, loc, empty.getType(), inputs, empty, maps,
             SmallVector<utils::IteratorType>(toLoops.getNumResults(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &body, Location, ValueRange elements) {
               IRMapping mapping;
               mapping.map(arguments, elements);
               for (Operation &nested : *op.getBlock())
                 body.clone(nested, mapping);
             })
      .getResult(0);
}

/// The map from the dimensions of `tensor` to those that its producer would
/// best have, or null if it is best as it is.
static AffineMap findBetterOrder(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!pcf::isElementwise(op) || op->getNumResults() != 1 ||
      pcf_gpu::getPlan(op) || pcf_gpu::isInner(op) || op.hasIndexSemantics() ||
      !op.hasOnlyProjectedPermutations())
    return {};
  // Arithmetic that others use too would be done twice.
  if (!tensor.hasOneUse() && !llvm::hasSingleElement(*op.getBlock()))
    return {};
  SmallVector<unsigned> loops = findNaturalOrder(op);
  AffineMap map =
      AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops,
                                           op.getContext())
          .compose(inversePermutation(op.getIndexingMapsArray().back()));
  return loops.empty() || map.isIdentity() ? AffineMap() : map;
}

static LogicalResult generalize(RewriterBase &rewriter, linalg::LinalgOp &op) {
  if (isa<linalg::GenericOp>(op))
    return success();
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
  rewriter.setInsertionPoint(op);
  FailureOr<linalg::GenericOp> generic =
      linalg::generalizeNamedOp(rewriter, op);
  if (failed(generic))
    return failure();
  op = *generic;
  if (plan)
    pcf_gpu::setPlan(op, plan);
  return success();
}

/// The cast that is all that makes `tensor`, if it widens a tensor of its
/// shape.
static Operation *findWidening(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!pcf::isElementwise(op) || op->getNumResults() != 1 ||
      pcf_gpu::getPlan(op) || op.getNumDpsInputs() != 1 ||
      !llvm::all_equal(op.getIndexingMapsArray()))
    return nullptr;
  Operation *cast =
      op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  return isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast) &&
                 cast->getOperand(0) == op.getBlock()->getArgument(0)
             ? cast
             : nullptr;
}

/// Front ends spell a product of halves as one of their f32 copies.
static void foldWidenings(RewriterBase &rewriter, linalg::LinalgOp op) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
  if (!Contraction::match(op) || (plan && plan.getInstruction()))
    return;
  for (unsigned number : llvm::seq(op.getNumDpsInputs())) {
    Operation *cast = findWidening(op->getOperand(number));
    if (!cast ||
        !isa<TensorType>(cast->getParentOp()->getOperand(0).getType()) ||
        failed(generalize(rewriter, op)))
      continue;
    BlockArgument element = op.getBlock()->getArgument(number);
    rewriter.setInsertionPointToStart(op.getBlock());
    Operation *copy = rewriter.clone(*cast);
    rewriter.modifyOpInPlace(op, [&] {
      op->setOperand(number, cast->getParentOp()->getOperand(0));
      element.replaceAllUsesWith(copy->getResult(0));
      element.setType(cast->getOperand(0).getType());
      copy->setOperand(0, element);
    });
    if (cast->getParentOp()->use_empty())
      rewriter.eraseOp(cast->getParentOp());
  }
}

/// Folds the producers of the inputs of `op`, which it may replace.
static void foldInputs(RewriterBase &rewriter, linalg::LinalgOp op) {
  for (int64_t number = 0; number < op.getNumDpsInputs();) {
    Value input = op->getOperand(number);
    AffineMap order = findBetterOrder(input);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    if (order)
      maps[number] = order.compose(maps[number]);
    // Some operand must still give each loop its size.
    if (!order ||
        !inversePermutation(concatAffineMaps(maps, op.getContext()))) {
      ++number;
      continue;
    }
    if (failed(generalize(rewriter, op)))
      return;
    auto producer = input.getDefiningOp<linalg::LinalgOp>();
    Value natural =
        reorder(rewriter, producer,
                order.compose(producer.getIndexingMapsArray().back()));
    rewriter.modifyOpInPlace(op, [&] {
      op->setOperand(number, natural);
      cast<linalg::GenericOp>(*op).setIndexingMapsAttr(
          rewriter.getAffineMapArrayAttr(maps));
    });
    if (producer->use_empty())
      rewriter.eraseOp(producer);
  }
  foldWidenings(rewriter, op);
}

/// Whether all that reads `op` is a reduction, or feeds one elementwise.
static bool feedsReduction(Operation *op, DenseSet<Operation *> &feeding) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp || !linalgOp.hasPureTensorSemantics() || pcf_gpu::isInner(op) ||
      op->hasAttr(pcf_gpu::kAttentionAttr) || op->hasAttr(pcf_gpu::kScaledAttr))
    return false;
  if (linalgOp.getNumReductionLoops()) {
    pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
    return !plan || !plan.getAccumulator();
  }
  return op->hasOneUse() && feeding.contains(*op->user_begin());
}

void pcf::foldProducers(RewriterBase &rewriter, Block &block) {
  DenseSet<Operation *> feeding;
  SmallVector<linalg::LinalgOp> readers;
  for (Operation &op : llvm::reverse(block))
    if (feedsReduction(&op, feeding)) {
      feeding.insert(&op);
      readers.push_back(cast<linalg::LinalgOp>(op));
    }
  for (linalg::LinalgOp op : llvm::reverse(readers))
    foldInputs(rewriter, op);
}
