// How a vector's elements are fetched from shared memory.
// The planner and the lowering both go by this, so they cannot disagree.

#ifndef PCF_LAYOUT_SHAREDACCESS_H
#define PCF_LAYOUT_SHAREDACCESS_H

#include "pcf/Layout/Layout.h"

namespace mlir::pcf {

/// The most that one instruction moves for a lane, and the width of a register
/// and of a bank.
constexpr int64_t kMaxAccessBytes = 16, kWordBytes = 4;

/// A number for each thread.
using ThreadTable = SmallVector<int64_t, 0>;

/// The reads in which lanes get what other lanes have named, as `pcf_gpu.load`
/// has them.
struct SharedReads {
  /// A target that can spread transposes only as it does so.
  bool canTranspose = false, hasLdmatrix = false;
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

} // namespace mlir::pcf

#endif // PCF_LAYOUT_SHAREDACCESS_H
