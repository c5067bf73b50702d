// Under Stream-K a lane may fold only a part of its terms:
//
//   if parts > 1: write sums to slot own; last = arrive == parts - 1
//   if parts == 1 or last: sums = fold of the slots from first on; store
//
// Lanes in the same place of each part meet on a counter of their own. So no
// barrier is needed, whatever the waves of a strategy do.

#include "Analysis/ElementTypes.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Problem.h"
#include "Layout/SharedAccess.h"
#include "Support/IndexProver.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/TilingInterface.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

linalg::LinalgOp pcf::sliceForStreamK(RewriterBase &rewriter, LoopOp loop,
                                      linalg::LinalgOp root) {
  Location loc = root.getLoc();
  ArrayRef<int64_t> tile = pcf_gpu::getPlan(root).getTile();
  unsigned cut = getSplitLoop(root, getLoopBounds(root), tile);
  SmallVector<OpFoldResult> sizes;
  Value steps;
  for (unsigned dim : llvm::seq(root.getNumLoops())) {
    rewriter.setInsertionPoint(root);
    sizes.push_back(buildLoopExtent(rewriter, loc, root, dim));
    if (dim != cut)
      continue;
    IndexProver prover(root.getContext());
    rewriter.setInsertionPoint(loop);
    steps = getValueOrCreateConstantIndexOp(
        rewriter, loc,
        prover.build(rewriter, loc,
                     prover.expand(sizes.back()).ceilDiv(tile[cut])));
  }

  rewriter.setInsertionPoint(root);
  auto share = pcf_gpu::ShareOp::create(rewriter, loc, steps);
  AffineBuilder math(rewriter, loc);
  AffineExpr depth = math.getExpr(sizes[cut]),
             start = math.getExpr(share.getStart()) * tile[cut];
  SmallVector<OpFoldResult> offsets(sizes.size(), rewriter.getIndexAttr(0));
  offsets[cut] = math.build(start);
  sizes[cut] = math.build(math.getExpr(share.getLength()) * tile[cut]);
  if (!depth.isMultipleOf(tile[cut]))
    sizes[cut] = affine::makeComposedFoldedAffineMin(
        rewriter, loc, rewriter.getMultiDimIdentityMap(2),
        {sizes[cut], math.build(depth - start)});
  // The root has been tiled once, so this cannot fail.
  TilingResult part = cast<TilingInterface>(*root)
                          .getTiledImplementation(rewriter, offsets, sizes)
                          .value_or(TilingResult());
  for (auto [value, old] :
       llvm::zip_equal(part.tiledValues, root->getResults()))
    value = castTensor(rewriter, loc, value, old.getType());
  rewriter.replaceOp(root, part.tiledValues);
  return cast<linalg::LinalgOp>(part.tiledOps.front());
}

namespace {
class StreamKFixup {
public:
  StreamKFixup(LaneBuilder &lane, pcf_gpu::ShareOp share);

  /// Where the registers of a tile wait, in their own order.
  Value allocateParts(const Tile &tile);
  /// Says whether the lane is to finish its results.
  Value arrive(ArrayRef<Tile> sums, ArrayRef<Value> parts);
  Value foldParts(const Reduction::Fold &fold, Value parts, size_t index,
                  Value own);

private:
  Value allocate(ArrayRef<int64_t> shape, Type element);
  VectorType getStoredType(Value registers) const;
  Slice locate(AffineExpr slot, size_t index, VectorType stored);

  LaneBuilder &lane;
  pcf_gpu::ShareOp share;
  int64_t slots, threads;
  AffineExpr thread;
  Value isShared;
};
} // namespace

StreamKFixup::StreamKFixup(LaneBuilder &lane, pcf_gpu::ShareOp share)
    : lane(lane), share(share) {
  Layout layout = lane.plan.getAccumulator().getValue();
  threads = layout.domain[kWaveDim] * layout.domain[kLaneDim];
  thread = lane.getWave() * layout.domain[kLaneDim] + lane.getLane();
  int64_t workers = lane.plan.getStreamK().value_or(1);
  auto counts = getConstantIntValues(
      getAsOpFoldResult(cast<LoopOp>(share->getParentOp()).getCounts()));
  slots = workers + (counts ? llvm::product_of(*counts) % workers : workers);
  isShared = arith::CmpIOp::create(
      lane.rewriter, lane.loc, arith::CmpIPredicate::sgt, share.getParts(),
      arith::ConstantIndexOp::create(lane.rewriter, lane.loc, 1));
}

Value StreamKFixup::allocate(ArrayRef<int64_t> shape, Type element) {
  OpBuilder before(share->getParentOp());
  return AllocOp::create(
      before, lane.loc,
      RefType::get(shape, element,
                   WorkgroupScopeAttr::get(lane.rewriter.getContext())),
      ValueRange());
}

/// Adjacent lanes write adjacent runs.
VectorType StreamKFixup::getStoredType(Value registers) const {
  auto type = cast<VectorType>(registers.getType());
  int64_t run =
      std::gcd(type.getNumElements(), kMaxAccessBytes / getElementBytes(type));
  return VectorType::get({1, type.getNumElements() / run, 1, run},
                         type.getElementType());
}

