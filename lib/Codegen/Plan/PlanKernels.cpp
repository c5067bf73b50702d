// Puts the problem of each root of a function to the planner.

#include "Analysis/ElementTypes.h"
#include "Analysis/Kernels.h"
#include "Analysis/Signature.h"
#include "Codegen/Plan/Plan.h"
#include "Codegen/Plan/Roofline.h"
#include "Codegen/Variants/Variants.h"

using namespace mlir;
using namespace mlir::pcf;

/// The root's own plan comes first, then the config, and then the options.
static PlanFields collectGiven(linalg::LinalgOp root, size_t position,
                               StringRef kernel, StringRef signature,
                               const PlanOptions &options) {
  PlanFields given = PlanFields::of(pcf_gpu::getPlan(root));
  bool isContraction = Contraction::match(root).has_value();
  bool isTiled = isa<scf::ForallOp>(root->getParentOp());
  if (!given.isWhole()) {
    for (const KernelConfig &config : options.configs)
      if (!kernel.empty() && config.kernel == kernel &&
          position < config.plans.size())
        given.fillFrom(config.plans[position]);
    for (const KernelConfig &config : options.configs)
      if (!signature.empty() && config.signature == signature &&
          position < config.plans.size())
        given.fillFrom(config.plans[position]);
    for (const KernelConfig &config : options.configs)
      if (config.isForAll() && isContraction)
        given.fillFrom(config.plans.front());
    if (isContraction)
      given.fillFrom({.strategy = getAskedStrategy(given) ? std::nullopt
                                                          : options.strategy,
                      .split = options.split,
                      .streamK = isTiled ? std::nullopt : options.streamK});
  }
  // Only the lanes of a matrix instruction are sure to hold whole bytes.
  if (isContraction && llvm::any_of(getEpilogue(root), [](Operation *op) {
        return llvm::any_of(op->getResultTypes(), isPacked);
      })) {
    given.split = 1;
    given.strategy = pcf_gpu::Strategy::Matrix;
  }
  // A caller who has tiled has chosen the grid.
  if (given.isWhole() || root->hasAttr(pcf_gpu::kJoinsAttr) || isTiled)
    given.fillFrom({.split = 1});
  return given;
}

/// The problem of a root of `kernel`, without what is given.
static Problem describe(pcf_gpu::KernelOp kernel, linalg::LinalgOp root,
                        const Target &target, const PlanOptions &options,
                        SizeEvaluator &sizes) {
  bool isTiled = !isa<linalg::LinalgOp>(getMainOp(kernel));
  Problem problem{
      root,
      target,
      options,
      {},
      getLoopBounds(root),
      isTiled,
      std::nullopt,
      llvm::count(options.fallbacks, kernel.getName()),
      isTiled ? 0 : Roofline(countWork(kernel, sizes), target).memorySeconds};
  problem.isAlone = getRoots(kernel).size() == 1;
  return problem;
}

/// Gives the number of roots that are to be split.
static FailureOr<int64_t> planKernel(const Variant &variant,
                                     const Target &target,
                                     const PlanOptions &options) {
  pcf_gpu::KernelOp kernel = variant.kernel;
  SizeEvaluator sizes([](unsigned, int64_t) { return kAssumedSize; });
  // The roots of one loop share its waves.
  SmallVector<linalg::LinalgOp> roots = getRoots(kernel);
  std::optional<int64_t> waves;
  for (linalg::LinalgOp root : roots)
    if (PlanFields plan = PlanFields::of(pcf_gpu::getPlan(root));
        plan.isWhole() && plan.waves)
      waves = llvm::product_of(plan.waves.asArrayRef());
  std::string signature = options.configs.empty() && options.fallbacks.empty()
                              ? ""
                              : getSignature(kernel);
  int64_t splits = 0;
  for (auto [position, root] : llvm::enumerate(roots)) {
    Problem problem = describe(kernel, root, target, options, sizes);
    problem.given =
        collectGiven(root, position, kernel.getName(), signature, options);
    problem.spills += llvm::count(options.fallbacks, signature);
    problem.waves = waves;
    if (variant.bound)
      problem.assume(variant.bound->loop, variant.bound->size);
    FailureOr<Candidate> best = planRoot(problem);
    if (failed(best))
      return failure();
    pcf_gpu::setPlan(root, best->plan.toAttr(root.getContext()));
    waves = llvm::product_of(best->plan.waves.asArrayRef());
    splits += best->plan.split.has_value();
    // The parts then take no more room when the variant does not run.
    if (best->plan.split && variant.bound)
      limitRoot(root, *variant.bound);
  }
  return splits;
}

