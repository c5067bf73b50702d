#include "Conversion/Conversion.h"
#include "Emulator/Emulator.h"
#include "Runtime/Npy.h"
#include "common/Driver.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

static cl::opt<std::string> device("device", cl::desc("Where to run: emulator"),
                                   cl::init("emulator"),
                                   cl::cat(getOptionCategory()));
static cl::list<std::string>
    inputPaths("input",
               cl::desc("The next argument; all are random if none is given"),
               cl::value_desc("X.npy"), cl::cat(getOptionCategory()));
static cl::list<std::string>
    outputPaths("output",
                cl::desc("Where to save the next result, or written memref"),
                cl::value_desc("Y.npy"), cl::cat(getOptionCategory()));
static cl::opt<uint64_t> seed("seed", cl::desc("The seed of random arguments"),
                              cl::cat(getOptionCategory()));
static cl::opt<bool> fullPrecision(
    "full-precision",
    cl::desc("Random floats use all of their mantissa, not just quarters"),
    cl::cat(getOptionCategory()));
static cl::opt<bool>
    check("check", cl::desc("Compare with upstream's result on the CPU"),
          cl::cat(getOptionCategory()));
static cl::opt<std::string> referencePath(
    "reference",
    cl::desc("The linalg program to compare with, if not the input"),
    cl::value_desc("FILE"), cl::cat(getOptionCategory()));
static cl::opt<bool>
    printCounters("counters",
                  cl::desc("Print what the kernels did, as one line of JSON"),
                  cl::cat(getOptionCategory()));

static runtime::Result<runtime::Call>
prepareCall(const runtime::Function &function, const std::string &shapes) {
  if (inputPaths.empty()) {
    auto arguments =
        runtime::makeRandomArguments(function, shapes, seed, fullPrecision);
    return arguments ? runtime::Call::bind(function, std::move(*arguments))
                     : arguments.error();
  }
  if (inputPaths.size() != function.countArguments())
    return runtime::Error{"@" + function.name + " takes " +
                          std::to_string(function.countArguments()) +
                          " arguments, but there are " +
                          std::to_string(inputPaths.size()) + " of --input"};
  std::vector<runtime::Array> arguments;
  for (auto [path, value] : llvm::zip(inputPaths, function.values)) {
    auto file = llvm::MemoryBuffer::getFile(path);
    auto array = file ? runtime::parseNpy((*file)->getBuffer(), *value.type)
                      : runtime::Error{file.getError().message()};
    if (!array)
      return runtime::Error{path + ": " + array.error().message};
    arguments.push_back(std::move(*array));
  }
  return runtime::Call::bind(function, std::move(arguments));
}

static void print(const emulator::Counters &counters) {
  llvm::json::Object read, written;
  for (const auto &[name, bytes] : counters.bytesRead)
    read[name] = bytes;
  for (const auto &[name, bytes] : counters.bytesWritten)
    written[name] = bytes;
  llvm::outs()
      << llvm::json::Object{{"matrix_flops", counters.matrixFlops},
                            {"lds_bank_conflicts", counters.bankConflicts},
                            {"global_bytes_read", std::move(read)},
                            {"global_bytes_written", std::move(written)}}
      << '\n';
}

static LogicalResult compare(const emulator::Checker &checker,
                             ModuleOp reference, const runtime::Call &call,
                             raw_ostream &out) {
  WalkResult parallel = reference.walk([](ParallelOpInterface op) {
    return isa<SequentialScopeAttr, TestScopeAttr>(op.getScope())
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  if (parallel.wasInterrupted())
    return reportError("PCF with GPU scopes cannot be its own reference; name "
                       "a linalg program with --reference");
  runtime::Result<emulator::Sums> sums = checker.check(reference, call);
  if (!sums)
    return sums.error().message.empty() ? failure()
                                        : reportError(sums.error().message);
  out << "check passed: @" << call.function->name << " matches the reference"
      << (*sums == emulator::Sums::InF32
              ? ", with its narrow sums made in f32\n"
              : "\n");
  return success();
}

static LogicalResult runFile(Driver &driver, ModuleOp module) {
  if (device != "emulator")
    return reportError("unknown device '" + device +
                       "'; the only one is emulator");
  OwningOpRef<ModuleOp> reference;
  if (!referencePath.empty()) {
    reference = driver.parse(referencePath);
    if (!reference)
      return failure();
  }
  // Going all the way to a binary runs the very plan that pcf-compile would
  // ship.
  FailureOr<Compiled> compiled = compile(module, driver.getOptions());
  if (failed(compiled))
    return failure();
  auto found = compiled->manifest.find(driver.getFunctionName());
  if (!found)
    return reportError(found.error().message);
  const runtime::Function *function = *found;
  // The results come first, and then the arguments that are written.
  SmallVector<size_t> written;
  for (runtime::Role role : {runtime::Role::Output, runtime::Role::Inout})
    for (auto [index, value] : llvm::enumerate(function->values))
      if (value.role == role)
        written.push_back(index);
  if (outputPaths.size() > written.size())
    return reportError("there are more of --output than @" + function->name +
                       " has results and written arguments");
  runtime::Result<runtime::Call> call =
      prepareCall(*function, driver.getShapes());
  if (!call)
    return reportError(call.error().message);

  FailureOr<std::string> report =
      driver.makeReport(*compiled, call->describeShapes());
  if (failed(report))
    return failure();
  llvm::outs() << *report;

  runtime::Result<emulator::Checker> checker =
      check || reference ? emulator::Checker::prepare(*call)
                         : emulator::Checker();
  if (!checker)
    return reportError(checker.error().message);
  auto counters = emulator::run(getKernelModule(*compiled->module), *call,
                                {.countConflicts = printCounters});
  if (!counters)
    return reportError(counters.error().message);
  if (printCounters)
    print(*counters);
  // Counters and reports have standard output to themselves.
  raw_ostream &out =
      printCounters || !report->empty() ? llvm::errs() : llvm::outs();
  if ((check || reference) &&
      failed(compare(*checker, reference ? *reference : module, *call, out)))
    return failure();
  SmallVector<OutputFile> files;
  for (auto [path, index] : llvm::zip(outputPaths, written))
    files.push_back({path, runtime::printNpy(call->arrays[index])});
  return writeFiles(files);
}

int main(int argc, char **argv) {
  registerPasses();
  return Driver::run(
      argc, argv,
      "Compiles a program, runs it on the emulator, and checks it\n", runFile);
}
