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

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_OPERAND_H
