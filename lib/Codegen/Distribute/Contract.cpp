// Each block of the sums is one op, on fragments that are read once a round:
//
//   %b = pcf.read_slice %b_tile[...] : vector<2x8xf16>
//   %a = pcf.read_slice %a_tile[...] : vector<4x8xf16>
//   %next = pcf_gpu.mma #instruction %b, %a, %sum

#include "Codegen/Distribute/Tile.h"

#include "Analysis/Functions.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

static Value readFragments(LaneBuilder &lane, const SharedTile &tile,
                           int64_t block, int64_t round) {
  MLIRContext *context = lane.rewriter.getContext();
  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  int64_t run = instruction.getRun(tile.getDepth());
  // A lane's indices are (piece, fragment, element), after its wave and itself.
  constexpr unsigned kFragment = 3;
  SmallVector<int64_t> shape{tile.fragments.domain[kFragment], run};
  Slice slice{tile.locate(lane, tile.fragments, block, "fragment"),
              getAsIndexOpFoldResult(context, shape),
              getAsIndexOpFoldResult(
                  context, {std::max<int64_t>(
                                tile.fragments.getStep(kFragment).front(), 1),
                            1})};
  if (tile.hasChunks()) {
    int64_t chunks =
        instruction.getRoundDepth(tile.getDepth()) / (run * instruction.parts);
    slice = tile.cutIntoChunks(lane, slice, round * chunks, chunks);
    shape.insert(shape.begin() + 1, chunks);
  }
  return ReadSliceOp::create(
      lane.rewriter, lane.named(tile.name),
      VectorType::get(shape, getElementTypeOrSelf(tile.ref)), tile.ref, slice);
}

/// Fragments from registers, in the chunks that those of `other` come in.
static Value shapeLike(LaneBuilder &lane, Value fragments,
                       const SharedTile &other) {
  auto type = cast<VectorType>(fragments.getType());
  int64_t run = lane.plan.getInstruction().describe().getRun(other.getDepth());
  return other.hasChunks()
             ? vector::ShapeCastOp::create(
                   lane.rewriter, lane.loc,
                   VectorType::get(
                       {type.getDimSize(0), type.getDimSize(1) / run, run},
                       type.getElementType()),
                   fragments)
             : fragments;
}

static int64_t countBlocks(const SharedTile &tile) {
  return tile.fragments.domain[2];
}

static void contractRound(LaneBuilder &lane,
                          ArrayRef<std::array<const SharedTile *, 2>> factors,
                          MutableArrayRef<Tile> sums, int64_t round,
                          bool readsFirst) {
  DenseMap<std::pair<const SharedTile *, int64_t>, Value> fragments;
  auto getFragments = [&](const SharedTile *tile, int64_t block) {
    Value &known = fragments[{tile, block}];
    if (!known && !tile->held.empty())
      known = shapeLike(lane, tile->held[round], *factors.front()[1]);
    return known = known ? known : readFragments(lane, *tile, block, round);
  };
  if (readsFirst)
    for (size_t side : {0, 1})
      for (std::array<const SharedTile *, 2> pair : factors)
        for (int64_t block : llvm::seq(countBlocks(*pair[side])))
          getFragments(pair[side], block);

  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  auto isUnsigned = [&](const SharedTile *tile) {
    return instruction.accType.isInteger() && tile->factor.isUnsigned &&
           tile->factor.type == instruction.lhs.type;
  };
  for (int64_t rowBlock : llvm::seq(countBlocks(*factors.front()[0])))
    for (auto [pair, tile] : llvm::zip_equal(factors, sums)) {
      auto [rows, columns] = pair;
      for (int64_t columnBlock : llvm::seq(countBlocks(*columns))) {
        Value lhs = getFragments(columns, columnBlock),
              rhs = getFragments(rows, rowBlock);
        Value &sum =
            tile.registers[rowBlock * countBlocks(*columns) + columnBlock];
        sum = pcf_gpu::MmaOp::create(lane.rewriter, lane.named("next"),
                                     lane.plan.getInstruction(), lhs, rhs, sum,
                                     isUnsigned(columns), isUnsigned(rows));
      }
    }
}

