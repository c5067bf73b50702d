// Chooses each root's strategy, its split and its grid.

#include "Codegen/Plan/Plan.h"

#include "Analysis/Functions.h"
#include "Analysis/Reduction.h"
#include "Analysis/Roofline.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Strategy;

static LogicalResult checkRoot(linalg::LinalgOp root) {
  for (OpOperand &init : root.getDpsInitsMutable()) {
    AffineMap map = root.getMatchingIndexingMap(&init);
    bool isPlain = map.isProjectedPermutation();
    for (auto [loop, kind] : llvm::enumerate(root.getIteratorTypesArray()))
      isPlain &=
          map.isFunctionOfDim(loop) == (kind == utils::IteratorType::parallel);
    if (!isPlain)
      return root.emitError()
             << "cannot compile a result indexed by " << AffineMapAttr::get(map)
             << "; index it by each parallel loop once, and by no reduction";
  }
  for (Operation &nested : *root.getBlock())
    if (!llvm::all_of(nested.getResultTypes(),
                      [](Type type) { return type.isIntOrIndexOrFloat(); }))
      return nested.emitError(
          "cannot compile a linalg body that computes more than scalars");
  return success();
}

static LogicalResult checkGiven(const Problem &problem) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  auto isSize = [](int64_t size) { return size >= 1 && size <= kMaxTileSize; };
  for (auto [name, list, least] : {std::tuple("tile", given.tile, 0),
                                   std::tuple("threads", given.threads, 1)})
    if (list && (list.size() != root.getNumLoops() ||
                 llvm::any_of(list.asArrayRef(), [least = least](int64_t size) {
                   return size < least || size > kMaxTileSize;
                 })))
      return root.emitError()
             << "the plan's " << name << " needs " << root.getNumLoops()
             << " sizes, one for each loop, from " << least << " to "
             << kMaxTileSize << ", but is [" << list.asArrayRef() << "]";
  if (given.waves && (given.waves.empty() || given.waves.size() > 2 ||
                      !llvm::all_of(given.waves.asArrayRef(), isSize)))
    return root.emitError() << "the plan's waves must be one or two positive "
                               "numbers, but are ["
                            << given.waves.asArrayRef() << "]";
  for (auto [name, number] :
       {std::pair("run", given.run), std::pair("split", given.split)})
    if (number && !isSize(*number))
      return root.emitError() << "the plan's " << name << " is " << *number
                              << ", but must be from 1 to " << kMaxTileSize;
  if (given.workgroups.value_or(0) < 0 || given.workgroups > kMaxWorkgroups)
    return root.emitError()
           << "the plan's workgroups are " << given.workgroups.value_or(0)
           << ", but must be from 0 to " << kMaxWorkgroups;
  if (given.split.value_or(1) == 1)
    return success();
  if (!Reduction::match(root))
    return root.emitError("cannot split this op: its terms cannot be taken in "
                          "another order; leave out the split");
  if (problem.isTiled && llvm::any_of(getResultLoops(root), [&](unsigned loop) {
        return ShapedType::isDynamic(problem.sizes[loop]);
      }))
    return root.emitError("cannot split this op: its tile has no bound to size "
                          "a workspace by; tile by constant sizes");
  return success();
}

/// Whether layouts that were given, if any, are the planned ones. Printing and
/// parsing regroups their sums.
static bool agrees(Attribute given, Attribute planned) {
  AttrTypeReplacer simplifier;
  simplifier.addReplacement([](pcf_gpu::LayoutAttr attribute) {
    Layout layout = attribute.getValue();
    layout.map = simplifyAffineMap(layout.map);
    return pcf_gpu::LayoutAttr::get(attribute.getContext(), layout);
  });
  return !given || given == planned ||
         (planned && simplifier.replace(given) == simplifier.replace(planned));
}

/// The strategy that was asked for, by name or by a field that only it has.
static std::optional<Strategy> getAskedStrategy(const PlanFields &given) {
  if (given.strategy)
    return given.strategy;
  if (given.instruction || given.promotions ||
      (given.promote && !given.promote.empty()))
    return Strategy::Matrix;
  return given.threads ? std::optional(Strategy::Reduce) : std::nullopt;
}

/// Whether the shape of the kernel is all left to the planner.
static bool isShapeOpen(const PlanFields &given) {
  return !given.tile && !given.waves && !given.stages && !given.run;
}

