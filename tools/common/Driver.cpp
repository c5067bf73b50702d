#include "common/Driver.h"

#include "Compiler/Report.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Support/thread.h"

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

constexpr uint64_t kMaxFileBytes = uint64_t{2} << 30;
constexpr int64_t kMaxNesting = 256;
/// MLIR recurses along long chains of expressions too.
constexpr unsigned kStackBytes = 1U << 30;

cl::OptionCategory &pcf::getOptionCategory() {
  static cl::OptionCategory category("Options");
  return category;
}

static cl::opt<std::string> inputPath(cl::Positional, cl::Required,
                                      cl::desc("FILE|-"),
                                      cl::cat(getOptionCategory()));
static cl::opt<std::string>
    target("target", cl::desc("gfx90a, gfx942 (the default) or gfx950"),
           cl::init(CompileOptions().target), cl::cat(getOptionCategory()));
static cl::opt<std::string>
    chip("chip",
         cl::desc("The chip to plan for: mi250x, mi300x, mi325x or mi355x"),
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
static cl::opt<std::string> persistent(
    "persistent", cl::ValueOptional,
    cl::desc("Stride over the tiles with a grid the size of the chip, with so "
             "many workgroups, or never (off)"),
    cl::value_desc("WORKGROUPS"), cl::cat(getOptionCategory()));
static cl::opt<std::string>
    config("config", cl::desc("Plans to use: a report, or configs from one"),
           cl::value_desc("FILE"), cl::cat(getOptionCategory()));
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

Driver::Driver()
    : context(makeRegistry(), MLIRContext::Threading::DISABLED),
      diagnostics(sources, &context) {
  context.printOpOnDiagnostic(false);
}

int Driver::run(int argc, char **argv, StringRef overview,
                function_ref<LogicalResult(Driver &, ModuleOp)> body) {
  llvm::InitLLVM init(argc, argv);
  registerAsmPrinterCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::HideUnrelatedOptions(getOptionCategory());
  cl::SetVersionPrinter([](raw_ostream &out) {
    out << "pcf-mlir " PCF_VERSION ", with LLVM " LLVM_VERSION_STRING "\n";
  });
  cl::ParseCommandLineOptions(argc, argv, overview);
  for (cl::opt<std::string> *option : {&tile, &strategy, &splitK, &config})
    if (option->getNumOccurrences() && option->empty())
      return failed(reportError("--" + option->ArgStr +
                                " is empty; give it a value, or leave it out"));

  LogicalResult result = failure();
  llvm::thread(std::optional(kStackBytes), [&] {
    Driver driver;
    if (OwningOpRef<ModuleOp> module = driver.parse(inputPath))
      result = body(driver, *module);
  }).join();
  return failed(result);
}

StringRef Driver::getInputPath() const { return inputPath; }

std::string Driver::getFunctionName() const { return functionName; }

std::string Driver::getShapes() const { return shapes; }

CompileOptions Driver::getOptions() const {
  return {target,
          chip,
          tile,
          strategy,
          splitK,
          persistent.getNumOccurrences() && persistent.empty()
              ? "chip"
              : persistent.getValue(),
          config,
          Emit::Binary,
          reportFormat != ReportFormat::None,
          [](PassManager &passes) {
            applyDefaultTimingPassManagerCLOptions(passes);
            return applyPassManagerCLOptions(passes);
          }};
}

FailureOr<std::string> Driver::makeReport(const Compiled &compiled,
                                          const std::string &sizes) const {
  std::string text;
  if (reportFormat == ReportFormat::None)
    return text;
  FailureOr<Report> report =
      Report::build(compiled, getOptions(), functionName, sizes);
  if (failed(report))
    return failure();
  llvm::raw_string_ostream stream(text);
  report->print(stream, reportFormat);
  return text;
}

/// Where brackets first nest too deeply for a recursive parser, or null.
static const char *findDeepNesting(StringRef text) {
  int64_t depth = 0;
  while (!text.empty()) {
    if (text.starts_with("//")) {
      text = text.drop_until([](char letter) { return letter == '\n'; });
    } else if (text.consume_front("\"")) {
      while (!text.empty() && !text.consume_front("\""))
        text = text.substr(text.front() == '\\' ? 2 : 1);
    } else if (!text.consume_front("->") && !text.consume_front("<=") &&
               !text.consume_front(">=")) {
      depth += StringRef("([{<").contains(text.front()) -
               StringRef(")]}>").contains(text.front());
      if (depth > kMaxNesting)
        return text.data();
      text = text.drop_front();
    }
  }
  return nullptr;
}

static bool nestsTooDeeply(Operation *op, int64_t depth = 0) {
  return depth > kMaxNesting ||
         llvm::any_of(op->getRegions(), [&](Region &region) {
           return llvm::any_of(region.getOps(), [&](Operation &nested) {
             return nestsTooDeeply(&nested, depth + 1);
           });
         });
}

OwningOpRef<ModuleOp> Driver::parse(StringRef path) {
  auto refuse = [&](const Twine &message) {
    (void)reportError(path + ": " + message);
    return nullptr;
  };
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return refuse(file.getError().message());
  if ((*file)->getBufferSize() > kMaxFileBytes)
    return refuse("the file is larger than the limit of 2 GiB; pass weights as "
                  "arguments");
  StringRef text = (*file)->getBuffer();
  if (text.consume_front("\xEF\xBB\xBF"))
    *file = llvm::MemoryBuffer::getMemBufferCopy(
        text, (*file)->getBufferIdentifier());
  llvm::MemoryBufferRef contents = **file;
  sources.AddNewSourceBuffer(std::move(*file), SMLoc());

  std::string tooDeep = "the input nests deeper than the limit of " +
                        std::to_string(kMaxNesting) + "; flatten it";
  if (const char *place = isBytecode(contents)
                              ? nullptr
                              : findDeepNesting(contents.getBuffer())) {
    auto [line, column] =
        sources.getLineAndColumn(SMLoc::getFromPointer(place));
    (void)reportError(path + ":" + Twine(line) + ":" + Twine(column) + ": " +
                      tooDeep);
    return nullptr;
  }
  llvm::SourceMgr single;
  single.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(contents),
                            SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
      single, ParserConfig(&context, /*verifyAfterParse=*/false));
  if (module && nestsTooDeeply(*module))
    return refuse(tooDeep);
  return module && succeeded(verify(*module)) ? std::move(module) : nullptr;
}

