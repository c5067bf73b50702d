#ifndef PCF_ANALYSIS_INPLACE_H
#define PCF_ANALYSIS_INPLACE_H

#include "Analysis/Kernels.h"

namespace mlir::pcf {

/// Whether `kernel` may write `tensor`, which its lanes hold, straight to
/// `view`: no lane of it reads an old element of the view but those that it
/// overwrites, and no later kernel reads any.
bool canWriteInPlace(pcf_gpu::KernelOp kernel, Value tensor, Value view);

/// Whether `tensor` is what `view` held at the start of the function.
bool isOldContent(Value tensor, Value view);

/// Whether two views of one buffer, made by subviews, lie apart.
bool areViewsApart(Value first, Value second);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_INPLACE_H
