// Reads a factor of a product off its formula, as narrow codes and what is done
// to them.

#ifndef PCF_CODEGEN_FORM_QUANTIZED_H
#define PCF_CODEGEN_FORM_QUANTIZED_H

#include "Codegen/Form/Formulas.h"

namespace mlir::pcf {

/// Does something to a value, with a formula that is the same along a stretch
/// of K.
struct Adjustment {
  enum Kind : uint8_t { Multiply, Divide, Add, Subtract };
  Kind kind;
  Value operand;
  /// If `operand` is an integer, it is a zero point.
  bool isUnsigned = false;
  /// Unless it is 0, a code may wrap if the zero point comes nearer than this
  /// to an end of its type.
  int64_t margin = 0;

  bool isAdditive() const { return kind == Add || kind == Subtract; }
  bool isZeroPoint() const { return operand.getType().isInteger(); }
};

struct Quantized {
  /// The formula of the codes, or of the bytes that hold two each.
  Value source;
  /// Of a code. It has more than 8 bits if the factor is a plain one.
  Type type;
  bool isUnsigned = false;
  /// Set for such bytes: whether the first code is in the high half.
  std::optional<bool> isHighFirst;
  /// A constant that is taken off first.
  int64_t zero = 0;
  /// What follows, in its order.
  SmallVector<Adjustment> adjustments;

  bool isNarrow() const { return type.getIntOrFloatBitWidth() <= 8; }
  bool hasOffset() const {
    return llvm::any_of(adjustments, std::mem_fn(&Adjustment::isAdditive));
  }
  /// What no integer code, less its zero points, exceeds in magnitude.
  double getBound() const;

  /// `stretch` is the loop along which adjustments must not vary. Bytes are
  /// indexed by the loop `pairs` in its place, which is half as long.
  static std::optional<Quantized> match(Formulas &formulas, Value factor,
                                        unsigned stretch, unsigned pairs);
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_QUANTIZED_H
