#include "Compiler/Report.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Compiles a copy, since only the back end knows the registers.
struct ReportPass final : PassWrapper<ReportPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReportPass)

  ReportPass(CompileOptions options, ReportFormat format, StringRef function,
             StringRef shapes)
      : options(std::move(options)), format(format), function(function),
        shapes(shapes) {
    this->options.keepsPlans = true;
  }

  StringRef getArgument() const override { return "pcf-report"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes;
    buildPipeline(passes, options);
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    FailureOr<Compiled> compiled = compile(getOperation(), options);
    if (failed(compiled))
      return signalPassFailure();
    FailureOr<Report> report =
        Report::build(*compiled, options, function, shapes);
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
  std::string function, shapes;
};
} // namespace

std::unique_ptr<Pass> pcf::createReportPass(const CompileOptions &options,
                                            ReportFormat format,
                                            StringRef function,
                                            StringRef shapes) {
  return std::make_unique<ReportPass>(options, format, function, shapes);
}
