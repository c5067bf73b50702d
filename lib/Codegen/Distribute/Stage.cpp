// A lane's share of the copy, with its edges masked by the read's padding:
//
//   pcf_gpu.stage %a_tile {
//     %run = vector.transfer_read %a[%row, %k], %zero : vector<1x8xf16>
//     pcf.write_slice %run into %a_tile[%row_in_tile, %k_in_tile] [1, 8] [1, 1]
//   }

#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/Matrix/TileSource.h"
#include "Codegen/Plan/Problem.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Nibbles.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Plan/LayoutDims.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

/// A box of a gather or a window, from the tensor that it picks from. The
/// indices of a gather are found before the K loop.
static Value readGathered(LaneBuilder &lane, const SharedTile &tile,
                          const TileSource &source,
                          const LaneBuilder::Point &point,
                          ArrayRef<int64_t> shape, ArrayRef<unsigned> lastLoops,
                          int64_t piece) {
  RewriterBase &rewriter = lane.rewriter;
  SmallVector<Value> indices;
  if (source.window) {
    indices = source.locate(rewriter, lane.math, point);
  } else {
    OpBuilder::InsertionGuard guard(rewriter);
    Operation *parent = rewriter.getInsertionBlock()->getParentOp();
    rewriter.setInsertionPoint(isa<scf::ForOp>(parent)
                                   ? parent
                                   : parent->getParentOfType<scf::ForOp>());
    LaneBuilder::Point first = lane.getOrigin();
    lane.advance(first, tile.rows, lane.locate(tile.copy, piece).front());
    indices = source.locate(rewriter, lane.math, first);
  }
  SmallVector<unsigned> walked;
  for (auto [dim, loop] : llvm::enumerate(source.loops))
    if (!loop || !llvm::is_contained(lastLoops, *loop))
      walked.push_back(dim);
  for (unsigned loop : lastLoops)
    if (const auto *found = llvm::find(source.loops, loop);
        found != source.loops.end())
      walked.push_back(found - source.loops.begin());
  SmallVector<int64_t> sizes;
  SmallVector<bool> inBounds;
  for (unsigned dim : walked) {
    std::optional<unsigned> loop = source.loops[dim];
    sizes.push_back(loop ? shape[*loop] : 1);
    inBounds.push_back(loop && lane.isInside(*loop) &&
                       llvm::product_of(tile.copy.domain) ==
                           tile.shared.getSize());
    if (loop && !source.window && llvm::is_contained(tile.depth, *loop))
      indices[dim] =
          lane.math.buildValue(lane.math.getExpr(indices[dim]) + point[*loop]);
  }
  return vector::TransferReadOp::create(
      rewriter, lane.loc, VectorType::get(sizes, tile.factor.type),
      source.whole, indices,
      Value(arith::ConstantOp::create(rewriter, lane.loc,
                                      rewriter.getZeroAttr(tile.factor.type))),
      AffineMap::getPermutationMap(walked, rewriter.getContext()),
      ArrayRef(inBounds));
}

/// A box of the input, as the tile holds it.
static Value readPiece(LaneBuilder &lane, const SharedTile &tile,
                       const LaneBuilder::Point &point, ArrayRef<int64_t> shape,
                       ArrayRef<unsigned> loops, int64_t piece,
                       bool mayOverrun) {
  ImplicitLocOpBuilder builder(lane.loc, lane.rewriter);
  const Factor &factor = tile.factor;
  OpOperand *input = lane.root.getDpsInputOperand(factor.input);
  Type element = getElementTypeOrSelf(tile.ref);
  if (tile.packing > 1) {
    Value bytes = readBytes(lane, factor, point, shape, loops, mayOverrun);
    std::optional<Nibbles> nibbles = Nibbles::match(input->get());
    if (tile.decoded || !nibbles || !nibbles->isHighFirst)
      return bytes;
    Value four = createScalarOrSplatConstant(builder, lane.loc, bytes.getType(),
                                             int64_t{4});
    return arith::OrIOp::create(builder,
                                arith::ShLIOp::create(builder, bytes, four),
                                arith::ShRUIOp::create(builder, bytes, four));
  }
  std::optional<TileSource> rows =
      tile.isScale ? std::nullopt : TileSource::findRows(input, lane.tile);
  if (!tile.isScale && !rows &&
      canDecode(lane, factor, loops.back(), shape[loops.back()], element))
    return decode(lane, factor,
                  readBytes(lane, factor, point, shape, loops, mayOverrun),
                  element);
  Value value =
      rows ? readGathered(lane, tile, *rows, point, shape, loops, piece)
           : lane.read(input, point, shape, loops, mayOverrun);
  if (auto type = cast<VectorType>(value.getType());
      tile.isScale && element.isInteger())
    return vector::BitCastOp::create(
        builder, VectorType::get(type.getNumElements(), element),
        builder.createOrFold<vector::ShapeCastOp>(
            VectorType::get(type.getNumElements(), type.getElementType()),
            value));
  return tile.decoded
             ? value
             : rescale(lane, tile,
                       factor.convert(builder, lane.loc, value, element));
}

