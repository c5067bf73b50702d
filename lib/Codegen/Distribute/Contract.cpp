// Each block of the sums is one op, on fragments that are read once a round:
//
//   %b = pcf.read_slice %b_tile[...] : vector<2x8xf16>
//   %a = pcf.read_slice %a_tile[...] : vector<4x8xf16>
//   %next = pcf_gpu.mma #instruction %b, %a, %sum

#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;
using Pair = std::array<const SharedTile *, 2>;

namespace {
class StepContractor {
public:
  StepContractor(LaneBuilder &lane, ArrayRef<Pair> factors,
                 MutableArrayRef<Tile> sums, ArrayRef<SharedTile> tiles)
      : lane(lane), instruction(lane.plan.getInstruction().describe()),
        factors(factors), sums(sums), tiles(tiles),
        rounds(factors.front()[1]->rounds) {
    const SharedTile *scales =
        llvm::find_if(tiles, std::mem_fn(&SharedTile::isScale));
    if (scales != tiles.end() && !instruction.scaledDepth)
      roundsPerStretch = rounds / scales->getDepth();
  }

  void build();

private:
  using Block = std::pair<const SharedTile *, int64_t>;

  Value read(const SharedTile *tile, int64_t block);
  Value getFragments(const SharedTile *tile, int64_t block);
  Value readScales(const SharedTile *factor, int64_t block);
  bool endsStretch() const {
    return roundsPerStretch && (round + 1) % roundsPerStretch == 0;
  }
  void readAll();
  Value multiply(Pair pair, std::array<Value, 2> operands, Value sum,
                 std::array<Value, 2> scales = {});
  Value sumUpOthers(Pair pair, std::array<int64_t, 2> blocks);
  void addBlock(Pair pair, std::array<int64_t, 2> blocks, Value &sum);

  LaneBuilder &lane;
  pcf_gpu::Instruction instruction;
  ArrayRef<Pair> factors;
  MutableArrayRef<Tile> sums;
  ArrayRef<SharedTile> tiles;
  int64_t rounds, round = 0;
  /// Unless it is 0, products start from zero in each stretch.
  int64_t roundsPerStretch = 0;
  /// Of this round.
  DenseMap<Block, Value> loaded, decoded, others;
  DenseMap<Block, Adjustments> adjustments;
  /// Of this stretch, by row and column block, and by block of the other
  /// factor.
  std::map<std::array<int64_t, 2>, Value> products;
  DenseMap<Block, Value> othersSoFar;
};
} // namespace

static int64_t countBlocks(const SharedTile &tile) {
  return tile.fragments.domain[kPieceDim];
}

static Value readFragments(LaneBuilder &lane, const SharedTile &tile,
                           int64_t block, int64_t round) {
  MLIRContext *context = lane.rewriter.getContext();
  int64_t parts = lane.plan.getInstruction().describe().parts;
  SmallVector<int64_t> shape{tile.fragments.domain[kPieceRowDim],
                             tile.isScale ? tile.getDepth() / parts : tile.run};
  Slice slice{
      tile.locate(lane, tile.fragments, block, "fragment"),
      getAsIndexOpFoldResult(context, shape),
      getAsIndexOpFoldResult(
          context,
          {std::max<int64_t>(tile.fragments.getStep(kPieceRowDim).front(), 1),
           tile.isScale && tile.run == 1 ? parts : 1})};
  if (tile.hasChunks()) {
    int64_t chunks = tile.getShape()[1] / tile.rounds;
    slice = tile.cutIntoChunks(lane, slice, round * chunks, chunks);
    shape.insert(shape.begin() + 1, chunks);
  }
  return ReadSliceOp::create(
      lane.rewriter, lane.named(tile.name),
      VectorType::get(shape, getElementTypeOrSelf(tile.ref)), tile.ref, slice);
}

Value StepContractor::read(const SharedTile *tile, int64_t block) {
  Value &known = loaded[{tile, block}];
  if (!known)
    known = tile->held.empty() ? readFragments(lane, *tile, block, round)
                               : tile->held[round];
  return known;
}

Value StepContractor::getFragments(const SharedTile *tile, int64_t block) {
  Value fragments = read(tile, block);
  if (!tile->decoded)
    return fragments;
  Value &known = decoded[{tile, block}];
  return known = known ? known
                       : decode(lane, tile->factor, fragments, tile->decoded);
}

