#include "pcf-c/Compile.h"

#include "Compiler/Parse.h"
#include "Compiler/Pipeline.h"

using namespace mlir;
using namespace mlir::pcf;

struct PcfCompilation {
  std::optional<Compilation> result;
  std::string diagnostics;
};

/// `names` are in the order of the enum.
template <typename Enum>
static bool parseEnum(Enum &result, StringRef text, ArrayRef<StringRef> names) {
  const StringRef *found = llvm::find(names, text);
  if (found != names.end())
    result = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

static bool setOption(CompileOptions &options, StringRef option) {
  auto [name, value] = option.split('=');
  if (name == "emit")
    return parseEnum(options.emit, value,
                     {"pcf", "rocdl", "llvm", "asm", "binary"});
  if (name == "report")
    return parseEnum(options.report, value, {"none", "text", "json", "svg"});
  if (option == "persistent" || option == "stream-k")
    value = "chip";
  std::string *field = llvm::StringSwitch<std::string *>(name)
                           .Case("target", &options.target)
                           .Case("chip", &options.chip)
                           .Case("tile", &options.tile)
                           .Case("strategy", &options.strategy)
                           .Case("split-k", &options.splitK)
                           .Case("persistent", &options.persistent)
                           .Case("stream-k", &options.streamK)
                           .Case("variants", &options.variants)
                           .Case("config", &options.config)
                           .Case("rounding", &options.rounding)
                           .Case("function", &options.function)
                           .Case("shapes", &options.shapes)
                           .Default(nullptr);
  if (!field || value.empty())
    return false;
  *field = value;
  return true;
}

static std::optional<Compilation> compileSource(StringRef source,
                                                ArrayRef<const char *> words,
                                                raw_ostream &log) {
  CompileOptions options;
  for (const char *word : words)
    if (!setOption(options, word)) {
      log << "error: '" << word
          << "' is no option; write one of pcf-compile's without its dashes, "
             "as in target=gfx942\n";
      return std::nullopt;
    }
  MLIRContext context(makeRegistry(), MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler(sources, &context, log);
  OwningOpRef<ModuleOp> module =
      parseProgram(llvm::MemoryBuffer::getMemBufferCopy(source, "<source>"),
                   sources, &context);
  if (!module)
    return std::nullopt;
  return compile(*module, options);
}

PcfCompilation *pcfCompile(const void *source, size_t sourceBytes,
                           const char *const *options, size_t optionCount) {
  auto *compilation = new PcfCompilation;
  llvm::raw_string_ostream log(compilation->diagnostics);
  runWithDeepStack([&] {
    compilation->result =
        compileSource({static_cast<const char *>(source), sourceBytes},
                      {options, optionCount}, log);
  });
  return compilation;
}

void pcfFreeCompilation(PcfCompilation *compilation) { delete compilation; }

bool pcfHasSucceeded(const PcfCompilation *compilation) {
  return compilation->result.has_value();
}

static PcfBytes wrap(const std::string &text) {
  return {text.c_str(), text.size()};
}

static PcfBytes get(const PcfCompilation *compilation,
                    std::string Compilation::*part) {
  return compilation->result ? wrap(*compilation->result.*part)
                             : PcfBytes{"", 0};
}

PcfBytes pcfGetDiagnostics(const PcfCompilation *compilation) {
  return wrap(compilation->diagnostics);
}

PcfBytes pcfGetCode(const PcfCompilation *compilation) {
  return get(compilation, &Compilation::code);
}

PcfBytes pcfGetManifest(const PcfCompilation *compilation) {
  return get(compilation, &Compilation::manifest);
}

PcfBytes pcfGetReport(const PcfCompilation *compilation) {
  return get(compilation, &Compilation::report);
}
