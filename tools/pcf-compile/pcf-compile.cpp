#include "common/Driver.h"

#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

static cl::opt<std::string> outputPath(
    "o",
    cl::desc("The output. Text goes to standard output by default, and a "
             "binary to the input's name with .hsaco, in this folder"),
    cl::value_desc("OUT"), cl::cat(getOptionCategory()));
static cl::opt<Emit>
    emit("emit", cl::desc("What to write"), cl::init(Emit::Binary),
         cl::cat(getOptionCategory()),
         cl::values(clEnumValN(Emit::Pcf, "pcf", "The IR after fusion"),
                    clEnumValN(Emit::Rocdl, "rocdl", "The IR after all passes"),
                    clEnumValN(Emit::Llvm, "llvm",
                               "LLVM IR, as the back end gets it"),
                    clEnumValN(Emit::Asm, "asm", "Assembly"),
                    clEnumValN(Emit::Binary, "binary",
                               "A code object, and its manifest in OUT.json")));

static LogicalResult compileFile(Driver &driver, ModuleOp module) {
  CompileOptions options = driver.getOptions();
  // A report has standard output, and may be all that is wanted.
  bool onlyReports = options.report != ReportFormat::None && outputPath.empty();
  options.emit = onlyReports ? Emit::Binary : emit;
  FailureOr<Compilation> compiled = compile(module, options);
  if (failed(compiled))
    return failure();
  if (onlyReports)
    return write({{"-", compiled->report}});

  std::string path = outputPath;
  if (path.empty() && emit == Emit::Binary)
    path = (driver.getInputPath() == "-"
                ? "out"
                : llvm::sys::path::stem(driver.getInputPath()))
               .str() +
           ".hsaco";
  std::vector<runtime::OutputFile> files{
      {path.empty() ? "-" : path, compiled->code}};
  if (emit == Emit::Binary && !runtime::isStream(path))
    files.push_back({path + ".json", compiled->manifest});
  files.push_back({"-", compiled->report});
  return write(files);
}

int main(int argc, char **argv) {
  return Driver::run(argc, argv,
                     "Compiles linalg on tensors, or PCF, to GPU kernels\n",
                     compileFile);
}
