// Which adjustments of a quantized product move to its sums, and in which
// types.

#ifndef PCF_CODEGEN_FORM_LIFTING_H
#define PCF_CODEGEN_FORM_LIFTING_H

#include "Codegen/Form/Form.h"
#include "Codegen/Form/QuantizedSum.h"

namespace mlir::pcf {

struct Lifting {
  /// What becomes of one factor.
  struct Side {
    Quantized factor;
    /// The adjustments for the sum of each stretch, and for the whole sum.
    SmallVector<Adjustment> inRoot, afterRoot;
    /// If set, the codes are multiplied by this first, into bf16.
    Value exactScale;

    bool hasOffset() const {
      return llvm::any_of(inRoot, std::mem_fn(&Adjustment::isAdditive));
    }
    /// Whether the sums of the other factor are needed.
    bool addsAfter() const {
      return llvm::any_of(afterRoot, std::mem_fn(&Adjustment::isAdditive));
    }
  };

  /// Nothing unless it can be done to this result, and changes something for
  /// the better.
  static std::optional<Lifting> decide(linalg::LinalgOp op, unsigned result,
                                       const FormOptions &options);

  /// Infinite if it is not known.
  double getExtent(ArrayRef<unsigned> loops) const;
  /// The loops of the result that the other factor lacks.
  SmallVector<unsigned> getOwnLoops(size_t side) const;
  /// Those that must be checked not to make a code wrap, which no sum shows.
  SmallVector<Adjustment> listUnsafeZeroPoints() const;

  mutable linalg::LinalgOp op;
  unsigned result;
  QuantizedSum sum;
  /// Of the result, of the root's sums, of those as zero points are taken off,
  /// and as the other adjustments are made.
  Type type, rootType, exactType, floatType;
  std::array<Side, 2> sides;

private:
  bool placeAdjustments();
  void widenExactly(const Target &target);
  void chooseTypes();
  bool mayCancel() const;
  bool pays(const FormOptions &options) const;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_LIFTING_H