LogicalResult pcf::writeFiles(ArrayRef<OutputFile> files) {
  namespace fs = llvm::sys::fs;
  auto write = [](llvm::raw_fd_ostream &&stream, StringRef contents) {
    stream << contents;
    stream.flush();
    std::error_code error = stream.error();
    stream.clear_error();
    return error;
  };
  SmallVector<std::pair<fs::TempFile, StringRef>> written;
  std::error_code error;
  StringRef path;
  for (const OutputFile &file : files) {
    path = file.path;
    if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
      llvm::raw_fd_ostream stream(path, error);
      error = error ? error : write(std::move(stream), file.contents);
    } else if (llvm::Expected<fs::TempFile> temporary =
                   fs::TempFile::create(path + ".tmp%%%%%%")) {
      error = write(llvm::raw_fd_ostream(temporary->FD, /*shouldClose=*/false),
                    file.contents);
      written.emplace_back(std::move(*temporary), path);
    } else {
      error = llvm::errorToErrorCode(temporary.takeError());
    }
    if (error)
      break;
  }
  for (auto &[temporary, destination] : written) {
    if (error)
      llvm::consumeError(temporary.discard());
    else
      error = llvm::errorToErrorCode(temporary.keep(path = destination));
  }
  return error ? reportError("cannot write " + path + ": " + error.message())
               : success();
}
