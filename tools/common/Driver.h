// What pcf-compile and pcf-run share: options, input and output.

#ifndef PCF_TOOLS_COMMON_DRIVER_H
#define PCF_TOOLS_COMMON_DRIVER_H

#include "Compiler/Pipeline.h"
#include "Runtime/Files.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::pcf {

/// The options that `--help` shows.
llvm::cl::OptionCategory &getOptionCategory();

/// Reports an error that has no place in the input.
LogicalResult reportError(const Twine &message);

class Driver {
public:
  /// Parses the command line, runs `body` on the input, and gives the exit
  /// status.
  static int run(int argc, char **argv, StringRef overview,
                 function_ref<LogicalResult(Driver &, ModuleOp)> body);

  /// Null after an error.
  OwningOpRef<ModuleOp> parse(StringRef path);
  CompileOptions getOptions() const;
  StringRef getInputPath() const;
  /// Has no output replace these files either.
  void protect(ArrayRef<std::string> paths) {
    llvm::append_range(inputs, paths);
  }
  /// Replaces the files, or reports why it cannot.
  LogicalResult write(const std::vector<runtime::OutputFile> &files) const;

private:
  Driver();

  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics;
  /// The programs and the config, which no output may replace.
  std::vector<std::string> inputs;
};

LogicalResult makeFolder(const std::string &path);

} // namespace mlir::pcf

#endif // PCF_TOOLS_COMMON_DRIVER_H
