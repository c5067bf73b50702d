#include "Compiler/Parse.h"
#include "Compiler/Pipeline.h"
#include "Runtime/Files.h"
#include "common/Version.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
namespace cl = llvm::cl;

/// Leaves the options of everyday use to `--help`, and the rest to
/// `--help-hidden`. Gives a list of our passes.
static std::string shortenHelp() {
  constexpr llvm::StringLiteral kShown[] = {
      "help",
      "help-hidden",
      "list-passes",
      "mlir-pass-pipeline-crash-reproducer",
      "mlir-print-ir-after-all",
      "mlir-timing",
      "o",
      "pass-pipeline",
      "run-reproducer",
      "split-input-file",
      "verify-diagnostics",
      "version"};
  std::map<StringRef, const PassRegistryEntry *> ours;
  for (auto [name, option] : cl::getRegisteredOptions()) {
    option->setHiddenFlag(llvm::is_contained(kShown, name) ? cl::NotHidden
                                                           : cl::Hidden);
    if (name.starts_with("pcf-")) {
      const PassRegistryEntry *pass = PassInfo::lookup(name);
      ours[name] = pass ? pass : PassPipelineInfo::lookup(name);
    }
  }
  std::string text = "\nPASSES, besides upstream's; --list-passes shows all, "
                     "with their options:\n";
  for (auto [name, pass] : ours)
    text +=
        llvm::formatv("  --{0,-27} {1}\n", name, pass->getPassDescription());
  return text;
}

int main(int argc, char **argv) {
  registerAllPasses();
  pcf::registerPasses();
  DialectRegistry registry = pcf::makeRegistry();
  registerCLIOptions("pcf-opt", registry);
  std::string passes = shortenHelp();
  cl::extrahelp help(passes);
  cl::SetVersionPrinter(pcf::printVersion);
  auto [input, output] =
      parseCLIOptions(argc, argv, "Runs passes on MLIR and PCF\n");
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return failed(MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM init(argc, argv);
  std::optional<pcf::runtime::Error> error;
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!file)
    error = {input + ": " + file.getError().message()};
  else if (std::optional<std::string> refusal = pcf::checkNesting(**file))
    error = {*refusal};
  bool isDone = !error && succeeded(MlirOptMain(stream, std::move(*file),
                                                registry, config));
  llvm::outs().flush();
  // Tests read what the parts of a split file gave, though some have failed.
  if (!error && (isDone || output == "-"))
    error = pcf::runtime::writeFiles({{output, text}}, {input});
  if (error)
    llvm::WithColor::error() << error->message << '\n';
  return !isDone || error;
}
