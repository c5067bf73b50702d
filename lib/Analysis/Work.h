#ifndef PCF_ANALYSIS_WORK_H
#define PCF_ANALYSIS_WORK_H

#include "Analysis/Flops.h"
#include "Analysis/Kernels.h"
#include "Analysis/Sizes.h"

namespace mlir::pcf {

/// What a kernel does, for the program as written.
struct Work {
  Flops flops;
  /// Of each operand and result, once.
  double bytes = 0;
  /// What a split reduction writes or reads besides.
  double partialBytes = 0;
};

/// A producer that several kernels fuse counts for the first.
Work countWork(pcf_gpu::KernelOp kernel, SizeEvaluator &sizes);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_WORK_H
