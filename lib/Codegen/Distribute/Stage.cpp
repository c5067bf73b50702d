// A lane's share of the copy, with its edges masked by the read's padding:
//
//   pcf_gpu.stage %a_tile {
//     %run = vector.transfer_read %a[%row, %k], %zero : vector<1x8xf16>
//     pcf.write_slice %run into %a_tile[%row_in_tile, %k_in_tile] [1, 8] [1, 1]
//   }

#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

void pcf::stage(LaneBuilder &lane, const SharedTile &tile,
                const LaneBuilder::Point &step) {
  RewriterBase &rewriter = lane.rewriter;
  auto op =
      pcf_gpu::StageOp::create(rewriter, lane.loc, tile.ref,
                               lane.plan.getCopies() == pcf_gpu::Copies::Async);
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.createBlock(&op.getRegion());

  auto tileType = cast<RefType>(tile.ref.getType());
  ArrayRef<int64_t> unit = ArrayRef(tile.copy.domain).take_back(2);
  std::array loops{getSpannedLoops(tile.rows, lane.tile).back(),
                   getSpannedLoops(tile.depth, lane.tile).back()};
  SmallVector<int64_t> shape(lane.tile.size(), 1);
  shape[loops[0]] = unit[0];
  shape[loops[1]] = unit[1];

  for (int64_t piece : llvm::seq(tile.copy.domain[2])) {
    auto offsets = tile.locate(lane, tile.copy, piece, "copy");
    Slice slice =
        Slice::dense(rewriter.getContext(), offsets,
                     getAsIndexOpFoldResult(rewriter.getContext(), unit));
    // The last piece may have more threads than the tile has units left.
    SmallVector<int64_t> last = tile.copy.at(
        {tile.copy.domain[0] - 1, tile.copy.domain[1] - 1, piece, 0, 0});
    bool overruns = false;
    for (auto [dim, size] : llvm::enumerate(
             std::array{tileType.getShape().front(), tile.getDepth()}))
      if (last[dim] >= size) {
        overruns = true;
        slice.sizes[dim] =
            lane.buildClamped(lane.math.getExpr(offsets[dim]), unit[dim],
                              rewriter.getAffineConstantExpr(size));
      }

    LaneBuilder::Point point = step;
    lane.advance(point, tile.rows, lane.math.getExpr(offsets[0]));
    lane.advance(point, tile.depth, lane.math.getExpr(offsets[1]));
    Value value = lane.read(lane.root.getDpsInputOperand(tile.factor.input),
                            point, shape, loops, overruns);
    auto written = llvm::to_vector(unit);
    if (tile.hasChunks()) {
      slice = tile.cutIntoChunks(lane, slice, 0, 1);
      written.insert(written.begin() + 1, 1);
    }
    value = rewriter.createOrFold<vector::ShapeCastOp>(
        lane.loc, VectorType::get(written, tile.factor.type), value);
    value = tile.factor.convert(rewriter, lane.loc, value,
                                tileType.getElementType());
    WriteSliceOp::create(rewriter, lane.loc, rescale(lane, tile, value),
                         tile.ref, slice);
  }
}
