// loop { stage; stage; contract }; store

#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PromotionAttr;

/// The registers of `sums` as the loop carries them: by row block, and then by
/// product.
static SmallVector<Value *> listCarried(MutableArrayRef<Tile> sums) {
  int64_t rowBlocks = sums.front().layout.domain[kRowBlockDim],
          columnBlocks = sums.front().layout.domain[kColumnBlockDim];
  SmallVector<Value *> carried;
  for (int64_t rowBlock : llvm::seq(rowBlocks))
    for (Tile &sum : sums)
      for (int64_t columnBlock : llvm::seq(columnBlocks))
        carried.push_back(
            &sum.registers[rowBlock * columnBlocks + columnBlock]);
  return carried;
}

void pcf::distributeMatrix(RewriterBase &rewriter, linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  Contraction contraction = Contraction::match(root).value_or(Contraction());
  SmallVector<Allocation> allocations;
  for (auto promotion : plan.getPromotions().getAsRange<PromotionAttr>())
    allocations.push_back(SharedTile::allocate(
        promotion, plan.getInstruction().describe(),
        contraction.isRowInput(promotion.getInput()),
        llvm::is_contained(contraction.getScales(), promotion.getInput())));
  LaneBuilder lane(rewriter, root, allocations);

  SmallVector<SharedTile, 3> tiles = describeTiles(lane, contraction);
  auto factors = pairTiles(contraction, tiles);
  SmallVector<Tile> sums =
      buildZeros(lane, factors.size(),
                 contraction.hasScales() ? rewriter.getF32Type() : Type());
  SmallVector<Value *> carried = listCarried(sums);
  auto getCarried = [&] {
    return llvm::to_vector(llvm::make_pointee_range(carried));
  };
  auto setCarried = [&](ValueRange values) {
    for (auto [place, value] : llvm::zip_equal(carried, values))
      *place = value;
  };

  LaneBuilder::Point step = lane.getOrigin();
  scf::ForOp loop = buildSteps(lane, contraction.depth, getCarried(), step);
  markSchedule(loop, plan);
  setCarried(loop.getRegionIterArgs());
  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  for (const SharedTile &tile : tiles)
    stage(lane, tile, step);
  BarrierOp::create(rewriter, lane.loc, workgroup);
  contract(lane, factors, sums, tiles);
  // A slower wave may still be reading what the next step overwrites.
  BarrierOp::create(rewriter, lane.loc, workgroup);
  scf::YieldOp::create(rewriter, lane.loc, getCarried());

  rewriter.setInsertionPointAfter(loop);
  setCarried(loop.getResults());
  if (plan.getRedo())
    unscale(lane, factors, sums);
  redoWithOffsets(lane, contraction, sums);
  buildStreamKFixup(lane, sums);
  store(lane, contraction, sums);
  lane.finish();
}
