// loop { load; contract, or map and reduce in the lane }; reduce across the
// team; store
//
// Each lane keeps one scalar for each of its outputs.

#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;
using Point = LaneBuilder::Point;

namespace {
class ReduceBuilder {
public:
  ReduceBuilder(LaneBuilder &lane, const Team &team);
  void build();

private:
  SmallVector<Value> getCarried() const;
  void setCarried(ValueRange values);
  void addTerms(const Box &box, ArrayRef<Tile> inputs);
  void addStep(Point point, int64_t pieces);
  void addDepth(Point point, bool inWholeSteps);
  void addAllTerms(bool inWholeSteps);
  void redoWithOffsets();

  LaneBuilder &lane;
  RewriterBase &rewriter;
  linalg::LinalgOp root;
  const Team &team;
  Layout layout;
  Reduction reduction;
  /// Set if zeros past the end of the depth add nothing.
  std::optional<Contraction> contraction;
  /// The lane's first runs.
  Box first;
  /// One for each result.
  SmallVector<Tile> sums;
};
} // namespace

ReduceBuilder::ReduceBuilder(LaneBuilder &lane, const Team &team)
    : lane(lane), rewriter(lane.rewriter), root(lane.root), team(team),
      layout(lane.plan.getAccumulator().getValue()),
      reduction(Reduction::match(root).value_or(Reduction())),
      contraction(Contraction::match(root)),
      first{lane.getOrigin(),
            llvm::to_vector(llvm::drop_begin(layout.domain, 2))} {
  if (contraction &&
      !llvm::all_of(contraction->getFactors(), [&](Factor factor) {
        return root.getIndexingMapsArray()[factor.input].isFunctionOfDim(
            team.depth);
      }))
    contraction.reset();
  if (contraction && contraction->hasScales() &&
      team.depth != contraction->depth.back())
    contraction.reset();
  for (auto [start, offset] :
       llvm::zip_equal(first.start, lane.locate(layout, {})))
    start = start + lane.math.getExpr(lane.math.build(offset));
  size_t outputs = first.listOutputs(root).size();
  for (const Reduction::Fold &fold : reduction.folds)
    sums.push_back(
        {layout,
         SmallVector<Value>(outputs, arith::ConstantOp::create(
                                         rewriter, lane.loc, fold.neutral))});
}

SmallVector<Value> ReduceBuilder::getCarried() const {
  SmallVector<Value> values;
  for (const Tile &tile : sums)
    values.append(tile.registers);
  return values;
}

void ReduceBuilder::setCarried(ValueRange values) {
  auto next = values.begin();
  for (Tile &tile : sums)
    for (Value &sum : tile.registers)
      sum = *next++;
}

void ReduceBuilder::addTerms(const Box &box, ArrayRef<Tile> inputs) {
  if (contraction)
    return contract(lane, contraction->products, inputs, box, team.depth, sums);
  for (auto [index, output] : llvm::enumerate(box.listOutputs(root)))
    for (auto [fold, terms, tile] : llvm::zip_equal(
             reduction.folds,
             mapToTerms(lane, reduction, inputs, box, team.depth, output),
             sums))
      tile.registers[index] =
          reduceInLane(lane, fold, terms, tile.registers[index]);
}

/// All loads of a step come before its arithmetic, to be in flight together.
void ReduceBuilder::addStep(Point point, int64_t pieces) {
  lane.math.forgetReads();
  SmallVector<std::pair<Box, SmallVector<Tile>>, 0> loaded;
  for (; pieces > 0; --pieces) {
    Box box{point, first.shape};
    loaded.emplace_back(box, load(lane, layout, box, team.depth, contraction));
    point[team.depth] = point[team.depth] + lane.plan.getThreads()[team.depth] *
                                                first.shape[team.depth];
  }
  for (const auto &[box, inputs] : loaded)
    addTerms(box, inputs);
}

