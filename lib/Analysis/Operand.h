#ifndef PCF_ANALYSIS_OPERAND_H
#define PCF_ANALYSIS_OPERAND_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pcf {

/// How a kernel gets at an input. The planner, and the choice of what to fuse,
/// go by this.
struct OperandSource {
  /// Whether its elements are computed as they are read. If not, it is a view
  /// of memory.
  bool isComputed;
  /// Of an element as it is stored, before any producer.
  int64_t storedBytes;
  /// Of the rows that it is a slice of, or `kDynamic`.
  int64_t rowLength;
  /// Of a view of memory, in elements. `kDynamic` where only a run can tell.
  SmallVector<int64_t> strides;
  /// What those are at most, or `kDynamic`.
  SmallVector<int64_t> maxStrides;
  /// Its rows lie in global memory as whole, aligned runs of this many
  /// elements.
  int64_t run = 1;

  static OperandSource of(Value tensor);
};

/// A producer that only picks parts of a tensor in memory, as of experts.
struct Gather {
  tensor::ExtractOp read;
  /// For each dimension of that tensor, the one of the result that goes along
  /// all of it, and that no other index depends on.
  SmallVector<std::optional<unsigned>> passed;

  static std::optional<Gather> match(Value tensor);
};

/// A producer that only moves a window over a tensor, which may be padded with
/// zeros, as for a convolution.
struct WindowView {
  /// Without the padding.
  Value whole;
  /// From the producer's dimensions to the indices of `whole`. Outside it lie
  /// the zeros.
  AffineMap indices;
  /// What the producer reads, with the padding.
  Value padded;

  static std::optional<WindowView> match(Value tensor);
  /// Whether the last dimension walks all of the last one of `whole`, and no
  /// other.
  bool hasWholeRows(Value tensor) const;
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_OPERAND_H
