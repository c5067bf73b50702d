#ifndef PCF_CODEGEN_FORM_QUANTIZEDSUM_H
#define PCF_CODEGEN_FORM_QUANTIZEDSUM_H

#include "Codegen/Form/Quantized.h"

namespace mlir::pcf {

/// A result of a reduction, as a sum of products of two quantized factors. It
/// has the op's loops, then that of a stretch, and then that of its pairs.
struct QuantizedSum {
  std::unique_ptr<Formulas> formulas;
  std::array<Quantized, 2> factors;
  /// The widest type that a factor has before it is widened for the product.
  unsigned writtenBits = 0;
  /// The loops of the result, in its order, and the reductions that are longer
  /// than 1. Adjustments are the same along the last.
  SmallVector<unsigned> results, depth;
  /// Whether the op sums up the scaled results of another.
  bool isSecondReduction = false;

  unsigned getPairs() const { return formulas->getRanges().size() - 1; }
  /// The loops of the codes of a factor.
  llvm::SmallBitVector getLoops(const Quantized &factor) const;
  /// What no sum of so many products of integer factors exceeds.
  double getBound(double terms) const {
    return terms * factors[0].getBound() * factors[1].getBound();
  }
  /// Whether an offset meets a factor that may be infinite. Only the root can
  /// get that right, so it needs stretches.
  bool hasFloatOffsets() const;
  /// Whether it differs between the stretches.
  bool variesInDepth(const Adjustment &adjustment) const;

  static std::optional<QuantizedSum> match(linalg::LinalgOp op,
                                           unsigned result);
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_QUANTIZEDSUM_H
