// What pcf-compile and pcf-run share: options, input and output.

#ifndef PCF_TOOLS_COMMON_DRIVER_H
#define PCF_TOOLS_COMMON_DRIVER_H

#include "Compiler/Compiler.h"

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
  std::string getFunctionName() const;
  std::string getShapes() const;
  /// The report that was asked for, if any, of a binary.
  FailureOr<std::string> makeReport(const Compiled &compiled,
                                    const std::string &sizes) const;

private:
  Driver();

  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics;
};

struct OutputFile {
  std::string path, contents;
};

/// Replaces the files, unless writing any of them fails. `-` is standard
/// output.
LogicalResult writeFiles(ArrayRef<OutputFile> files);

} // namespace mlir::pcf

#endif // PCF_TOOLS_COMMON_DRIVER_H
