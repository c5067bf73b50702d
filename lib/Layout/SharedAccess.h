// How a vector's elements are fetched from shared memory, and what that costs.
// The planner and the lowering both go by this, so they cannot disagree.

#ifndef PCF_LAYOUT_SHAREDACCESS_H
#define PCF_LAYOUT_SHAREDACCESS_H

#include "pcf/Layout/Layout.h"

namespace mlir::pcf {

/// A number for each thread.
using ThreadTable = SmallVector<int64_t, 0>;

/// The reads in which lanes get what other lanes have named, as `pcf_gpu.load`
/// has them.
struct SharedReads {
  /// A target that can spread transposes only as it does so.
  bool canTranspose = false, canSpread = false;
  /// If set, the vector is made of rows of this many elements, and an
  /// instruction wants the words of each two rows to alternate.
  int64_t pairedRow = 0;
};

/// Elements of a vector that one instruction moves.
struct SharedAccess {
  SmallVector<int64_t> elements;
  /// Unless one is set, the elements are adjacent in memory, in this order.
  bool transposed = false, spread = false;

  bool crossesLanes() const { return transposed || spread; }
  /// If it does, `lane` names the address of the access's element `element` on
  /// lane `source`.
  struct Named {
    AffineExpr source, element;
  };
  Named getNamed(AffineExpr lane, int64_t elementBytes) const;
  /// How many bytes lie at each address that is named.
  int64_t getNamedBytes(int64_t elementBytes) const;
};

/// Groups elements, given the offset of each on each thread, into the fewest
/// aligned accesses of up to 16 bytes.
SmallVector<SharedAccess> groupSharedAccesses(ArrayRef<ThreadTable> offsets,
                                              int64_t elementBytes,
                                              SharedReads reads);

/// The offsets that the threads name for `access`.
ThreadTable getNamedOffsets(const SharedAccess &access,
                            ArrayRef<ThreadTable> offsets, int64_t elementBytes,
                            MLIRContext *context);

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