/// The choices of the plan that a tuner asks for by its place, if there is one.
static PlanFields findAlternative(const Problem &problem) {
  std::optional<Contraction> contraction = Contraction::match(problem.root);
  std::optional<Strategy> asked = getAskedStrategy(problem.given);
  if (!isShapeOpen(problem.given) || problem.options.tile || problem.isTiled)
    return {};
  SmallVector<Candidate, 0> plans;
  if (contraction && asked.value_or(Strategy::Matrix) == Strategy::Matrix &&
      !findMatrixObstacle(problem, *contraction))
    plans = listMatrixPlans(problem, *contraction);
  if (Reduction::match(problem.root) &&
      (asked ? asked == Strategy::Reduce : isSkinny(problem)))
    plans.append(listReducePlans(problem));
  if (problem.options.alternative > plans.size())
    return {};
  llvm::stable_sort(plans, [](const Candidate &a, const Candidate &b) {
    return a.cost.cycles < b.cost.cycles;
  });
  // The model is least sure across strategies, so the other one's best comes
  // next.
  auto *other = llvm::find_if(plans, [&](const Candidate &candidate) {
    return candidate.plan.strategy != plans.front().plan.strategy;
  });
  if (other != plans.end())
    std::rotate(plans.begin() + 1, other, other + 1);
  auto &[plan, cost] = plans[problem.options.alternative - 1];
  plan.split = cost.split;
  return plan;
}

static FailureOr<Candidate> chooseStrategy(const Problem &problem,
                                           std::string &reason) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  std::optional<Contraction> contraction = Contraction::match(root);
  std::optional<std::string> obstacle =
      "it is not a sum of products of two inputs";
  if (contraction)
    obstacle = findMatrixObstacle(problem, *contraction);
  bool isReduction = Reduction::match(root).has_value();

  std::optional<Strategy> asked = getAskedStrategy(given);
  if (given.tile && llvm::is_contained(given.tile.asArrayRef(), 0) &&
      (obstacle || asked.value_or(Strategy::Matrix) != Strategy::Matrix))
    return root.emitError()
           << "the plan's tile [" << given.tile.asArrayRef()
           << "] leaves sizes open, which only the matrix strategy fills in; "
              "give them all";
  if (asked) {
    reason = "it was asked for";
    if (asked == Strategy::Matrix && obstacle)
      return root.emitError() << "cannot use the matrix strategy: " << *obstacle
                              << "; leave the strategy to the planner";
    if (asked == Strategy::Reduce && !isReduction)
      return root.emitError(
          "cannot use the reduce strategy: the op does not fold terms in with "
          "one associative op; leave the strategy to the planner");
    if (asked == Strategy::Matrix)
      return planMatrix(problem, *contraction);
    return asked == Strategy::Reduce ? planReduce(problem)
                                     : planParallel(problem);
  }

  bool isOpen = isShapeOpen(given) && (obstacle || !problem.options.tile);
  bool canReduce = isReduction && isOpen && isSkinny(problem) &&
                   llvm::isPowerOf2_64(problem.waves.value_or(1));
  if (obstacle && canReduce) {
    reason = contraction ? *obstacle : "it folds terms that are each read once";
    return planReduce(problem);
  }
  if (obstacle) {
    reason = root.getNumReductionLoops() ? *obstacle : "it has no reduction";
    if (contraction && !contraction->rows.empty() &&
        !contraction->columns.empty())
      emitWarning(root.getLoc())
          << "this contraction runs without matrix instructions: " << *obstacle;
    return planParallel(problem);
  }

  reason =
      isOpen ? "each operand is used many times" : "its tile was asked for";
  FailureOr<Candidate> matrix = planMatrix(problem, *contraction);
  if (failed(matrix) || !canReduce)
    return matrix;
  FailureOr<Candidate> reduce = planReduce(problem);
  if (failed(reduce))
    return failure();
  double ratio = matrix->cost.cycles / reduce->cost.cycles;
  reason = llvm::formatv("it is skinny, and the model puts {0} at {1:F2} times "
                         "the cost",
                         ratio > 1 ? "matrix" : "reduce",
                         std::max(ratio, 1 / ratio));
  return ratio > 1 ? reduce : matrix;
}

