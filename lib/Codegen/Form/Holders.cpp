#include "Codegen/Form/Holders.h"

#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"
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
    return {apart.kernel, op->getResult(0), getIdentityMap(op->getResult(0))};
  if (apart.kernel < 0 || !isElementwise(op))
    return apart;

  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  if (!llvm::all_of(captured, isReady))
    return apart;
  Source held{apart.kernel};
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
  }
  return held;
}

void Holders::addRoot(linalg::LinalgOp root) {
  AffineMap first = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
  for (OpResult result : root->getResults())
    sources[result] = {std::ssize(roots),
                       root.getIndexingMapMatchingResult(result) == first
                           ? root->getResult(0)
                           : result,
                       getIdentityMap(result)};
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
