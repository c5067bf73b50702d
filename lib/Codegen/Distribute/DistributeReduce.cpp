// Each lane folds its share of the terms into one scalar for each of its
// results. Lanes then join theirs by shuffles, and waves through shared memory,
// always in the same order.

#include "Analysis/Contraction.h"
#include "Analysis/Reduction.h"
#include "Codegen/Distribute/LaneBuilder.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pcf;
using Point = LaneBuilder::Point;

namespace {
/// The threads that fold the terms of the same results.
struct Team {
  /// The reduction that they lie along.
  unsigned depth;
  /// The bits of a lane's id in which they differ.
  SmallVector<int32_t> laneBits;
  int64_t waves;

  explicit Team(linalg::LinalgOp root);
};

class ReduceBuilder {
public:
  ReduceBuilder(LaneBuilder &lane, const Team &team);

  void build();

private:
  /// For each of the root's results, a value for each of the lane's outputs.
  using Sums = SmallVector<Value>;

  Value getRow(OpOperand *input, Value runs, ArrayRef<int64_t> output);
  Window getWindow(Point point, ArrayRef<int64_t> output);
  Value addProducts(const Contraction::Product &product, ArrayRef<Value> rows,
                    Value sum);
  void addRuns(const Point &point, ArrayRef<Value> runs, Sums &sums);
  void addStep(Point point, int64_t pieces, Sums &sums);
  Sums addDepth(Point point, Sums sums);
  Value joinLanes(size_t result, ArrayRef<Value> sums);
  scf::IfOp buildIfZero(AffineExpr expr);
  Slice getSharedSlice(AffineExpr wave);
  void writeResult(size_t result, Value sum);

  LaneBuilder &lane;
  RewriterBase &rewriter;
  linalg::LinalgOp root;
  const Team &team;
  Reduction reduction;
  /// Set if zeros past the end of the depth add nothing.
  std::optional<Contraction> contraction;
  SmallVector<unsigned> resultLoops;
  /// By loop: the lane's runs, where they start in the tile, and in the root.
  SmallVector<int64_t> shape;
  Point position, first;
  /// Where each of the lane's outputs is in its runs, in the result's order.
  SmallVector<SmallVector<int64_t>> outputs;
};
} // namespace

Team::Team(linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  Layout layout = plan.getAccumulator().getValue();
  depth = getSpannedLoops(getReductionLoops(root), plan.getTile()).back();
  SmallVector<int64_t> thread(layout.domain.size(), 0);
  for (thread[1] = 1; thread[1] < layout.domain[1]; thread[1] *= 2)
    if (layout.at(thread)[depth])
      laneBits.push_back(static_cast<int32_t>(thread[1]));
  waves = plan.getThreads()[depth] >> laneBits.size();
}

ReduceBuilder::ReduceBuilder(LaneBuilder &lane, const Team &team)
    : lane(lane), rewriter(lane.rewriter), root(lane.root), team(team),
      reduction(Reduction::match(root).value_or(Reduction())),
      contraction(Contraction::match(root)), resultLoops(getResultLoops(root)),
      first(lane.getOrigin()) {
  if (contraction &&
      !llvm::all_of(contraction->getFactors(), [&](Factor factor) {
        return root.getIndexingMapsArray()[factor.input].isFunctionOfDim(
            team.depth);
      }))
    contraction.reset();
  Layout layout = lane.plan.getAccumulator().getValue();
  shape.assign(ArrayRef(layout.domain).drop_front(2));
  for (auto [start, offset] : llvm::zip_equal(first, lane.locate(layout, {}))) {
    position.push_back(lane.math.getExpr(lane.math.build(offset)));
    start = start + position.back();
  }
  outputs.emplace_back(shape.size(), 0);
  for (unsigned loop : resultLoops)
    for (SmallVector<int64_t> output : std::exchange(outputs, {}))
      for (; output[loop] < shape[loop]; ++output[loop])
        outputs.push_back(output);
}

//===----------------------------------------------------------------------===//
// One lane's terms
//===----------------------------------------------------------------------===//

