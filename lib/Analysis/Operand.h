#ifndef PCF_ANALYSIS_OPERAND_H
#define PCF_ANALYSIS_OPERAND_H

#include "mlir/IR/Value.h"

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

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_OPERAND_H
