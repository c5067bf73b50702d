// for each inner reduction { map; reduce }; map; write
//
// Each of those reads the row anew. Equal reads and ops are then merged, which
// leaves the row in registers.

#include "Analysis/Kernels.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Plan.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;
using Point = LaneBuilder::Point;

namespace {
class RowBuilder {
public:
  RowBuilder(LaneBuilder &lane, ArrayRef<unsigned> columns, const Team &team,
             ArrayRef<OpFoldResult> offsets);

  /// Has reads of the results of `op` give those of the lane's row.
  void reduce(linalg::LinalgOp op, AffineMap loops, ArrayRef<Value> &shared);
  void write();

private:
  /// Calls `visit` with the start of each of the lane's runs. It may change
  /// `carried`.
  void forEachRun(SmallVector<Value> &carried,
                  function_ref<void(const Point &)> visit);
  Window getWindow(const Point &start, ArrayRef<unsigned> bounded) const;

  LaneBuilder &lane;
  RewriterBase &rewriter;
  ArrayRef<unsigned> columns;
  const Team &team;
  SmallVector<unsigned> rows;
  int64_t run;
  Point row;
  /// Of the lane's first run in its row, and of the tile in the whole result.
  AffineExpr first;
  Point origin;
};
} // namespace

RowBuilder::RowBuilder(LaneBuilder &lane, ArrayRef<unsigned> columns,
                       const Team &team, ArrayRef<OpFoldResult> offsets)
    : lane(lane), rewriter(lane.rewriter), columns(columns), team(team),
      run(lane.plan.getRun().value_or(1)), row(lane.getOrigin()), origin(row) {
  for (auto [loop, offset] :
       llvm::zip_equal(getResultLoops(lane.root), offsets)) {
    origin[loop] = lane.math.getExpr(offset);
    if (!llvm::is_contained(columns, loop))
      rows.push_back(loop);
  }
  Layout layout = lane.plan.getAccumulator().getValue();
  SmallVector<AffineExpr> place = lane.locate(layout, {});
  lane.setExtent(rows, layout.domain[kWaveDim] * layout.domain[kLaneDim] /
                           lane.plan.getThreads()[columns.back()]);
  lane.advance(row, rows,
               lane.math.getExpr(lane.math.build(place.front(), "row")));
  first = lane.math.getExpr(lane.math.build(place.back(), "column"));
}

void RowBuilder::forEachRun(SmallVector<Value> &carried,
                            function_ref<void(const Point &)> visit) {
  AffineExpr length = first * 0 + 1;
  for (unsigned loop : columns) {
    length = length * lane.sizes[loop];
    lane.setInside(loop, true);
  }
  int64_t piece = lane.plan.getThreads()[columns.back()] * run;
  auto visitAt = [&](AffineExpr index, bool isWhole) {
    lane.setInside(columns.front(), isWhole);
    Point start = row;
    index = index + first;
    for (unsigned loop : llvm::reverse(columns)) {
      start[loop] = loop == columns.front() ? index : index % lane.sizes[loop];
      index = index.floorDiv(lane.sizes[loop]);
    }
    visit(start);
  };
  if (auto known = dyn_cast<AffineConstantExpr>(length);
      known && known.getValue() <=
                   piece * kMaxHeldElements / std::max<int64_t>(run, 2)) {
    for (int64_t index = 0; index < known.getValue(); index += piece)
      visitAt(length * 0 + index, index + piece <= known.getValue());
    return;
  }
  VectorEvaluator &math = lane.math;
  Value start = math.buildValue(length * 0), end = math.buildValue(length);
  auto loop = scf::ForOp::create(rewriter, lane.named("acc"), start, end,
                                 math.buildValue(length * 0 + piece), carried);
  rewriter.setInsertionPointToStart(loop.getBody());
  llvm::copy(loop.getRegionIterArgs(), carried.begin());
  visitAt(math.getExpr(loop.getInductionVar()), length.isMultipleOf(piece));
  if (!carried.empty())
    scf::YieldOp::create(rewriter, lane.loc, carried);
  math.forgetReads();
  rewriter.setInsertionPointAfter(loop);
  carried = loop.getResults();
}

/// A run, in the loops of the whole result.
Window RowBuilder::getWindow(const Point &start,
                             ArrayRef<unsigned> bounded) const {
  Window window{{run}};
  for (auto [loop, index] : llvm::enumerate(start)) {
    AffineExpr local =
        loop == columns.back() ? index + rewriter.getAffineDimExpr(0) : index;
    window.coordinates.push_back(origin[loop] + local);
    if (llvm::is_contained(bounded, loop) && !lane.isInside(loop))
      window.bounds.push_back({local, lane.sizes[loop]});
  }
  return window;
}