/// The run of an input along the depth that one output needs.
Value ReduceBuilder::getRow(OpOperand *input, Value runs,
                            ArrayRef<int64_t> output) {
  SmallVector<int64_t> indices;
  for (AffineExpr expr : root.getMatchingIndexingMap(input).getResults())
    if (unsigned loop = cast<AffineDimExpr>(expr).getPosition();
        loop != team.depth)
      indices.push_back(output[loop]);
  return rewriter.createOrFold<vector::ExtractOp>(lane.loc, runs, indices);
}

Window ReduceBuilder::getWindow(Point point, ArrayRef<int64_t> output) {
  point[team.depth] = point[team.depth] + rewriter.getAffineDimExpr(0);
  Window window{{shape[team.depth]}};
  for (auto [loop, start] : llvm::enumerate(point)) {
    window.coordinates.push_back(start + output[loop]);
    if (!lane.isInside(loop))
      window.bounds.push_back({window.coordinates.back(), lane.sizes[loop]});
  }
  return window;
}

Value ReduceBuilder::addProducts(const Contraction::Product &product,
                                 ArrayRef<Value> rows, Value sum) {
  // A contraction widens signed factors of one type itself, so that a target
  // can use its dot-product instructions.
  Type type = product.row.type;
  if (type != product.column.type || product.row.isUnsigned ||
      product.column.isUnsigned || type.isFloat(8) || type.isInteger(1) ||
      type.isInteger() != sum.getType().isInteger())
    type = sum.getType();
  auto getFactor = [&](const Factor &factor) {
    return factor.convert(rewriter, lane.loc, rows[factor.input], type);
  };
  Value lhs = getFactor(product.row), rhs = getFactor(product.column);
  AffineExpr k = rewriter.getAffineDimExpr(0);
  return vector::ContractionOp::create(
      rewriter, lane.loc, lhs, rhs, sum,
      ArrayRef<ArrayRef<AffineExpr>>{k, k, {}},
      ArrayRef(vector::IteratorType::reduction));
}

void ReduceBuilder::addRuns(const Point &point, ArrayRef<Value> runs,
                            Sums &sums) {
  for (auto [index, output] : llvm::enumerate(outputs)) {
    SmallVector<Value> rows;
    for (auto [input, run] : llvm::zip_equal(root.getDpsInputOperands(), runs))
      rows.push_back(run ? getRow(input, run, output) : run);
    auto getSum = [&, index = index](size_t result) -> Value & {
      return sums[result * outputs.size() + index];
    };
    if (contraction) {
      for (auto [result, product] : llvm::enumerate(contraction->products))
        getSum(result) = addProducts(product, rows, getSum(result));
      continue;
    }
    // The body, applied to neutral elements, gives the bare terms.
    Window window = getWindow(point, output);
    for (const Reduction::Fold &fold : reduction.folds)
      rows.push_back(lane.math.splat(window, fold.neutral));
    SmallVector<Window::Bound> end;
    if (!lane.isInside(team.depth))
      end.push_back({window.coordinates[team.depth], lane.sizes[team.depth]});
    for (auto [result, fold, all] : llvm::enumerate(
             reduction.folds, lane.math.apply(root, window, rows))) {
      Value terms =
          lane.math.select(window, end, all, rows[runs.size() + result]);
      for (int64_t element : llvm::seq(window.shape.front()))
        getSum(result) = fold.build(
            rewriter, lane.loc, getSum(result),
            vector::ExtractOp::create(rewriter, lane.loc, terms, element));
    }
  }
}

/// All loads of a step come before its arithmetic, to be in flight together.
void ReduceBuilder::addStep(Point point, int64_t pieces, Sums &sums) {
  lane.math.forgetReads();
  SmallVector<std::pair<Point, SmallVector<Value>>> loaded;
  for (; pieces > 0; --pieces) {
    SmallVector<Value> runs;
    for (OpOperand *input : root.getDpsInputOperands()) {
      Value &run = runs.emplace_back();
      if (!root.payloadUsesValueFromOperand(input) ||
          !root.getMatchingIndexingMap(input).isFunctionOfDim(team.depth))
        continue;
      run = lane.read(input, point, shape, team.depth);
      if (lane.plan.getStreamed() == input->getOperandNumber())
        run = pcf_gpu::StreamedOp::create(rewriter, lane.loc, run);
    }
    loaded.emplace_back(point, runs);
    point[team.depth] = point[team.depth] +
                        lane.plan.getThreads()[team.depth] * shape[team.depth];
  }
  for (const auto &[start, runs] : loaded)
    addRuns(start, runs, sums);
}

