#include "Analysis/Contraction.h"
#include "Codegen/Distribute/Distribute.h"
#include "Codegen/Distribute/LaneBuilder.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PromotionAttr;
using Point = LaneBuilder::Point;

namespace {
/// An input on its way through shared memory.
struct Operand {
  Factor factor;
  Layout copy, fragments;
  Value sharedTile;
  /// Its rows or its columns.
  ArrayRef<unsigned> loops;
  /// For the values of the IR.
  std::string name;
};

/// A register of an accumulator block.
struct Register {
  int64_t columnFragment, rowFragment, element;
};

class MatrixBuilder {
public:
  MatrixBuilder(LaneBuilder &lane, const Contraction &contraction);

  void build();

private:
  const Operand &getOperand(const Factor &factor) const;
  SmallVector<OpFoldResult> locateInTile(const Operand &operand,
                                         const Layout &layout, int64_t piece,
                                         StringRef use);
  void copyToShared(const Operand &operand, const Point &step);
  Slice cutIntoChunks(Slice slice, int64_t firstChunk, int64_t chunks);
  Value readFragments(const Operand &operand, int64_t block, int64_t round);
  SmallVector<Value> multiply(ValueRange sums, int64_t round);
  scf::ForOp buildLoop(ValueRange sums, Point &step);
  Value gather(Value sum, ArrayRef<Register> run);
  void writeRun(unsigned result, Value run, ArrayRef<int64_t> indices);
  void writeBlock(unsigned result, Value sum, int64_t rowBlock,
                  int64_t columnBlock);

  LaneBuilder &lane;
  RewriterBase &rewriter;
  const Contraction &contraction;
  pcf_gpu::Instruction instruction;
  Layout accumulator;
  int64_t rowBlocks, columnBlocks;
  SmallVector<Operand, 3> operands;
  /// Of a K step.
  int64_t depth;
};
} // namespace

/// Where the parts of a row take turns, one turn of each is a chunk. Tiles then
/// have a dimension for the chunks, so that a lane's share is one slice.
static int64_t getChunk(const pcf_gpu::Instruction &instruction) {
  return instruction.run * instruction.parts;
}

MatrixBuilder::MatrixBuilder(LaneBuilder &lane, const Contraction &contraction)
    : lane(lane), rewriter(lane.rewriter), contraction(contraction),
      instruction(lane.plan.getInstruction().describe()),
      accumulator(lane.plan.getAccumulator().getValue()),
      rowBlocks(accumulator.domain[2]), columnBlocks(accumulator.domain[3]),
      depth(cast<PromotionAttr>(lane.plan.getPromotions()[0])
                .getShared()
                .getValue()
                .domain.back()) {
  for (auto [factor, promotion, sharedTile] :
       llvm::zip_equal(contraction.getFactors(),
                       lane.plan.getPromotions().getAsRange<PromotionAttr>(),
                       lane.sharedTiles)) {
    operands.push_back(
        {factor, promotion.getCopy().getValue(),
         promotion.getFragments().getValue(), sharedTile,
         contraction.isRowInput(factor.input) ? contraction.rows
                                              : contraction.columns,
         std::string(1, static_cast<char>('a' + operands.size()))});
    lane.setExtent(operands.back().loops,
                   promotion.getShared().getValue().domain.front());
  }
}

const Operand &MatrixBuilder::getOperand(const Factor &factor) const {
  return *llvm::find_if(operands, [&](const Operand &operand) {
    return operand.factor.input == factor.input;
  });
}

/// Where one of this lane's pieces starts in the operand's tile.
SmallVector<OpFoldResult> MatrixBuilder::locateInTile(const Operand &operand,
                                                      const Layout &layout,
                                                      int64_t piece,
                                                      StringRef use) {
  SmallVector<AffineExpr> start = lane.locate(layout, piece);
  std::string prefix = operand.name + "_" + use.str();
  return {lane.math.build(start[0], prefix + "_row"),
          lane.math.build(start[1], prefix + "_k")};
}

