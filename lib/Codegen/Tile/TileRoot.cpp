// Only the root is tiled:
//
//   %r = matmul %a, %b outs(%c)
//   =>  %r = scf.forall (%i, %j) shared_outs(%o = tensor.empty) {
//         insert (matmul %a[%i], %b[%j] outs(%c[%i, %j])) into %o }

#include "Analysis/RootLoops.h"
#include "Codegen/Form/Loops.h"
#include "Codegen/Plan/Problem.h"
#include "Codegen/Tile/Tiling.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;

/// A root of rank 0, or of one row, has nothing to tile, and takes one
/// workgroup.
static scf::ForallOp wrapInLoop(RewriterBase &rewriter, linalg::LinalgOp root) {
  auto forall =
      scf::ForallOp::create(rewriter, root.getLoc(), {rewriter.getIndexAttr(1)},
                            root.getDpsInits(), std::nullopt);
  rewriter.replaceAllOpUsesWith(root, forall);
  rewriter.moveOpBefore(root, forall.getTerminator());
  for (auto [result, shared] :
       llvm::zip_equal(root->getResults(), forall.getRegionOutArgs())) {
    rewriter.setInsertionPoint(root);
    SmallVector<OpFoldResult> sizes =
        buildSizes(rewriter, root.getLoc(), result);
    Slice whole = Slice::dense(
        root.getContext(),
        SmallVector<OpFoldResult>(sizes.size(), rewriter.getIndexAttr(0)),
        sizes);
    rewriter.setInsertionPointToEnd(forall.getTerminator().getBody());
    tensor::ParallelInsertSliceOp::create(rewriter, root.getLoc(), result,
                                          shared, whole.offsets, whole.sizes,
                                          whole.strides);
  }
  return forall;
}

/// Has a producer read each input that cannot be tiled.
static void straightenInputs(RewriterBase &rewriter, linalg::LinalgOp root) {
  Location loc = root.getLoc();
  SmallVector<AffineMap> maps = root.getIndexingMapsArray();
  for (OpOperand *input : root.getDpsInputOperands()) {
    AffineMap &map = maps[input->getOperandNumber()];
    if (canTile(map))
      continue;
    SmallVector<unsigned> loops;
    SmallVector<OpFoldResult> sizes;
    for (auto [loop, range] :
         llvm::enumerate(root.createLoopRanges(rewriter, loc)))
      if (map.isFunctionOfDim(loop)) {
        loops.push_back(loop);
        sizes.push_back(range.size);
      }
    input->set(buildIndexedCopy(rewriter, loc, input->get(),
                                compressUnusedDims(map), sizes));
    map = AffineMap::getMultiDimMapWithTargets(root.getNumLoops(), loops,
                                               root.getContext());
    root->setAttr("indexing_maps", rewriter.getAffineMapArrayAttr(maps));
  }
}

void pcf::tileInnerOps(RewriterBase &rewriter, linalg::LinalgOp root) {
  if (!root->hasAttr(pcf_gpu::kAttentionAttr))
    return;
  for (Operation *op = root;;) {
    auto slice = op->getOperand(0).getDefiningOp<tensor::ExtractSliceOp>();
    if (!slice || !pcf_gpu::isInner(slice.getSource().getDefiningOp()))
      return;
    rewriter.setInsertionPoint(slice);
    FailureOr<TilingResult> tiled =
        tensor::replaceExtractSliceWithTiledProducer(
            rewriter, slice, cast<OpResult>(slice.getSource()));
    if (failed(tiled))
      return;
    rewriter.replaceOp(slice, tiled->tiledValues);
    op = tiled->tiledOps.front();
  }
}

FailureOr<scf::ForallOp> pcf::tileRoot(RewriterBase &rewriter,
                                       linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  if (!plan.getTile() || plan.getTile().size() != root.getNumLoops() ||
      !plan.getAccumulator())
    return root.emitError(
        "cannot tile a root without a whole plan; run --pcf-plan first");

  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(root);
  SmallVector<OpFoldResult> sizes(root.getNumLoops(), rewriter.getIndexAttr(0));
  for (unsigned loop : getResultLoops(root))
    sizes[loop] = rewriter.getIndexAttr(plan.getTile()[loop]);

  scf::ForallOp forall;
  if (llvm::all_of(sizes, isZeroInteger)) {
    forall = wrapInLoop(rewriter, root);
  } else {
    // A named op's maps are sums of loops.
    if (isa<linalg::GenericOp>(root))
      straightenInputs(rewriter, root);
    scf::SCFTilingOptions options;
    options.setTileSizes(sizes).setLoopType(
        scf::SCFTilingOptions::LoopType::ForallOp);
    FailureOr<scf::SCFTilingResult> tiled =
        scf::tileUsingSCF(rewriter, cast<TilingInterface>(*root), options);
    if (failed(tiled))
      return root.emitError("upstream's tiling does not take this op; write it "
                            "as linalg.generic");
    rewriter.replaceOp(root, tiled->replacements);
    forall = cast<scf::ForallOp>(*tiled->loops.front());
    normalizeLoop(rewriter, forall);
    tileInnerOps(rewriter, cast<linalg::LinalgOp>(tiled->tiledOps.front()));
  }

  // The tiles cover the results, so an init is an input like any other.
  rewriter.setInsertionPoint(forall);
  for (OpOperand &init : forall.getOutputsMutable()) {
    rewriter.replaceUsesWithIf(
        forall.getTiedBlockArgument(&init), init.get(), [](OpOperand &use) {
          return !isa<tensor::ParallelInsertSliceOp>(use.getOwner());
        });
    init.set(buildEmptyLike(rewriter, forall.getLoc(), init.get()));
  }
  return forall;
}