/// The whole steps need no mask, so a last one that may be short is apart.
ReduceBuilder::Sums ReduceBuilder::addDepth(Point point, Sums sums) {
  VectorEvaluator &math = lane.math;
  unsigned depth = team.depth;
  int64_t step = lane.tile[depth],
          piece = lane.plan.getThreads()[depth] * shape[depth];
  AffineExpr size = lane.sizes[depth], whole = size.floorDiv(step) * step;
  auto addLoop = [&](AffineExpr from, AffineExpr to, int64_t stride) {
    Value lower = math.buildValue(from), upper = math.buildValue(to);
    auto loop = scf::ForOp::create(rewriter, lane.named("acc"), lower, upper,
                                   math.buildValue(size * 0 + stride), sums);
    loop.getInductionVar().setLoc(lane.named("k"));
    rewriter.setInsertionPointToStart(loop.getBody());
    point[depth] = math.getExpr(loop.getInductionVar()) + position[depth];
    sums.assign(loop.getRegionIterArgs().begin(),
                loop.getRegionIterArgs().end());
    addStep(point, stride / piece, sums);
    scf::YieldOp::create(rewriter, lane.loc, sums);
    rewriter.setInsertionPointAfter(loop);
    sums = loop.getResults();
  };
  lane.setInside(depth, true);
  if (whole != 0)
    addLoop(size * 0, whole, step);
  lane.setInside(depth, false);
  if (auto rest = dyn_cast<AffineConstantExpr>(size % step)) {
    point[depth] = whole + position[depth];
    addStep(point, llvm::divideCeilSigned(rest.getValue(), piece), sums);
  } else {
    addLoop(whole, size, piece);
  }
  return sums;
}

//===----------------------------------------------------------------------===//
// The team's result
//===----------------------------------------------------------------------===//

/// The sums of all of a wave's lanes in the team, as a vector of the result's
/// rank after a leading 1.
Value ReduceBuilder::joinLanes(size_t result, ArrayRef<Value> sums) {
  auto lanes =
      static_cast<int32_t>(lane.plan.getAccumulator().getValue().domain[1]);
  auto joined =
      llvm::to_vector(sums.slice(result * outputs.size(), outputs.size()));
  for (int32_t bit : team.laneBits)
    for (Value &sum : joined)
      sum = reduction.folds[result].build(
          rewriter, lane.loc, sum,
          gpu::ShuffleOp::create(rewriter, lane.loc, sum, bit, lanes,
                                 gpu::ShuffleMode::XOR)
              .getShuffleResult());
  SmallVector<int64_t> sizes{1};
  for (unsigned loop : resultLoops)
    sizes.push_back(shape[loop]);
  return vector::FromElementsOp::create(
      rewriter, lane.loc, VectorType::get(sizes, joined.front().getType()),
      joined);
}

scf::IfOp ReduceBuilder::buildIfZero(AffineExpr expr) {
  Value index = lane.math.buildValue(expr),
        zero = lane.math.buildValue(expr * 0);
  auto branch =
      scf::IfOp::create(rewriter, lane.loc,
                        rewriter.createOrFold<arith::CmpIOp>(
                            lane.loc, arith::CmpIPredicate::eq, index, zero));
  rewriter.setInsertionPointToStart(branch.thenBlock());
  return branch;
}

/// Where one of the team's waves leaves its sums.
Slice ReduceBuilder::getSharedSlice(AffineExpr wave) {
  SmallVector<OpFoldResult> offsets{lane.math.build(wave)},
      sizes{rewriter.getIndexAttr(1)};
  for (unsigned loop : resultLoops) {
    offsets.push_back(lane.math.build(position[loop]));
    sizes.push_back(rewriter.getIndexAttr(shape[loop]));
  }
  return Slice::dense(rewriter.getContext(), offsets, sizes);
}

