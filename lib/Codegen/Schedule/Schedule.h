#ifndef PCF_CODEGEN_SCHEDULE_SCHEDULE_H
#define PCF_CODEGEN_SCHEDULE_SCHEDULE_H

#include "Target/Target.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Overlaps the steps of a K loop, as its `pcf_gpu.stages` and
/// `pcf_gpu.schedule` say. Fails if it changes nothing, and warns if that is
/// because the loop does not have the form.
LogicalResult scheduleLoop(RewriterBase &rewriter, scf::ForOp loop,
                           const Target &target);

/// Spends what is spare after a consumers' K loop: registers on reading the
/// epilogue's inputs early, and shared memory on storing its results as tiles.
void scheduleEpilogue(RewriterBase &rewriter, scf::ForOp loop,
                      pcf_gpu::RolesAttr roles, const Target &target);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_SCHEDULE_H
