#include "Compiler/Parse.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/thread.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr uint64_t kMaxFileBytes = uint64_t{2} << 30;
constexpr int64_t kMaxNesting = 256;
constexpr llvm::StringLiteral kTooDeep =
    "the input nests deeper than the limit of 256; flatten it";
/// MLIR recurses along long chains of expressions too.
constexpr unsigned kStackBytes = 1U << 30;

void pcf::runWithDeepStack(function_ref<void()> body) {
  llvm::thread(std::optional(kStackBytes), body).join();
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

std::optional<std::string> pcf::checkNesting(llvm::MemoryBufferRef file) {
  const char *place =
      isBytecode(file) ? nullptr : findDeepNesting(file.getBuffer());
  if (!place)
    return std::nullopt;
  llvm::SourceMgr lines;
  lines.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(file), SMLoc());
  auto [line, column] = lines.getLineAndColumn(SMLoc::getFromPointer(place));
  return (file.getBufferIdentifier() + ":" + Twine(line) + ":" + Twine(column) +
          ": " + kTooDeep)
      .str();
}

static bool nestsTooDeeply(Operation *op, int64_t depth = 0) {
  return depth > kMaxNesting ||
         llvm::any_of(op->getRegions(), [&](Region &region) {
           return llvm::any_of(region.getOps(), [&](Operation &nested) {
             return nestsTooDeeply(&nested, depth + 1);
           });
         });
}

OwningOpRef<ModuleOp>
pcf::parseProgram(std::unique_ptr<llvm::MemoryBuffer> file,
                  llvm::SourceMgr &sources, MLIRContext *context) {
  std::string name = file->getBufferIdentifier().str();
  // With no line to show: such an input's lines may be of any length.
  auto refuse = [&](const Twine &message) {
    emitError(UnknownLoc::get(context)) << name << ": " << message;
    return nullptr;
  };
  if (file->getBufferSize() > kMaxFileBytes)
    return refuse("the file is larger than the limit of 2 GiB; pass weights as "
                  "arguments");
  if (StringRef text = file->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    file = llvm::MemoryBuffer::getMemBufferCopy(text, name);
  llvm::MemoryBufferRef contents = *file;
  sources.AddNewSourceBuffer(std::move(file), SMLoc());

  if (std::optional<std::string> refusal = checkNesting(contents)) {
    emitError(UnknownLoc::get(context), *refusal);
    return nullptr;
  }
  llvm::SourceMgr single;
  single.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(contents),
                            SMLoc());
  // A host's own ops may stand in the functions that we do not compile.
  context->allowUnregisteredDialects();
  ScopedDiagnosticHandler explain(context, [](Diagnostic &diagnostic) {
    if (StringRef(diagnostic.str()).contains("' not found for custom op"))
      diagnostic
          << "; the host must lower it to linalg, or keep it, in generic form, "
             "outside the functions that it marks with pcf.kernel";
    return failure();
  });
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
      single, ParserConfig(context, /*verifyAfterParse=*/false));
  if (module && nestsTooDeeply(*module))
    return refuse(kTooDeep);
  return module && succeeded(verify(*module)) ? std::move(module) : nullptr;
}