void pcf::contract(LaneBuilder &lane,
                   ArrayRef<std::array<const SharedTile *, 2>> factors,
                   MutableArrayRef<Tile> sums) {
  int64_t depth = factors.front()[1]->getDepth();
  int64_t rounds =
      depth / lane.plan.getInstruction().describe().getRoundDepth(depth);
  // Reads that come before their round's products can be moved ahead together.
  bool readsFirst =
      rounds > 1 || lane.plan.getSchedule() == pcf_gpu::Schedule::Ring;
  for (int64_t round : llvm::seq(rounds))
    contractRound(lane, factors, sums, round, readsFirst);
}

void pcf::contractShared(LaneBuilder &lane,
                         ArrayRef<std::array<const SharedTile *, 2>> factors,
                         MutableArrayRef<Tile> sums) {
  RewriterBase &rewriter = lane.rewriter;
  pcf_gpu::Instruction instruction = lane.plan.getInstruction().describe();
  auto getPanel = [&](const SharedTile *tile) {
    std::optional<int64_t> panel = tile->getPanel();
    return panel ? rewriter.getI64IntegerAttr(*panel) : nullptr;
  };
  auto isUnsigned = [&](const SharedTile *tile) {
    return instruction.accType.isInteger() && tile->factor.isUnsigned &&
           tile->factor.type == instruction.lhs.type;
  };
  pcf_gpu::MmaBeginOp::create(rewriter, lane.loc);
  for (int64_t k = 0; k < factors.front()[1]->getDepth();
       k += instruction.depth)
    for (auto [pair, tile] : llvm::zip_equal(factors, sums))
      for (auto [block, sum] : llvm::enumerate(tile.registers)) {
        auto [rows, columns] = pair;
        Value lhs = columns->buildOffset(
            lane, lane.locate(columns->fragments, 0).front(), k);
        bool isHeld = !rows->held.empty();
        Value offset =
            isHeld ? Value()
                   : rows->buildOffset(
                         lane, lane.locate(rows->fragments, block).front(), k);
        sum = pcf_gpu::MmaSharedOp::create(
            rewriter, lane.named("next"), lane.plan.getInstruction(),
            columns->ref, lhs, getPanel(columns), isUnsigned(columns),
            isHeld ? rows->held[k / instruction.depth] : rows->ref,
            isHeld ? nullptr : getPanel(rows), isUnsigned(rows), sum, offset);
      }
}

static Value addDotProduct(LaneBuilder &lane,
                           const Contraction::Product &product,
                           ArrayRef<Value> runs, Value sum) {
  RewriterBase &rewriter = lane.rewriter;
  // A contraction widens signed factors of one type itself, so that a target
  // can use its dot-product instructions.
  Type type = product.row.type;
  if (type != product.column.type || product.row.isUnsigned ||
      product.column.isUnsigned || isSmallFloat(type) || type.isInteger(1) ||
      type.isInteger() != sum.getType().isInteger())
    type = sum.getType();
  auto getFactor = [&](const Factor &factor) {
    return factor.convert(rewriter, lane.loc, runs[factor.input], type);
  };
  Value lhs = getFactor(product.row), rhs = getFactor(product.column);
  AffineExpr k = rewriter.getAffineDimExpr(0);
  return vector::ContractionOp::create(
      rewriter, lane.loc, lhs, rhs, sum,
      ArrayRef<ArrayRef<AffineExpr>>{k, k, {}},
      ArrayRef(vector::IteratorType::reduction));
}

void pcf::contract(LaneBuilder &lane, ArrayRef<Contraction::Product> products,
                   ArrayRef<Tile> inputs, const Box &box, unsigned depth,
                   MutableArrayRef<Tile> sums) {
  for (auto [index, output] : llvm::enumerate(box.listOutputs(lane.root))) {
    SmallVector<Value> runs = getRuns(lane, inputs, depth, output);
    for (auto [product, tile] : llvm::zip_equal(products, sums))
      tile.registers[index] =
          addDotProduct(lane, product, runs, tile.registers[index]);
  }
}
