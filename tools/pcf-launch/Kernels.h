// Timing the kernels of a call one by one.

#ifndef PCF_TOOLS_LAUNCH_KERNELS_H
#define PCF_TOOLS_LAUNCH_KERNELS_H

#include "Runtime/Report.h"
#include "Runtime/Trial.h"

namespace mlir::pcf::runtime {

/// Prints the time of each distinct kernel, and its bound if there is a report.
std::optional<Error> listKernels(const Program &program, const Call &call,
                                 const std::string &reportPath);

/// Keeps the fastest plan that it has seen for each signature.
class Tuner {
public:
  /// Times the plans of a candidate that no earlier one had, and prints each.
  std::optional<Error> add(const Program &program, const Call &call,
                           const std::string &path);
  /// Prints the choices, and gives them as a list of configs.
  std::string finish() const;

private:
  struct Choice {
    double seconds;
    std::string kernel, path, config;
  };
  std::map<std::string, Choice> fastest;
  std::set<std::string> tried;
};

} // namespace mlir::pcf::runtime

#endif // PCF_TOOLS_LAUNCH_KERNELS_H
