#include "Compiler/Report.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Compiles a copy, since only the back end knows the registers.
struct ReportPass final : PassWrapper<ReportPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReportPass)

  explicit ReportPass(const CompileOptions &given)
      : options(given), format(given.report) {
    options.emit = Emit::Binary;
    options.report = ReportFormat::Text;
  }

  StringRef getArgument() const override { return "pcf-report"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes;
    buildPipeline(passes, options);
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    FailureOr<Compiled> compiled = pcf::runPipeline(getOperation(), options);
    if (failed(compiled))
      return signalPassFailure();
    FailureOr<Report> report = Report::build(*compiled, options);
    if (failed(report))
      return signalPassFailure();
    report->print(llvm::outs(), format);
    if (format == ReportFormat::None)
      for (const KernelReport &kernel : report->kernels)
        emitRemark(kernel.loc, describe(kernel));
    markAllAnalysesPreserved();
  }

  CompileOptions options;
  ReportFormat format;
};
} // namespace

std::unique_ptr<Pass> pcf::createReportPass(const CompileOptions &options) {
  return std::make_unique<ReportPass>(options);
}
