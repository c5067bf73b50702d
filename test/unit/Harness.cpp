#include "Harness.h"

#include "Compiler/Report.h"
#include "Conversion/Conversion.h"

#include "Emulator/Checker.h"
#include "Emulator/Reference.h"
#include "mlir/Dialect/Transform/Transforms/Passes.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using test::Harness;

Harness::Harness()
    : context(makeRegistry(), MLIRContext::Threading::DISABLED),
      handler(&context, [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
          llvm::raw_string_ostream(errors)
              << diagnostic.getLocation() << ": " << diagnostic << '\n';
      }) {}

OwningOpRef<ModuleOp> Harness::parse(StringRef text) {
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(text, &context, "program");
  Operation *script =
      module ? module->lookupSymbol("__transform_main") : nullptr;
  if (!script)
    return module;
  PassManager passes(&context);
  passes.addPass(transform::createInterpreterPass());
  if (failed(passes.run(*module)))
    return nullptr;
  script->erase();
  return module;
}

static void fillWithAllBits(const runtime::Array &array) {
  for (size_t bits : llvm::seq(array.getCount()))
    std::memcpy(array.at(bits), &bits, array.getType().bytes);
}

runtime::Array Harness::referOnAllBits(StringRef text) {
  OwningOpRef<ModuleOp> module = parse(text);
  auto codes =
      runtime::Array::allocate(*runtime::ElementType::find("i16"), {1 << 16});
  fillWithAllBits(*codes);
  auto results = module ? emulator::runReference(*module, "main", {&*codes, 1})
                        : FailureOr<std::vector<runtime::Array>>();
  if (failed(results))
    llvm::reportFatalInternalError(StringRef(errors));
  return std::move(results->front());
}

runtime::Array Harness::runOnAllBits(StringRef text,
                                     const CompileOptions &options) {
  OwningOpRef<ModuleOp> module = parse(text);
  FailureOr<Compiled> compiled =
      module ? runPipeline(*module, options) : FailureOr<Compiled>();
  if (failed(compiled))
    llvm::reportFatalInternalError(StringRef(errors));
  const runtime::Function &function = compiled->manifest.functions.front();
  auto arguments = runtime::makeRandomArguments(function, {});
  fillWithAllBits(arguments->front());
  auto call = runtime::Call::bind(function, std::move(*arguments));
  if (auto counters =
          emulator::run(getKernelModule(*compiled->module), *call, {});
      !counters)
    llvm::reportFatalInternalError(StringRef(counters.error().message));
  return std::move(call->arrays[function.countArguments()]);
}

std::string Harness::check(ModuleOp module, const RandomProgram &program) {
  CompileOptions options = program.options;
  options.report = ReportFormat::Json;
  options.shapes = program.shapes;
  // Only a binary for NVIDIA would need CUDA.
  if (options.target == "sm_90")
    options.emit = Emit::Rocdl;
  FailureOr<Compiled> compiled = runPipeline(module, options);
  if (failed(compiled))
    return "compiling failed: " + takeErrors();
  const runtime::Function &function = compiled->manifest.functions.front();
  auto arguments = runtime::makeRandomArguments(
      function, {.shapes = program.shapes,
                 .seed = 1,
                 .indexing = emulator::findIndexingArguments(
                     module.lookupSymbol<func::FuncOp>(function.name))});
  auto call = arguments ? runtime::Call::bind(function, std::move(*arguments))
                        : arguments.error();
  auto checker = call ? emulator::Checker::prepare(*call) : call.error();
  auto counters =
      checker ? emulator::run(getKernelModule(*compiled->module), *call, {})
              : checker.error();
  if (!counters)
    return counters.error().message;
  auto verdict = checker->check(module, *call);
  if (!verdict)
    return verdict.error().message.empty()
               ? "the reference failed: " + takeErrors()
               : verdict.error().message;

  FailureOr<Report> report = Report::build(*compiled, options);
  if (failed(report))
    return "the report failed: " + takeErrors();
  if (!program.strategy.empty())
    return llvm::any_of(report->kernels,
                        [&](const KernelReport &kernel) {
                          return kernel.getStrategy() == program.strategy;
                        })
               ? ""
               : "no kernel has the strategy " + program.strategy;

  if (program.isExact && !verdict->isAsWritten)
    return "it is near the program in f64, but not what the program gives";
  double issued = 0;
  for (const KernelReport &kernel : report->kernels)
    issued += kernel.counts ? kernel.counts->issuedMatrixFlops : NAN;
  if (issued != static_cast<double>(counters->matrixFlops))
    return llvm::formatv("the report has {0} matrix FLOPs, but {1} ran", issued,
                         counters->matrixFlops);
  return {};
}
