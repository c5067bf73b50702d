#ifndef PCF_CONVERSION_TILEORDER_H
#define PCF_CONVERSION_TILEORDER_H

#include "Support/AffineBuilder.h"
#include "Target/Target.h"

namespace mlir::pcf {

/// The coordinates of iteration `index` of a loop over workgroups, in the order
/// that its attributes ask for. `counts` are its sizes, and at least 1.
SmallVector<Value> buildTileIds(AffineBuilder &math, LoopOp loop,
                                const Chip &chip, ArrayRef<AffineExpr> counts,
                                AffineExpr index);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_TILEORDER_H