/// The whole steps need no mask, so a last one that may be short is apart.
void ReduceBuilder::addDepth(Point point, bool inWholeSteps) {
  VectorEvaluator &math = lane.math;
  unsigned depth = team.depth;
  int64_t step = lane.tile[depth],
          piece = lane.plan.getThreads()[depth] * first.shape[depth];
  AffineExpr size = lane.sizes[depth], whole = size.floorDiv(step) * step;
  auto addLoop = [&](AffineExpr from, AffineExpr to, int64_t stride) {
    Value lower = math.buildValue(from), upper = math.buildValue(to);
    auto loop =
        scf::ForOp::create(rewriter, lane.named("acc"), lower, upper,
                           math.buildValue(size * 0 + stride), getCarried());
    loop.getInductionVar().setLoc(lane.named("k"));
    rewriter.setInsertionPointToStart(loop.getBody());
    point[depth] = math.getExpr(loop.getInductionVar()) + first.start[depth];
    setCarried(loop.getRegionIterArgs());
    addStep(point, stride / piece);
    scf::YieldOp::create(rewriter, lane.loc, getCarried());
    rewriter.setInsertionPointAfter(loop);
    setCarried(loop.getResults());
  };
  if (!inWholeSteps)
    return addLoop(size * 0, size, piece);
  lane.setInside(depth, true);
  if (whole != 0)
    addLoop(size * 0, whole, step);
  lane.setInside(depth, false);
  if (auto rest = dyn_cast<AffineConstantExpr>(size % step)) {
    point[depth] = whole + first.start[depth];
    addStep(point, llvm::divideCeilSigned(rest.getValue(), piece));
  } else {
    addLoop(whole, size, piece);
  }
}

void ReduceBuilder::addAllTerms(bool inWholeSteps) {
  VectorEvaluator &math = lane.math;
  SmallVector<unsigned> outer = getReductionLoops(root);
  llvm::erase(outer, team.depth);
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto ends = llvm::map_to_vector(
      outer, [&](unsigned loop) { return math.buildValue(lane.sizes[loop]); });
  SmallVector<Value> starts(outer.size(), math.buildValue(zero));
  SmallVector<Value> steps(outer.size(), math.buildValue(zero + 1));
  scf::LoopNest nest = scf::buildLoopNest(
      rewriter, lane.loc, starts, ends, steps, getCarried(),
      [&](OpBuilder &, Location, ValueRange indices, ValueRange carried) {
        Point point = first.start;
        for (auto [loop, index] : llvm::zip_equal(outer, indices)) {
          point[loop] = math.getExpr(index);
          lane.setInside(loop, true);
        }
        setCarried(carried);
        addDepth(point, inWholeSteps);
        return getCarried();
      });
  setCarried(nest.results);
  math.forgetReads();
}

/// As for a matrix kernel, but with the root's own body.
void ReduceBuilder::redoWithOffsets() {
  SmallVector<Value> own = getCarried();
  Value probe = probeFinite(
      lane, Value(vector::FromElementsOp::create(
                rewriter, lane.loc,
                VectorType::get({1, 1, std::ssize(own)}, own.front().getType()),
                own)));
  Value isNeeded = arith::CmpFOp::create(
      rewriter, lane.loc, arith::CmpFPredicate::UNO, probe, probe);
  auto branch =
      scf::IfOp::create(rewriter, lane.loc, ValueRange(own).getTypes(),
                        isNeeded, /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  setCarried(SmallVector<Value>(
      own.size(), arith::ConstantOp::create(rewriter, lane.loc,
                                            reduction.folds.front().neutral)));
  contraction.reset();
  addAllTerms(/*inWholeSteps=*/false);
  scf::YieldOp::create(rewriter, lane.loc, getCarried());
  rewriter.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(rewriter, lane.loc, own);
  rewriter.setInsertionPointAfter(branch);
  setCarried(branch.getResults());
}

void ReduceBuilder::build() {
  addAllTerms(/*inWholeSteps=*/true);
  if (contraction && contraction->hasFloatOffsets())
    redoWithOffsets();
  reduceAcrossTeam(lane, reduction, team, sums, first,
                   [&](MutableArrayRef<Tile> joined) {
                     buildStreamKFixup(lane, joined);
                     for (auto [result, tile] : llvm::enumerate(joined))
                       store(lane, result, reduction.folds[result],
                             tile.registers.front(), first);
                   });
}

void pcf::distributeReduce(RewriterBase &rewriter, linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  unsigned depth =
      getSpannedLoops(getReductionLoops(root), plan.getTile()).back();
  Team team(plan.getAccumulator().getValue(), depth, plan.getThreads()[depth]);
  SmallVector<int64_t> sizes{team.waves};
  for (unsigned loop : getResultLoops(root))
    sizes.push_back(plan.getTile()[loop]);
  SmallVector<Allocation> allocations;
  if (team.waves > 1)
    for (Value result : root->getResults())
      allocations.push_back(
          {RefType::get(sizes, getElementTypeOrSelf(result),
                        SubgroupScopeAttr::get(rewriter.getContext()))});
  LaneBuilder lane(rewriter, root, allocations);
  ReduceBuilder(lane, team).build();
  lane.finish();
}
