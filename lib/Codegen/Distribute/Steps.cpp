// What the K loops of all matrix kernels are made of.

#include "Analysis/ElementTypes.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"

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
    AffineExpr count = math.max(countSteps(dim), zero + 1);
    AffineExpr digit = dim == stepped.front() ? index : index % count;
    step[dim] =
        stepped.size() > 1 ? math.settle(digit * lane.tile[dim]) : index;
    index = index.floorDiv(count);
  }
  return loop;
}

SmallVector<Tile> pcf::buildZeros(LaneBuilder &lane, size_t count,
                                  Type element) {
  Layout layout = lane.plan.getAccumulator().getValue();
  auto type = VectorType::get(
      ArrayRef(layout.domain).take_back(3),
      element ? element : lane.plan.getInstruction().describe().accType);
  Value zero = arith::ConstantOp::create(lane.rewriter, lane.loc,
                                         lane.rewriter.getZeroAttr(type));
  int64_t blocks = layout.domain[kRowBlockDim] * layout.domain[kColumnBlockDim];
  return SmallVector<Tile>(count, {layout, SmallVector<Value>(blocks, zero)});
}

void pcf::markSchedule(scf::ForOp loop, pcf_gpu::PlanAttr plan) {
  std::optional<pcf_gpu::Schedule> schedule = plan.getSchedule();
  if (int64_t stages = plan.getStages().value_or(1); stages > 1 && schedule) {
    pcf_gpu::setNumber(loop, pcf_gpu::kStagesAttr, stages);
    loop->setDiscardableAttr(
        pcf_gpu::kScheduleAttr,
        pcf_gpu::ScheduleAttr::get(loop.getContext(), *schedule));
  }
}

SharedTile pcf::describeTile(LaneBuilder &lane, const Contraction &contraction,
                             unsigned index, Value ref, StringRef name) {
  auto promotion = cast<PromotionAttr>(lane.plan.getPromotions()[index]);
  SmallVector<Factor> factors = contraction.getFactors();
  bool isScale = index >= factors.size(),
       isRow = contraction.isRowInput(promotion.getInput());
  Factor factor = isScale ? Factor{promotion.getInput(),
                                   getElementTypeOrSelf(lane.root->getOperand(
                                       promotion.getInput()))}
                          : factors[index];
  SharedTile tile{factor,
                  promotion.getCopy().getValue(),
                  promotion.getFragments().getValue(),
                  promotion.getShared().getValue(),
                  ref,
                  isRow ? contraction.rows : contraction.columns,
                  ArrayRef(contraction.depth).drop_back(isScale),
                  name.str()};
  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  int64_t depth = tile.shared.domain.back();
  tile.rounds =
      promotion.getRounds().value_or(depth / instruction.getRoundDepth(depth));
  tile.run = promotion.getRun().value_or(instruction.getRun(depth));
  tile.isScale = isScale;
  if (Type own = instruction.getSide(isRow).type;
      promotion.getElement() && !isScale) {
    tile.packing = isPacked(factor.type) ? 2 : 1;
    tile.decoded = own == factor.type ? Type() : own;
  }
  if (!isScale)
    lane.setExtent(tile.rows, tile.shared.domain.front());
  return tile;
}

SmallVector<SharedTile, 3> pcf::describeTiles(LaneBuilder &lane,
                                              const Contraction &contraction) {
  SmallVector<SharedTile, 3> tiles;
  for (unsigned index : llvm::seq(lane.plan.getPromotions().size()))
    tiles.push_back(
        describeTile(lane, contraction, index, lane.sharedTiles[index],
                     std::string(1, static_cast<char>('a' + index))));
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
