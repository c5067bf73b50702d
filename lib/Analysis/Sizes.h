#ifndef PCF_ANALYSIS_SIZES_H
#define PCF_ANALYSIS_SIZES_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::pcf {

/// Works out the sizes of a function's tensors from those of its arguments.
/// Builds no IR.
class SizeEvaluator {
public:
  /// Gives a dynamic dimension of an argument, or for dimension 0 of an index
  /// its value.
  using Arguments =
      std::function<std::optional<int64_t>(unsigned argument, int64_t dim)>;
  explicit SizeEvaluator(Arguments arguments)
      : arguments(std::move(arguments)) {}

  /// The points of the op's loops, over all iterations of an `scf.forall`
  /// around it. Each loop counts in whole `tile`s if they are given, and once
  /// where that is 0.
  double countPoints(linalg::LinalgOp op, ArrayRef<int64_t> tile = {});
  /// The elements of a tensor, likewise over all iterations.
  double countElements(Value tensor);

  /// For an op that is in no loop.
  int64_t getLoopSize(linalg::LinalgOp op, unsigned loop);

  double countIterations(Block *body) { return sumProducts(body, {}); }

  /// Whether a size was asked for that cannot be known. It was taken as 1.
  bool hasGuessed = false;

private:
  using Factor = std::function<int64_t()>;

  int64_t evaluate(OpFoldResult index);
  int64_t evaluateOp(OpResult result);
  int64_t getSize(Value shaped, int64_t dim);
  int64_t guess(std::optional<int64_t> known = std::nullopt);
  double sumProducts(Block *block, ArrayRef<Factor> factors);

  Arguments arguments;
  /// The current iteration, and what has been worked out for it.
  DenseMap<Value, int64_t> ids, known;
  /// The ids that have been looked at.
  DenseSet<Value> touched;
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_SIZES_H
