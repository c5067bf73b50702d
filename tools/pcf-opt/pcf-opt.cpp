#include "Compiler/Pipeline.h"
#include "common/Version.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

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
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
