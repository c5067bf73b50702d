// Which elements of a tensor the tiles of a loop reach.

#ifndef PCF_SUPPORT_COVERAGE_H
#define PCF_SUPPORT_COVERAGE_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::pcf {

/// Whether `slice`, taken for all `ids` below `counts`, reaches every element
/// of `shaped`.
bool tilesCover(ValueRange ids, ArrayRef<OpFoldResult> counts,
                const Slice &slice, Value shaped);

/// Whether `slice` has no element twice, for any two values of `ids`.
bool tilesAreApart(ValueRange ids, const Slice &slice);

/// Whether the workers of `op` write every element of a result.
bool writesCoverResult(ParallelOpInterface op, unsigned result);

/// Whether `tensor` is `tensor.empty`, or a part of it.
bool isUndefined(Value tensor);

/// Whether each element of a result is either written or undefined.
bool initIsIrrelevant(ParallelOpInterface op, unsigned result);

} // namespace mlir::pcf

#endif // PCF_SUPPORT_COVERAGE_H