/// Those that the instruction takes itself, or null.
Value StepContractor::readScales(const SharedTile *factor, int64_t block) {
  const SharedTile *tile = llvm::find_if(tiles, [&](const SharedTile &one) {
    return one.factor.input == factor->factor.scale;
  });
  return tile == tiles.end() || !instruction.scaledDepth ? Value()
                                                         : read(tile, block);
}

void StepContractor::readAll() {
  for (size_t side : {0, 1})
    for (Pair pair : factors)
      for (int64_t block : llvm::seq(countBlocks(*pair[side]))) {
        read(pair[side], block);
        readScales(pair[side], block);
        if (endsStretch())
          adjustments[{pair[side], block}] =
              Adjustments::read(lane, pair[side]->factor, !side, block, tiles,
                                round / roundsPerStretch);
      }
}

/// The operands and scales are those of the rows and of the columns.
Value StepContractor::multiply(Pair pair, std::array<Value, 2> operands,
                               Value sum, std::array<Value, 2> scales) {
  if (!sum) {
    auto countFragments = [](Value operand) {
      return cast<VectorType>(operand.getType()).getDimSize(0);
    };
    sum = arith::ConstantOp::create(
        lane.rewriter, lane.loc,
        lane.rewriter.getZeroAttr(VectorType::get(
            {countFragments(operands[1]), countFragments(operands[0]),
             instruction.getResultElements()},
            instruction.accType)));
  }
  return pcf_gpu::MmaOp::create(
      lane.rewriter, lane.named("next"), lane.plan.getInstruction(),
      operands[1], operands[0], sum, pair[1]->isUnsigned(instruction),
      pair[0]->isUnsigned(instruction), scales[1], scales[0]);
}

/// Beside a factor with offsets, the sums of the other: its product with ones.
Value StepContractor::sumUpOthers(Pair pair, std::array<int64_t, 2> blocks) {
  size_t side = pair[0]->factor.offset ? 1 : 0;
  if (!pair[1 - side]->factor.offset)
    return {};
  Block block{pair[side], blocks[side]};
  if (Value known = others.lookup(block))
    return known;
  std::array<Value, 2> operands;
  operands[side] = getFragments(pair[side], blocks[side]);
  auto shape =
      llvm::to_vector(cast<VectorType>(operands[side].getType()).getShape());
  shape.front() = side ? instruction.rhsFragments : 1;
  operands[1 - side] =
      arith::ConstantOp::create(lane.rewriter, lane.loc,
                                lane.rewriter.getOneAttr(VectorType::get(
                                    shape, instruction.getSide(side).type)));
  return others[block] = othersSoFar[block] =
             multiply(pair, operands, othersSoFar.lookup(block));
}

void StepContractor::addBlock(Pair pair, std::array<int64_t, 2> blocks,
                              Value &sum) {
  Value columns = getFragments(pair[1], blocks[1]),
        rows = getFragments(pair[0], blocks[0]);
  if (!roundsPerStretch) {
    sum = multiply(
        pair, {rows, columns}, sum,
        {readScales(pair[0], blocks[0]), readScales(pair[1], blocks[1])});
    return;
  }
  Value &soFar = products[blocks];
  soFar = multiply(pair, {rows, columns}, soFar);
  Value ofOthers = sumUpOthers(pair, blocks);
  if (endsStretch())
    sum = addStretch(lane, sum, soFar, adjustments.at({pair[0], blocks[0]}),
                     adjustments.at({pair[1], blocks[1]}), ofOthers);
}

void StepContractor::build() {
  for (; round < rounds; ++round) {
    for (auto *ofRound : {&loaded, &decoded, &others})
      ofRound->clear();
    // Reads that come before their round's products can be moved ahead
    // together.
    if (rounds > 1 || roundsPerStretch ||
        lane.plan.getSchedule() == pcf_gpu::Schedule::Ring)
      readAll();
    for (int64_t rowBlock : llvm::seq(countBlocks(*factors.front()[0])))
      for (auto [pair, tile] : llvm::zip_equal(factors, sums))
        for (int64_t columnBlock : llvm::seq(countBlocks(*pair[1])))
          addBlock(
              pair, {rowBlock, columnBlock},
              tile.registers[rowBlock * countBlocks(*pair[1]) + columnBlock]);
    if (endsStretch()) {
      products.clear();
      othersSoFar.clear();
    }
  }
}

void pcf::contract(LaneBuilder &lane, ArrayRef<Pair> factors,
                   MutableArrayRef<Tile> sums, ArrayRef<SharedTile> tiles) {
  StepContractor(lane, factors, sums, tiles).build();
}
