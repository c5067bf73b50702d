#include "Codegen/Plan/Cost.h"

#include "Analysis/Functions.h"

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
  for (double times : {0.25, 0.5, 1.0, 2.0, 4.0}) {
    int64_t split = std::min({static_cast<int64_t>(toFill * times), steps,
                              depth / kMinPartDepth, kMaxTileSize});
    if (split > 1)
      splits.push_back(
          llvm::divideCeilSigned(steps, llvm::divideCeilSigned(steps, split)));
  }
  return splits;
}

static Cost estimateWithSplit(const Problem &problem, ArrayRef<int64_t> tile,
                              const Demand &demand, int64_t split) {
  const Chip &chip = problem.target.getChip();
  Pace pace = problem.target.getPace();
  double steps = problem.countSteps(tile, split);
  double busy = demand.busy.perStep * steps + demand.busy.once;
  double alone = demand.alone.perStep * steps + demand.alone.once;
  // The parts of a caller's tile run one after another.
  double rounds = problem.countTiles(tile), turns = rounds;
  if (!problem.isTiled) {
    rounds = std::max(rounds * static_cast<double>(split) /
                          static_cast<double>(chip.computeUnits),
                      1.0);
    turns = std::ceil(rounds / static_cast<double>(demand.resident));
  }
  // Power sets the clock, so idle units in a last round are only half a loss.
  // The three limits overlap, but less well the closer they are.
  auto [less, more] =
      std::minmax({(rounds + std::ceil(rounds)) / 2 * busy, turns * alone});
  double memory =
      problem.memorySeconds * chip.clockHz *
      (1 + std::sqrt(pace.burstBytes / static_cast<double>(demand.rowBytes)));
  double cycles = std::hypot(more, less * pace.contention, memory);
  if (split > 1) {
    double partBytes = 0;
    for (Type type : problem.root->getResultTypes())
      partBytes +=
          static_cast<double>(getElementBytes(type)) *
          static_cast<double>(problem.getExtent(getResultLoops(problem.root)));
    cycles += pace.launch + 2 * pace.latency +
              2 * pace.partTraffic * partBytes * static_cast<double>(split) /
                  chip.bytesPerSecond * chip.clockHz;
  }
  // Only where no other workgroup can run meanwhile does the gap between two
  // cost anything.
  constexpr double kWorthSaving = 0.02, kManyRounds = 4;
  return {cycles, split,
          demand.resident == 1 && !problem.isTiled && rounds >= kManyRounds &&
              ShapedType::isStaticShape(problem.sizes) &&
              pace.dispatch > kWorthSaving * busy,
          demand.resident};
}

Cost pcf::estimateCost(const Problem &problem, ArrayRef<int64_t> tile,
                       const Demand &demand) {
  auto costs =
      llvm::map_to_vector(findSplits(problem, tile), [&](int64_t split) {
        return estimateWithSplit(problem, tile, demand, split);
      });
  return std::ranges::min(costs, {}, &Cost::cycles);
}
