#include "common/Driver.h"

#include "llvm/Support/FileSystem.h"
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
  FailureOr<Compiled> compiled;
  FailureOr<std::string> report = std::string();
  if (options.keepsPlans) {
    compiled = compile(module, options);
    if (failed(compiled))
      return failure();
    report = driver.makeReport(*compiled, driver.getShapes());
    if (failed(report))
      return failure();
    // The report has standard output, and may be all that is wanted.
    if (outputPath.empty())
      return writeFiles({{"-", *report}});
  }
  if (failed(compiled) || emit != Emit::Binary) {
    options.emit = emit;
    compiled = compile(module, options);
    if (failed(compiled))
      return failure();
  }

  SmallVector<OutputFile> files{
      {outputPath.empty() ? "-" : outputPath.getValue(), compiled->code.bytes}};
  std::string &path = files.front().path;
  if (emit == Emit::Pcf || emit == Emit::Rocdl) {
    // Maps read better in place, and values under the names that they were
    // given.
    llvm::raw_string_ostream stream(files.front().contents);
    compiled->module->print(
        stream, OpPrintingFlags().useLocalScope().printNameLocAsPrefix());
    stream << '\n';
  } else if (emit == Emit::Binary) {
    if (outputPath.empty())
      path = (driver.getInputPath() == "-"
                  ? "out"
                  : llvm::sys::path::stem(driver.getInputPath()))
                 .str() +
             ".hsaco";
    if (path != "-" &&
        (!llvm::sys::fs::exists(path) || llvm::sys::fs::is_regular_file(path)))
      files.push_back({path + ".json", compiled->manifest.toJson()});
  }
  files.push_back({"-", *report});
  return writeFiles(files);
}

int main(int argc, char **argv) {
  return Driver::run(argc, argv,
                     "Compiles linalg on tensors, or PCF, to GPU kernels\n",
                     compileFile);
}
