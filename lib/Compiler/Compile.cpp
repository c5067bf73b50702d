#include "Compiler/Report.h"
#include "Conversion/Conversion.h"

#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Copies the IR as tiling and distribution get it.
struct PlanKeeper final : PassInstrumentation {
  explicit PlanKeeper(Compiled &result) : result(result) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (pass->getArgument() == "pcf-tile" && !result.untiled)
      result.untiled = cast<ModuleOp>(op->clone());
    if (pass->getArgument() == "pcf-distribute-and-promote")
      result.planned = cast<ModuleOp>(op->clone());
  }

  Compiled &result;
};
} // namespace

static FailureOr<Compiled> compileOnce(ModuleOp input,
                                       const CompileOptions &options,
                                       const Target &target,
                                       const Attempt &attempt) {
  Compiled result{input.clone()};
  PassManager passes(input.getContext());
  for (Stage stage : llvm::enum_seq_inclusive(
           Stage::Form, std::min(getLastStage(options.emit), Stage::Lower),
           llvm::force_iteration_on_noniterable_enum))
    addStage(passes, stage, options, attempt);
  if (options.report != ReportFormat::None)
    passes.addInstrumentation(std::make_unique<PlanKeeper>(result));
  if ((options.configure && failed(options.configure(passes))) ||
      failed(passes.run(*result.module)))
    return failure();
  if (options.emit == Emit::Pcf)
    return result;

  auto manifest = readManifest(*result.module, options.target);
  if (failed(manifest))
    return failure();
  result.manifest = std::move(*manifest);
  if (options.emit == Emit::Rocdl)
    return result;
  FailureOr<Code> code =
      target.serialize(getKernelModule(*result.module), CodeFormat::Binary);
  if (failed(code))
    return failure();
  result.code = std::move(*code);
  result.manifest.checksum = runtime::computeChecksum(result.code.bytes);
  return result;
}

static void warnOfSpills(const Compiled &compiled) {
  gpu::GPUModuleOp kernels = getKernelModule(*compiled.module);
  if (!kernels)
    return;
  for (auto kernel : kernels.getOps<FunctionOpInterface>())
    if (int64_t spills = compiled.code.usage.lookup(kernel.getName()).spills)
      emitWarning(kernel.getLoc())
          << "kernel " << kernel.getName() << " spills " << spills
          << " registers; give it a smaller tile or more waves, or leave its "
             "plan to the planner";
}

FailureOr<Compiled> pcf::runPipeline(ModuleOp input,
                                     const CompileOptions &options,
                                     unsigned alternative) {
  constexpr int kMaxAttempts = 4;
  const Target *target = findTarget(options.target, options.chip,
                                    [&] { return emitError(input.getLoc()); });
  if (!target)
    return failure();
  Attempt choice{.alternative = alternative};
  SmallVector<std::string> &fallbacks = choice.fallbacks;
  FailureOr<Compiled> result = compileOnce(input, options, *target, choice);
  for (int attempt = 1;
       succeeded(result) && options.tile.empty() && attempt < kMaxAttempts;
       ++attempt) {
    size_t before = fallbacks.size();
    for (const auto &[name, usage] : result->code.usage)
      if (usage.spills)
        fallbacks.push_back(name.str());
    if (fallbacks.size() == before)
      break;
    // Each warning has been given once already. Other threads have their own.
    ScopedDiagnosticHandler quiet(
        input.getContext(),
        [thread = llvm::get_threadid()](Diagnostic &diagnostic) {
          return success(diagnostic.getSeverity() !=
                             DiagnosticSeverity::Error &&
                         llvm::get_threadid() == thread);
        });
    std::string previous = std::move(result->code.bytes);
    result = compileOnce(input, options, *target, choice);
    if (succeeded(result) && result->code.bytes == previous)
      break;
  }
  if (succeeded(result))
    warnOfSpills(*result);
  if (failed(result) ||
      (options.emit != Emit::Llvm && options.emit != Emit::Asm))
    return result;
  FailureOr<Code> text = target->serialize(
      getKernelModule(*result->module),
      options.emit == Emit::Llvm ? CodeFormat::LLVM : CodeFormat::Assembly);
  if (failed(text))
    return failure();
  result->code.bytes = std::move(text->bytes);
  return result;
}

FailureOr<Compilation> pcf::compile(ModuleOp module,
                                    const CompileOptions &options) {
  Compilation result;
  FailureOr<Compiled> compiled;
  // Only a binary tells the registers that a report needs.
  CompileOptions toBinary = options;
  toBinary.emit = Emit::Binary;
  if (options.report != ReportFormat::None) {
    compiled = runPipeline(module, toBinary);
    if (failed(compiled))
      return failure();
    FailureOr<Report> report = Report::build(*compiled, options);
    if (failed(report))
      return failure();
    llvm::raw_string_ostream stream(result.report);
    report->print(stream, options.report);
  }
  if (failed(compiled) || options.emit != Emit::Binary)
    compiled = runPipeline(module, options);
  if (failed(compiled))
    return failure();

  result.code = std::move(compiled->code.bytes);
  if (options.emit != Emit::Pcf)
    result.manifest = compiled->manifest.toJson();
  if (options.emit == Emit::Pcf || options.emit == Emit::Rocdl) {
    // Maps read better in place, and values under the names that they were
    // given.
    llvm::raw_string_ostream stream(result.code);
    compiled->module->print(
        stream, OpPrintingFlags().useLocalScope().printNameLocAsPrefix());
    stream << '\n';
  }
  return result;
}