/// Gives `write` each piece of this lane's share, and its place in the tile.
static void readPieces(LaneBuilder &lane, const SharedTile &tile,
                       const LaneBuilder::Point &step,
                       function_ref<void(Value, Slice)> write) {
  RewriterBase &rewriter = lane.rewriter;
  ArrayRef<int64_t> unit = ArrayRef(tile.copy.domain).take_back(2);
  std::array loops{getSpannedLoops(tile.rows, lane.tile).back(),
                   getSpannedLoops(tile.depth, lane.tile).back()};
  SmallVector<int64_t> shape(lane.tile.size(), 1);
  shape[loops[0]] = unit[0];
  shape[loops[1]] = unit[1] * tile.packing;

  for (int64_t piece : llvm::seq(tile.copy.domain[kPieceDim])) {
    auto offsets = tile.locate(lane, tile.copy, piece, "copy");
    Slice slice =
        Slice::dense(rewriter.getContext(), offsets,
                     getAsIndexOpFoldResult(rewriter.getContext(), unit));
    // The last piece may have more threads than the tile has units left.
    SmallVector<int64_t> last =
        tile.copy.at({tile.copy.domain[kWaveDim] - 1,
                      tile.copy.domain[kLaneDim] - 1, piece, 0, 0});
    bool overruns = false;
    for (auto [dim, size] :
         llvm::enumerate(std::array{tile.getShape().front(), tile.getDepth()}))
      if (last[dim] >= size) {
        overruns = true;
        slice.sizes[dim] =
            lane.buildClamped(lane.math.getExpr(offsets[dim]), unit[dim],
                              rewriter.getAffineConstantExpr(size));
      }

    LaneBuilder::Point point = step;
    // Spare rows repeat the others.
    AffineExpr row = lane.math.getExpr(offsets[0]);
    if (tile.isScale)
      row =
          row % llvm::product_of(llvm::map_range(
                    tile.rows, [&](unsigned loop) { return lane.tile[loop]; }));
    lane.advance(point, tile.rows, row);
    lane.advance(point, tile.depth,
                 lane.math.getExpr(offsets[1]) * tile.packing);
    auto written = llvm::to_vector(unit);
    if (tile.hasChunks()) {
      slice = tile.cutIntoChunks(lane, slice, 0, 1);
      written.insert(written.begin() + 1, 1);
    }
    Value value = readPiece(lane, tile, point, shape, loops, piece, overruns);
    write(rewriter.createOrFold<vector::ShapeCastOp>(
              lane.loc, VectorType::get(written, getElementTypeOrSelf(value)),
              value),
          slice);
  }
}

void pcf::stage(LaneBuilder &lane, const SharedTile &tile,
                const LaneBuilder::Point &step) {
  RewriterBase &rewriter = lane.rewriter;
  auto op = pcf_gpu::StageOp::create(
      rewriter, lane.loc, tile.ref,
      lane.plan.getCopies() == pcf_gpu::Copies::Async && !tile.isScale);
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.createBlock(&op.getRegion());
  readPieces(lane, tile, step, [&](Value piece, const Slice &place) {
    if (lane.plan.getStreamed() == tile.factor.input)
      piece = pcf_gpu::StreamedOp::create(rewriter, lane.loc, piece);
    WriteSliceOp::create(rewriter, lane.loc, piece, tile.ref, place);
  });
}

