// loop { stage; stage; contract }; store

#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PromotionAttr;

/// One loop over the steps of all reductions. Sets `step` to where each starts.
static scf::ForOp buildLoop(LaneBuilder &lane, ArrayRef<unsigned> depth,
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
  if (int64_t stages = lane.plan.getStages().value_or(1); stages > 1) {
    pcf_gpu::setNumber(loop, pcf_gpu::kStagesAttr, stages);
    loop->setDiscardableAttr(
        pcf_gpu::kScheduleAttr,
        pcf_gpu::ScheduleAttr::get(rewriter.getContext(),
                                   *lane.plan.getSchedule()));
  }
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

/// The registers of `sums` as the loop carries them: by row block, and then by
/// product.
static SmallVector<Value *> listCarried(MutableArrayRef<Tile> sums) {
  int64_t rowBlocks = sums.front().layout.domain[2],
          columnBlocks = sums.front().layout.domain[3];
  SmallVector<Value *> carried;
  for (int64_t rowBlock : llvm::seq(rowBlocks))
    for (Tile &sum : sums)
      for (int64_t columnBlock : llvm::seq(columnBlocks))
        carried.push_back(
            &sum.registers[rowBlock * columnBlocks + columnBlock]);
  return carried;
}

static SmallVector<Tile> buildZeros(LaneBuilder &lane, size_t count) {
  Layout layout = lane.plan.getAccumulator().getValue();
  auto type = VectorType::get(ArrayRef(layout.domain).take_back(3),
                              lane.plan.getInstruction().describe().accType);
  Value zero = arith::ConstantOp::create(lane.rewriter, lane.loc,
                                         lane.rewriter.getZeroAttr(type));
  int64_t blocks = layout.domain[2] * layout.domain[3];
  return SmallVector<Tile>(count, {layout, SmallVector<Value>(blocks, zero)});
}

static SmallVector<SharedTile, 3>
describeTiles(LaneBuilder &lane, const Contraction &contraction) {
  SmallVector<SharedTile, 3> tiles;
  for (auto [factor, promotion, ref] :
       llvm::zip_equal(contraction.getFactors(),
                       lane.plan.getPromotions().getAsRange<PromotionAttr>(),
                       lane.sharedTiles)) {
    tiles.push_back({factor, promotion.getCopy().getValue(),
                     promotion.getFragments().getValue(), ref,
                     contraction.isRowInput(factor.input) ? contraction.rows
                                                          : contraction.columns,
                     contraction.depth,
                     std::string(1, static_cast<char>('a' + tiles.size()))});
    lane.setExtent(tiles.back().rows,
                   promotion.getShared().getValue().domain.front());
  }
  return tiles;
}

void pcf::distributeMatrix(RewriterBase &rewriter, linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  Contraction contraction = Contraction::match(root).value_or(Contraction());
  SmallVector<Allocation> allocations;
  for (auto promotion : plan.getPromotions().getAsRange<PromotionAttr>())
    allocations.push_back(
        SharedTile::allocate(promotion, plan.getInstruction().describe(),
                             contraction.isRowInput(promotion.getInput())));
  LaneBuilder lane(rewriter, root, allocations);

  SmallVector<SharedTile, 3> tiles = describeTiles(lane, contraction);
  auto findTile = [&](const Factor &factor) -> const SharedTile * {
    return llvm::find_if(tiles, [&](const SharedTile &tile) {
      return tile.factor.input == factor.input;
    });
  };
  auto factors = llvm::map_to_vector(
      contraction.products, [&](const Contraction::Product &product) {
        return std::array{findTile(product.row), findTile(product.column)};
      });
  SmallVector<Tile> sums = buildZeros(lane, factors.size());
  SmallVector<Value *> carried = listCarried(sums);
  auto getCarried = [&] {
    return llvm::to_vector(llvm::make_pointee_range(carried));
  };
  auto setCarried = [&](ValueRange values) {
    for (auto [place, value] : llvm::zip_equal(carried, values))
      *place = value;
  };

  LaneBuilder::Point step = lane.getOrigin();
  scf::ForOp loop = buildLoop(lane, contraction.depth, getCarried(), step);
  setCarried(loop.getRegionIterArgs());
  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  for (const SharedTile &tile : tiles)
    stage(lane, tile, step);
  BarrierOp::create(rewriter, lane.loc, workgroup);
  contract(lane, factors, sums);
  // A slower wave may still be reading what the next step overwrites.
  BarrierOp::create(rewriter, lane.loc, workgroup);
  scf::YieldOp::create(rewriter, lane.loc, getCarried());

  rewriter.setInsertionPointAfter(loop);
  setCarried(loop.getResults());
  if (plan.getRedo())
    unscale(lane, factors, sums);
  store(lane, contraction, sums);
  lane.finish();
}
