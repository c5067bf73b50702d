#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

/// The type of the other factor, if `factor` is to come decoded to that.
static Type findDecoded(LaneBuilder &lane, const Contraction &contraction,
                        const Factor &factor, const Box &box, unsigned depth) {
  auto [row, column] = contraction.products.front();
  Type other = contraction.isRowInput(factor.input) ? column.type : row.type;
  return canDecode(lane, factor, depth, box.shape[depth], other) ? other
                                                                 : Type();
}

SmallVector<Tile> pcf::load(LaneBuilder &lane, const Layout &layout,
                            const Box &box, unsigned depth,
                            const std::optional<Contraction> &contraction) {
  SmallVector<Tile> tiles(lane.root.getNumDpsInputs(), Tile{layout});
  auto stream = [&](Value runs, unsigned input) {
    return lane.plan.getStreamed() == input
               ? pcf_gpu::StreamedOp::create(lane.rewriter, lane.loc, runs)
               : runs;
  };
  for (const Factor &factor :
       contraction ? contraction->getFactors() : SmallVector<Factor>())
    if (Type type = findDecoded(lane, *contraction, factor, box, depth))
      tiles[factor.input].registers = {
          decode(lane, factor,
                 stream(readBytes(lane, factor, box.start, box.shape, depth),
                        factor.input),
                 type)};
  for (auto [input, tile] :
       llvm::zip_equal(lane.root.getDpsInputOperands(), tiles))
    if (tile.registers.empty() &&
        lane.root.payloadUsesValueFromOperand(input) &&
        (lane.root.getMatchingIndexingMap(input).isFunctionOfDim(depth) ||
         (contraction && contraction->hasScales())))
      tile.registers = {stream(lane.read(input, box.start, box.shape, depth),
                               input->getOperandNumber())};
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

void pcf::hold(LaneBuilder &lane, SharedTile &tile) {
  constexpr int64_t kLongestRun = 8;
  RewriterBase &rewriter = lane.rewriter;
  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  int64_t depth = tile.shared.domain.back(),
          fragments = tile.fragments.domain[kPieceRowDim];
  int64_t perRound = instruction.getRoundDepth(depth) / instruction.parts;
  SmallVector<int64_t> shape(lane.tile.size(), 1);
  int64_t run = shape[tile.depth.back()] =
      std::gcd(instruction.getRun(depth), kLongestRun);
  for (int64_t start = 0; start < depth / instruction.parts;
       start += perRound) {
    SmallVector<Value> elements;
    for (int64_t fragment : llvm::seq(fragments))
      for (int64_t index = start; index < start + perRound; index += run) {
        SmallVector<AffineExpr> place =
            lane.locate(tile.fragments, {0, fragment, index});
        LaneBuilder::Point point = lane.getOrigin();
        lane.advance(point, tile.rows, place.front());
        lane.advance(point, tile.depth, place.back());
        Value value = lane.read(lane.root.getDpsInputOperand(tile.factor.input),
                                point, shape, tile.depth);
        value = rewriter.createOrFold<vector::ShapeCastOp>(
            lane.loc, VectorType::get(run, tile.factor.type), value);
        value = tile.factor.convert(rewriter, lane.loc, value,
                                    instruction.rhs.type);
        llvm::append_range(
            elements, vector::ToElementsOp::create(rewriter, lane.loc, value)
                          .getResults());
      }
    tile.held.push_back(vector::FromElementsOp::create(
        rewriter, lane.named(tile.name),
        VectorType::get({fragments, perRound}, instruction.rhs.type),
        elements));
  }
}
