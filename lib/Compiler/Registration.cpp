#include "Codegen/Passes.h"
#include "Compiler/Report.h"
#include "Conversion/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace mlir::pcf;
namespace cl = llvm::cl;

void pcf::registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry.insert<PCFDialect, pcf_gpu::PCFGPUDialect>();
  registerBufferizationModels(registry);
  pcf_gpu::registerBufferizationModels(registry);
  registerTransformOps(registry);
  registerTargetDialects(registry);
}

DialectRegistry pcf::makeRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

namespace {
template <typename Self>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as upstream's base.
struct CommonOptions : PassPipelineOptions<Self> {
  using Text = typename PassPipelineOptions<Self>::template Option<std::string>;

  Text target{*this, "target", cl::desc("The target"),
              cl::init(CompileOptions().target)};
  Text chip{*this, "chip", cl::desc("The chip to plan for")};
  Text tile{*this, "tile", cl::desc("The workgroup tile and K step, as MxNxK")};
  Text strategy{*this, "strategy", cl::desc("The strategy of contractions")};
  Text splitK{*this, "split-k", cl::desc("The parts of a contraction's K")};
  Text persistent{*this, "persistent", cl::ValueOptional,
                  cl::desc("The workgroups that stride over the tiles")};
  Text streamK{*this, "stream-k", cl::ValueOptional,
               cl::desc("The workgroups that share the steps of K")};
  Text variants{*this, "variants", cl::desc("The most plans for one kernel")};
  Text config{*this, "config", cl::desc("A JSON file with configs")};
  Text rounding{*this, "rounding", cl::desc("relaxed or as-written")};
  Text function{*this, "function",
                cl::desc("The function that has the shapes")};
  Text shapes{*this, "shapes", cl::desc("The sizes that a report counts with")};

  CompileOptions get() const {
    auto orChip = [](const Text &option) {
      return option.hasValue() && option.empty() ? "chip" : option.getValue();
    };
    return {.target = target,
            .chip = chip,
            .tile = tile,
            .strategy = strategy,
            .splitK = splitK,
            .persistent = orChip(persistent),
            .config = config,
            .function = function,
            .shapes = shapes,
            .rounding = rounding,
            .streamK = orChip(streamK),
            .variants = variants};
  }
};

struct ReportOptions final : CommonOptions<ReportOptions> {};

struct PipelineOptions final : CommonOptions<PipelineOptions> {
  Option<Emit> emit{
      *this, "emit", cl::desc("Where to stop"), cl::init(Emit::Rocdl),
      cl::values(
          clEnumValN(Emit::Pcf, "pcf", "After fusion"),
          clEnumValN(Emit::Rocdl, "rocdl", "At a gpu.module of ROCDL or NVVM"),
          clEnumValN(Emit::Binary, "binary", "At a gpu.binary"))};
  Option<ReportFormat> report{
      *this, "report", cl::desc("Print a report first"),
      cl::init(ReportFormat::None),
      cl::values(clEnumValN(ReportFormat::None, "none", "No report"),
                 clEnumValN(ReportFormat::Text, "text", "A table"),
                 clEnumValN(ReportFormat::Json, "json", "For programs"),
                 clEnumValN(ReportFormat::Svg, "svg", "The roofline"))};
};
} // namespace

void pcf::registerPasses() {
  if (PassPipelineInfo::lookup("pcf-pipeline"))
    return;
  registerPCFTransformsPasses();
  registerPCFCodegenPasses();
  registerPCFConversionPasses();
  PassPipelineRegistration<ReportOptions>(
      "pcf-report", "Gives the roofline report of each kernel as a remark",
      [](OpPassManager &passes, const ReportOptions &options) {
        passes.addPass(createReportPass(options.get()));
      });
  PassPipelineRegistration<PipelineOptions>(
      "pcf-pipeline",
      "Compiles linalg on tensors, or PCF, to GPU kernels and their launches",
      [](OpPassManager &passes, const PipelineOptions &options) {
        CompileOptions all = options.get();
        all.report = options.report;
        if (all.report != ReportFormat::None)
          passes.addPass(createReportPass(all));
        buildPipeline(passes, all, Stage::Form, getLastStage(options.emit));
      });
}
