#include "common/Driver.h"

#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

static cl::opt<std::string> outputPath(
    "o",
    cl::desc("The output. Text goes to standard output by default, and a "
             "binary to the input's name with .hsaco or .ptx, in this folder"),
    cl::value_desc("OUT"), cl::cat(getOptionCategory()));
static cl::opt<Emit>
    emit("emit", cl::desc("What to write"), cl::init(Emit::Binary),
         cl::cat(getOptionCategory()),
         cl::values(
             clEnumValN(Emit::Pcf, "pcf", "The IR after fusion"),
             clEnumValN(Emit::Rocdl, "rocdl", "The IR after all passes"),
             clEnumValN(Emit::Llvm, "llvm", "LLVM IR, as the back end gets it"),
             clEnumValN(Emit::Asm, "asm", "Assembly"),
             clEnumValN(Emit::Binary, "binary",
                        "A code object or PTX, and its manifest in OUT.json")));

static cl::opt<unsigned>
    candidateCount("candidates",
                   cl::desc("Write binaries of the planner's best few plans "
                            "into the folder OUT, for pcf-launch --tune"),
                   cl::value_desc("N"), cl::cat(getOptionCategory()));

static LogicalResult writeCandidates(const Driver &driver, ModuleOp module,
                                     const CompileOptions &options) {
  constexpr unsigned kMaxCandidates = 256;
  if (candidateCount < 1 || candidateCount > kMaxCandidates)
    return reportError("--candidates must be from 1 to " +
                       Twine(kMaxCandidates));
  if (outputPath.empty() || emit != Emit::Binary ||
      options.report != ReportFormat::None)
    return reportError("--candidates writes binaries; name a folder with -o, "
                       "and leave out --emit and --report");
  auto candidates = compileCandidates(module, options, candidateCount);
  if (failed(candidates) || failed(makeFolder(outputPath)))
    return failure();
  std::vector<runtime::OutputFile> files;
  std::string list;
  for (auto [index, candidate] : llvm::enumerate(*candidates)) {
    std::string path = outputPath + "/" + std::to_string(index);
    files.push_back({path, std::move(candidate.binary)});
    files.push_back({path + ".report.json", candidate.report});
    files.push_back({path + ".json", candidate.manifest});
    files.push_back({path + ".config.json", candidate.config});
    list += std::to_string(index) + "\n";
  }
  // The folder may hold more from an earlier run.
  files.push_back({outputPath + "/candidates.txt", list});
  return driver.write(files);
}

static LogicalResult compileFile(Driver &driver, ModuleOp module) {
  CompileOptions options = driver.getOptions();
  if (candidateCount.getNumOccurrences())
    return writeCandidates(driver, module, options);
  if (emit == Emit::Binary && options.report != ReportFormat::None &&
      runtime::isStandardOutput(outputPath))
    return reportError(
        "--report has standard output; name a file for the binary with -o");
  // A report has standard output, and may be all that is wanted.
  bool onlyReports = options.report != ReportFormat::None && outputPath.empty();
  options.emit = onlyReports ? Emit::Binary : emit;
  FailureOr<Compilation> compiled = compile(module, options);
  if (failed(compiled))
    return failure();
  if (onlyReports)
    return driver.write({{"-", compiled->report}});

  const Target *target = findTarget(options.target, options.chip,
                                    [&] { return emitError(module.getLoc()); });
  std::string path = outputPath;
  if (path.empty() && emit == Emit::Binary)
    path = (driver.getInputPath() == "-"
                ? "out"
                : llvm::sys::path::stem(driver.getInputPath()))
               .str() +
           target->getFileSuffix().str();
  std::vector<runtime::OutputFile> files;
  files.push_back({path.empty() ? "-" : path, std::move(compiled->code)});
  if (emit == Emit::Binary && !runtime::isStream(path))
    files.push_back({path + ".json", compiled->manifest});
  files.push_back({"-", compiled->report});
  return driver.write(files);
}

int main(int argc, char **argv) {
  return Driver::run(argc, argv,
                     "Compiles linalg on tensors, or PCF, to GPU kernels\n",
                     compileFile);
}
