#ifndef PCF_CODEGEN_SCHEDULE_RING_H
#define PCF_CODEGEN_SCHEDULE_RING_H

#include "Codegen/Schedule/StepBuilder.h"

namespace mlir::pcf {

/// Schedules a loop for waves that overlap their own work, and gives its
/// results. Asynchronous copies run ahead through a ring of buffers, and each
/// round of a step reads the fragments of the next before it multiplies.
SmallVector<Value> buildRing(StepBuilder &builder);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_RING_H
