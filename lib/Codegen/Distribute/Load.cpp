#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

SmallVector<Tile> pcf::load(LaneBuilder &lane, const Layout &layout,
                            const Box &box, unsigned depth) {
  SmallVector<Tile> tiles;
  for (OpOperand *input : lane.root.getDpsInputOperands()) {
    Tile &tile = tiles.emplace_back(Tile{layout});
    if (!lane.root.payloadUsesValueFromOperand(input) ||
        !lane.root.getMatchingIndexingMap(input).isFunctionOfDim(depth))
      continue;
    Value runs = lane.read(input, box.start, box.shape, depth);
    if (lane.plan.getStreamed() == input->getOperandNumber())
      runs = pcf_gpu::StreamedOp::create(lane.rewriter, lane.loc, runs);
    tile.registers.push_back(runs);
  }
  return tiles;
}

SmallVector<Value> pcf::getRuns(LaneBuilder &lane, ArrayRef<Tile> inputs,
                                unsigned depth, ArrayRef<int64_t> output) {
  SmallVector<Value> runs;
  for (auto [tile, map] : llvm::zip(inputs, lane.root.getIndexingMapsArray())) {
    SmallVector<int64_t> indices;
    for (AffineExpr expr : map.getResults())
      if (unsigned loop = cast<AffineDimExpr>(expr).getPosition();
          loop != depth)
        indices.push_back(output[loop]);
    runs.push_back(tile.registers.empty()
                       ? Value()
                       : lane.rewriter.createOrFold<vector::ExtractOp>(
                             lane.loc, tile.registers.front(), indices));
  }
  return runs;
}