void ReduceBuilder::writeResult(size_t result, Value sum) {
  const Reduction::Fold &fold = reduction.folds[result];
  for (int64_t wave : llvm::seq<int64_t>(1, team.waves))
    sum = fold.build(rewriter, lane.loc, sum,
                     ReadSliceOp::create(
                         rewriter, lane.loc, sum.getType(),
                         lane.sharedTiles[result],
                         getSharedSlice(rewriter.getAffineConstantExpr(wave))));
  Value init = root.getDpsInits()[result];
  if (!fold.ignores(getSplat(init))) {
    Window window{llvm::to_vector(cast<VectorType>(sum.getType()).getShape())};
    for (auto [dim, loop] : llvm::enumerate(resultLoops)) {
      window.coordinates.push_back(first[loop] +
                                   rewriter.getAffineDimExpr(dim + 1));
      if (!lane.isInside(loop))
        window.bounds.push_back({window.coordinates.back(), lane.sizes[loop]});
    }
    sum = fold.build(rewriter, lane.loc, lane.math.read(init, window), sum);
  }
  lane.write(result, sum, first, shape);
}

void ReduceBuilder::build() {
  VectorEvaluator &math = lane.math;
  Sums sums;
  for (const Reduction::Fold &fold : reduction.folds)
    sums.append(outputs.size(),
                arith::ConstantOp::create(rewriter, lane.loc, fold.neutral));
  SmallVector<unsigned> outer = getReductionLoops(root);
  llvm::erase(outer, team.depth);
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto ends = llvm::map_to_vector(
      outer, [&](unsigned loop) { return math.buildValue(lane.sizes[loop]); });
  SmallVector<Value> starts(outer.size(), math.buildValue(zero));
  SmallVector<Value> steps(outer.size(), math.buildValue(zero + 1));
  sums =
      scf::buildLoopNest(
          rewriter, lane.loc, starts, ends, steps, sums,
          [&](OpBuilder &, Location, ValueRange indices, ValueRange carried) {
            Point point = first;
            for (auto [loop, index] : llvm::zip_equal(outer, indices)) {
              point[loop] = math.getExpr(index);
              lane.setInside(loop, true);
            }
            return addDepth(point, carried);
          })
          .results;
  math.forgetReads();

  auto joined = llvm::map_to_vector(
      llvm::seq(reduction.folds.size()),
      [&](size_t result) { return joinLanes(result, sums); });
  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  AffineExpr offset = position[team.depth];
  if (team.waves > 1) {
    int64_t perWave = shape[team.depth] << team.laneBits.size();
    scf::IfOp isFirstLane = buildIfZero(offset % perWave);
    for (auto [sum, shared] : llvm::zip_equal(joined, lane.sharedTiles))
      WriteSliceOp::create(rewriter, lane.loc, sum, shared,
                           getSharedSlice(offset.floorDiv(perWave)));
    rewriter.setInsertionPointAfter(isFirstLane);
    BarrierOp::create(rewriter, lane.loc, workgroup);
  }
  scf::IfOp isFirst = buildIfZero(offset);
  for (auto [result, sum] : llvm::enumerate(joined))
    writeResult(result, sum);
  rewriter.setInsertionPointAfter(isFirst);
  // The next part overwrites what the first wave may still be reading.
  if (team.waves > 1 && lane.hasParts())
    BarrierOp::create(rewriter, lane.loc, workgroup);
}

void pcf::distributeReduce(RewriterBase &rewriter, linalg::LinalgOp root,
                           const DenseSet<Value> &stored) {
  Team team(root);
  SmallVector<int64_t> sizes{team.waves};
  for (unsigned loop : getResultLoops(root))
    sizes.push_back(pcf_gpu::getPlan(root).getTile()[loop]);
  SmallVector<std::pair<RefType, pcf_gpu::LayoutAttr>> tiles;
  if (team.waves > 1)
    for (Value result : root->getResults())
      tiles.emplace_back(
          RefType::get(sizes, getElementTypeOrSelf(result),
                       SubgroupScopeAttr::get(rewriter.getContext())),
          nullptr);
  LaneBuilder lane(rewriter, root, stored, tiles);
  ReduceBuilder(lane, team).build();
  lane.finish();
}