/// One copy for each panel, or for each part of it that a box can span.
static void loadBoxes(LaneBuilder &lane, const SharedTile &tile,
                      const LaneBuilder::Point &step, Value ring) {
  constexpr int64_t kMaxLines = 256;
  std::optional<TileSource> source = TileSource::find(
      lane.root.getDpsInputOperand(tile.factor.input), lane.tile);
  assert(source && "the planner has found it");
  std::array loops{getSpannedLoops(tile.rows, lane.tile).back(),
                   getSpannedLoops(tile.depth, lane.tile).back()};
  auto sides = llvm::to_vector(tile.getShape());
  bool isAcross = tile.getPanel().has_value();
  sides[!isAcross] = pcf_gpu::kLineBytes / getElementBytes(tile.factor.type);
  while (sides[isAcross] > kMaxLines)
    sides[isAcross] /= 2;
  auto box =
      llvm::map_to_vector(source->loops, [&](std::optional<unsigned> loop) {
        return loop == loops[0] ? sides[0] : loop == loops[1] ? sides[1] : 1;
      });
  for (SmallVector<int64_t> first :
       StaticTileOffsetRange(tile.getShape(), sides)) {
    LaneBuilder::Point point = step;
    for (auto [loop, offset] : llvm::zip_equal(loops, first))
      point[loop] = point[loop] + offset;
    SmallVector<Value> indices =
        source->locate(lane.rewriter, lane.math, point);
    pcf_gpu::LoadTileOp::create(
        lane.rewriter, lane.loc, source->whole, indices, box, tile.ref,
        tile.buildOffset(lane, lane.rewriter.getAffineConstantExpr(first[0]),
                         first[1]),
        ring, tile.slot);
  }
}

static void writeToSlot(LaneBuilder &lane, const SharedTile &tile, Value piece,
                        Slice place, bool isAsync) {
  RewriterBase &rewriter = lane.rewriter;
  place.offsets.insert(place.offsets.begin(), tile.slot);
  for (auto *ones : {&place.sizes, &place.strides})
    ones->insert(ones->begin(), rewriter.getIndexAttr(1));
  auto type = cast<VectorType>(piece.getType());
  piece = vector::ShapeCastOp::create(
      rewriter, lane.loc,
      VectorType::get({1, type.getDimSize(0), type.getDimSize(1)},
                      type.getElementType()),
      piece);
  if (isAsync)
    piece = pcf_gpu::CopyAsyncOp::create(rewriter, lane.loc, piece);
  WriteSliceOp::create(rewriter, lane.loc, piece, tile.ref, place);
}

void pcf::stage(LaneBuilder &lane, const SharedTile &tile,
                const LaneBuilder::Point &step, pcf_gpu::Copies copies,
                Value ring) {
  if (copies == pcf_gpu::Copies::Tile)
    return loadBoxes(lane, tile, step, ring);
  RewriterBase &rewriter = lane.rewriter;
  // Reads go in batches, of which the first need not wait for the slot.
  OpBuilder::InsertPoint end = rewriter.saveInsertionPoint();
  rewriter.setInsertionPoint(tile.slot.getDefiningOp());
  SmallVector<std::pair<Value, Slice>, 0> batch;
  auto flush = [&] {
    rewriter.restoreInsertionPoint(end);
    for (auto &[piece, place] : batch)
      writeToSlot(lane, tile, piece, place, copies == pcf_gpu::Copies::Async);
    batch.clear();
  };
  int64_t pieceBytes =
      llvm::product_of(ArrayRef(tile.copy.domain).take_back(2)) *
      getElementBytes(tile.ref.getType());
  readPieces(lane, tile, step, [&](Value piece, const Slice &place) {
    batch.emplace_back(piece, place);
    if (std::ssize(batch) * pieceBytes >= kBatchBytes)
      flush();
  });
  flush();
}
