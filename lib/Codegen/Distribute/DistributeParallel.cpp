#include "Codegen/Distribute/LaneBuilder.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

/// The body applied over all reductions, for the run of `window`.
static SmallVector<Value> reduce(LaneBuilder &lane, Window window) {
  linalg::LinalgOp root = lane.root;
  RewriterBase &rewriter = lane.rewriter;
  SmallVector<Value> sums;
  for (OpOperand &init : root.getDpsInitsMutable())
    sums.push_back(lane.math.read(
        init.get(), window.through(root.getMatchingIndexingMap(&init))));
  SmallVector<unsigned> loops = getReductionLoops(root);
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto ends = llvm::map_to_vector(loops, [&](unsigned loop) {
    return lane.math.buildValue(lane.sizes[loop]);
  });
  SmallVector<Value> starts(loops.size(), lane.math.buildValue(zero));
  SmallVector<Value> steps(loops.size(), lane.math.buildValue(zero + 1));
  return scf::buildLoopNest(
             rewriter, lane.loc, starts, ends, steps, sums,
             [&](OpBuilder &, Location, ValueRange indices,
                 ValueRange carried) {
               for (auto [loop, index] : llvm::zip_equal(loops, indices))
                 window.coordinates[loop] =
                     window.coordinates[loop] + lane.math.getExpr(index);
               SmallVector<Value> operands(root.getNumDpsInputs());
               llvm::append_range(operands, carried);
               return lane.math.apply(root, window, operands);
             })
      .results;
}

void pcf::distributeParallel(RewriterBase &rewriter, linalg::LinalgOp root,
                             const DenseSet<Value> &stored) {
  LaneBuilder lane(rewriter, root, stored);
  Layout layout = lane.plan.getAccumulator().getValue();
  SmallVector<unsigned> loops = getResultLoops(root);
  AffineExpr index = lane.locate(layout, {}).front();
  LaneBuilder::Point point = lane.getOrigin();
  SmallVector<int64_t> shape(root.getNumLoops(), 1);
  if (loops.empty()) {
    // A result of rank 0 has no edge to mask at.
    Value first = lane.math.buildValue(index),
          zero = lane.math.buildValue(index * 0);
    Value isFirst = arith::CmpIOp::create(
        rewriter, lane.loc, arith::CmpIPredicate::eq, first, zero);
    rewriter.setInsertionPointToStart(
        scf::IfOp::create(rewriter, lane.loc, isFirst).thenBlock());
  } else {
    lane.setExtent(loops, layout.getSize());
    lane.advance(point, loops, index);
    shape[getSpannedLoops(loops, lane.tile).back()] = layout.domain.back();
  }

  Window window{shape};
  for (auto [loop, start] : llvm::enumerate(point))
    window.coordinates.push_back(lane.math.getExpr(lane.math.build(start)) +
                                 rewriter.getAffineDimExpr(loop));
  for (unsigned loop : loops)
    if (!lane.isInside(loop))
      window.bounds.push_back({window.coordinates[loop], lane.sizes[loop]});
  // A vector needs a dimension, even if the op has no loop.
  if (shape.empty())
    window.shape.push_back(1);

  SmallVector<Value> results =
      root.getNumReductionLoops()
          ? reduce(lane, window)
          : lane.math.apply(root, window,
                            SmallVector<Value>(root->getNumOperands()));
  for (auto [result, vector] : llvm::enumerate(results))
    lane.write(result, vector, point, shape);
  lane.finish();
}
