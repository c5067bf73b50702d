#ifndef PCF_ANALYSIS_WORK_H
#define PCF_ANALYSIS_WORK_H

#include "Analysis/Flops.h"
#include "Analysis/Kernels.h"
#include "Analysis/Sizes.h"

namespace mlir::pcf {

/// What a kernel does, for the program as written.
struct Work {
  Flops flops;
  /// Of each operand and result, once.
  double bytes = 0;
  /// What a split reduction writes or reads besides.
  double partialBytes = 0;
};

/// Counts the kernels of one function, in their order. A producer that several
/// of them fuse counts for the first.
class WorkCounter {
public:
  explicit WorkCounter(SizeEvaluator &sizes) : sizes(sizes) {}

  Work count(const Kernel &kernel);

private:
  void addOp(Operation *op);
  void addRead(Value tensor, double elements);

  SizeEvaluator &sizes;
  /// The ops whose FLOPs are counted, and those whose results are in memory.
  DenseSet<Operation *> counted, stored;

  // Of the current kernel.
  Work work;
  DenseSet<Operation *> members, visited;
  /// How many elements of each tensor in memory are read.
  llvm::MapVector<Value, double> reads;
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_WORK_H