void RowBuilder::reduce(linalg::LinalgOp op, AffineMap loops,
                        ArrayRef<Value> &shared) {
  VectorEvaluator &math = lane.math;
  Reduction reduction = Reduction::match(op).value_or(Reduction());
  auto sums = llvm::map_to_vector(
      reduction.folds, [&](const Reduction::Fold &fold) -> Value {
        return arith::ConstantOp::create(rewriter, lane.loc, fold.neutral);
      });
  forEachRun(sums, [&](const Point &start) {
    Window window = getWindow(start, getResultLoops(lane.root)).through(loops);
    SmallVector<Value> operands(op.getNumDpsInputs());
    for (const Reduction::Fold &fold : reduction.folds)
      operands.push_back(math.splat(window, fold.neutral));
    for (auto [fold, sum, terms, neutral] : llvm::zip_equal(
             reduction.folds, sums, math.apply(op, window, operands),
             ArrayRef(operands).take_back(sums.size())))
      sum = reduceInLane(
          lane, fold,
          math.select(window, getWindow(start, columns).bounds, terms, neutral),
          sum);
  });

  reduceForTeam(lane, reduction, team, sums, shared.take_front(sums.size()));
  shared = shared.drop_front(std::min(shared.size(), sums.size()));
  for (auto [fold, sum, init] :
       llvm::zip_equal(reduction.folds, sums, op.getDpsInitsMutable())) {
    if (!fold.ignores(getSplat(init.get()))) {
      Window window = getWindow(row, rows).fix(0, 0).through(
          op.getMatchingIndexingMap(&init).compose(loops));
      sum = fold.build(rewriter, lane.loc,
                       rewriter.createOrFold<vector::ExtractOp>(
                           lane.loc, math.read(init.get(), window), 0),
                       sum);
    }
    math.provide(op.getTiedOpResult(&init), sum);
  }
}

void RowBuilder::write() {
  // Other teams have no row to be past the end of.
  if (rows.empty())
    enterBranch(
        lane, arith::CmpIPredicate::eq,
        lane.math.buildValue(
            lane.locate(lane.plan.getAccumulator().getValue(), {}).front()));
  SmallVector<Value> none;
  forEachRun(none, [&](const Point &start) {
    Box box{start, SmallVector<int64_t>(start.size(), 1)};
    box.shape[columns.back()] = run;
    Window window = getWindow(start, getResultLoops(lane.root));
    for (auto [coordinate, offset] :
         llvm::zip_equal(window.coordinates, origin))
      coordinate = coordinate - offset;
    for (auto [result, value] : llvm::enumerate(
             lane.math.apply(lane.root, window,
                             SmallVector<Value>(lane.root->getNumOperands()))))
      lane.write(result, value, start, box.shape);
  });
}

LogicalResult pcf::distributeRows(RewriterBase &rewriter,
                                  linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  auto columns =
      llvm::filter_to_vector(getResultLoops(root), [&](unsigned loop) {
        return !plan.getTile()[loop];
      });
  auto write = root->getResult(0).hasOneUse()
                   ? dyn_cast<WriteSliceOp>(*root->getResult(0).user_begin())
                   : nullptr;
  if (!write || std::ssize(write.getMixedOffsets()) != root.getNumLoops())
    return root.emitError("these rows have lost their place in the result; "
                          "compile the program that they were made from");
  Team team(plan.getAccumulator().getValue(), 1,
            plan.getThreads()[columns.back()]);
  SmallVector<std::pair<linalg::LinalgOp, AffineMap>> reductions =
      getInnerReductions(root);
  SmallVector<Allocation> allocations;
  for (auto [op, loops] : reductions)
    for (Value result : team.waves > 1 ? op->getResults() : ValueRange())
      allocations.push_back({RefType::get(
          plan.getWaves().asArrayRef(), getElementTypeOrSelf(result),
          SubgroupScopeAttr::get(rewriter.getContext()))});

  LaneBuilder lane(rewriter, root, allocations);
  RowBuilder builder(lane, columns, team, write.getMixedOffsets());
  ArrayRef<Value> shared = lane.sharedTiles;
  for (auto [op, loops] : reductions)
    builder.reduce(op, loops, shared);
  builder.write();
  lane.finish();
  return success();
}