Value StreamKFixup::allocateParts(const Tile &tile) {
  VectorType stored = getStoredType(tile.registers.front());
  return allocate({slots, std::ssize(tile.registers) * stored.getDimSize(1),
                   threads, stored.getDimSize(3)},
                  stored.getElementType());
}

Slice StreamKFixup::locate(AffineExpr slot, size_t index, VectorType stored) {
  return Slice::dense(
      lane.rewriter.getContext(),
      {lane.math.build(slot),
       lane.rewriter.getIndexAttr(static_cast<int64_t>(index) *
                                  stored.getDimSize(1)),
       lane.math.build(thread), lane.rewriter.getIndexAttr(0)},
      getAsIndexOpFoldResult(lane.rewriter.getContext(), stored.getShape()));
}

Value StreamKFixup::arrive(ArrayRef<Tile> sums, ArrayRef<Value> parts) {
  RewriterBase &rewriter = lane.rewriter;
  Value counters = allocate({slots * threads}, rewriter.getI32Type());
  counters.getDefiningOp()->setDiscardableAttr(pcf_gpu::kZeroedAttr,
                                               rewriter.getUnitAttr());
  auto branch = scf::IfOp::create(rewriter, lane.loc, rewriter.getI1Type(),
                                  isShared, /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  for (auto [tile, ref] : llvm::zip_equal(sums, parts))
    for (auto [index, registers] : llvm::enumerate(tile.registers)) {
      VectorType stored = getStoredType(registers);
      Value value =
          vector::ShapeCastOp::create(rewriter, lane.loc, stored, registers);
      WriteSliceOp::create(
          rewriter, lane.loc, value, ref,
          locate(lane.math.getExpr(share.getOwn()), index, stored));
    }
  Value before = pcf_gpu::ArriveOp::create(
      rewriter, lane.loc, counters,
      lane.math.buildValue(lane.math.getExpr(share.getFirst()) * threads +
                           thread));
  Value others = arith::IndexCastOp::create(
      rewriter, lane.loc, before.getType(),
      lane.math.buildValue(lane.math.getExpr(share.getParts()) - 1));
  Value isLast = arith::CmpIOp::create(
      rewriter, lane.loc, arith::CmpIPredicate::eq, before, others);
  scf::YieldOp::create(rewriter, lane.loc, isLast);
  rewriter.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(
      rewriter, lane.loc,
      Value(arith::ConstantIntOp::create(rewriter, lane.loc, 1, 1)));
  rewriter.setInsertionPointAfter(branch);
  return branch.getResult(0);
}

/// A loop that may not run, since a branch would copy the registers.
Value StreamKFixup::foldParts(const Reduction::Fold &fold, Value parts,
                              size_t index, Value own) {
  RewriterBase &rewriter = lane.rewriter;
  auto type = cast<VectorType>(own.getType());
  // Only sums are kept in another type than their result's.
  Attribute neutral = fold.neutral.getType() == type.getElementType()
                          ? fold.neutral
                          : rewriter.getZeroAttr(type.getElementType());
  Value nothing = arith::ConstantOp::create(
      rewriter, lane.loc, DenseElementsAttr::get(type, neutral));
  Value start =
      arith::SelectOp::create(rewriter, lane.loc, isShared, nothing, own);
  Value zero = arith::ConstantIndexOp::create(rewriter, lane.loc, 0),
        one = arith::ConstantIndexOp::create(rewriter, lane.loc, 1);
  Value count = arith::SelectOp::create(rewriter, lane.loc, isShared,
                                        share.getParts(), zero);
  auto loop = scf::ForOp::create(rewriter, lane.loc, zero, count, one, start);
  rewriter.setInsertionPointToStart(loop.getBody());
  VectorType stored = getStoredType(own);
  AffineExpr first = lane.math.getExpr(share.getFirst());
  Slice place =
      locate(first + lane.math.getExpr(loop.getInductionVar()), index, stored);
  Value part = vector::ShapeCastOp::create(
      rewriter, lane.loc, type,
      ReadSliceOp::create(rewriter, lane.loc, stored, parts, place));
  scf::YieldOp::create(
      rewriter, lane.loc,
      fold.build(rewriter, lane.loc, loop.getRegionIterArg(0), part));
  rewriter.setInsertionPointAfter(loop);
  return loop.getResult(0);
}

void pcf::buildStreamKFixup(LaneBuilder &lane, MutableArrayRef<Tile> sums) {
  if (!lane.plan.getStreamK())
    return;
  StreamKFixup joiner(
      lane, *lane.root->getBlock()->getOps<pcf_gpu::ShareOp>().begin());
  auto parts = llvm::map_to_vector(
      sums, [&](const Tile &tile) { return joiner.allocateParts(tile); });
  Value finishes = joiner.arrive(sums, parts);
  lane.rewriter.setInsertionPointToStart(
      scf::IfOp::create(lane.rewriter, lane.loc, finishes).thenBlock());
  Reduction reduction = Reduction::match(lane.root).value_or(Reduction());
  for (auto [tile, fold, ref] : llvm::zip_equal(sums, reduction.folds, parts))
    for (auto [index, registers] : llvm::enumerate(tile.registers))
      registers = joiner.foldParts(fold, ref, index, registers);
}
