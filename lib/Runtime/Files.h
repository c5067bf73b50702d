#ifndef PCF_RUNTIME_FILES_H
#define PCF_RUNTIME_FILES_H

#include "Runtime/Result.h"

#include <optional>
#include <vector>

namespace mlir::pcf::runtime {

Result<std::string> readFile(const std::string &path);

struct OutputFile {
  std::string path, contents;
};

/// Whether `path` names a device, a pipe or standard output, which is `-`.
bool isStream(const std::string &path);
bool isStandardOutput(const std::string &path);

/// Replaces the files, or what they link to, unless writing any of them fails,
/// or one is among the `inputs` or comes twice.
std::optional<Error> writeFiles(const std::vector<OutputFile> &files,
                                const std::vector<std::string> &inputs = {});

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_FILES_H
