// From the largest size down, a plan is kept until the model finds one that is
// clearly faster.

#include "Codegen/Plan/Plan.h"
#include "Codegen/Variants/Variants.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
class RangeChooser {
public:
  RangeChooser(const Problem &problem, unsigned loop)
      : problem(problem), loop(loop) {}

  /// The best plan for `size`, or else the cost of `plan` there, with the
  /// launch.
  std::optional<Candidate> plan(int64_t size,
                                const PlanFields *kept = nullptr) const;

private:
  const Problem &problem;
  unsigned loop;
};
} // namespace

std::optional<Candidate> RangeChooser::plan(int64_t size,
                                            const PlanFields *kept) const {
  Problem trial = problem;
  trial.assume(loop, size);
  if (kept) {
    trial.given.fillFrom(*kept);
    trial.given.fillFrom({.split = 1});
  }
  std::optional<Candidate> found = planRoot(trial);
  if (found)
    found->cost.cycles += problem.target.getCostParams().launch;
  return found;
}

SmallVector<int64_t> pcf::chooseRanges(Problem problem, unsigned loop,
                                       int64_t least, int64_t most,
                                       int64_t count) {
  constexpr std::array<int64_t, 9> kSizes{2048, 1024, 512, 256, 128,
                                          64,   16,   4,   1};
  // Each variant costs compile time, so it must save a share of the time, and
  // more than noise.
  constexpr double kWorthIt = 1.08, kHarder = 1.06, kLeastSeconds = 2e-6;
  // What cannot be planned is refused when it is planned in earnest.
  ScopedDiagnosticHandler quiet(
      problem.root.getContext(), [thread = llvm::get_threadid()](Diagnostic &) {
        return success(llvm::get_threadid() == thread);
      });
  problem.isTrial = true;
  RangeChooser chooser(problem, loop);
  auto sizes = llvm::filter_to_vector(
      kSizes, [&](int64_t size) { return size >= least && size < most; });
  std::optional<Candidate> largest =
      count > 0 && !sizes.empty() ? chooser.plan(most) : std::nullopt;
  if (!largest)
    return {};
  std::map<int64_t, std::optional<Candidate>> best;
  auto pays = [&](const PlanFields &kept, int64_t size, double ratio) {
    if (!best.contains(size))
      best[size] = chooser.plan(size);
    std::optional<Candidate> own = best[size], same = chooser.plan(size, &kept);
    return own && same && same->cost.cycles > ratio * own->cost.cycles &&
           same->cost.cycles - own->cost.cycles >
               kLeastSeconds * problem.target.getChip().clockHz;
  };
  if (!pays(largest->plan, sizes.back(), kWorthIt))
    return {};
  for (double ratio = kWorthIt;; ratio *= kHarder) {
    SmallVector<int64_t> ranges;
    PlanFields kept = largest->plan;
    for (int64_t size : sizes)
      if (pays(kept, size, ratio)) {
        ranges.push_back(size);
        kept = best[size].value_or(*largest).plan;
      }
    if (std::ssize(ranges) <= count)
      return ranges;
  }
}
