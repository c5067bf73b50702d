// What accesses to shared memory lose to bank conflicts, and the swizzle that
// avoids it.

#ifndef PCF_LAYOUT_BANKS_H
#define PCF_LAYOUT_BANKS_H

#include "Layout/SharedAccess.h"

namespace mlir::pcf {

/// How the banks serve one width of access.
struct BankModel {
  int64_t banks;
  /// The lanes that are served together.
  SmallVector<SmallVector<int64_t>> phases;

  /// Phases of `length` adjacent lanes.
  static BankModel inRuns(int64_t banks, int64_t lanes, int64_t length);
};

/// One instruction of one wave.
struct BankAccess {
  const BankModel *model;
  int64_t bytes;
  /// In elements, before the swizzle.
  ThreadTable offsets;
  /// How many such instructions it stands for.
  int64_t weight = 1;
};

/// The pairs of lanes that collide in a bank under `layout`'s swizzle, by
/// weight.
int64_t countConflicts(const Layout &layout, ArrayRef<BankAccess> accesses,
                       int64_t elementBytes);

/// Gives `layout` the swizzle with the fewest conflicts that a greedy descent
/// finds. It keeps 16-byte chunks whole and within their 256 bytes.
void chooseSwizzle(Layout &layout, ArrayRef<BankAccess> accesses,
                   int64_t elementBytes);

} // namespace mlir::pcf

#endif // PCF_LAYOUT_BANKS_H
