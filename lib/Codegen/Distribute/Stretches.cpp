// The products of a stretch of K are summed from zero, and then adjusted:
//
//   sums += products * (row scale * column scale) + others * (offset * scale)

#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;

/// Reads so many adjacent elements, from a place along a side of the tile.
using RunReader = function_ref<Value(AffineExpr, int64_t)>;

/// A scalar for each row fragment, or for each element of each column fragment.
static SmallVector<Value> readSide(LaneBuilder &lane, bool isRow, int64_t block,
                                   int64_t longest, RunReader read) {
  Layout layout = lane.plan.getAccumulator().getValue();
  int64_t elements = layout.domain.back(),
          count = isRow ? layout.domain[kRowFragmentDim]
                        : layout.domain[kColumnFragmentDim] * elements;
  auto getIndices = [&](int64_t index) {
    return isRow ? SmallVector<int64_t>{block, 0, 0, index, 0}
                 : SmallVector<int64_t>{0, block, index / elements, 0,
                                        index % elements};
  };
  // All lanes' registers lie alike, so the first lane's stand for them.
  std::map<int64_t, int64_t> byPlace;
  for (int64_t index : llvm::seq(count)) {
    SmallVector<int64_t> point{0, 0};
    point.append(getIndices(index));
    byPlace[layout.at(point)[!isRow]] = index;
  }
  SmallVector<Value> scalars(count);
  for (auto next = byPlace.begin(); next != byPlace.end();) {
    SmallVector<int64_t> run;
    for (int64_t first = next->first;
         next != byPlace.end() && next->first == first + std::ssize(run) &&
         std::ssize(run) < longest;
         ++next)
      run.push_back(next->second);
    Value vector = read(lane.locate(layout, getIndices(run.front()))[!isRow],
                        std::ssize(run));
    auto parts = vector::ToElementsOp::create(lane.rewriter, lane.loc, vector)
                     .getResults();
    for (auto [position, index] : llvm::enumerate(run))
      scalars[index] = parts[position % parts.size()];
  }
  return scalars;
}

Adjustments Adjustments::read(LaneBuilder &lane, const Factor &factor,
                              bool isRow, int64_t block,
                              ArrayRef<SharedTile> tiles, int64_t stretch) {
  RewriterBase &rewriter = lane.rewriter;
  auto readInput = [&](std::optional<unsigned> input) -> SmallVector<Value> {
    const SharedTile *tile = llvm::find_if(tiles, [&](const SharedTile &one) {
      return one.factor.input == input;
    });
    if (tile == tiles.end())
      return {};
    return readSide(
        lane, isRow, block, INT64_MAX,
        [&](AffineExpr first, int64_t length) -> Value {
          return ReadSliceOp::create(
              rewriter, lane.named(tile->name),
              VectorType::get({length, 1}, rewriter.getF32Type()), tile->ref,
              Slice::dense(
                  rewriter.getContext(),
                  {lane.math.build(first), rewriter.getIndexAttr(stretch)},
                  getAsIndexOpFoldResult(rewriter.getContext(), {length, 1})));
        });
  };
  return {readInput(factor.scale), readInput(factor.offset)};
}

Adjustments Adjustments::read(LaneBuilder &lane, const SharedTile &factor,
                              bool isRow, int64_t block,
                              const LaneBuilder::Point &step) {
  if (!factor.factor.scale)
    return {};
  OpOperand *input = lane.root.getDpsInputOperand(*factor.factor.scale);
  return {readSide(
      lane, isRow, block, getRunLimit(factor.rows, lane.tile, 2),
      [&](AffineExpr first, int64_t length) {
        LaneBuilder::Point point = step;
        lane.advance(point, factor.rows, first);
        SmallVector<int64_t> shape(lane.tile.size(), 1);
        shape[getSpannedLoops(factor.rows, lane.tile).back()] = length;
        return Factor{0, getElementTypeOrSelf(input->get())}.convert(
            lane.rewriter, lane.loc, lane.read(input, point, shape, {}),
            lane.rewriter.getF32Type());
      })};
}

