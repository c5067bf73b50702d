// Products by an instruction that reads the slots of a ring itself.

#include "Codegen/Distribute/Tile.h"

using namespace mlir;
using namespace mlir::pcf;
using Pair = std::array<const SharedTile *, 2>;

/// Starts one instruction, at `k` of the step.
static Value startProduct(LaneBuilder &lane, Pair pair, int64_t block,
                          int64_t k, Value sum) {
  RewriterBase &rewriter = lane.rewriter;
  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  auto getPanel = [&](const SharedTile *tile) {
    std::optional<int64_t> panel = tile->getPanel();
    return panel ? rewriter.getI64IntegerAttr(*panel) : nullptr;
  };
  auto [rows, columns] = pair;
  Value lhs =
      columns->buildOffset(lane, lane.locate(columns->fragments, 0).front(), k);
  bool isHeld = !rows->held.empty();
  Value offset =
      isHeld ? Value()
             : rows->buildOffset(
                   lane, lane.locate(rows->fragments, block).front(), k);
  return pcf_gpu::MmaSharedOp::create(
      rewriter, lane.named("next"), lane.plan.getInstruction(), columns->ref,
      lhs, getPanel(columns), columns->isUnsigned(instruction),
      isHeld ? rows->held[k / instruction.depth] : rows->ref,
      isHeld ? nullptr : getPanel(rows), rows->isUnsigned(instruction), sum,
      offset);
}

void pcf::contractShared(LaneBuilder &lane, ArrayRef<Pair> factors,
                         MutableArrayRef<Tile> sums) {
  int64_t depth = lane.plan.getInstruction().describe().depth;
  pcf_gpu::MmaBeginOp::create(lane.rewriter, lane.loc);
  for (int64_t k = 0; k < factors.front()[1]->getDepth(); k += depth)
    for (auto [pair, tile] : llvm::zip_equal(factors, sums))
      for (int64_t block : llvm::seq<int64_t>(std::ssize(tile.registers)))
        tile.registers[block] =
            startProduct(lane, pair, block, k, tile.registers[block]);
}

/// One block at a time, so that only its registers are needed twice. Another
/// group of waves multiplies while this one adds.
void pcf::contractInStretches(LaneBuilder &lane, ArrayRef<Pair> factors,
                              MutableArrayRef<Tile> sums,
                              const LaneBuilder::Point &step,
                              function_ref<void()> release) {
  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  int64_t depth = factors.front()[1]->getDepth(),
          stretch = instruction.maxSumDepth ? instruction.maxSumDepth : depth,
          blocks = std::ssize(sums.front().registers);
  Adjustments columns =
      Adjustments::read(lane, *factors.front()[1], /*isRow=*/false, 0, step);
  auto rows = llvm::map_to_vector<0>(llvm::seq(blocks), [&](int64_t block) {
    return Adjustments::read(lane, *factors.front()[0], /*isRow=*/true, block,
                             step);
  });
  int64_t left = depth / stretch * std::ssize(factors) * blocks;
  for (int64_t first = 0; first < depth; first += stretch)
    for (auto [pair, tile] : llvm::zip_equal(factors, sums))
      for (int64_t block : llvm::seq(blocks)) {
        Value products = buildZeros(lane, 1).front().registers.front();
        pcf_gpu::MmaBeginOp::create(lane.rewriter, lane.loc);
        for (int64_t k = first; k < first + stretch; k += instruction.depth)
          products = startProduct(lane, pair, block, k, products);
        awaitProducts(lane, &products);
        if (!--left)
          release();
        tile.registers[block] = addStretch(lane, tile.registers[block],
                                           products, rows[block], columns);
      }
}
