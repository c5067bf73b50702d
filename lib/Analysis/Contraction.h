#ifndef PCF_ANALYSIS_CONTRACTION_H
#define PCF_ANALYSIS_CONTRACTION_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::pcf {

/// An input of a linalg op as a product sees it: widened, never rounded.
struct Factor {
  unsigned input;
  /// The input's element type, and for an integer how it is read.
  Type type;
  bool isUnsigned = false;
  /// In a root with `pcf_gpu.scaled`, it stands for
  ///
  ///   (input - zero) * scale + offset
  ///
  /// The last two are inputs that are the same along the last reduction.
  int64_t zero = 0;
  std::optional<unsigned> scale, offset;

  /// Whether `other` can hold each of its values, and as a normal number.
  bool fitsIn(Type other) const;
  /// Whether `pcf_gpu.decode` widens it to `other`.
  bool decodesTo(Type other) const;
  /// Builds the conversion of a scalar or vector of it to `elementType`, and
  /// takes its zero off.
  Value convert(OpBuilder &builder, Location loc, Value value,
                Type elementType) const;
};

/// The two values of the body whose product is added to `result`, if that is
/// all that the op does to it.
std::optional<std::array<Value, 2>> matchProduct(linalg::LinalgOp op,
                                                 unsigned result);

/// The input that `value` widens, if it does nothing else.
std::optional<Factor> matchFactor(linalg::LinalgOp op, Value value);

/// A linalg op whose results are each a sum of products of two inputs.
struct Contraction {
  /// One for each result.
  struct Product {
    Factor row, column;
  };
  SmallVector<Product> products;

  /// The loops, outermost first, that index only the row factors, only the
  /// column factors, or both without indexing the result. The innermost
  /// dimension of the result is a column if it can be. All others are batch.
  SmallVector<unsigned> rows, columns, depth, batch;

  /// The inputs, each once: the rows' and then the columns'.
  SmallVector<Factor> getFactors() const;
  /// The inputs that are their scales and offsets.
  SmallVector<unsigned> getScales() const;
  bool hasScales() const { return !getScales().empty(); }
  /// Whether offsets are applied to sums of floats.
  bool hasFloatOffsets() const;
  bool isRowInput(unsigned input) const;

  static std::optional<Contraction> match(linalg::LinalgOp op);
};

/// The loop that walks the last dimension of `operand`. Sizes play no part here
/// or in a match, because a plan must mean the same after tiling.
std::optional<unsigned> getInnermostLoop(linalg::LinalgOp op,
                                         OpOperand *operand);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_CONTRACTION_H
