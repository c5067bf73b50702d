#include "Runtime/Case.h"

#include "Runtime/Npy.h"

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

static std::optional<Error> append(std::vector<Array> &arrays,
                                   const std::string &path,
                                   const Value &value) {
  Result<std::string> contents = readFile(path);
  if (!contents)
    return contents.error();
  Result<Array> array = parseNpy(*contents, *value.type);
  if (!array)
    return Error{path + ": " + array.error().message};
  arrays.push_back(std::move(*array));
  return std::nullopt;
}

Result<Call> runtime::prepareCall(const Function &function,
                                  const DataOptions &options) {
  if (options.outputs.size() > function.getWritten().size())
    return Error{"there are more of --output than @" + function.name +
                 " has results and written arguments"};
  if (options.inputs.empty()) {
    auto arguments = makeRandomArguments(function, options.shapes, options.seed,
                                         options.fullPrecision);
    return arguments ? Call::bind(function, std::move(*arguments))
                     : arguments.error();
  }
  if (options.inputs.size() != function.countArguments())
    return Error{"@" + function.name + " takes " +
                 std::to_string(function.countArguments()) +
                 " arguments, but there are " +
                 std::to_string(options.inputs.size()) + " of --input"};
  std::vector<Array> arguments;
  for (const std::string &path : options.inputs)
    if (auto error = append(arguments, path, function.values[arguments.size()]))
      return *error;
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

static std::string getPath(const std::string &folder, const char *kind,
                           size_t index) {
  return folder + "/" + kind + std::to_string(index) + ".npy";
}

std::vector<OutputFile> runtime::getCaseFiles(const std::string &folder,
                                              std::span<const Array> arguments,
                                              std::span<const Array> expected) {
  std::vector<OutputFile> files;
  for (auto [kind, arrays] :
       {std::pair("input", arguments), std::pair("expected", expected)})
    for (size_t index = 0; index < arrays.size(); ++index)
      files.push_back({getPath(folder, kind, index), printNpy(arrays[index])});
  return files;
}

std::vector<std::string> runtime::getCaseInputs(const std::string &folder,
                                                const Function &function) {
  std::vector<std::string> paths(function.countArguments());
  for (size_t index = 0; index < paths.size(); ++index)
    paths[index] = getPath(folder, "input", index);
  return paths;
}

Result<std::vector<Array>> runtime::readExpected(const std::string &folder,
                                                 const Function &function) {
  std::vector<Array> expected;
  for (size_t value : function.getWritten())
    if (auto error =
            append(expected, getPath(folder, "expected", expected.size()),
                   function.values[value]))
      return *error;
  return expected;
}

std::optional<Error> runtime::findMismatch(const Call &call,
                                           std::span<const Array> expected) {
  std::vector<size_t> written = call.function->getWritten();
  if (written.size() != expected.size())
    return Error{"check failed: the reference has another number of results"};
  for (size_t index = 0; index < written.size(); ++index)
    if (auto mismatch =
            call.arrays[written[index]].findMismatch(expected[index]))
      return Error{"check failed for " +
                   (call.function->values[written[index]].isArgument()
                        ? "argument " + std::to_string(written[index])
                        : "result " + std::to_string(index)) +
                   ": " + *mismatch};
  return std::nullopt;
}
