#ifndef PCF_ANALYSIS_SIGNATURE_H
#define PCF_ANALYSIS_SIGNATURE_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

namespace mlir::pcf {

/// Names what a kernel computes before it is tiled, wherever it stands and
/// whatever its plan.
std::string getSignature(pcf_gpu::KernelOp kernel);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_SIGNATURE_H
