#include "common/Driver.h"

#include "Compiler/Parse.h"
#include "common/Version.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

cl::OptionCategory &pcf::getOptionCategory() {
  static cl::OptionCategory category("Options");
  return category;
}

static cl::opt<std::string> inputPath(cl::Positional, cl::Required,
                                      cl::desc("FILE|-"),
                                      cl::cat(getOptionCategory()));
static cl::opt<std::string>
    target("target", cl::desc("gfx90a, gfx942 (the default), gfx950 or sm_90"),
           cl::init(CompileOptions().target), cl::cat(getOptionCategory()));
static cl::opt<std::string> chip(
    "chip",
    cl::desc("The chip to plan for: mi250x, mi300x, mi325x, mi355x or h100"),
    cl::cat(getOptionCategory()));
static cl::opt<std::string> tile("tile",
                                 cl::desc("The workgroup tile and K step"),
                                 cl::value_desc("MxNxK"),
                                 cl::cat(getOptionCategory()));
static cl::opt<std::string> strategy(
    "strategy",
    cl::desc("The strategy of contractions: matrix, reduce or parallel"),
    cl::cat(getOptionCategory()));
static cl::opt<std::string>
    splitK("split-k", cl::desc("How many workgroups share the K of each tile"),
           cl::value_desc("N"), cl::cat(getOptionCategory()));
static cl::opt<std::string>
    persistent("persistent", cl::ValueOptional,
               cl::desc("Stride over the tiles with a grid the size of the "
                        "chip, with so many workgroups, or never (off)"),
               cl::value_desc("WORKGROUPS"), cl::cat(getOptionCategory()));
static cl::opt<std::string> streamK(
    "stream-k", cl::ValueOptional,
    cl::desc("Share the K steps of left-over tiles among the workgroups that "
             "fill the chip, among so many, or never (off)"),
    cl::value_desc("WORKGROUPS"), cl::cat(getOptionCategory()));
static cl::opt<std::string>
    variants("variants",
             cl::desc("The most plans for one kernel with dynamic sizes"),
             cl::value_desc("N"), cl::cat(getOptionCategory()));
static cl::opt<std::string>
    config("config", cl::desc("Plans to use: a report, or configs from one"),
           cl::value_desc("FILE"), cl::cat(getOptionCategory()));
static cl::opt<std::string> rounding(
    "rounding",
    cl::desc("relaxed (the default), or as-written to round after every op"),
    cl::cat(getOptionCategory()));
static cl::opt<ReportFormat> reportFormat(
    "report", cl::desc("Print what each kernel does, and what bounds it"),
    cl::init(ReportFormat::None), cl::cat(getOptionCategory()),
    cl::values(clEnumValN(ReportFormat::Text, "text", "A table"),
               clEnumValN(ReportFormat::Json, "json", "For programs"),
               clEnumValN(ReportFormat::Svg, "svg", "The roofline")));
static cl::opt<std::string> functionName(
    "function",
    cl::desc(
        "The function to run or to size: @main, or the only one, by default"),
    cl::value_desc("NAME"), cl::cat(getOptionCategory()));
static cl::opt<std::string>
    shapes("shapes",
           cl::desc("The sizes of the arguments, as in \"70x37 37x50 -\""),
           cl::cat(getOptionCategory()));

LogicalResult pcf::reportError(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return failure();
}

static LogicalResult flushOutput() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  return error ? reportError("cannot write standard output: " + error.message())
               : success();
}

Driver::Driver()
    : context(makeRegistry()), diagnostics(sources, &context), inputs{config} {
  context.printOpOnDiagnostic(false);
}

int Driver::run(int argc, char **argv, StringRef overview,
                function_ref<LogicalResult(Driver &, ModuleOp)> body) {
  llvm::InitLLVM init(argc, argv);
  // A file that grows too large is then an error like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  // Upstream's flags name passes, and its reproducers print them.
  registerPasses();
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::HideUnrelatedOptions(getOptionCategory());
  cl::SetVersionPrinter(printVersion);
  cl::ParseCommandLineOptions(argc, argv, overview);
  for (cl::opt<std::string> *option :
       {&tile, &strategy, &splitK, &config, &rounding, &variants})
    if (option->getNumOccurrences() && option->empty())
      return failed(reportError("--" + option->ArgStr +
                                " is empty; give it a value, or leave it out"));

  // HIP's compiler may share LLVM with us. It resets all options that it finds,
  // and parses a command line of its own.
  inputPath.removeArgument();
  for (cl::Option *option :
       llvm::to_vector(llvm::make_second_range(cl::getRegisteredOptions())))
    if (llvm::is_contained(option->Categories, &getOptionCategory()))
      option->removeArgument();

  LogicalResult result = failure();
  runWithDeepStack([&] {
    Driver driver;
    if (OwningOpRef<ModuleOp> module = driver.parse(inputPath))
      result = body(driver, *module);
  });
  return failed(flushOutput()) || failed(result);
}

StringRef Driver::getInputPath() const { return inputPath; }

static LogicalResult applyPassFlags(PassManager &passes) {
  applyDefaultTimingPassManagerCLOptions(passes);
  // Some flags ask for one thread, which is all that our passes use.
  MLIRContext *context = passes.getContext();
  bool hasThreads = context->isMultithreadingEnabled();
  context->disableMultithreading();
  LogicalResult applied = applyPassManagerCLOptions(passes);
  context->enableMultithreading(hasThreads);
  return applied;
}

CompileOptions Driver::getOptions() const {
  auto orChip = [](const cl::opt<std::string> &option) {
    return option.getNumOccurrences() && option.empty() ? "chip"
                                                        : option.getValue();
  };
  return {.target = target,
          .chip = chip,
          .tile = tile,
          .strategy = strategy,
          .splitK = splitK,
          .persistent = orChip(persistent),
          .config = config,
          .report = reportFormat,
          .function = functionName,
          .shapes = shapes,
          .configure = applyPassFlags,
          .rounding = rounding,
          .streamK = orChip(streamK),
          .variants = variants};
}

OwningOpRef<ModuleOp> Driver::parse(StringRef path) {
  inputs.push_back(path.str());
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (file)
    return parseProgram(std::move(*file), sources, &context);
  (void)reportError(path + ": " + file.getError().message());
  return nullptr;
}

LogicalResult pcf::makeFolder(const std::string &path) {
  std::error_code error = llvm::sys::fs::create_directories(path);
  return error ? reportError("cannot make the folder " + path + ": " +
                             error.message())
               : success();
}

LogicalResult
Driver::write(const std::vector<runtime::OutputFile> &files) const {
  if (failed(flushOutput()))
    return failure();
  std::optional<runtime::Error> error = runtime::writeFiles(files, inputs);
  return error ? reportError(error->message) : success();
}
