#include "Codegen/Form/Holders.h"

#include "Analysis/Contraction.h"
#include "Analysis/ElementTypes.h"
#include "Codegen/Plan/PlanFields.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/Coverage.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

bool pcf::isMarkedRoot(Operation *op) {
  return pcf_gpu::getPlan(op) || isa<scf::ForallOp, ParallelOpInterface>(op);
}

tensor::ParallelInsertSliceOp pcf::findSoleInsert(OpResult result) {
  auto forall = cast<scf::ForallOp>(result.getOwner());
  OpOperand *init = forall.getTiedOpOperand(result);
  BlockArgument shared = forall.getTiedBlockArgument(init);
  if (!isUndefined(init->get()) || !shared.hasOneUse())
    return {};
  auto insert = dyn_cast<tensor::ParallelInsertSliceOp>(*shared.user_begin());
  return insert && insert.hasUnitStride() ? insert : nullptr;
}

static AffineMap getIdentityMap(Value tensor) {
  return AffineMap::getMultiDimIdentityMap(
      cast<ShapedType>(tensor.getType()).getRank(), tensor.getContext());
}

static bool hasEvenRows(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return !shape.empty() && shape.back() > 0 && shape.back() % 2 == 0;
}

/// Whether it is sure to take a matrix instruction, whose lanes hold pairs.
static bool isLargeProduct(linalg::LinalgOp root) {
  constexpr int64_t kMostVectorRows = 8;
  std::optional<Contraction> contraction = Contraction::match(root);
  SmallVector<int64_t> sizes = root.getStaticLoopRanges();
  auto isLong = [&](unsigned loop) {
    return sizes[loop] > kMostVectorRows || ShapedType::isDynamic(sizes[loop]);
  };
  return contraction && llvm::any_of(contraction->rows, isLong) &&
         llvm::any_of(contraction->columns, isLong) &&
         contraction->columns.back() ==
             getInnermostLoop(root, root.getDpsInitOperand(0)) &&
         !getElementTypeOrSelf(root->getResult(0)).isF64() &&
         llvm::all_of(contraction->getFactors(), [](const Factor &factor) {
           return factor.type.getIntOrFloatBitWidth() <= 16;
         });
}

/// The map of a linalg op's source starts from its loops.
Holders::Source Holders::trace(Operation *op) const {
  Source apart{.recomputedOps = 1};
  for (Value input : getInputs(op)) {
    apart.kernel = std::max(apart.kernel, sources.lookup(input).kernel);
    if (isa<TensorType>(input.getType()))
      apart.recomputedOps += sources.lookup(input).recomputedOps;
  }
  // Nothing that needs such an op can move up into an earlier root.
  if (!isMemoryEffectFree(op))
    return {std::ssize(roots) - 1};
  auto isReady = [&](Value value) {
    return sources.lookup(value).kernel < apart.kernel;
  };
  if ((isReshape(op) || isCrop(op)) &&
      sources.lookup(op->getOperand(0)).frame &&
      llvm::all_of(op->getOperands().drop_front(), isReady))
    return {apart.kernel, op->getResult(0), getIdentityMap(op->getResult(0)), 0,
            sources.lookup(op->getOperand(0)).holdsPairs &&
                hasEvenRows(op->getResult(0))};
  if (apart.kernel < 0 || !isElementwise(op))
    return apart;

  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  if (!llvm::all_of(captured, isReady))
    return apart;
  Source held{.kernel = apart.kernel,
              .holdsPairs =
                  llvm::all_of(op->getResults(), [&](OpResult result) {
                    return cast<linalg::LinalgOp>(op)
                        .getIndexingMapMatchingResult(result)
                        .isIdentity();
                  })};
  for (OpOperand &operand : op->getOpOperands()) {
    Source input = sources.lookup(operand.get());
    if (input.kernel != apart.kernel)
      continue;
    AffineMap map = cast<linalg::LinalgOp>(op).getMatchingIndexingMap(&operand);
    if (!input.frame || !map.isPermutation() ||
        (held.frame &&
         (held.frame != input.frame || held.map != input.map.compose(map))))
      return apart;
    held.frame = input.frame;
    held.map = input.map.compose(map);
    held.holdsPairs &= input.holdsPairs && map.isIdentity();
  }
  return held.holdsPairs || llvm::none_of(op->getResultTypes(), isPacked)
             ? held
             : apart;
}

void Holders::addRoot(linalg::LinalgOp root) {
  AffineMap first = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
  for (OpResult result : root->getResults())
    sources[result] = {
        std::ssize(roots),
        root.getIndexingMapMatchingResult(result) == first ? root->getResult(0)
                                                           : result,
        getIdentityMap(result), 0, hasEvenRows(result) && isLargeProduct(root)};
}

void Holders::addLoop(scf::ForallOp forall) {
  Holders body;
  for (Operation &op : forall.getOps())
    body.add(&op, isMarkedRoot(&op));
  // Results share a frame if they are put together from the same pieces.
  SmallVector<std::pair<Value, tensor::ParallelInsertSliceOp>> frames;
  for (OpResult result : forall.getResults()) {
    tensor::ParallelInsertSliceOp insert = findSoleInsert(result);
    if (!insert)
      continue;
    Source piece = body.sources.lookup(insert.getSource());
    frames.emplace_back(result, insert);
    const auto *same = llvm::find_if(frames, [&](auto frame) {
      Source other = body.sources.lookup(frame.second.getSource());
      return other.frame == piece.frame && other.map == piece.map &&
             Slice::of(frame.second) == Slice::of(insert) &&
             (insert == frame.second || insert.getDroppedDims().none());
    });
    sources[result] = {std::ssize(roots), same->first, getIdentityMap(result)};
  }
}

void Holders::add(Operation *op, bool isRoot) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (isRoot) {
    for (Value result : op->getResults())
      sources[result] = {std::ssize(roots)};
    if (linalgOp)
      addRoot(linalgOp);
    else if (auto forall = dyn_cast<scf::ForallOp>(op))
      addLoop(forall);
    roots.insert(op);
    return;
  }
  Source source = trace(op);
  for (OpResult result : op->getResults()) {
    sources[result] = source;
    if (source.frame && linalgOp)
      sources[result].map = source.map.compose(
          inversePermutation(linalgOp.getIndexingMapMatchingResult(result)));
  }
}

Operation *Holders::getHolder(Value value) const {
  Source source = sources.lookup(value);
  return source.frame || roots.contains(value.getDefiningOp())
             ? roots[source.kernel]
             : nullptr;
}

Holders pcf::findHolders(Block &block, const DenseSet<Value> &inMemory) {
  // The most ops that may be computed again for each read of a value.
  constexpr int64_t kMaxRecomputedOps = 64;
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
