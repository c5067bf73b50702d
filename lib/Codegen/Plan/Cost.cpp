#include "Codegen/Plan/Cost.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Reduction.h"
#include "Layout/SharedAccess.h"

using namespace mlir;
using namespace mlir::pcf;

/// A shorter reduction is not split unless the user says so.
constexpr int64_t kMinSplitDepth = 1024;
constexpr int64_t kMinPartDepth = 256;

/// The splits that are worth a look: those that fill the chip some times over.
static SmallVector<int64_t> findSplits(const Problem &problem,
                                       ArrayRef<int64_t> tile) {
  if (problem.given.split)
    return {*problem.given.split};
  SmallVector<int64_t> splits{1};
  SmallVector<unsigned> loops = getReductionLoops(problem.root);
  int64_t depth = problem.getExtent(loops);
  if (depth < kMinSplitDepth ||
      llvm::any_of(
          loops,
          [&](unsigned loop) {
            return ShapedType::isDynamic(problem.sizes[loop]);
          }))
    return splits;
  unsigned cut = getSplitLoop(problem.root, problem.sizes, tile);
  int64_t steps = llvm::divideCeilSigned(problem.getExtent(cut), tile[cut]);
  double toFill = static_cast<double>(problem.target.getChip().computeUnits) /
                  problem.countTiles(tile);
  for (double times : {0.25, 0.5, 1.0, 2.0, 4.0, 8.0}) {
    int64_t split = std::min({static_cast<int64_t>(toFill * times), steps,
                              depth / kMinPartDepth, kMaxTileSize});
    if (split > 1)
      splits.push_back(
          llvm::divideCeilSigned(steps, llvm::divideCeilSigned(steps, split)));
  }
  return splits;
}

/// The cycles of `rounds` workgroups on each unit, with so many steps each.
static double countCycles(const Problem &problem, const Demand &demand,
                          double rounds, double steps) {
  CostParams params = problem.target.getCostParams();
  double busy = demand.busy.perStep * steps + demand.busy.once;
  double alone = demand.alone.perStep * steps + demand.alone.once;
  // The parts of a caller's tile run one after another.
  double turns =
      problem.isTiled ? rounds : std::ceil(rounds / real(demand.resident));
  // Power sets the clock, so idle units in a last round are only half a loss.
  double compute =
      std::max((rounds + std::ceil(rounds)) / 2 * busy, turns * alone);
  double memory = problem.memorySeconds * problem.target.getChip().clockHz /
                  params.memoryShare *
                  (1 + std::sqrt(params.burstBytes / real(demand.rowBytes)));
  // A plain reduction has few loads in flight, unless several workgroups take
  // most of a unit.
  constexpr double kLoneLoss = 1.2;
  if (problem.root.getNumDpsInputs() == 1 && steps > 1 &&
      (demand.resident == 1 || 2 * rounds <= real(demand.resident)))
    memory *= kLoneLoss;
  // The two limits overlap, but less well the closer they are.
  return std::hypot(compute, memory);
}

/// To write partial sums for so many points of the results, and read them
/// again.
static double countPartCycles(const Problem &problem, double points) {
  const Chip &chip = problem.target.getChip();
  double bytes = 0;
  for (Type type : problem.root->getResultTypes())
    bytes += real(getElementBytes(type)) * points;
  return 2 * problem.target.getCostParams().partTraffic * bytes /
         chip.bytesPerSecond * chip.clockHz;
}

