#include "Compiler/Report.h"

#include "Analysis/Functions.h"
#include "Analysis/Reduction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Plan/Attention/PlanAttention.h"
#include "Codegen/Plan/Plan.h"
#include "Runtime/Binding.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PlanAttr;
using pcf_gpu::Strategy;

StringRef KernelReport::getStrategy() const {
  return config.plans.empty()
             ? "pcf"
             : stringifyStrategy(
                   config.plans.front().strategy.value_or(Strategy::Parallel));
}

StringRef KernelReport::getReason() const {
  return config.plans.empty() ? "it was written in PCF"
                              : config.plans.front().reason.getValue();
}

std::string KernelReport::getInstruction() const {
  return config.plans.empty() || !config.plans.front().instruction
             ? ""
             : debugString(config.plans.front().instruction);
}

/// The plan with the choices that it leaves unsaid, so that it can be fed back.
static PlanFields spellOut(linalg::LinalgOp root) {
  PlanFields plan = PlanFields::of(pcf_gpu::getPlan(root));
  auto parts = root->getAttrOfType<IntegerAttr>(pcf_gpu::kPartOfAttr);
  plan.fillFrom({.split = parts ? parts.getInt() : 1, .workgroups = 0});
  return plan;
}

static KernelConfig getConfig(pcf_gpu::KernelOp kernel, int64_t form) {
  return {kernel.getName().str(),
          llvm::map_to_vector<1>(getRoots(kernel), spellOut), form};
}

/// Configs that were given may have asked for the kernels of an earlier form.
static int64_t getForm(ModuleOp planned, const CompileOptions &options) {
  auto emitError = [&] { return mlir::emitError(planned.getLoc()); };
  FailureOr<PlanOptions> given =
      PlanOptions::parse({.config = options.config},
                         *findTarget(options.target, options.chip, emitError),
                         planned.getContext(), emitError);
  return succeeded(given) ? getForm(given->configs) : kForm;
}

SmallVector<KernelConfig, 0>
pcf::collectConfigs(ModuleOp planned, const CompileOptions &options) {
  SmallVector<KernelConfig, 0> configs;
  int64_t form = ::getForm(planned, options);
  planned.walk([&](pcf_gpu::KernelOp kernel) {
    if (!getRoots(kernel).empty())
      configs.push_back(getConfig(kernel, form));
  });
  return configs;
}

static std::string describeTile(linalg::LinalgOp root) {
  PlanAttr plan = pcf_gpu::getPlan(root);
  auto sizes = llvm::to_vector(plan.getTile().asArrayRef());
  std::optional<Contraction> contraction = Contraction::match(root);
  if (std::optional<Attention> attention = Attention::match(root))
    contraction = attention->second;
  for (auto [size, whole] : llvm::zip_equal(sizes, root.getStaticLoopRanges()))
    size = size || ShapedType::isDynamic(whole) ? size : whole;
  if (contraction) {
    ArrayRef<int64_t> tile = plan.getTile();
    int64_t batch = getArea(tile, contraction->batch);
    sizes = {getArea(tile, contraction->rows),
             getArea(tile, contraction->columns),
             getArea(tile, contraction->depth)};
    if (!contraction->isRowInput(0))
      std::swap(sizes[0], sizes[1]);
    if (batch > 1)
      sizes.insert(sizes.begin(), batch);
  }
  return sizes.empty() ? "1"
                       : llvm::join(llvm::map_range(sizes, llvm::itostr), "x");
}

