// Reads off the formula of attention's scores which keys a row sees.

#ifndef PCF_CODEGEN_FORM_ATTENTIONMASKS_H
#define PCF_CODEGEN_FORM_ATTENTIONMASKS_H

#include "Codegen/Form/Formulas.h"

namespace mlir::pcf {

/// Keys from `bound` on are seen if `isLower`, and else hidden.
struct Limit {
  bool isLower;
  /// Of the loops, and of formulas that are the same for all rows and keys.
  AffineExpr bound;
  SmallVector<Value> symbols;
  /// Set if the program's arithmetic could wrap. Its mask then stays in the
  /// scores, and the limit holds only while no symbol is further from 0 than
  /// this.
  bool needsSmallSymbols = false;
  static constexpr int64_t kSmallSymbol = 1 << 28;
};

/// Takes out of `scores` the comparisons of indices that hide keys.
SmallVector<Limit> takeLimits(Formulas &formulas, Value &scores, unsigned keys,
                              ArrayRef<unsigned> rows);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_ATTENTIONMASKS_H
