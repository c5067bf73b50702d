#ifndef PCF_CODEGEN_SCHEDULE_SCHEDULE_H
#define PCF_CODEGEN_SCHEDULE_SCHEDULE_H

#include "Target/Target.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Overlaps the steps of a K loop, as its `pcf_gpu.stages` and
/// `pcf_gpu.schedule` say. If the loop does not have the form for that, warns
/// and changes nothing.
LogicalResult scheduleLoop(RewriterBase &rewriter, scf::ForOp loop,
                           const Target &target);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_SCHEDULE_H
