#include "Runtime/Case.h"

#include "Runtime/Npy.h"

#include <filesystem>

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

static Result<Array> readArray(const std::string &path,
                               const ElementType &type) {
  Result<std::string> contents = readFile(path);
  if (!contents)
    return contents.error();
  Result<Array> array = parseNpy(*contents, type);
  if (!array)
    return Error{path + ": " + array.error().message};
  return array;
}

Result<Call> runtime::prepareCall(const Function &function,
                                  const DataOptions &options) {
  if (options.outputs.size() > function.getWritten().size())
    return Error{"there are more of --output than @" + function.name +
                 " has results and written arguments"};
  if (options.inputs.empty()) {
    auto arguments = makeRandomArguments(function, options);
    return arguments ? Call::bind(function, std::move(*arguments))
                     : arguments.error();
  }
  if (options.inputs.size() != function.countArguments())
    return Error{"@" + function.name + " takes " +
                 std::to_string(function.countArguments()) +
                 " arguments, but there are " +
                 std::to_string(options.inputs.size()) + " of --input"};
  std::vector<Array> arguments;
  for (const std::string &path : options.inputs) {
    Result<Array> array =
        readArray(path, *function.values[arguments.size()].type);
    if (!array)
      return array.error();
    arguments.push_back(std::move(*array));
  }
  return Call::bind(function, std::move(arguments));
}

std::vector<OutputFile> runtime::getOutputFiles(const Call &call,
                                                const DataOptions &options) {
  std::vector<size_t> written = call.function->getWritten();
  std::vector<OutputFile> files;
  files.reserve(options.outputs.size());
  for (const std::string &path : options.outputs)
    files.push_back({path, printNpy(call.arrays[written[files.size()]])});
  return files;
}

std::vector<std::string> runtime::getKeptInputs(const Function &function,
                                                const DataOptions &options) {
  std::vector<std::string> kept;
  for (size_t index = 0; index < options.inputs.size(); ++index)
    if (function.values[index].role != Role::Inout)
      kept.push_back(options.inputs[index]);
  return kept;
}

constexpr const char *kWideKinds[] = {"wide", "ties_up"};

static std::string getPath(const std::string &folder, const char *kind,
                           size_t index) {
  return folder + "/" + kind + std::to_string(index) + ".npy";
}

std::vector<OutputFile>
runtime::getCaseFiles(const std::string &folder,
                      std::span<const Array> arguments,
                      std::span<const Expected> expected) {
  std::vector<OutputFile> files;
  files.reserve(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index)
    files.push_back(
        {getPath(folder, "input", index), printNpy(arguments[index])});
  for (size_t index = 0; index < expected.size(); ++index) {
    const auto &[written, wide] = expected[index];
    files.push_back({getPath(folder, "expected", index), printNpy(written)});
    // Both are written, if empty, lest one be left from another case.
    for (size_t kind = 0; kind < std::size(kWideKinds); ++kind)
      files.push_back({getPath(folder, kWideKinds[kind], index),
                       wide.empty()
                           ? ""
                           : printNpy(wide[std::min(kind, wide.size() - 1)])});
  }
  return files;
}

std::vector<std::string> runtime::getCaseInputs(const std::string &folder,
                                                const Function &function) {
  std::vector<std::string> paths(function.countArguments());
  for (size_t index = 0; index < paths.size(); ++index)
    paths[index] = getPath(folder, "input", index);
  return paths;
}

Result<std::vector<Expected>> runtime::readExpected(const std::string &folder,
                                                    const Function &function) {
  std::vector<Expected> all;
  for (size_t value : function.getWritten()) {
    const ElementType &type = *function.values[value].type;
    Result<Array> written =
        readArray(getPath(folder, "expected", all.size()), type);
    if (!written)
      return written.error();
    Expected expected{std::move(*written)};
    for (const char *kind : kWideKinds) {
      std::string path = getPath(folder, kind, all.size());
      if (std::error_code error; !std::filesystem::exists(path, error) ||
                                 std::filesystem::is_empty(path, error))
        break;
      Result<Array> wide = readArray(path, type.getWide());
      if (!wide)
        return wide.error();
      expected.wide.push_back(std::move(*wide));
    }
    all.push_back(std::move(expected));
  }
  return all;
}

std::optional<Error> runtime::findMismatch(const Call &call,
                                           std::span<const Expected> expected) {
  std::vector<size_t> written = call.function->getWritten();
  if (written.size() != expected.size())
    return Error{"check failed: the reference has another number of results"};
  for (size_t index = 0; index < written.size(); ++index)
    if (auto mismatch =
            findMismatch(call.arrays[written[index]], expected[index]))
      return Error{"check failed for " +
                   (call.function->values[written[index]].isArgument()
                        ? "argument " + std::to_string(written[index])
                        : "result " + std::to_string(index)) +
                   ": " + *mismatch};
  return std::nullopt;
}
