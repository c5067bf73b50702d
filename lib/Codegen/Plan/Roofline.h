#ifndef PCF_CODEGEN_PLAN_ROOFLINE_H
#define PCF_CODEGEN_PLAN_ROOFLINE_H

#include "Analysis/Work.h"
#include "Target/Target.h"

namespace mlir::pcf {

/// The FLOPs in a second of the fastest unit that takes `type` without loss.
double getPeakMatrixRate(const Target &target, Type type);
double getPeakVectorRate(const Target &target, Type type);

/// The least time that each part of a chip needs for some work. They can all
/// be busy at once.
struct Roofline {
  double matrixSeconds = 0, vectorSeconds = 0, memorySeconds = 0;

  Roofline(const Work &work, const Target &target);

  double getSeconds() const {
    return std::max({matrixSeconds, vectorSeconds, memorySeconds});
  }
  bool isMemoryBound() const { return memorySeconds == getSeconds(); }
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_ROOFLINE_H
