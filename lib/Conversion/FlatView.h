#ifndef PCF_CONVERSION_FLATVIEW_H
#define PCF_CONVERSION_FLATVIEW_H

#include "Conversion/IndexBuilder.h"

namespace mlir::pcf {

/// A memref as a window on the buffer that it is a view of, in elements.
struct FlatView {
  Value buffer;
  LinearForm offset;
  SmallVector<LinearForm> sizes, strides;

  /// Reports an error if `memref` does not trace to one buffer.
  static FailureOr<FlatView> of(IndexBuilder &builder, Value memref);
};

} // namespace mlir::pcf

#endif // PCF_CONVERSION_FLATVIEW_H
