// How a vector's elements are fetched from shared memory, and what that costs.
// The planner and the lowering both go by this, so they cannot disagree.

#ifndef PCF_LAYOUT_SHAREDACCESS_H
#define PCF_LAYOUT_SHAREDACCESS_H

#include "pcf/Layout/Layout.h"

namespace mlir::pcf {

/// A number for each thread.
using ThreadTable = SmallVector<int64_t, 0>;

/// Elements of a vector that one instruction moves.
struct SharedAccess {
  SmallVector<int64_t> elements;
  /// Unless set, the elements are adjacent in memory, in this order. If set,
  /// they come from a transposing read: see `getTransposedSource`.
  bool transposed = false;
};

/// In a transposing read of 16-bit elements, lane `lane` names the address of
/// element `element` of lane `source`.
struct TransposedSource {
  AffineExpr source, element;
};
TransposedSource getTransposedSource(AffineExpr lane);

/// Groups elements, given the offset of each on each thread, into the fewest
/// aligned accesses of up to 16 bytes.
SmallVector<SharedAccess> groupSharedAccesses(ArrayRef<ThreadTable> offsets,
                                              int64_t elementBytes,
                                              bool canTranspose);

/// The offsets that the threads name for `access`.
ThreadTable getNamedOffsets(const SharedAccess &access,
                            ArrayRef<ThreadTable> offsets,
                            MLIRContext *context);

/// How the banks serve one width of access.
struct BankModel {
  int64_t banks;
  /// The lanes that are served together.
  SmallVector<SmallVector<int64_t>> phases;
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

/// The cycles that the accesses lose to bank conflicts under `layout`'s
/// swizzle.
int64_t countConflicts(const Layout &layout, ArrayRef<BankAccess> accesses,
                       int64_t elementBytes);

/// Gives `layout` the swizzle with the fewest conflicts that a greedy descent
/// finds. It keeps 16-byte chunks whole and within their 256 bytes.
void chooseSwizzle(Layout &layout, ArrayRef<BankAccess> accesses,
                   int64_t elementBytes);

} // namespace mlir::pcf

#endif // PCF_LAYOUT_SHAREDACCESS_H
