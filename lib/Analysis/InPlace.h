#ifndef PCF_ANALYSIS_INPLACE_H
#define PCF_ANALYSIS_INPLACE_H

#include "Analysis/Kernels.h"

namespace mlir::pcf {

/// Whether the kernel that holds `tensor` may write it straight to `view`: no
/// lane of it reads an old element of the view but those that it overwrites,
/// and no later kernel reads any. `tracker` has seen the whole function.
bool canWriteInPlace(const KernelTracker &tracker, Value tensor, Value view);

/// Whether `tensor` is what `view` held at the start of the function.
bool isOldContent(Value tensor, Value view);

/// Whether two views of one buffer, made by subviews, lie apart.
bool areViewsApart(Value first, Value second);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_INPLACE_H
