#include "Compiler/Report.h"

using namespace mlir;
using namespace mlir::pcf;

static bool hasResources(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return op->getAttrDictionary().walk(
            [](DenseResourceElementsAttr) { return WalkResult::interrupt(); });
      })
      .wasInterrupted();
}

FailureOr<Compilation> pcf::compile(ModuleOp module,
                                    const CompileOptions &options) {
  Compilation result;
  // Only a binary tells the registers that a report needs.
  CompileOptions first = options;
  if (options.report != ReportFormat::None)
    first.emit = Emit::Binary;
  FailureOr<Compiled> compiled = runPipeline(module, first);
  if (succeeded(compiled) && options.report != ReportFormat::None) {
    FailureOr<Report> report = Report::build(*compiled, options);
    if (failed(report))
      return failure();
    llvm::raw_string_ostream stream(result.report);
    report->print(stream, options.report);
  }
  if (succeeded(compiled) && first.emit != options.emit) {
    WarningMute mute(module.getContext());
    compiled = runPipeline(module, options);
  }
  if (failed(compiled))
    return failure();

  result.code = std::move(compiled->code.bytes);
  if (options.emit != Emit::Pcf)
    result.manifest = compiled->manifest.toJson();
  if (options.emit == Emit::Pcf || options.emit == Emit::Rocdl) {
    // Maps read better in place, and values under the names that they were
    // given. But only a whole file has the data of its resources.
    llvm::raw_string_ostream stream(result.code);
    compiled->module->print(stream,
                            OpPrintingFlags()
                                .useLocalScope(!hasResources(*compiled->module))
                                .printNameLocAsPrefix());
    stream << '\n';
  }
  return result;
}
