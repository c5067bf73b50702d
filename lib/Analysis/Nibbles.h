#ifndef PCF_ANALYSIS_NIBBLES_H
#define PCF_ANALYSIS_NIBBLES_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pcf {

/// 4-bit elements that an op with `pcf_gpu.nibbles` takes out of bytes. Readers
/// can take the bytes instead.
struct Nibbles {
  Value bytes;
  bool isHighFirst;
  /// Between the op and the reader, from the reader inward.
  SmallVector<tensor::ExtractSliceOp> slices;

  /// Nothing unless each slice starts at a whole byte.
  static std::optional<Nibbles> match(Value tensor);
  /// The bytes that hold the tensor that was matched.
  Value buildView(OpBuilder &builder, Location loc) const;
  /// Builds such an op, into `empty`.
  Value buildProducer(OpBuilder &builder, Location loc, Value empty) const;
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_NIBBLES_H