static void addFunction(Report &report, func::FuncOp function,
                        func::FuncOp untiled, const runtime::Function &entry,
                        const runtime::Symbols &symbols,
                        const Compiled &compiled, int64_t form) {
  SizeEvaluator sizes([&](unsigned argument, int64_t dim) {
    const runtime::Value &value = entry.values[argument];
    return (value.role == runtime::Role::Scalar ? runtime::Size{0, value.name}
                                                : value.shape[dim])
        .evaluate(symbols);
  });
  Resources resources = report.target->getResources();
  llvm::StringMap<const runtime::Launch *> launches;
  for (const runtime::Launch &launch : entry.launches)
    launches[launch.origin] = &launch;
  llvm::StringMap<pcf_gpu::KernelOp> unsplit;
  for (auto kernel : untiled.getOps<pcf_gpu::KernelOp>())
    unsplit[kernel.getName()] = kernel;
  // Of the last kernel that was there before any was split.
  std::optional<Estimate> estimate;
  std::map<std::tuple<std::string, double, double>, std::optional<Estimate>>
      estimates;
  bool lacksSizes = false;
  for (auto kernel : function.getOps<pcf_gpu::KernelOp>()) {
    std::string name = kernel.getName().str();
    const runtime::Launch *launch = launches.lookup(name);
    if (!launch || launch->when.evaluate(symbols) == 0)
      continue;
    SmallVector<linalg::LinalgOp> roots = getRoots(kernel);
    KernelReport &added = report.kernels.emplace_back(KernelReport{
        name, entry.name,
        (roots.empty() ? kernel.getOperation() : roots[0])->getLoc(),
        getConfig(kernel, form)});
    if (ArrayAttr reasons = kernel.getReasonsAttr())
      llvm::append_range(added.fusion, reasons.getAsValueRange<StringAttr>());
    added.workgroups =
        runtime::Size::apply("mul", launch->grid[0], launch->grid[1])
            .evaluate(symbols);
    added.waves = llvm::divideCeilSigned(launch->block[0], resources.lanes);
    added.symbol = launch->kernel;
    added.signature = compiled.signatures.lookup(name);
    added.launch = launch - entry.launches.data();
    added.usage = compiled.code.usage.lookup(launch->kernel);
    added.usage.sharedBytes += launch->dynamicSharedBytes;
    if (resources.allocatesRegisters)
      added.wavesPerSimd = llvm::divideCeilSigned(
          added.waves * resources.getOccupancy(added.waves,
                                               added.usage.registers,
                                               added.usage.sharedBytes),
          resources.simds);
    if (roots.empty())
      continue;
    added.tile = describeTile(roots.front());
    sizes.hasGuessed = false;
    added.counts = countKernel(kernel, sizes, *report.target);
    lacksSizes |= sizes.hasGuessed;
    if (sizes.hasGuessed) {
      added.counts.reset();
      continue;
    }
    pcf_gpu::KernelOp whole = unsplit.lookup(name);
    if (whole) {
      auto [known, isNew] = estimates.try_emplace(
          {added.symbol, added.counts->work.bytes, added.counts->getFlops()});
      if (isNew)
        known->second = estimateKernel(whole, *report.target, sizes);
      estimate = known->second;
    }
    if (estimate)
      added.counts->estimatedSeconds =
          whole ? estimate->seconds : estimate->joinSeconds;
  }
  if (lacksSizes)
    report.unsized.push_back(function.getLoc());
}

FailureOr<Report> Report::build(const Compiled &compiled,
                                const CompileOptions &options) {
  const std::string &shapes = options.shapes;
  ModuleOp module = *compiled.planned;
  auto emitError = [&] { return mlir::emitError(module.getLoc()); };
  runtime::Result<const runtime::Function *> sized =
      shapes.empty() ? nullptr : compiled.manifest.find(options.function);
  if (!sized)
    return emitError() << sized.error().message;
  Report report{findTarget(options.target, options.chip, emitError)};
  int64_t form = ::getForm(module, options);
  for (auto [op, untiled, entry] :
       llvm::zip_equal(getCompiledFunctions(module),
                       getCompiledFunctions(*compiled.untiled),
                       compiled.manifest.functions)) {
    runtime::Result<runtime::Symbols> symbols = runtime::Symbols();
    if (&entry == *sized) {
      auto parsed = runtime::parseShapes(entry, shapes);
      symbols = parsed ? runtime::bindSymbols(entry, *parsed) : parsed.error();
    }
    if (!symbols)
      return op.emitError(symbols.error().message);
    addFunction(report, op, untiled, entry, *symbols, compiled, form);
  }
  return report;
}

void Report::warnOfSizes() const {
  for (Location loc : unsized)
    emitWarning(loc) << "the report cannot count the work of dynamic sizes; "
                        "give them with --shapes";
}

void Report::print(raw_ostream &out, ReportFormat format) const {
  warnOfSizes();
  if (format == ReportFormat::Text)
    printTable(*this, out);
  else if (format == ReportFormat::Json)
    printJson(*this, out);
  else if (format == ReportFormat::Svg)
    printChart(*this, out);
}
