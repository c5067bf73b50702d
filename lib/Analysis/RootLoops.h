// The loops of a linalg op, and what a tile takes of them.

#ifndef PCF_ANALYSIS_ROOTLOOPS_H
#define PCF_ANALYSIS_ROOTLOOPS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::pcf {

/// A bound on a dynamic size that is this large only keeps offsets in range,
/// and says nothing to plan by.
constexpr int64_t kLooseBound = 1 << 17;

/// An upper bound on each loop of `op`, or `kDynamic`.
SmallVector<int64_t> getLoopBounds(linalg::LinalgOp op);

/// The first operand that has `loop` as a dimension, and that dimension. Every
/// loop of a valid op has one.
std::pair<Value, unsigned> getLoopSource(linalg::LinalgOp op, unsigned loop);
/// The size of `loop`, in terms of what defines that operand.
OpFoldResult buildLoopExtent(OpBuilder &builder, Location loc,
                             linalg::LinalgOp op, unsigned loop);

/// The loops that index the results of `op`, in the order of the first.
SmallVector<unsigned> getResultLoops(linalg::LinalgOp op);
SmallVector<unsigned> getReductionLoops(linalg::LinalgOp op);

/// The points of a tile along `loops`. One that is too large for any chip
/// counts as 2^24, so that a few can be multiplied.
int64_t getArea(ArrayRef<int64_t> tile, ArrayRef<unsigned> loops);

/// Those of `loops` that a tile spans. If it spans none, the innermost.
SmallVector<unsigned> getSpannedLoops(ArrayRef<unsigned> loops,
                                      ArrayRef<int64_t> tile);

/// The longest run, of at most `limit` elements and dividing it, that never
/// leaves the innermost of the `loops` of a tile.
int64_t getRunLimit(ArrayRef<unsigned> loops, ArrayRef<int64_t> tile,
                    int64_t limit);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_ROOTLOOPS_H
