#ifndef PCF_CODEGEN_DISTRIBUTE_DISTRIBUTE_H
#define PCF_CODEGEN_DISTRIBUTE_DISTRIBUTE_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// Replaces the kernel's loop over workgroups, whose roots have whole plans,
/// with PCF.
LogicalResult distributeAndPromote(RewriterBase &rewriter,
                                   pcf_gpu::KernelOp kernel);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_DISTRIBUTE_DISTRIBUTE_H
