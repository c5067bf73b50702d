#ifndef PCF_ANALYSIS_STATEDSIZES_H
#define PCF_ANALYSIS_STATEDSIZES_H

#include "Analysis/SizeReader.h"

namespace mlir::pcf {

/// What the assertions of a function say of one size.
struct StatedSize {
  int64_t min = 0, max = INT64_MAX, multiple = 1;

  static StatedSize of(func::FuncOp function, const runtime::Size &size);
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_STATEDSIZES_H