/// Moves a slice of (row, k), which lies in one chunk, to (row, chunk, k), and
/// repeats it in so many chunks.
Slice MatrixBuilder::cutIntoChunks(Slice slice, int64_t firstChunk,
                                   int64_t chunks) {
  AffineExpr k = lane.math.getExpr(slice.offsets[1]);
  int64_t chunk = getChunk(instruction);
  slice.offsets[1] = lane.math.build(k.floorDiv(chunk) + firstChunk);
  slice.offsets.push_back(lane.math.build(k % chunk));
  slice.sizes.insert(slice.sizes.begin() + 1, rewriter.getIndexAttr(chunks));
  slice.strides.push_back(rewriter.getIndexAttr(1));
  return slice;
}

void MatrixBuilder::copyToShared(const Operand &operand, const Point &step) {
  auto tileType = cast<RefType>(operand.sharedTile.getType());
  ArrayRef<int64_t> unit = ArrayRef(operand.copy.domain).take_back(2);
  std::array loops{getSpannedLoops(operand.loops, lane.tile).back(),
                   getSpannedLoops(contraction.depth, lane.tile).back()};
  SmallVector<int64_t> shape(lane.tile.size(), 1);
  shape[loops[0]] = unit[0];
  shape[loops[1]] = unit[1];

  for (int64_t piece : llvm::seq(operand.copy.domain[2])) {
    auto offsets = locateInTile(operand, operand.copy, piece, "copy");
    Slice slice =
        Slice::dense(rewriter.getContext(), offsets,
                     getAsIndexOpFoldResult(rewriter.getContext(), unit));
    // The last piece may have more threads than the tile has units left.
    SmallVector<int64_t> last = operand.copy.at(
        {operand.copy.domain[0] - 1, operand.copy.domain[1] - 1, piece, 0, 0});
    bool overruns = false;
    for (auto [dim, size] :
         llvm::enumerate(std::array{tileType.getShape().front(), depth}))
      if (last[dim] >= size) {
        overruns = true;
        slice.sizes[dim] =
            lane.buildClamped(lane.math.getExpr(offsets[dim]), unit[dim],
                              rewriter.getAffineConstantExpr(size));
      }

    Point point = step;
    lane.advance(point, operand.loops, lane.math.getExpr(offsets[0]));
    lane.advance(point, contraction.depth, lane.math.getExpr(offsets[1]));
    Value value = lane.read(lane.root.getDpsInputOperand(operand.factor.input),
                            point, shape, loops, overruns);
    auto written = llvm::to_vector(unit);
    if (instruction.run) {
      slice = cutIntoChunks(slice, 0, 1);
      written.insert(written.begin() + 1, 1);
    }
    value = rewriter.createOrFold<vector::ShapeCastOp>(
        lane.loc, VectorType::get(written, operand.factor.type), value);
    value = operand.factor.convert(rewriter, lane.loc, value,
                                   tileType.getElementType());
    WriteSliceOp::create(rewriter, lane.loc, value, operand.sharedTile, slice);
  }
}

Value MatrixBuilder::readFragments(const Operand &operand, int64_t block,
                                   int64_t round) {
  MLIRContext *context = rewriter.getContext();
  auto shape = llvm::to_vector(ArrayRef(operand.fragments.domain).take_back(2));
  if (instruction.run)
    shape.back() = instruction.run;
  Slice slice{
      locateInTile(operand, operand.fragments, block, "fragment"),
      getAsIndexOpFoldResult(context, shape),
      getAsIndexOpFoldResult(
          context,
          {std::max<int64_t>(operand.fragments.getStep(3).front(), 1), 1})};
  if (instruction.run) {
    int64_t chunks = instruction.depth / getChunk(instruction);
    slice = cutIntoChunks(slice, round * chunks, chunks);
    shape.insert(shape.begin() + 1, chunks);
  }
  return ReadSliceOp::create(
      rewriter, lane.named(operand.name),
      VectorType::get(shape, getElementTypeOrSelf(operand.sharedTile)),
      operand.sharedTile, slice);
}