/// Whether `kernel` is a contraction that has no plan yet.
static bool isOpen(pcf_gpu::KernelOp kernel) {
  auto root = dyn_cast<linalg::LinalgOp>(getMainOp(kernel));
  return root && !kernel.getWhen() && Contraction::match(root) &&
         pcf_gpu::getPlan(root) == PlanFields().toAttr(root.getContext());
}

/// A config for all of a kernel's sizes leaves it one plan.
static int64_t countVariants(StringRef kernel, const PlanOptions &options) {
  bool isConfigured =
      getForm(options.configs) != kForm ||
      llvm::any_of(options.configs, [&](const KernelConfig &config) {
        return config.isForAll() || config.kernel == kernel;
      });
  return isConfigured ? 1 : options.variants;
}

FailureOr<SmallVector<std::string>>
pcf::planKernels(func::FuncOp function, const Target &target,
                 const PlanOptions &options) {
  KernelNamer namer(function);
  SmallVector<std::string> names;
  // Which variants there are must not depend on what is tried for each.
  PlanOptions general = options;
  general.fallbacks.clear();
  general.alternative = 0;
  auto getProblem = [&](pcf_gpu::KernelOp kernel) {
    SizeEvaluator sizes([](unsigned, int64_t) { return kAssumedSize; });
    linalg::LinalgOp root = getRoots(kernel).front();
    Problem problem = describe(kernel, root, target, general, sizes);
    problem.given = collectGiven(root, 0, "", "", general);
    return problem;
  };
  for (auto kernel : llvm::to_vector(function.getOps<pcf_gpu::KernelOp>())) {
    KernelNamer(namer).name(kernel);
    general.variants = countVariants(kernel.getName(), options);
    for (const Variant &variant : isOpen(kernel)
                                      ? buildVariants(kernel, getProblem)
                                      : SmallVector<Variant>{{kernel}}) {
      namer.name(variant.kernel);
      names.emplace_back(pcf_gpu::KernelOp(variant.kernel).getName());
      FailureOr<int64_t> splits = planKernel(variant, target, options);
      if (failed(splits))
        return failure();
      for (int64_t join = 0; join < *splits; ++join)
        names.push_back(namer.takeJoinName(variant.kernel));
    }
  }
  return names;
}

std::optional<Estimate> pcf::estimateKernel(pcf_gpu::KernelOp kernel,
                                            const Target &target,
                                            SizeEvaluator &sizes) {
  CostParams params = target.getCostParams();
  const Chip &chip = target.getChip();
  PlanOptions options;
  Roofline roofline(countWork(kernel, sizes), target);
  double cycles = 0, joinCycles = 0;
  for (linalg::LinalgOp root : getRoots(kernel)) {
    Problem problem = describe(kernel, root, target, options, sizes);
    PlanFields plan = PlanFields::of(pcf_gpu::getPlan(root));
    problem.given.fillFrom(plan);
    problem.given.fillFrom({.split = 1});
    problem.isTrial = true;
    double tiles = sizes.countIterations(root->getBlock());
    for (unsigned loop : llvm::seq(root.getNumLoops()))
      if (!problem.isTiled)
        problem.sizes[loop] = sizes.getLoopSize(root, loop);
    FailureOr<Candidate> same = planRoot(problem);
    if (failed(same))
      return std::nullopt;
    cycles += (same->cost.cycles - same->cost.joinCycles) *
              std::ceil(tiles / real(chip.computeUnits));
    joinCycles += same->cost.joinCycles;
  }
  return Estimate{std::max(cycles / chip.clockHz, roofline.getSeconds()) +
                      params.launch / chip.clockHz,
                  joinCycles / chip.clockHz};
}
