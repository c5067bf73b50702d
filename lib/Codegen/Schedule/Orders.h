// The orders that a plain loop's work can take. Each gives the loop's results.

#ifndef PCF_CODEGEN_SCHEDULE_ORDERS_H
#define PCF_CODEGEN_SCHEDULE_ORDERS_H

#include "Codegen/Schedule/StepBuilder.h"
#include "Target/Target.h"

namespace mlir::pcf {

SmallVector<Value> buildLockstep(StepBuilder &builder);

/// Whether there are two waves for each SIMD, and a step is a 2x2 grid of
/// blocks.
bool canPingPong(const KLoop &plain, const Resources &resources);
SmallVector<Value> buildPingPong(StepBuilder &builder);

/// For waves that overlap their own work. Asynchronous copies run ahead through
/// a ring of buffers, and each round of a step reads the fragments of the next
/// before it multiplies.
SmallVector<Value> buildRing(StepBuilder &builder);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_ORDERS_H
