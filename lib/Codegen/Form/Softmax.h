// Reads a softmax off formulas.

#ifndef PCF_CODEGEN_FORM_SOFTMAX_H
#define PCF_CODEGEN_FORM_SOFTMAX_H

#include "Codegen/Form/Formulas.h"

namespace mlir::pcf {

/// A result of a reduction over one loop, at one element.
struct Fold {
  linalg::LinalgOp op;
  unsigned result;
  Formulas::Indices point;
  /// That loop of `op`.
  unsigned loop;

  /// Nothing unless `formula` is that. Its loop goes by `along`.
  static std::optional<Fold> match(const Formulas &formulas, Value formula,
                                   AffineExpr along);
};

struct Softmax {
  Value scores;
  /// Of the narrowest type that its result passes through.
  int64_t bits;
  /// Whether a row whose scores are all -infinity gives zeros.
  bool isGuarded;
  /// Its reductions, and what each folds in.
  SmallVector<std::pair<Fold, Value>, 3> folds;

  static std::optional<Softmax> match(Formulas &formulas, Value weight,
                                      AffineExpr keys);
};

/// Takes a positive constant factor out of `formula`. With `isRounding`, it
/// looks through narrowings and additions of zero too.
double takeScale(Value &formula, bool isRounding);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_SOFTMAX_H
