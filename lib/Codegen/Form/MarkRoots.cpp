// An op that is no root is fused: into the last kernel that it depends on if
// that kernel's lanes hold just the elements it needs, and otherwise into each
// op that reads it. So only reductions, and values that must be in memory but
// would not get there, become roots.

#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseReshapes.h"
#include "Dialect/PCF/Transforms/IndexProver.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

/// The most ops that may be computed again for each read of a value.
constexpr int64_t kMaxRecomputedOps = 64;

namespace {
/// Where a value comes from.
struct Source {
  /// The last kernel that it depends on.
  int64_t kernel = -1;
  /// Set if that kernel's lanes hold it. Values of one frame are held in the
  /// same pieces, and `map` takes a value's indices to those of its frame.
  Value frame;
  AffineMap map;
  int64_t recomputedOps = 0;
};

class RootMarker {
public:
  RootMarker(RewriterBase &rewriter, Block &block)
      : rewriter(rewriter), block(block) {}

  LogicalResult run();

private:
  linalg::LinalgOp buildCopy(Operation *before, Value tensor);
  void requireBuffer(OpOperand &use, bool exclusive);
  void requireOwnBuffer(OpOperand &init);
  void requireBuffers();
  void prepareLoop(scf::ForallOp forall);
  LogicalResult visit(Operation *op);
  LogicalResult visitLoop(scf::ForallOp forall);
  LogicalResult addRoot(linalg::LinalgOp op);
  LogicalResult visitElementwise(linalg::LinalgOp op, Source source);

  RewriterBase &rewriter;
  Block &block;
  DenseSet<Value> inMemory, claimed;
  DenseMap<Value, Source> sources;
  int64_t kernels = 0;
};
} // namespace

static AffineMap getIdentityMap(Value tensor) {
  return AffineMap::getMultiDimIdentityMap(
      cast<ShapedType>(tensor.getType()).getRank(), tensor.getContext());
}

linalg::LinalgOp RootMarker::buildCopy(Operation *before, Value tensor) {
  rewriter.setInsertionPoint(before);
  return linalg::CopyOp::create(
      rewriter, tensor.getLoc(), tensor,
      buildEmptyLike(rewriter, tensor.getLoc(), tensor));
}

/// Makes sure that some kernel writes what `use` takes. If `exclusive`, it must
/// fill a buffer that no other such use has.
void RootMarker::requireBuffer(OpOperand &use, bool exclusive) {
  Value tensor = use.get();
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type ||
      (!exclusive && (!isComputedOnRead(tensor) || isUndefined(tensor))))
    return;
  Operation *user = block.findAncestorOpInBlock(*use.getOwner());
  if (llvm::is_contained(type.getShape(), 0) && !isa<scf::InParallelOp>(user)) {
    rewriter.setInsertionPoint(user);
    return use.set(buildEmptyLike(rewriter, user->getLoc(), tensor));
  }
  while (isReshape(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Operation *op = tensor.getDefiningOp();
  bool isWritten =
      isa_and_present<linalg::LinalgOp, scf::ForallOp, ParallelOpInterface>(
          op) &&
      op->getBlock() == &block;
  if (!isWritten || (exclusive && !claimed.insert(tensor).second)) {
    tensor = buildCopy(user, use.get())->getResult(0);
    use.set(tensor);
  }
  inMemory.insert(tensor);
}

/// A kernel writes into its init, so nothing else may read that.
void RootMarker::requireOwnBuffer(OpOperand &init) {
  if (!init.get().hasOneUse() || isReshape(init.get().getDefiningOp()))
    init.set(buildCopy(init.getOwner(), init.get())->getResult(0));
  requireBuffer(init, /*exclusive=*/true);
}

/// A loop that writes all of a result does not need its init there, and any
/// other needs a copy of it to write into.
void RootMarker::prepareLoop(scf::ForallOp forall) {
  for (OpOperand &init : forall.getOutputsMutable()) {
    BlockArgument shared = forall.getTiedBlockArgument(&init);
    rewriter.replaceUsesWithIf(shared, init.get(), [](OpOperand &use) {
      auto insert = dyn_cast<tensor::ParallelInsertSliceOp>(use.getOwner());
      return !insert || &use != &insert.getDestMutable();
    });
    rewriter.setInsertionPoint(forall);
    Value empty = buildEmptyLike(rewriter, forall.getLoc(), init.get());
    auto covers = [&](Operation *user) {
      return tilesCover(forall.getInductionVars(), forall.getMixedUpperBound(),
                        Slice::of(cast<tensor::ParallelInsertSliceOp>(user)),
                        empty);
    };
    if (isUndefined(init.get()) || llvm::any_of(shared.getUsers(), covers))
      init.set(empty);
    else
      requireOwnBuffer(init);
  }
}

void RootMarker::requireBuffers() {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto forall = dyn_cast<scf::ForallOp>(op)) {
      prepareLoop(forall);
    } else if (auto terminator = dyn_cast<scf::InParallelOp>(op)) {
      for (auto insert :
           terminator.getRegion().getOps<tensor::ParallelInsertSliceOp>())
        requireBuffer(insert.getSourceMutable(), /*exclusive=*/true);
    } else if (isa<func::ReturnOp, tensor::ExtractOp>(op)) {
      for (OpOperand &use : op->getOpOperands())
        requireBuffer(use, isa<func::ReturnOp>(op));
    } else if (auto kernel = dyn_cast<ParallelOpInterface>(op)) {
      for (OpOperand &init : kernel.getInitsMutable()) {
        rewriter.setInsertionPoint(op);
        if (!isa<TensorType>(init.get().getType()))
          continue;
        if (isUndefined(init.get()))
          init.set(buildEmptyLike(rewriter, op->getLoc(), init.get()));
        else
          requireOwnBuffer(init);
      }
      SmallVector<OpOperand *> captured;
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
        auto read = dyn_cast<vector::TransferReadOp>(use->getOwner());
        if (!read || read.getMask())
          captured.push_back(use);
      });
      for (OpOperand *use : captured)
        requireBuffer(*use, /*exclusive=*/false);
    }
  }
}

