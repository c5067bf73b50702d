// The data of a run, on disk.

#ifndef PCF_RUNTIME_CASE_H
#define PCF_RUNTIME_CASE_H

#include "Runtime/Call.h"
#include "Runtime/Files.h"
#include "Runtime/Judge.h"

namespace mlir::pcf::runtime {

/// Where the arguments of a call come from, and where its results go.
struct DataOptions : RandomOptions {
  /// With no inputs, the arguments are random.
  std::vector<std::string> inputs, outputs;
};

Result<Call> prepareCall(const Function &function, const DataOptions &options);
std::vector<OutputFile> getOutputFiles(const Call &call,
                                       const DataOptions &options);
/// The `inputs` that no output may replace: all but those that the call
/// updates.
std::vector<std::string> getKeptInputs(const Function &function,
                                       const DataOptions &options);

/// A case is a folder of `.npy` files: a call's arguments, and what it should
/// leave in the values that it writes.
std::vector<OutputFile> getCaseFiles(const std::string &folder,
                                     std::span<const Array> arguments,
                                     std::span<const Expected> expected);
std::vector<std::string> getCaseInputs(const std::string &folder,
                                       const Function &function);
Result<std::vector<Expected>> readExpected(const std::string &folder,
                                           const Function &function);

/// Describes the first of the values that `call` wrote that is not as expected.
std::optional<Error> findMismatch(const Call &call,
                                  std::span<const Expected> expected);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_CASE_H
