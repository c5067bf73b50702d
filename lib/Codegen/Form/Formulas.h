#ifndef PCF_CODEGEN_FORM_FORMULAS_H
#define PCF_CODEGEN_FORM_FORMULAS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

#include <map>

namespace mlir::pcf {

/// Spells elements of tensors as scalar ops, through elementwise ops and views.
/// Equal formulas are one value, however the program has spelled them. Indices
/// are expressions of some loops.
class Formulas {
public:
  using Indices = SmallVector<AffineExpr>;
  struct Element {
    Value tensor;
    Indices indices;
  };

  /// `ranges` has the size of each loop, if it is known.
  Formulas(MLIRContext *context, ArrayRef<int64_t> ranges)
      : builder(context), ranges(ranges) {
    builder.setInsertionPointToEnd(&block);
  }

  Value get(Value tensor, Indices indices);
  /// A scalar of the body of `op`, at a point of its loops. Null if that takes
  /// more than scalar ops, or a running sum that is not `given`.
  Value get(linalg::LinalgOp op, Value scalar, ArrayRef<AffineExpr> point,
            DenseMap<Value, Value> given = DenseMap<Value, Value>());

  /// The elements that `formula` is, starting with the nearest to memory.
  ArrayRef<Element> getElements(Value formula) const;
  /// The element that it is, if it cannot be looked into.
  const Element *getLeaf(Value formula) const;
  /// The expression that it is, if it is an index.
  AffineExpr getIndex(Value formula) const { return indices.lookup(formula); }
  /// False for the program's own scalars.
  bool owns(Value formula) const { return formula.getParentBlock() == &block; }
  /// `formula`, which may be null, without the `arith.extf`s at its top.
  Value stripWidening(Value formula) const;
  /// `formula` and all that it is made of, with operands first.
  SetVector<Value> listParts(Value formula) const;

  /// `formula` with some parts replaced, and what then folds folded.
  Value substitute(Value formula, DenseMap<Value, Value> replacements);
  /// `formula` at another point of the loops.
  Value move(Value formula, ArrayRef<AffineExpr> point);
  Value getConstant(TypedAttr constant);
  AffineExpr simplify(AffineExpr expr) const;
  ArrayRef<int64_t> getRanges() const { return ranges; }

private:
  using Scalars = DenseMap<Value, Value>;

  Value compute(Value tensor, const Indices &indices);
  Value trace(linalg::LinalgOp op, Value scalar, ArrayRef<AffineExpr> point,
              Scalars &known);
  Value makeIndex(AffineExpr expr);
  Value makeOpaque(Type type);
  Value make(Operation *model, ArrayRef<Value> operands);

  Block block;
  OpBuilder builder;
  SmallVector<int64_t> ranges;
  int depth = 0;
  /// By tensor and indices, by expression, or by op and operands.
  std::map<SmallVector<const void *>, Value> formulas;
  DenseMap<Value, SmallVector<Element, 0>> elements;
  DenseMap<Value, AffineExpr> indices;
};

/// Whether `formula` is a constant float, and which.
std::optional<APFloat> getFloat(Value formula);
/// `formula` without the conversions between floats at its top.
Value stripFloatCasts(Value formula);

/// The loops of `op` at which it makes the element of a result, and goes
/// through its reductions by `terms`. Empty unless it has as many that are
/// longer than 1.
Formulas::Indices getPoint(linalg::LinalgOp op,
                           const Formulas::Element &element,
                           ArrayRef<AffineExpr> terms);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_FORMULAS_H
