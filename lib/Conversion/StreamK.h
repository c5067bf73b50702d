#ifndef PCF_CONVERSION_STREAMK_H
#define PCF_CONVERSION_STREAMK_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

namespace mlir::pcf {

/// Begins the loop in which workgroup `id` of `workers` takes its parts of
/// `total` iterations, and replaces `share`. Gives the number of the iteration.
Value beginStreamKLoop(RewriterBase &rewriter, pcf_gpu::ShareOp share, Value id,
                       int64_t workers, Value total);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_STREAMK_H
