// Runs the pipeline, and again with smaller plans for the kernels that spill.
// Kernels that come out of outlining as they did before are not lowered again.

#include "Analysis/Signature.h"
#include "Compiler/Pipeline.h"
#include "Conversion/Conversion.h"
#include "Target/LLVM/BackEnd.h"
#include "Target/LLVM/Globals.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <set>

using namespace mlir;
using namespace mlir::pcf;

namespace {
class Compiler {
public:
  Compiler(const CompileOptions &options, const Target &target,
           unsigned alternative)
      : options(options), target(target), attempt{.alternative = alternative},
        mayRetry(target.getResources().allocatesRegisters &&
                 options.tile.empty() && options.emit > Emit::Rocdl) {}

  FailureOr<Compiled> run(ModuleOp input);
  /// Copies what is needed later of the IR as a pass gets it.
  void keep(StringRef pass, ModuleOp module);

private:
  LogicalResult runStages(Stage first, Stage last);
  LogicalResult finish(const llvm::StringMap<std::string> &objects);
  bool addFallbacks();
  FailureOr<bool> retry();

  const CompileOptions &options;
  const Target &target;
  Attempt attempt;
  bool mayRetry;
  Compiled result;
  OwningOpRef<ModuleOp> formed;
  OwningOpRef<gpu::GPUModuleOp> outlined;
};

struct Keeper final : PassInstrumentation {
  explicit Keeper(Compiler &compiler) : compiler(compiler) {}
  void runBeforePass(Pass *pass, Operation *op) override {
    if (auto module = dyn_cast<ModuleOp>(op))
      compiler.keep(pass->getArgument(), module);
  }

  Compiler &compiler;
};
} // namespace

void Compiler::keep(StringRef pass, ModuleOp module) {
  bool reports = options.report != ReportFormat::None;
  if (pass == "pcf-plan" && mayRetry && !formed)
    formed = module.clone();
  if (pass == "pcf-tile" && (mayRetry || reports) && result.signatures.empty())
    module.walk([&](pcf_gpu::KernelOp kernel) {
      result.signatures[kernel.getName()] = getSignature(kernel);
    });
  if (pass == "pcf-tile" && reports && !result.untiled)
    result.untiled = module.clone();
  if (pass == "pcf-distribute-and-promote" && reports)
    result.planned = module.clone();
  if (pass == "pcf-assign-workers" && mayRetry && !outlined)
    outlined = getKernelModule(module).clone();
}

LogicalResult Compiler::runStages(Stage first, Stage last) {
  PassManager passes(result.module->getContext());
  addStages(passes, options, first, last, attempt);
  passes.addInstrumentation(std::make_unique<Keeper>(*this));
  return failure((options.configure && failed(options.configure(passes))) ||
                 failed(passes.run(*result.module)));
}

LogicalResult Compiler::finish(const llvm::StringMap<std::string> &objects) {
  if (options.emit == Emit::Pcf)
    return success();
  auto manifest = readManifest(*result.module, options.target);
  if (failed(manifest))
    return failure();
  result.manifest = std::move(*manifest);
  if (options.emit == Emit::Rocdl)
    return success();
  FailureOr<Code> code = target.serialize(getKernelModule(*result.module),
                                          CodeFormat::Binary, objects);
  if (failed(code))
    return failure();
  result.code = std::move(*code);
  result.manifest.checksum = runtime::computeChecksum(result.code.bytes);
  return success();
}

/// By signature where there is one, since another split renumbers the kernels.
bool Compiler::addFallbacks() {
  std::set<std::string> spilled;
  for (const runtime::Function &function : result.manifest.functions)
    for (const runtime::Launch &launch : function.launches)
      if (result.code.usage.lookup(launch.kernel).spills)
        spilled.insert(result.signatures.contains(launch.origin)
                           ? result.signatures[launch.origin]
                           : launch.origin);
  llvm::append_range(attempt.fallbacks, spilled);
  return !spilled.empty();
}

