// Chooses each root's strategy, its split and its grid.

#include "Codegen/Plan/Plan.h"

#include "Analysis/Kernels.h"
#include "Analysis/Reduction.h"
#include "Codegen/Plan/Attention/PlanAttention.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Numerics/Numerics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Strategy;

std::optional<Strategy> pcf::getAskedStrategy(const PlanFields &given) {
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
  plan.streamK = cost.streamK;
  return plan;
}

static FailureOr<Candidate> chooseStrategy(const Problem &problem,
                                           std::string &reason) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  if (std::optional<Attention> attention = Attention::match(root)) {
    reason = "a softmax lies between two products";
    return planAttention(problem, *attention);
  }
  if (given.strategy == Strategy::Rows) {
    reason = "it needs reductions along its own rows";
    return planRows(problem);
  }
  if (given.strategy == Strategy::Attention ||
      root->hasAttr(pcf_gpu::kAttentionAttr))
    return root.emitError(
        "cannot use the attention strategy: the op is no softmax between two "
        "products; leave the strategy to the planner");
  std::optional<Contraction> contraction = Contraction::match(root);
  std::optional<std::string> obstacle =
      "it is not a sum of products of two inputs";
  if (contraction)
    obstacle = findMatrixObstacle(problem, *contraction);
  bool isReduction = Reduction::match(root).has_value();

  std::optional<Strategy> asked = getAskedStrategy(given);
  if (given.tile && llvm::is_contained(given.tile.asArrayRef(), 0) &&
      (obstacle || asked.value_or(Strategy::Matrix) != Strategy::Matrix))
    return root.emitError() << "the plan's tile [" << given.tile.asArrayRef()
                            << "] leaves sizes open, which only the matrix "
                               "strategy fills in; give them all";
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
  if (!obstacle && isOpen)
    obstacle = findMatrixExcess(problem, *contraction);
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
  reason = llvm::formatv(
      "it is skinny, and the model puts {0} at {1:F2} times the cost",
      ratio > 1 ? "matrix" : "reduce", std::max(ratio, 1 / ratio));
  return ratio > 1 ? reduce : matrix;
}

/// Of all producers that a reader of `tensor` applies, for one element.
static double countProducers(Value tensor, const Target &target) {
  SetVector<Value> computed;
  computed.insert(tensor);
  double count = 0;
  for (size_t next = 0; next < computed.size(); ++next) {
    Operation *op = computed[next].getDefiningOp();
    if (!isComputedOnRead(computed[next]) || pcf_gpu::getPlan(op))
      continue;
    auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
    count += linalgOp && !op->hasAttr(pcf_gpu::kNibblesAttr)
                 ? countInstructions(linalgOp, target)
                 : 0;
    computed.insert_range(getInputs(op));
  }
  return count;
}

static void countFusedWork(Problem &problem) {
  for (Value input : problem.root.getDpsInputs())
    problem.producerInstructions.push_back(
        countProducers(input, problem.target));
  for (Operation *op : getEpilogue(problem.root))
    if (isElementwise(op))
      problem.epilogueInstructions +=
          countInstructions(cast<linalg::LinalgOp>(op), problem.target);
}

FailureOr<Candidate> pcf::planRoot(Problem problem) {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  if (failed(checkGiven(problem)))
    return failure();
  countFusedWork(problem);
  if (problem.options.alternative)
    problem.given.fillFrom(findAlternative(problem));
  std::string reason;
  FailureOr<Candidate> best = chooseStrategy(problem, reason);
  if (failed(best))
    return failure();
  auto &[plan, cost] = *best;
  if (failed(checkKept(problem, plan)))
    return failure();

  int64_t units = problem.target.getChip().computeUnits;
  if (cost.split > 1) {
    plan.split = cost.split;
    reason += llvm::formatv(
        "; the reduction is split {0} ways, {1}", cost.split,
        given.split
            ? "as asked"
            : llvm::formatv(
                  "as its tiles alone ({0:F0}) cannot fill {1} compute units",
                  problem.countTiles(plan.tile), units)
                  .str());
  }
  std::optional<int64_t> asked =
      given.workgroups ? given.workgroups : problem.options.workgroups;
  if (cost.streamK) {
    plan.streamK = cost.streamK;
    reason += llvm::formatv(
        "; {0} workgroups share the steps of left-over tiles, {1}",
        cost.streamK,
        given.streamK ? "as asked"
                      : "as whole tiles would leave compute units idle");
    asked = 0;
  }
  if (given.isWhole())
    asked = given.workgroups.value_or(0);
  if (int64_t workgroups =
          asked.value_or(cost.prefersPersistent ? kWholeChip : 0)) {
    plan.workgroups =
        workgroups == kWholeChip ? units * cost.resident : workgroups;
    reason +=
        asked
            ? "; persistent, as asked"
            : "; persistent, as its many short tiles each fill a compute unit";
  }
  plan.reason =
      given.reason ? given.reason : StringAttr::get(root.getContext(), reason);
  return best;
}
