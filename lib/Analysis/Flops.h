#ifndef PCF_ANALYSIS_FLOPS_H
#define PCF_ANALYSIS_FLOPS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pcf {

/// Operations by the type of their operands. Integer ones count too.
struct Flops {
  using ByType = llvm::MapVector<Type, double>;
  /// Sums of products, whichever unit runs them, and all the rest.
  ByType matrix, vector;

  void add(const Flops &other, double times);
  static double sum(const ByType &counts);
};

/// What one point of the op's loops costs.
Flops countFlopsPerPoint(linalg::LinalgOp op);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_FLOPS_H