/// The kernels of `now` that `before` has too, if both number their constants
/// alike.
static SmallVector<gpu::GPUFuncOp> findUnchanged(gpu::GPUModuleOp before,
                                                 gpu::GPUModuleOp now) {
  if (!llvm::equal(before.getOps<memref::GlobalOp>(),
                   now.getOps<memref::GlobalOp>(), [](auto a, auto b) {
                     return a->getAttrDictionary() == b->getAttrDictionary();
                   }))
    return {};
  SymbolTable earlier(before);
  return llvm::filter_to_vector(
      now.getOps<gpu::GPUFuncOp>(), [&](gpu::GPUFuncOp kernel) {
        auto same = earlier.lookup<gpu::GPUFuncOp>(kernel.getName());
        return same && areEqualKernels(same, kernel);
      });
}

static void clearBody(gpu::GPUFuncOp kernel) {
  Block &entry = kernel.getBody().front();
  while (entry.front().getNextNode())
    entry.back().getPrevNode()->erase();
}

/// Puts the lowered kernels of these names in the place of their empty forms.
static void restoreKernels(gpu::GPUModuleOp before, gpu::GPUModuleOp now,
                           ArrayRef<std::string> names) {
  SymbolTable earlier(before), symbols(now);
  for (StringRef name : names) {
    Operation *kernel = earlier.lookup(name), *empty = symbols.lookup(name);
    for (Operation *used : getUsedSymbols(kernel, earlier))
      if (!symbols.lookup(SymbolTable::getSymbolName(used)))
        symbols.insert(used->clone(), empty->getIterator());
    kernel->moveBefore(empty);
    symbols.erase(empty);
  }
}

/// Says whether any kernel has changed.
FailureOr<bool> Compiler::retry() {
  WarningMute mute(formed->getContext());
  Compiled previous = std::exchange(result, {formed->clone()});
  if (failed(runStages(Stage::Plan, Stage::Outline)))
    return failure();
  gpu::GPUModuleOp kernels = getKernelModule(*result.module);
  SmallVector<gpu::GPUFuncOp> unchanged = findUnchanged(*outlined, kernels);
  if (unchanged.size() == llvm::range_size(kernels.getOps<gpu::GPUFuncOp>())) {
    result = std::move(previous);
    return false;
  }
  std::string().swap(previous.code.bytes);
  outlined = kernels.clone();
  SmallVector<std::string> names;
  llvm::StringMap<std::string> objects;
  for (gpu::GPUFuncOp kernel : unchanged) {
    objects[names.emplace_back(kernel.getName())] =
        previous.code.objects.lookup(kernel.getName());
    clearBody(kernel);
  }
  if (failed(runStages(Stage::Lower, Stage::Lower)))
    return failure();
  restoreKernels(getKernelModule(*previous.module), kernels, names);
  if (failed(finish(objects)))
    return failure();
  return true;
}

FailureOr<Compiled> Compiler::run(ModuleOp input) {
  constexpr int kMaxRetries = 3;
  result.module = input.clone();
  if (failed(runStages(Stage::Form,
                       std::min(getLastStage(options.emit), Stage::Lower))) ||
      failed(finish({})))
    return failure();
  for (int count = 0; mayRetry && count < kMaxRetries && addFallbacks();
       ++count) {
    FailureOr<bool> hasChanged = retry();
    if (failed(hasChanged))
      return failure();
    if (!*hasChanged)
      break;
  }
  if (gpu::GPUModuleOp kernels = getKernelModule(*result.module))
    warnOfSpills(kernels, result.code);
  if (options.emit == Emit::Llvm || options.emit == Emit::Asm) {
    FailureOr<Code> text = target.serialize(
        getKernelModule(*result.module),
        options.emit == Emit::Llvm ? CodeFormat::LLVM : CodeFormat::Assembly,
        {});
    if (failed(text))
      return failure();
    result.code.bytes = std::move(text->bytes);
  }
  return std::move(result);
}

FailureOr<Compiled> pcf::runPipeline(ModuleOp input,
                                     const CompileOptions &options,
                                     unsigned alternative) {
  const Target *target = findTarget(options.target, options.chip,
                                    [&] { return emitError(input.getLoc()); });
  if (!target)
    return failure();
  return Compiler(options, *target, alternative).run(input);
}
