#include "Layout/Banks.h"

using namespace mlir;
using namespace mlir::pcf;

BankModel BankModel::inRuns(int64_t banks, int64_t lanes, int64_t length) {
  BankModel model{banks};
  for (int64_t first = 0; first < lanes; first += length)
    model.phases.push_back(llvm::to_vector(llvm::seq(first, first + length)));
  return model;
}

int64_t pcf::countConflicts(const Layout &layout, ArrayRef<BankAccess> accesses,
                            int64_t elementBytes) {
  int64_t conflicts = 0;
  for (const BankAccess &access : accesses) {
    // An aligned access takes whole groups of banks, so count by groups.
    int64_t width = std::max(access.bytes, kWordBytes);
    int64_t groups = access.model->banks * kWordBytes / width;
    for (ArrayRef<int64_t> phase : access.model->phases) {
      SmallVector<int64_t, 64> units, load(groups, 0);
      for (int64_t lane : phase)
        units.push_back(layout.applySwizzle(access.offsets[lane]) *
                        elementBytes / width);
      llvm::sort(units);
      units.erase(llvm::unique(units), units.end());
      // Pairs that collide, and not just the worst bank, so that a descent can
      // see progress.
      for (int64_t unit : units)
        conflicts += access.weight * load[unit % groups]++;
    }
  }
  return conflicts;
}

void pcf::chooseSwizzle(Layout &layout, ArrayRef<BankAccess> accesses,
                        int64_t elementBytes) {
  constexpr int64_t kReachBytes = 256;
  int64_t chunk = kMaxAccessBytes / elementBytes;
  // Flipped bits must not lead past the end of the buffer.
  int64_t reach =
      std::min(kReachBytes / elementBytes,
               int64_t{1} << llvm::countr_zero<uint64_t>(layout.getSize()));
  SmallVector<int64_t> &swizzle = layout.swizzle;
  swizzle.assign(llvm::Log2_64_Ceil(layout.getSize()), 0);

  // No bit both flips and is flipped, so the swizzle is its own inverse.
  auto isAllowed = [&](size_t bit, int64_t flipped) {
    return flipped < int64_t{1} << bit &&
           llvm::all_of(
               llvm::seq(swizzle.size()),
               [&](size_t other) {
                 return !(swizzle[other] >> bit & 1) &&
                        !(swizzle[other] && flipped >> other & 1);
               });
  };
  for (int64_t best = countConflicts(layout, accesses, elementBytes); best;) {
    std::optional<std::pair<size_t, int64_t>> choice;
    for (size_t bit : llvm::seq(swizzle.size())) {
      int64_t current = swizzle[bit];
      for (int64_t flipped = 0; flipped < reach; flipped += chunk) {
        if (flipped && !isAllowed(bit, flipped))
          continue;
        swizzle[bit] = flipped;
        int64_t conflicts = countConflicts(layout, accesses, elementBytes);
        if (conflicts < best) {
          best = conflicts;
          choice = {bit, flipped};
        }
      }
      swizzle[bit] = current;
    }
    if (!choice)
      break;
    swizzle[choice->first] = choice->second;
  }
  while (!swizzle.empty() && swizzle.back() == 0)
    swizzle.pop_back();
}
