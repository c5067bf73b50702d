// What timing and tuning read of a report.

#ifndef PCF_RUNTIME_REPORT_H
#define PCF_RUNTIME_REPORT_H

#include "Runtime/Manifest.h"

namespace mlir::pcf::runtime {

struct ReportedKernel {
  /// Its place among the function's launches.
  size_t launch;
  /// Empty if it joins the parts of the kernel before it.
  std::string signature;
  /// JSON, for all kernels of that signature. Empty if there is nothing to
  /// choose.
  std::string config;
  std::optional<double> rooflineSeconds;
};

/// Fails unless the report is of the binary that has `function`.
Result<std::vector<ReportedKernel>> readReport(const std::string &path,
                                               const Function &function);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_REPORT_H
