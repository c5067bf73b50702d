#ifndef PCF_CODEGEN_SCHEDULE_SCHEDULE_H
#define PCF_CODEGEN_SCHEDULE_SCHEDULE_H

#include "Target/Target.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Overlaps the steps of a K loop, as many as its `pcf_gpu.stages` says. Fails,
/// and changes nothing, unless the loop is plain and its barriers suffice.
LogicalResult scheduleLoop(RewriterBase &rewriter, scf::ForOp loop,
                           const Target &target);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_SCHEDULE_H
