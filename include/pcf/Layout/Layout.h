#ifndef PCF_LAYOUT_LAYOUT_H
#define PCF_LAYOUT_LAYOUT_H

#include "mlir/IR/AffineMap.h"

namespace mlir::pcf {

/// A function from a box of indices to coordinates. It says which element each
/// register of each lane holds, or at which address an element lies:
///
///   (wave, lane, piece, i, j) -> (row, k)       (row, k) -> (offset)
///
/// Sizes need not be powers of two.
struct Layout {
  SmallVector<int64_t> domain;
  AffineMap map;
  /// Where bit `b` of the last coordinate is set, `swizzle[b]` is XORed into
  /// it. Only lower bits may be flipped, which makes that a permutation.
  SmallVector<int64_t> swizzle;

  SmallVector<int64_t> at(ArrayRef<int64_t> point) const;
  int64_t applySwizzle(int64_t offset) const;

  /// The map, before the swizzle, at symbolic indices.
  SmallVector<AffineExpr> at(ArrayRef<AffineExpr> point) const;

  /// How far each coordinate moves when index `dim` goes from zero to one.
  SmallVector<int64_t> getStep(unsigned dim) const;

  /// The number of points in the domain.
  int64_t getSize() const;

  bool operator==(const Layout &other) const {
    return domain == other.domain && map == other.map &&
           swizzle == other.swizzle;
  }
  bool operator!=(const Layout &other) const { return !(*this == other); }
};

inline llvm::hash_code hash_value(const Layout &layout) { // NOLINT: LLVM's name
  return llvm::hash_combine(ArrayRef(layout.domain), layout.map,
                            ArrayRef(layout.swizzle));
}

/// `expr` with the given values for its dimensions and then its symbols.
int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> dims,
                 ArrayRef<int64_t> symbols = {});

} // namespace mlir::pcf

#endif // PCF_LAYOUT_LAYOUT_H