Value pcf::addStretch(LaneBuilder &lane, Value sums, Value products,
                      const Adjustments &rows, const Adjustments &columns,
                      Value others) {
  ImplicitLocOpBuilder builder(lane.loc, lane.rewriter);
  auto type = cast<VectorType>(sums.getType());
  ArrayRef<int64_t> shape = type.getShape();
  // By column fragment, row fragment and element.
  auto spread = [&](function_ref<Value(ArrayRef<int64_t>)> pick) -> Value {
    SmallVector<Value> elements;
    for (SmallVector<int64_t> index : StaticTileOffsetRange(shape, {1, 1, 1}))
      elements.push_back(pick(index));
    return vector::FromElementsOp::create(builder, type, elements);
  };
  auto add = [&](Value terms, ArrayRef<Value> ofRows,
                 ArrayRef<Value> ofColumns) {
    if (terms.getType() != type)
      terms = arith::SIToFPOp::create(builder, type, terms);
    Value factor;
    if (!ofRows.empty())
      factor =
          spread([&](ArrayRef<int64_t> index) { return ofRows[index[1]]; });
    if (!ofColumns.empty()) {
      Value second = spread([&](ArrayRef<int64_t> index) {
        return ofColumns[index[0] * shape[2] + index[2]];
      });
      factor = factor ? arith::MulFOp::create(builder, factor, second) : second;
    }
    sums = factor ? Value(math::FmaOp::create(builder, terms, factor, sums))
                  : Value(arith::AddFOp::create(builder, sums, terms));
  };
  add(products, rows.scales, columns.scales);
  if (!others)
    return sums;

  Type element = getElementTypeOrSelf(others);
  others = Factor{0, element}.convert(builder, lane.loc, others,
                                      type.getElementType());
  ArrayRef<int64_t> own = cast<VectorType>(others.getType()).getShape();
  Value terms = spread([&](ArrayRef<int64_t> index) -> Value {
    return vector::ExtractOp::create(
        builder, others,
        ArrayRef{index[0] % own[0], index[1] % own[1], index[2]});
  });
  assert((rows.offsets.empty() || columns.offsets.empty()) &&
         "only one factor has offsets");
  if (rows.offsets.empty())
    add(terms, rows.scales, columns.offsets);
  else
    add(terms, rows.offsets, columns.scales);
  return sums;
}

/// What `factor` stands for at `step`, for the rows or the columns of one
/// block.
static Adjustments readFactor(LaneBuilder &lane, const Factor &factor,
                              ArrayRef<unsigned> side, bool isRow,
                              int64_t block, const LaneBuilder::Point &step) {
  RewriterBase &rewriter = lane.rewriter;
  return {readSide(
      lane, isRow, block, /*longest=*/1, [&](AffineExpr place, int64_t) {
        LaneBuilder::Point point = step;
        lane.advance(point, side, place);
        auto read = [&](Factor one) {
          OpOperand *input = lane.root.getDpsInputOperand(one.input);
          one.type = getElementTypeOrSelf(input->get());
          Value element =
              lane.read(input, point, SmallVector<int64_t>(point.size(), 1), {},
                        /*mayOverrun=*/true);
          return one.convert(
              rewriter, lane.loc,
              rewriter.createOrFold<vector::ShapeCastOp>(
                  lane.loc, VectorType::get(1, one.type), element),
              rewriter.getF32Type());
        };
        Value value = read(factor);
        if (factor.scale)
          value = arith::MulFOp::create(rewriter, lane.loc, value,
                                        read({*factor.scale}));
        if (factor.offset)
          value = arith::AddFOp::create(rewriter, lane.loc, value,
                                        read({*factor.offset}));
        return value;
      })};
}

void pcf::redoWithOffsets(LaneBuilder &lane, const Contraction &contraction,
                          MutableArrayRef<Tile> sums) {
  if (!contraction.hasFloatOffsets())
    return;
  Tile &tile = sums.front();
  Value probe = probeFinite(lane, tile.registers);
  Value ones = arith::ConstantOp::create(
      lane.rewriter, lane.loc,
      lane.rewriter.getOneAttr(tile.registers.front().getType()));
  Contraction::Product product = contraction.products.front();
  int64_t columnBlocks = tile.layout.domain[kColumnBlockDim];
  for (int64_t block : llvm::seq(std::ssize(tile.registers))) {
    auto addTerm = [&](const LaneBuilder::Point &step, ValueRange carried) {
      Adjustments rows = readFactor(lane, product.row, contraction.rows, true,
                                    block / columnBlocks, step);
      Adjustments columns =
          readFactor(lane, product.column, contraction.columns, false,
                     block % columnBlocks, step);
      return SmallVector{
          addStretch(lane, carried.front(), ones, rows, columns)};
    };
    Value &sum = tile.registers[block];
    sum = redoIfNaN(lane, probe, contraction.depth, 1, sum, addTerm).front();
  }
}
