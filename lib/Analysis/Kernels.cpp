#include "Analysis/Kernels.h"

#include "Analysis/Contraction.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

SmallVector<linalg::LinalgOp> Kernel::getRoots() const {
  if (auto root = dyn_cast<linalg::LinalgOp>(op))
    return {root};
  auto forall = dyn_cast<scf::ForallOp>(op);
  if (!forall)
    return {};
  auto roots = llvm::filter_to_vector(forall.getOps<linalg::LinalgOp>(),
                                      pcf_gpu::getPlan);
  auto rank = [](linalg::LinalgOp root) {
    return std::pair(!Contraction::match(root), !root.getNumReductionLoops());
  };
  llvm::stable_sort(roots, [&](auto a, auto b) { return rank(a) < rank(b); });
  return roots;
}

static AffineMap getIdentityMap(Value tensor) {
  return AffineMap::getMultiDimIdentityMap(
      cast<ShapedType>(tensor.getType()).getRank(), tensor.getContext());
}

/// The map of a linalg op's source starts from its loops.
KernelTracker::Source KernelTracker::trace(Operation *op) const {
  Source apart{.recomputedOps = 1};
  for (Value input : getInputs(op)) {
    apart.kernel = std::max(apart.kernel, sources.lookup(input).kernel);
    if (isa<TensorType>(input.getType()))
      apart.recomputedOps += sources.lookup(input).recomputedOps;
  }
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

void KernelTracker::addRoot(linalg::LinalgOp root) {
  AffineMap first = root.getMatchingIndexingMap(root.getDpsInitOperand(0));
  for (OpResult result : root->getResults())
    sources[result] = {std::ssize(kernels),
                       root.getIndexingMapMatchingResult(result) == first
                           ? root->getResult(0)
                           : result,
                       getIdentityMap(result)};
}

void KernelTracker::addLoop(scf::ForallOp forall) {
  KernelTracker body;
  for (Operation &op : forall.getOps())
    body.add(&op);
  // Results share a frame if they are put together from the same pieces.
  SmallVector<std::pair<Value, tensor::ParallelInsertSliceOp>> frames;
  for (auto [result, shared, init] :
       llvm::zip_equal(forall.getResults(), forall.getRegionOutArgs(),
                       forall.getOutputs())) {
    if (!isUndefined(init) || !shared.hasOneUse())
      continue;
    auto insert = dyn_cast<tensor::ParallelInsertSliceOp>(*shared.user_begin());
    if (!insert || !insert.hasUnitStride())
      continue;
    Source piece = body.sources.lookup(insert.getSource());
    frames.emplace_back(result, insert);
    const auto *same = llvm::find_if(frames, [&](auto frame) {
      Source other = body.sources.lookup(frame.second.getSource());
      return other.frame == piece.frame && other.map == piece.map &&
             Slice::of(frame.second) == Slice::of(insert) &&
             (insert == frame.second || insert.getDroppedDims().none());
    });
    sources[result] = {std::ssize(kernels), same->first,
                       getIdentityMap(result)};
  }
}

void KernelTracker::add(Operation *op) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (pcf_gpu::getPlan(op) || isa<scf::ForallOp, ParallelOpInterface>(op)) {
    for (Value result : op->getResults())
      sources[result] = {std::ssize(kernels)};
    if (linalgOp)
      addRoot(linalgOp);
    else if (auto forall = dyn_cast<scf::ForallOp>(op))
      addLoop(forall);
    kernels.push_back({op});
    return;
  }
  Source source = trace(op);
  if (source.frame)
    kernels[source.kernel].epilogue.push_back(op);
  for (OpResult result : op->getResults()) {
    sources[result] = source;
    if (source.frame && linalgOp)
      sources[result].map = source.map.compose(
          inversePermutation(linalgOp.getIndexingMapMatchingResult(result)));
  }
}

SmallVector<Kernel> pcf::findKernels(Block &block) {
  KernelTracker tracker;
  for (Operation &op : block)
    tracker.add(&op);
  return std::move(tracker.kernels);
}