/// The sums are in the order of row blocks, products and column blocks.
SmallVector<Value> MatrixBuilder::multiply(ValueRange sums, int64_t round) {
  DenseMap<std::pair<unsigned, int64_t>, Value> fragments;
  auto getFragments = [&](const Factor &factor, int64_t block) {
    Value &known = fragments[{factor.input, block}];
    return known =
               known ? known : readFragments(getOperand(factor), block, round);
  };
  // A round's reads come before its products, so that they can be moved ahead
  // together.
  if (instruction.run)
    for (const Operand &operand : operands)
      for (int64_t block : llvm::seq(operand.fragments.domain[2]))
        getFragments(operand.factor, block);
  bool isInteger = instruction.accType.isInteger();
  SmallVector<Value> next;
  for (int64_t rowBlock : llvm::seq(rowBlocks))
    for (const Contraction::Product &product : contraction.products)
      for (int64_t columnBlock : llvm::seq(columnBlocks)) {
        Value columns = getFragments(product.column, columnBlock);
        Value rows = getFragments(product.row, rowBlock);
        auto isUnsigned = [&](const Factor &factor) {
          return isInteger && factor.isUnsigned &&
                 factor.type == instruction.lhs.type;
        };
        next.push_back(pcf_gpu::MmaOp::create(
            rewriter, lane.named("next"), lane.plan.getInstruction(), columns,
            rows, sums[next.size()], isUnsigned(product.column),
            isUnsigned(product.row)));
      }
  return next;
}

/// One loop over the steps of all reductions. Sets `step` to where each starts.
scf::ForOp MatrixBuilder::buildLoop(ValueRange sums, Point &step) {
  VectorEvaluator &math = lane.math;
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto countSteps = [&](unsigned loop) {
    return lane.sizes[loop].ceilDiv(lane.tile[loop]);
  };
  auto stepped = llvm::filter_to_vector(
      contraction.depth, [&](unsigned loop) { return countSteps(loop) != 1; });
  if (stepped.empty())
    stepped.push_back(contraction.depth.back());

  AffineExpr end = lane.sizes[stepped.front()],
             stride = zero + lane.tile[stepped.front()];
  if (stepped.size() > 1) {
    end = stride = zero + 1;
    for (unsigned loop : stepped)
      end = end * countSteps(loop);
  }
  Value first = math.buildValue(zero), last = math.buildValue(end);
  auto loop = scf::ForOp::create(rewriter, lane.named("acc"), first, last,
                                 math.buildValue(stride), sums);
  loop.getInductionVar().setLoc(lane.named("k"));
  for (Value sum : loop.getRegionIterArgs())
    sum.setLoc(lane.named("sum"));
  if (lane.plan.getStages() > 1)
    loop->setDiscardableAttr(
        kStagesAttr,
        rewriter.getI64IntegerAttr(lane.plan.getStages().value_or(1)));
  rewriter.setInsertionPointToStart(loop.getBody());

  AffineExpr index = math.getExpr(loop.getInductionVar());
  for (unsigned dim : llvm::reverse(stepped)) {
    // The schedule may look ahead of a loop that never runs.
    Value count = rewriter.createOrFold<arith::MaxSIOp>(
        lane.loc, math.buildValue(countSteps(dim)), math.buildValue(zero + 1));
    AffineExpr digit =
        dim == stepped.front() ? index : index % math.getExpr(count);
    step[dim] = stepped.size() > 1
                    ? math.getExpr(math.build(digit * lane.tile[dim]))
                    : index;
    index = index.floorDiv(math.getExpr(count));
  }
  return loop;
}

