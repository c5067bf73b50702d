#ifndef PCF_CONVERSION_GRID_H
#define PCF_CONVERSION_GRID_H

#include "Target/Target.h"

namespace mlir::pcf {

/// Builds, before the outermost parallel op `op`, the first two sizes of the
/// grid that runs it.
std::array<Value, 2> buildGridSize(OpBuilder &builder, ParallelOpInterface op);

/// Replaces a loop over workgroups, in a kernel that is launched with that
/// grid, with the iterations of one workgroup.
void mapLoopToGrid(RewriterBase &rewriter, LoopOp loop, const Chip &chip);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_GRID_H
