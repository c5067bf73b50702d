// map; write

#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/Problem.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

void pcf::distributeParallel(RewriterBase &rewriter, linalg::LinalgOp root) {
  LaneBuilder lane(rewriter, root);
  Layout layout = lane.plan.getAccumulator().getValue();
  SmallVector<unsigned> loops = getResultLoops(root);
  AffineExpr index = lane.locate(layout, {}).front();
  Box box{lane.getOrigin(), SmallVector<int64_t>(root.getNumLoops(), 1)};
  if (loops.empty()) {
    // A result of rank 0 has no edge to mask at.
    Value first = lane.math.buildValue(index),
          zero = lane.math.buildValue(index * 0);
    Value isFirst = arith::CmpIOp::create(
        rewriter, lane.loc, arith::CmpIPredicate::eq, first, zero);
    rewriter.setInsertionPointToStart(
        scf::IfOp::create(rewriter, lane.loc, isFirst).thenBlock());
  } else {
    SmallVector<unsigned> spanned = getSpannedLoops(loops, lane.tile);
    lane.setExtent(loops, layout.getSize());
    lane.advance(box.start, loops, index);
    // After the wave and the lane come the sides of the lane's box.
    for (auto [loop, side] :
         llvm::zip(llvm::reverse(spanned),
                   llvm::reverse(ArrayRef(layout.domain).drop_front(2))))
      box.shape[loop] = side;
  }

  for (auto [result, tile] : llvm::enumerate(map(lane, layout, box)))
    lane.write(result, tile.registers.front(), box.start, box.shape);
  lane.finish();
}
