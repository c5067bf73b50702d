#ifndef PCF_ANALYSIS_REDUCTION_H
#define PCF_ANALYSIS_REDUCTION_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::pcf {

/// A linalg op whose results each fold terms in with one associative op, so
/// that the terms can be taken in any order.
struct Reduction {
  struct Fold {
    vector::CombiningKind kind;
    TypedAttr neutral;

    /// Builds it for scalars or vectors.
    Value build(OpBuilder &builder, Location loc, Value lhs, Value rhs) const;
    /// Whether folding in `scalar`, which may be null, is known to do nothing.
    bool ignores(OpFoldResult scalar) const;
  };
  /// One for each result.
  SmallVector<Fold> folds;

  static std::optional<Reduction> match(linalg::LinalgOp op);
};

/// The op of the body that folds a term into `result`, if it alone sees it.
Operation *findCombiner(linalg::LinalgOp op, unsigned result);

/// The operand of such a binary op that is not the running value.
Value getFoldedTerm(linalg::LinalgOp op, unsigned result);

/// Whether `op` reduces tensors that single loops index, into results that are
/// indexed alike.
bool isPlainReduction(linalg::LinalgOp op);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_REDUCTION_H
