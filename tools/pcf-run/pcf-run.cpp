#include "Compiler/Report.h"
#include "Conversion/Conversion.h"
#include "Emulator/Checker.h"
#include "Emulator/Emulator.h"
#include "Runtime/Trial.h"
#include "common/Driver.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/WithColor.h"

#include <chrono>

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

static cl::opt<std::string>
    device("device", cl::desc("Where to run: emulator, hip or cuda"),
           cl::init("emulator"), cl::cat(getOptionCategory()));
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

static cl::opt<std::string>
    casePath("save-case",
             cl::desc("Run nothing, but save the binary, the arguments and the "
                      "reference's results for pcf-launch"),
             cl::value_desc("FOLDER"), cl::cat(getOptionCategory()));

namespace {
/// A line on the terminal that follows a long emulation.
class Progress {
public:
  ~Progress() {
    if (isShown)
      llvm::errs() << "\r\033[K";
  }

  void show(StringRef kernel, int64_t done, int64_t count) {
    Clock::time_point now = Clock::now();
    if (now < next || !llvm::errs().is_displayed())
      return;
    next = now + kPause;
    isShown = true;
    llvm::errs() << "\remulating " << kernel << ": " << done << " of " << count
                 << " workgroups\033[K";
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPause{500};

  Clock::time_point next = Clock::now() + kPause;
  bool isShown = false;
};
} // namespace

/// An empty message has been reported as a diagnostic.
static LogicalResult fail(const runtime::Error &error) {
  return error.message.empty() ? failure() : reportError(error.message);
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

static LogicalResult emulate(const Compiled &compiled,
                             const runtime::Call &call) {
  auto counters = [&] {
    Progress progress;
    return emulator::run(
        getKernelModule(*compiled.module), call,
        {.countConflicts = printCounters,
         .onProgress = std::bind_front(&Progress::show, &progress)});
  }();
  if (!counters)
    return fail(counters.error());
  if (printCounters)
    print(*counters);
  return success();
}

static LogicalResult launch(const Compiled &compiled,
                            const runtime::Call &call) {
  auto program = runtime::Program::load(compiled.code.bytes, compiled.manifest);
  std::optional<runtime::Error> error =
      program ? runtime::runOnGpu(*program, call) : program.error();
  return error ? fail(*error) : success();
}

static LogicalResult saveCase(const Driver &driver, const Compiled &compiled,
                              const runtime::Call &call,
                              const emulator::Checker &checker,
                              ModuleOp reference) {
  auto expected = checker.getExpected(reference, *call.function);
  if (!expected)
    return fail(expected.error());
  if (failed(makeFolder(casePath)))
    return failure();
  runtime::Manifest manifest = compiled.manifest;
  manifest.functions = {*call.function};
  std::vector<runtime::OutputFile> files =
      runtime::getCaseFiles(casePath, call.getArguments(), *expected);
  files.push_back({casePath + "/binary", compiled.code.bytes});
  files.push_back({casePath + "/binary.json", manifest.toJson()});
  return driver.write(files);
}

static LogicalResult checkOptions(const CompileOptions &options) {
  StringRef driver = runtime::Gpu::getDriverName(options.target);
  if (device != "emulator" && device != driver)
    return reportError("unknown device '" + device + "' for " + options.target +
                       "; choose emulator or " + driver);
  if (printCounters && device != "emulator")
    return reportError("only the emulator has --counters");
  if (!casePath.empty() && (check || printCounters || !outputPaths.empty()))
    return reportError(
        "--save-case runs nothing; leave out --check, --counters and --output");
  if (llvm::count_if(outputPaths, runtime::isStandardOutput) &&
      (printCounters || options.report != ReportFormat::None))
    return reportError("--counters and --report have standard output; name a "
                       "file for --output");
  return success();
}

static LogicalResult runFile(Driver &driver, ModuleOp module) {
  CompileOptions options = driver.getOptions();
  if (failed(checkOptions(options)))
    return failure();
  OwningOpRef<ModuleOp> named =
      referencePath.empty() ? nullptr : driver.parse(referencePath);
  if (!named && !referencePath.empty())
    return failure();
  ModuleOp reference = named ? *named : module;
  // Going all the way to a binary runs the very plan that pcf-compile would
  // ship. Where a driver allocates the registers, the binary has no say in
  // that.
  const Target *target = findTarget(options.target, options.chip,
                                    [&] { return emitError(module.getLoc()); });
  if (!target)
    return failure();
  if (!target->getResources().allocatesRegisters && device == "emulator" &&
      casePath.empty())
    options.emit = Emit::Rocdl;
  if (options.report != ReportFormat::None)
    options.emit = Emit::Binary;
  FailureOr<Compiled> compiled = runPipeline(module, options);
  if (failed(compiled))
    return failure();
  auto function = compiled->manifest.find(options.function);
  if (!function)
    return fail(function.error());
  runtime::DataOptions data{
      {options.shapes, seed, fullPrecision,
       emulator::findIndexingArguments(
           module.lookupSymbol<func::FuncOp>((*function)->name))},
      inputPaths,
      outputPaths};
  auto call = runtime::prepareCall(**function, data);
  if (!call)
    return fail(call.error());

  if (options.report != ReportFormat::None) {
    options.shapes = call->describeShapes();
    FailureOr<Report> report = Report::build(*compiled, options);
    if (failed(report))
      return failure();
    report->print(llvm::outs(), options.report);
  }

  bool checks = check || named;
  auto checker = checks || !casePath.empty() ? emulator::Checker::prepare(*call)
                                             : emulator::Checker();
  if (!checker)
    return fail(checker.error());
  if (!casePath.empty())
    return saveCase(driver, *compiled, *call, *checker, reference);
  if (failed(device == "emulator" ? emulate(*compiled, *call)
                                  : launch(*compiled, *call)))
    return failure();
  if (checks) {
    auto verdict = checker->check(reference, *call);
    if (!verdict)
      return fail(verdict.error());
    if (verdict->isAllNan)
      llvm::WithColor::warning()
          << "a result of the reference is all NaN, so the check shows little; "
             "give valid arguments with --input\n";
    // Counters, reports and results have standard output to themselves.
    bool isTaken = printCounters || options.report != ReportFormat::None ||
                   llvm::any_of(outputPaths, runtime::isStandardOutput);
    (isTaken ? llvm::errs() : llvm::outs())
        << "check passed: @" << call->function->name << " matches the reference"
        << (verdict->isAsWritten
                ? "\n"
                : " in f64, within what the program as written loses\n");
  }
  driver.protect(runtime::getKeptInputs(**function, data));
  return driver.write(runtime::getOutputFiles(*call, data));
}

int main(int argc, char **argv) {
  return Driver::run(argc, argv, "Compiles a program, runs it, and checks it\n",
                     runFile);
}
