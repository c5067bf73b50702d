#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A register of an accumulator block.
struct Register {
  int64_t columnFragment, rowFragment, element;
};

struct BlockWriter {
  Value gather(Value sum, ArrayRef<Register> run);
  void writeRun(unsigned result, Value run, ArrayRef<int64_t> indices);
  void writeBlock(unsigned result, Value sum, int64_t rowBlock,
                  int64_t columnBlock);

  LaneBuilder &lane;
  RewriterBase &rewriter;
  const Contraction &contraction;
  const Layout &accumulator;
  bool addsInits;
};
} // namespace

/// The registers of `run` as one vector.
Value BlockWriter::gather(Value sum, ArrayRef<Register> run) {
  llvm::MapVector<int64_t, int64_t> starts;
  Value joined, last;
  SmallVector<int64_t> mask;
  for (const Register &where : run) {
    int64_t held = std::ssize(starts) * accumulator.domain.back();
    auto [start, isNew] = starts.try_emplace(where.columnFragment, held);
    mask.push_back(start->second + where.element);
    if (!isNew)
      continue;
    joined = joined
                 ? rewriter.createOrFold<vector::ShuffleOp>(
                       lane.loc, joined, last, llvm::to_vector(llvm::seq(held)))
                 : last;
    last = vector::ExtractOp::create(
        rewriter, lane.loc, sum,
        ArrayRef{where.columnFragment, where.rowFragment});
  }
  return rewriter.createOrFold<vector::ShuffleOp>(
      lane.loc, joined ? joined : last, last, mask);
}

/// Adds the init to a run of sums, rounds it to the result's type and writes
/// it.
void BlockWriter::writeRun(unsigned result, Value run,
                           ArrayRef<int64_t> indices) {
  SmallVector<AffineExpr> position = lane.locate(accumulator, indices);
  LaneBuilder::Point point = lane.getOrigin();
  lane.advance(point, contraction.rows,
               lane.math.getExpr(lane.math.build(position[0], "row")));
  lane.advance(point, contraction.columns,
               lane.math.getExpr(lane.math.build(position[1], "column")));
  auto type = cast<VectorType>(run.getType());
  SmallVector<int64_t> shape(lane.tile.size(), 1);
  shape[getSpannedLoops(contraction.columns, lane.tile).back()] =
      type.getNumElements();

  OpOperand *init = lane.root.getDpsInitOperand(result);
  Type resultType = getElementTypeOrSelf(init->get());
  auto constant = dyn_cast_if_present<Attribute>(getSplat(init->get()));
  if (addsInits && (!constant || !(matchPattern(constant, m_Zero()) ||
                                   matchPattern(constant, m_AnyZeroFloat())))) {
    Value first = rewriter.createOrFold<vector::ShapeCastOp>(
        lane.loc, type.clone(resultType), lane.read(init, point, shape, {}));
    first = Factor{0, resultType}.convert(rewriter, lane.loc, first,
                                          type.getElementType());
    run = resultType.isInteger()
              ? Value(arith::AddIOp::create(rewriter, lane.loc, first, run))
              : Value(arith::AddFOp::create(rewriter, lane.loc, first, run));
  }
  if (resultType != type.getElementType())
    run = resultType.isInteger()
              ? Value(arith::TruncIOp::create(rewriter, lane.loc,
                                              type.clone(resultType), run))
              : Value(arith::TruncFOp::create(rewriter, lane.loc,
                                              type.clone(resultType), run));
  lane.write(result, run, point, shape);
}

/// Writes a block as the runs of adjacent columns that the layout gives a lane.
void BlockWriter::writeBlock(unsigned result, Value sum, int64_t rowBlock,
                             int64_t columnBlock) {
  constexpr int64_t kLongestRun = 8;
  auto getIndices = [&](const Register &where) {
    return SmallVector<int64_t>{rowBlock, columnBlock, where.columnFragment,
                                where.rowFragment, where.element};
  };
  // All lanes' registers lie alike, so the first lane's stand for them.
  std::map<std::pair<int64_t, int64_t>, Register> registers;
  for (SmallVector<int64_t> index : StaticTileOffsetRange(
           ArrayRef(accumulator.domain).take_back(3), {1, 1, 1})) {
    SmallVector<int64_t> position = accumulator.at(
        {0, 0, rowBlock, columnBlock, index[0], index[1], index[2]});
    registers[{position[0], position[1]}] = {index[0], index[1], index[2]};
  }
  int64_t limit = getRunLimit(contraction.columns, lane.tile, kLongestRun);
  std::multimap<int64_t, SmallVector<Register>> runs;
  for (auto next = registers.begin(); next != registers.end();) {
    auto [row, column] = next->first;
    SmallVector<Register> run;
    for (; next != registers.end() &&
           next->first == std::pair(row, column + std::ssize(run)) &&
           std::ssize(run) < limit;
         ++next)
      run.push_back(next->second);
    // A result that is stored in tiles is finished a few columns at a time.
    runs.emplace(lane.plan.getRoles() ? column : 0, run);
  }
  for (const auto &[column, run] : runs)
    writeRun(result, gather(sum, run), getIndices(run.front()));
}

void pcf::store(LaneBuilder &lane, const Contraction &contraction,
                ArrayRef<Tile> sums, bool addsInits) {
  const Layout &layout = sums.front().layout;
  int64_t rowBlocks = layout.domain[kRowBlockDim],
          columnBlocks = layout.domain[kColumnBlockDim];
  BlockWriter writer{lane, lane.rewriter, contraction, layout, addsInits};
  for (int64_t rowBlock : llvm::seq(rowBlocks))
    for (auto [result, tile] : llvm::enumerate(sums))
      for (int64_t columnBlock : llvm::seq(columnBlocks))
        writer.writeBlock(result,
                          tile.registers[rowBlock * columnBlocks + columnBlock],
                          rowBlock, columnBlock);
}

void pcf::store(LaneBuilder &lane, unsigned result, const Reduction::Fold &fold,
                Value sums, const Box &box) {
  RewriterBase &rewriter = lane.rewriter;
  Value init = lane.root.getDpsInits()[result];
  if (!fold.ignores(getSplat(init))) {
    Window window{llvm::to_vector(cast<VectorType>(sums.getType()).getShape())};
    for (auto [dim, loop] : llvm::enumerate(getResultLoops(lane.root))) {
      window.coordinates.push_back(box.start[loop] +
                                   rewriter.getAffineDimExpr(dim + 1));
      if (!lane.isInside(loop))
        window.bounds.push_back({window.coordinates.back(), lane.ends[loop]});
    }
    sums = fold.build(rewriter, lane.loc, lane.math.read(init, window), sums);
  }
  lane.write(result, sums, box.start, box.shape);
}