/// The registers of `run` as one vector.
Value MatrixBuilder::gather(Value sum, ArrayRef<Register> run) {
  llvm::MapVector<int64_t, int64_t> starts;
  Value joined, last;
  SmallVector<int64_t> mask;
  for (const Register &where : run) {
    int64_t held = std::ssize(starts) * instruction.getResultElements();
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
void MatrixBuilder::writeRun(unsigned result, Value run,
                             ArrayRef<int64_t> indices) {
  SmallVector<AffineExpr> position = lane.locate(accumulator, indices);
  Point point = lane.getOrigin();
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
  if (!constant || !(matchPattern(constant, m_Zero()) ||
                     matchPattern(constant, m_AnyZeroFloat()))) {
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
void MatrixBuilder::writeBlock(unsigned result, Value sum, int64_t rowBlock,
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
  for (auto next = registers.begin(); next != registers.end();) {
    auto [row, column] = next->first;
    SmallVector<Register> run;
    for (; next != registers.end() &&
           next->first == std::pair(row, column + std::ssize(run)) &&
           std::ssize(run) < limit;
         ++next)
      run.push_back(next->second);
    writeRun(result, gather(sum, run), getIndices(run.front()));
  }
}

void MatrixBuilder::build() {
  auto sumType = VectorType::get(ArrayRef(accumulator.domain).take_back(3),
                                 instruction.accType);
  Value zero = arith::ConstantOp::create(rewriter, lane.loc,
                                         rewriter.getZeroAttr(sumType));
  SmallVector<Value> zeros(
      rowBlocks * columnBlocks * contraction.products.size(), zero);
  Point step = lane.getOrigin();
  scf::ForOp loop = buildLoop(zeros, step);

  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  for (const Operand &operand : operands)
    copyToShared(operand, step);
  BarrierOp::create(rewriter, lane.loc, workgroup);
  auto next = llvm::to_vector_of<Value>(loop.getRegionIterArgs());
  for (int64_t round :
       llvm::seq(instruction.run ? depth / instruction.depth : 1))
    next = multiply(next, round);
  // A slower wave may still be reading what the next step overwrites.
  BarrierOp::create(rewriter, lane.loc, workgroup);
  scf::YieldOp::create(rewriter, lane.loc, next);

  rewriter.setInsertionPointAfter(loop);
  auto sum = loop.getResults().begin();
  for (int64_t rowBlock : llvm::seq(rowBlocks))
    for (unsigned result : llvm::seq<unsigned>(contraction.products.size()))
      for (int64_t columnBlock : llvm::seq(columnBlocks))
        writeBlock(result, *sum++, rowBlock, columnBlock);
}

void pcf::distributeMatrix(RewriterBase &rewriter, linalg::LinalgOp root,
                           const DenseSet<Value> &stored) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  pcf_gpu::Instruction instruction = plan.getInstruction().describe();
  Contraction contraction = Contraction::match(root).value_or(Contraction());
  SmallVector<std::pair<RefType, pcf_gpu::LayoutAttr>> tiles;
  for (auto promotion : plan.getPromotions().getAsRange<PromotionAttr>()) {
    Type type = contraction.isRowInput(promotion.getInput())
                    ? instruction.rhs.type
                    : instruction.lhs.type;
    Layout layout = promotion.getShared().getValue();
    if (int64_t chunk = getChunk(instruction)) {
      AffineExpr row, index, k;
      bindDims(rewriter.getContext(), row, index, k);
      layout.domain = {layout.domain[0], layout.domain[1] / chunk, chunk};
      layout.map =
          AffineMap::get(3, 0, layout.at({row, index * chunk + k}).front());
    }
    tiles.emplace_back(
        RefType::get(layout.domain, type,
                     SubgroupScopeAttr::get(rewriter.getContext())),
        pcf_gpu::LayoutAttr::get(rewriter.getContext(), layout));
  }
  LaneBuilder lane(rewriter, root, stored, tiles);
  MatrixBuilder(lane, contraction).build();
  lane.finish();
}
