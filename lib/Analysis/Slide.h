#ifndef PCF_ANALYSIS_SLIDE_H
#define PCF_ANALYSIS_SLIDE_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::pcf {

/// An input whose rows are indexed by `along * stride + tap * dilation`, where
/// `along` is the result's innermost loop and `tap` a short reduction.
struct Slide {
  OpOperand *input;
  unsigned along, tap;
  int64_t stride, dilation, taps;

  static std::optional<Slide> match(linalg::LinalgOp op);
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_SLIDE_H
