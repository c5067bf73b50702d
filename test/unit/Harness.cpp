#include "Harness.h"

#include "Conversion/Conversion.h"

#include "mlir/Dialect/Transform/Transforms/Passes.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::pcf;
using test::Harness;

static DialectRegistry makeRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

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

std::string Harness::check(ModuleOp program, const CompileOptions &options,
                           const std::string &shapes) {
  FailureOr<Compiled> compiled = compile(program, options);
  if (failed(compiled))
    return "compiling failed: " + takeErrors();
  const runtime::Function &function = compiled->manifest.functions.front();
  auto arguments = runtime::makeRandomArguments(function, shapes, /*seed=*/1,
                                                /*fullPrecision=*/false);
  auto call = arguments ? runtime::Call::bind(function, std::move(*arguments))
                        : arguments.error();
  auto counters =
      call ? emulator::run(getKernelModule(*compiled->module), *call, {})
           : call.error();
  if (!counters)
    return counters.error().message;
  auto expected =
      emulator::runReference(program, function.name, call->getArguments());
  if (failed(expected))
    return "the reference failed: " + takeErrors();
  for (auto [got, want] : llvm::zip_equal(call->getOutputs(), *expected))
    if (std::optional<std::string> mismatch = got.findMismatch(want))
      return *mismatch;
  return {};
}