static FailureOr<PlanFields> planRoot(Problem problem) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  if (failed(checkRoot(root)) || failed(checkGiven(problem)))
    return failure();
  if (problem.options.alternative)
    problem.given.fillFrom(findAlternative(problem));
  std::string reason;
  FailureOr<Candidate> best = chooseStrategy(problem, reason);
  if (failed(best))
    return failure();
  auto &[plan, cost] = *best;
  if (!agrees(given.promotions, plan.promotions) ||
      !agrees(given.accumulator, plan.accumulator))
    return root.emitError(
        "the plan's layouts do not follow from its other fields on this "
        "target; leave out 'promotions' and 'accumulator'");
  if ((given.threads && !plan.threads) || (given.run && !plan.run) ||
      (given.instruction && !plan.instruction) ||
      given.stages.value_or(1) > plan.stages)
    return root.emitError()
           << "the plan has a field that is not for "
           << stringifyStrategy(plan.strategy.value_or(Strategy::Parallel))
           << ": only matrix has an instruction and several stages, only "
              "reduce has threads, and matrix has no run";

  SmallVector<int64_t> promoted;
  if (plan.promotions)
    for (auto promotion : plan.promotions.getAsRange<pcf_gpu::PromotionAttr>())
      promoted.push_back(promotion.getInput());
  llvm::sort(promoted);
  if (given.promote &&
      !std::ranges::is_permutation(given.promote.asArrayRef(), promoted))
    return root.emitError()
           << "the plan's promote is [" << given.promote.asArrayRef()
           << "], but its strategy takes the inputs [" << ArrayRef(promoted)
           << "] through LDS; list those, or leave it out";

  int64_t units = problem.target.getChip().computeUnits;
  if (cost.split > 1) {
    plan.split = cost.split;
    reason += llvm::formatv(
        "; the reduction is split {0} ways, {1}", cost.split,
        given.split ? "as asked"
                    : llvm::formatv("as its tiles alone ({0:F0}) cannot fill "
                                    "{1} compute units",
                                    problem.countTiles(plan.tile), units)
                          .str());
  }
  std::optional<int64_t> asked =
      given.workgroups ? given.workgroups : problem.options.workgroups;
  if (given.isWhole())
    asked = given.workgroups.value_or(0);
  if (int64_t workgroups =
          asked.value_or(cost.prefersPersistent ? kWholeChip : 0)) {
    plan.workgroups =
        workgroups == kWholeChip ? units * cost.resident : workgroups;
    reason += asked ? "; persistent, as asked"
                    : "; persistent, as its many short tiles each fill a "
                      "compute unit";
  }
  plan.reason =
      given.reason ? given.reason : StringAttr::get(root.getContext(), reason);
  return plan;
}

/// The root's own plan comes first, then the config, and then the options.
static PlanFields collectGiven(linalg::LinalgOp root, size_t position,
                               StringRef kernel, const PlanOptions &options) {
  PlanFields given = PlanFields::of(pcf_gpu::getPlan(root));
  bool isContraction = Contraction::match(root).has_value();
  if (!given.isWhole()) {
    for (const KernelConfig &config : options.configs)
      if (config.kernel == kernel && position < config.plans.size())
        given.fillFrom(config.plans[position]);
    for (const KernelConfig &config : options.configs)
      if (config.kernel.empty() && isContraction)
        given.fillFrom(config.plans.front());
    if (isContraction)
      given.fillFrom({.strategy = getAskedStrategy(given) ? std::nullopt
                                                          : options.strategy,
                      .split = options.split});
  }
  // A caller who has tiled has chosen the grid.
  if (given.isWhole() || root->hasAttr(kJoinsAttr) ||
      isa<scf::ForallOp>(root->getParentOp()))
    given.fillFrom({.split = 1});
  return given;
}

FailureOr<unsigned> pcf::planKernels(func::FuncOp function,
                                     const Target &target,
                                     const PlanOptions &options) {
  SizeEvaluator sizes([](unsigned, int64_t) { return kAssumedSize; });
  WorkCounter counter(sizes);
  unsigned count = 0;
  for (const Kernel &kernel : findKernels(function.front())) {
    std::string name = getKernelName(function, count++);
    bool isTiled = !isa<linalg::LinalgOp>(kernel.op);
    double memorySeconds =
        isTiled ? 0 : Roofline(counter.count(kernel), target).memorySeconds;

    // The roots of one loop share its waves.
    SmallVector<linalg::LinalgOp> roots = kernel.getRoots();
    std::optional<int64_t> waves;
    for (linalg::LinalgOp root : roots)
      if (PlanFields plan = PlanFields::of(pcf_gpu::getPlan(root));
          plan.isWhole() && plan.waves)
        waves = llvm::product_of(plan.waves.asArrayRef());
    for (auto [position, root] : llvm::enumerate(roots)) {
      FailureOr<PlanFields> plan = planRoot(
          {root, target, options, collectGiven(root, position, name, options),
           getLoopBounds(root), isTiled, waves,
           llvm::count(options.fallbacks, name), memorySeconds});
      if (failed(plan))
        return failure();
      pcf_gpu::setPlan(root, plan->toAttr(root.getContext()));
      waves = llvm::product_of(plan->waves.asArrayRef());
      count += plan->split.has_value();
    }
  }
  return count;
}
