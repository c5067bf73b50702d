#ifndef PCF_DIALECT_PCF_TRANSFORMS_VECTOREVALUATOR_H
#define PCF_DIALECT_PCF_TRANSFORMS_VECTOREVALUATOR_H

#include "Support/AffineBuilder.h"
#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::vector {
class TransferReadOp;
} // namespace mlir::vector

namespace mlir::pcf {

/// Says which element of a tensor, or which point of an iteration space, each
/// element of a vector stands for. In its expressions the dimensions are the
/// vector's indices, and the symbols are values that an evaluator knows.
struct Window {
  /// Holds where `0 <= index < size`.
  struct Bound {
    AffineExpr index, size;
  };

  SmallVector<int64_t> shape;
  SmallVector<AffineExpr> coordinates;
  /// The elements that matter are those within all bounds. The coordinates of
  /// the others may be anywhere, and their values are arbitrary.
  SmallVector<Bound> bounds;

  /// The window on an operand that `map` indexes from this one's space.
  Window through(AffineMap map) const;
  /// The part at one index of a vector dimension.
  Window fix(unsigned dim, int64_t index) const;
  /// Whether `expr` differs between elements.
  bool varies(AffineExpr expr) const;
  /// `expr` at each element, in row-major order.
  SmallVector<AffineExpr> tabulate(AffineExpr expr) const;
};

/// Whether the elements of `tensor` are best computed by whoever reads them,
/// because they are a function of a few elements of other tensors.
bool isComputedOnRead(Value tensor);

/// Whether `op` computes each element of its results from one point of its
/// iteration space.
bool isElementwise(Operation *op);

/// The value of all elements of `tensor`, if they are known to be one.
OpFoldResult getSplat(Value tensor);
/// Whether that is a constant zero, of either sign.
bool isZeroSplat(Value tensor);

/// Builds the vector code that computes a window of a tensor, applying every
/// producer that `isComputedOnRead` and reading the rest from memory.
class VectorEvaluator : public AffineBuilder {
public:
  using AffineBuilder::AffineBuilder;

  /// The window of a vector of `shape` that is read from or written to `slice`.
  Window getWindow(const Slice &slice, ArrayRef<int64_t> shape);

  Value read(Value tensor, const Window &window);
  /// Stops reusing earlier reads, as after the end of the region that has them.
  void forgetReads() { known.clear(); }
  /// Has each later read of `tensor`, or of a view of it, give `scalar`.
  void provide(Value tensor, Value scalar) { provided[tensor] = scalar; }

  /// Applies the body of `op` to a window on its iteration space. `operands`
  /// has a vector for each operand that is at hand, and null for the others.
  SmallVector<Value> apply(linalg::LinalgOp op, const Window &window,
                           ArrayRef<Value> operands);

  /// `inside` within `bounds`, and `outside` elsewhere.
  Value select(const Window &window, ArrayRef<Window::Bound> bounds,
               Value inside, Value outside);
  /// A vector with a scalar or a constant in each element.
  Value splat(const Window &window, OpFoldResult scalar);

private:
  class Body;

  Value compute(Value tensor, const Window &window);
  Value load(Value tensor, const Window &window);
  Value loadInParts(Value tensor, const Window &window, unsigned dim);
  Value cutOff(Value tensor, const Window &window);
  Value overlay(Value part, const Slice &place, const Window &window,
                Value rest);
  Value buildIndices(const Window &window, AffineExpr expr);
  Value buildMask(const Window &window, ArrayRef<Window::Bound> bounds);
  SmallVector<AffineExpr> getSizes(Value tensor);
  AffineExpr simplify(const Window &window, AffineExpr expr) const;

  DenseMap<std::pair<Value, AffineMap>, Value> known;
  DenseMap<Value, Value> provided;
};

/// Replaces a read of a tensor that `isComputedOnRead` with the computation.
LogicalResult fuseProducerIntoRead(RewriterBase &rewriter,
                                   vector::TransferReadOp read);

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_VECTOREVALUATOR_H
