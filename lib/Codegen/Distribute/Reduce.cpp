// Lanes join their sums by shuffles, and waves through shared memory, always in
// the same order.

#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

Value pcf::reduceInLane(LaneBuilder &lane, const Reduction::Fold &fold,
                        Value terms, Value sum) {
  for (int64_t element :
       llvm::seq(cast<VectorType>(terms.getType()).getNumElements()))
    sum = fold.build(
        lane.rewriter, lane.loc, sum,
        vector::ExtractOp::create(lane.rewriter, lane.loc, terms, element));
  return sum;
}

static int32_t countLanes(const LaneBuilder &lane) {
  return static_cast<int32_t>(
      lane.plan.getAccumulator().getValue().domain[kLaneDim]);
}

Value pcf::reduceInWave(LaneBuilder &lane, const Reduction::Fold &fold,
                        const Team &team, Value sum) {
  for (int32_t bit : team.laneBits)
    sum = fold.build(lane.rewriter, lane.loc, sum,
                     gpu::ShuffleOp::create(lane.rewriter, lane.loc, sum, bit,
                                            countLanes(lane),
                                            gpu::ShuffleMode::XOR)
                         .getShuffleResult());
  return sum;
}

/// The lanes of such a team are neighbours.
SmallVector<Value> pcf::gatherInWave(LaneBuilder &lane, const Team &team,
                                     ArrayRef<Value> elements) {
  RewriterBase &rewriter = lane.rewriter;
  int64_t size = int64_t{1} << team.laneBits.size();
  Value width =
      arith::ConstantIntOp::create(rewriter, lane.loc, countLanes(lane), 32);
  SmallVector<Value> gathered;
  for (Value element : elements)
    for (int64_t member : llvm::seq(size)) {
      Value source = arith::IndexCastOp::create(
          rewriter, lane.loc, width.getType(),
          lane.math.buildValue(lane.getLane().floorDiv(size) * size + member));
      gathered.push_back(gpu::ShuffleOp::create(rewriter, lane.loc, element,
                                                source, width,
                                                gpu::ShuffleMode::IDX)
                             .getShuffleResult());
    }
  return gathered;
}

/// The sums of all of a wave's lanes in the team, as a vector of `shape`.
static Value joinLanes(LaneBuilder &lane, const Reduction::Fold &fold,
                       const Team &team, const Tile &sums,
                       ArrayRef<int64_t> shape) {
  auto joined = llvm::map_to_vector(sums.registers, [&](Value sum) {
    return reduceInWave(lane, fold, team, sum);
  });
  return vector::FromElementsOp::create(
      lane.rewriter, lane.loc, VectorType::get(shape, joined.front().getType()),
      joined);
}

static scf::IfOp buildIfZero(LaneBuilder &lane, AffineExpr expr) {
  return enterBranch(lane, arith::CmpIPredicate::eq,
                     lane.math.buildValue(expr));
}

void pcf::reduceForTeam(LaneBuilder &lane, const Reduction &reduction,
                        const Team &team, MutableArrayRef<Value> sums,
                        ArrayRef<Value> shared) {
  RewriterBase &rewriter = lane.rewriter;
  for (auto [fold, sum] : llvm::zip_equal(reduction.folds, sums))
    sum = reduceInWave(lane, fold, team, sum);
  if (team.waves == 1)
    return;
  auto getSlice = [&](AffineExpr first, int64_t count) {
    return Slice::dense(rewriter.getContext(), lane.math.build(first),
                        OpFoldResult(rewriter.getIndexAttr(count)));
  };
  scf::IfOp isFirstLane = buildIfZero(lane, lane.getLane());
  for (auto [sum, ref] : llvm::zip_equal(sums, shared)) {
    Value one = vector::BroadcastOp::create(
        rewriter, lane.loc, VectorType::get(1, sum.getType()), sum);
    WriteSliceOp::create(rewriter, lane.loc, one, ref,
                         getSlice(lane.getWave(), 1));
  }
  rewriter.setInsertionPointAfter(isFirstLane);
  BarrierOp::create(rewriter, lane.loc,
                    SubgroupScopeAttr::get(rewriter.getContext()));
  for (auto [fold, sum, ref] : llvm::zip_equal(reduction.folds, sums, shared)) {
    Slice slice =
        getSlice(lane.getWave().floorDiv(team.waves) * team.waves, team.waves);
    Value all = ReadSliceOp::create(rewriter, lane.loc,
                                    VectorType::get(team.waves, sum.getType()),
                                    ref, slice);
    sum = reduceInLane(
        lane, fold, all,
        arith::ConstantOp::create(rewriter, lane.loc, fold.neutral));
  }
  // The next part overwrites what a wave may still be reading.
  if (lane.hasParts())
    BarrierOp::create(rewriter, lane.loc,
                      SubgroupScopeAttr::get(rewriter.getContext()));
}

void pcf::reduceAcrossTeam(LaneBuilder &lane, const Reduction &reduction,
                           const Team &team, ArrayRef<Tile> sums,
                           const Box &box,
                           function_ref<void(MutableArrayRef<Tile>)> finish) {
  RewriterBase &rewriter = lane.rewriter;
  auto getPosition = [&](unsigned loop) {
    return box.start[loop] - lane.getOrigin()[loop];
  };
  // Shared memory has a dimension for the waves, before those of the result.
  SmallVector<unsigned> loops = getResultLoops(lane.root);
  SmallVector<int64_t> shape{1};
  for (unsigned loop : loops)
    shape.push_back(box.shape[loop]);
  auto getSliceOf = [&](AffineExpr wave) {
    SmallVector<OpFoldResult> offsets{lane.math.build(wave)};
    for (unsigned loop : loops)
      offsets.push_back(lane.math.build(getPosition(loop)));
    return Slice::dense(rewriter.getContext(), offsets,
                        getAsIndexOpFoldResult(rewriter.getContext(), shape));
  };

  SmallVector<Value> joined;
  for (auto [fold, tile] : llvm::zip_equal(reduction.folds, sums))
    joined.push_back(joinLanes(lane, fold, team, tile, shape));
  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  AffineExpr offset = getPosition(team.depth);
  if (team.waves > 1) {
    int64_t perWave = box.shape[team.depth] << team.laneBits.size();
    scf::IfOp isFirstLane = buildIfZero(lane, offset % perWave);
    for (auto [sum, shared] : llvm::zip_equal(joined, lane.sharedTiles))
      WriteSliceOp::create(rewriter, lane.loc, sum, shared,
                           getSliceOf(offset.floorDiv(perWave)));
    rewriter.setInsertionPointAfter(isFirstLane);
    BarrierOp::create(rewriter, lane.loc, workgroup);
  }

  scf::IfOp isFirst = buildIfZero(lane, offset);
  SmallVector<Tile> results;
  for (auto [result, fold, sum] : llvm::enumerate(reduction.folds, joined)) {
    for (int64_t wave : llvm::seq<int64_t>(1, team.waves))
      sum = fold.build(rewriter, lane.loc, sum,
                       ReadSliceOp::create(
                           rewriter, lane.loc, sum.getType(),
                           lane.sharedTiles[result],
                           getSliceOf(rewriter.getAffineConstantExpr(wave))));
    results.push_back({sums[result].layout, {sum}});
  }
  finish(results);
  rewriter.setInsertionPointAfter(isFirst);
  // The next part overwrites what the first wave may still be reading.
  if (team.waves > 1 && lane.hasParts())
    BarrierOp::create(rewriter, lane.loc, workgroup);
}
