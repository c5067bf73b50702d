// What the K loops of all matrix kernels are made of.

#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PromotionAttr;

scf::ForOp pcf::buildSteps(LaneBuilder &lane, ArrayRef<unsigned> depth,
                           ValueRange sums, LaneBuilder::Point &step) {
  RewriterBase &rewriter = lane.rewriter;
  VectorEvaluator &math = lane.math;
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto countSteps = [&](unsigned loop) {
    return lane.sizes[loop].ceilDiv(lane.tile[loop]);
  };
  auto stepped = llvm::filter_to_vector(
      depth, [&](unsigned loop) { return countSteps(loop) != 1; });
  if (stepped.empty())
    stepped.push_back(depth.back());

  AffineExpr end = lane.sizes[stepped.front()],
             stride = zero + lane.tile[stepped.front()];
  if (stepped.size() > 1) {
    end = stride = zero + 1;
    for (unsigned loop : stepped)
      end = end * countSteps(loop);
  }
  Value first = math.buildValue(zero), last = math.buildValue(end);
  auto loop = scf::ForOp::create(rewriter, lane.named("acc"), first, last,
                                 math.buildValue(stride), sums);
  loop.getInductionVar().setLoc(lane.named("k"));
  for (Value sum : loop.getRegionIterArgs())
    sum.setLoc(lane.named("sum"));
  rewriter.setInsertionPointToStart(loop.getBody());

  AffineExpr index = math.getExpr(loop.getInductionVar());
  for (unsigned dim : llvm::reverse(stepped)) {
    // The schedule may look ahead of a loop that never runs.
    Value count = rewriter.createOrFold<arith::MaxSIOp>(
        lane.loc, math.buildValue(countSteps(dim)), math.buildValue(zero + 1));
    AffineExpr digit =
        dim == stepped.front() ? index : index % math.getExpr(count);
    step[dim] = stepped.size() > 1
                    ? math.getExpr(math.build(digit * lane.tile[dim]))
                    : index;
    index = index.floorDiv(math.getExpr(count));
  }
  return loop;
}

SmallVector<Tile> pcf::buildZeros(LaneBuilder &lane, size_t count) {
  Layout layout = lane.plan.getAccumulator().getValue();
  auto type = VectorType::get(ArrayRef(layout.domain).take_back(3),
                              lane.plan.getInstruction().describe().accType);
  Value zero = arith::ConstantOp::create(lane.rewriter, lane.loc,
                                         lane.rewriter.getZeroAttr(type));
  int64_t blocks = layout.domain[2] * layout.domain[3];
  return SmallVector<Tile>(count, {layout, SmallVector<Value>(blocks, zero)});
}

SmallVector<SharedTile, 3> pcf::describeTiles(LaneBuilder &lane,
                                              const Contraction &contraction) {
  SmallVector<SharedTile, 3> tiles;
  for (auto [factor, promotion, ref] :
       llvm::zip_equal(contraction.getFactors(),
                       lane.plan.getPromotions().getAsRange<PromotionAttr>(),
                       ArrayRef(lane.sharedTiles)
                           .take_front(lane.plan.getPromotions().size()))) {
    tiles.push_back({factor, promotion.getCopy().getValue(),
                     promotion.getFragments().getValue(),
                     promotion.getShared().getValue(), ref,
                     contraction.isRowInput(factor.input) ? contraction.rows
                                                          : contraction.columns,
                     contraction.depth,
                     std::string(1, static_cast<char>('a' + tiles.size()))});
    lane.setExtent(tiles.back().rows,
                   promotion.getShared().getValue().domain.front());
  }
  return tiles;
}

SmallVector<std::array<const SharedTile *, 2>>
pcf::pairTiles(const Contraction &contraction, ArrayRef<SharedTile> tiles) {
  auto findTile = [&](const Factor &factor) {
    return llvm::find_if(tiles, [&](const SharedTile &tile) {
      return tile.factor.input == factor.input;
    });
  };
  return llvm::map_to_vector(
      contraction.products, [&](const Contraction::Product &product) {
        return std::array{findTile(product.row), findTile(product.column)};
      });
}