static Cost estimateWithSplit(const Problem &problem, ArrayRef<int64_t> tile,
                              const Demand &demand, int64_t split) {
  CostParams params = problem.target.getCostParams();
  double steps = problem.countSteps(tile, split),
         rounds = problem.countTiles(tile);
  if (!problem.isTiled)
    rounds = std::max(rounds * real(split) /
                          real(problem.target.getChip().computeUnits),
                      1.0);
  // Only where no other workgroup can run meanwhile does the gap between two
  // cost anything.
  constexpr double kWorthSaving = 0.02, kManyRounds = 4;
  Cost cost{countCycles(problem, demand, rounds, steps), split,
            demand.resident == 1 && !problem.isTiled && rounds >= kManyRounds &&
                ShapedType::isStaticShape(problem.sizes) &&
                params.dispatch > kWorthSaving * (demand.busy.perStep * steps +
                                                  demand.busy.once),
            demand.resident};
  if (split > 1)
    cost.joinCycles =
        params.launch + 2 * params.latency +
        countPartCycles(
            problem, real(split) *
                         real(problem.getExtent(getResultLoops(problem.root))));
  cost.cycles += cost.joinCycles;
  return cost;
}

double pcf::countSharedSteps(double tiles, double steps, int64_t workgroups) {
  double whole = std::floor(tiles / real(workgroups)),
         left = tiles - whole * real(workgroups);
  double run = std::ceil(left * steps / real(workgroups));
  return whole * steps +
         (whole && left
              ? std::max(run, std::ceil(steps / pcf_gpu::kMaxLeftOverParts))
              : run);
}

static Cost estimateStreamK(const Problem &problem, ArrayRef<int64_t> tile,
                            Demand demand, int64_t workgroups) {
  CostParams params = problem.target.getCostParams();
  double tiles = problem.countTiles(tile), steps = problem.countSteps(tile, 1);
  double taken = countSharedSteps(tiles, steps, workgroups);
  double left = std::fmod(tiles, real(workgroups)),
         run = std::max(taken - std::floor(tiles / real(workgroups)) * steps,
                        1.0);
  double parts = left * (std::ceil(steps / run) + 1), area = 1;
  for (unsigned loop : getResultLoops(problem.root))
    area *= real(tile[loop]);
  for (Demand::Cycles *cycles : {&demand.busy, &demand.alone})
    cycles->once *= std::ceil(taken / steps) + 1;
  // The last to arrive reads the parts of its tile one after another.
  demand.alone.once +=
      (steps / run + 2) *
      (params.latency + area * kWordBytes / params.loadBytesPerCycle);
  // Workgroups at different steps share nothing in the caches, and clearing the
  // counters takes a launch.
  constexpr double kUnsharedLoss = 0.1;
  double cycles =
      countCycles(problem, demand,
                  std::max(real(workgroups) /
                               real(problem.target.getChip().computeUnits),
                           1.0),
                  taken + kUnsharedLoss * run) +
      params.launch + 2 * params.latency +
      countPartCycles(problem, parts * area);
  return {cycles, 1, false, demand.resident, workgroups};
}

/// Whether nothing was said on how the work is to be shared, and all sizes are
/// sure.
static bool mayChooseStreamK(const Problem &problem) {
  const PlanFields &given = problem.given;
  return !given.streamK && !given.split && !given.workgroups &&
         !problem.options.workgroups && !problem.root.hasDynamicShape() &&
         Reduction::match(problem.root) &&
         problem.getExtent(getReductionLoops(problem.root)) >= kMinSplitDepth;
}

Cost pcf::estimateCost(const Problem &problem, ArrayRef<int64_t> tile,
                       const Demand &demand) {
  int64_t units = problem.target.getChip().computeUnits;
  if (int64_t asked = problem.given.streamK.value_or(0))
    return estimateStreamK(problem, tile, demand,
                           asked == kWholeChip ? units * demand.resident
                                               : asked);
  auto costs =
      llvm::map_to_vector(findSplits(problem, tile), [&](int64_t split) {
        return estimateWithSplit(problem, tile, demand, split);
      });
  if (mayChooseStreamK(problem))
    costs.push_back(estimateStreamK(
        problem, tile, demand, units * std::min<int64_t>(demand.resident, 2)));
  return std::ranges::min(costs, {}, &Cost::cycles);
}