LogicalResult RootMarker::addRoot(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return op.emitError("cannot compile a linalg op on memrefs or with side "
                        "effects; write it on tensors");
  if (!pcf_gpu::getPlan(op))
    pcf_gpu::setPlan(op, pcf_gpu::PlanAttr::get(op.getContext(), {}, {}, {}, {},
                                                {}, {}, {}));
  ++kernels;
  AffineMap first = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  for (OpResult result : op->getResults())
    sources[result] = {kernels,
                       op.getIndexingMapMatchingResult(result) == first
                           ? op->getResult(0)
                           : result,
                       getIdentityMap(result)};
  return success();
}

LogicalResult RootMarker::visitElementwise(linalg::LinalgOp op, Source source) {
  bool isHeld = source.kernel >= 0;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured)
    isHeld &= sources.lookup(value).kernel != source.kernel;
  for (OpOperand &operand : op->getOpOperands()) {
    Source input = sources.lookup(operand.get());
    if (!isHeld || input.kernel != source.kernel)
      continue;
    AffineMap map = op.getMatchingIndexingMap(&operand);
    isHeld = input.frame && map.isPermutation() &&
             (!source.frame || (source.frame == input.frame &&
                                source.map == input.map.compose(map)));
    if (isHeld) {
      source.frame = input.frame;
      source.map = input.map.compose(map);
    }
  }

  bool isNeeded = llvm::any_of(op->getResults(),
                               [&](Value v) { return inMemory.contains(v); });
  if (!isHeld && (isNeeded || source.recomputedOps > kMaxRecomputedOps))
    return addRoot(op);
  for (OpResult result : op->getResults()) {
    sources[result] = {source.kernel, nullptr, {}, source.recomputedOps};
    if (isHeld)
      sources[result] = {source.kernel, source.frame,
                         source.map.compose(inversePermutation(
                             op.getIndexingMapMatchingResult(result)))};
  }
  return success();
}

LogicalResult RootMarker::visitLoop(scf::ForallOp forall) {
  RootMarker body(rewriter, *forall.getBody());
  if (failed(body.run()))
    return failure();
  // Results share a frame if they are put together from the same pieces.
  SmallVector<std::pair<Value, tensor::ParallelInsertSliceOp>> frames;
  for (auto [result, shared, init] :
       llvm::zip_equal(forall.getResults(), forall.getRegionOutArgs(),
                       forall.getOutputs())) {
    if (!isUndefined(init) || !shared.hasOneUse())
      continue;
    auto insert = cast<tensor::ParallelInsertSliceOp>(*shared.user_begin());
    Source piece = body.sources.lookup(insert.getSource());
    frames.emplace_back(result, insert);
    const auto *same = llvm::find_if(frames, [&](auto frame) {
      Source other = body.sources.lookup(frame.second.getSource());
      return other.frame == piece.frame && other.map == piece.map &&
             Slice::of(frame.second) == Slice::of(insert) &&
             (insert == frame.second || insert.getDroppedDims().none());
    });
    sources[result] = {kernels, same->first, getIdentityMap(result)};
  }
  return success();
}

LogicalResult RootMarker::visit(Operation *op) {
  Source source{.recomputedOps = 1};
  for (Value input : getInputs(op)) {
    source.kernel = std::max(source.kernel, sources.lookup(input).kernel);
    if (isa<TensorType>(input.getType()))
      source.recomputedOps += sources.lookup(input).recomputedOps;
  }
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return isElementwise(op) && !pcf_gpu::getPlan(op)
               ? visitElementwise(linalgOp, source)
               : addRoot(linalgOp);

  if (isa<scf::ForallOp, ParallelOpInterface>(op) &&
      isa<func::FuncOp>(block.getParentOp())) {
    ++kernels;
    for (Value result : op->getResults())
      sources[result] = {kernels};
    auto forall = dyn_cast<scf::ForallOp>(op);
    return forall ? visitLoop(forall) : success();
  }

  for (Value result : op->getResults()) {
    sources[result] = source;
    if (isReshape(op) && sources.lookup(op->getOperand(0)).frame)
      sources[result] = {source.kernel, result, getIdentityMap(result)};
    if (isa<TensorType>(result.getType()) && !isComputedOnRead(result) &&
        !isReshape(op) && !isa<arith::ConstantOp, tensor::ExtractSliceOp>(op))
      return op->emitError()
             << "cannot compile '" << op->getName()
             << "' on tensors here; use linalg ops, reshapes, slices, "
                "pads and concatenations, tiled by one scf.forall or not at "
                "all";
  }
  if (!isMemoryEffectFree(op) && !isa<AllocOp>(op))
    return op->emitError()
           << "cannot compile '" << op->getName()
           << "', which has side effects; compute on tensors, or "
              "write the kernel in PCF";
  return success();
}

LogicalResult RootMarker::run() {
  normalizeContractions(rewriter, block);
  requireBuffers();
  for (Operation &op : block)
    if (failed(visit(&op)))
      return failure();
  return success();
}

LogicalResult pcf::markRoots(RewriterBase &rewriter, Block &block) {
  return RootMarker(rewriter, block).run();
}
