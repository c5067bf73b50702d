#ifndef PCF_CODEGEN_FORM_SPACE_H
#define PCF_CODEGEN_FORM_SPACE_H

#include "Codegen/Form/Formulas.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::pcf {

/// Builds linalg ops from formulas, over some of the loops that those are in.
class Space {
public:
  /// A tensor, and the loop of each of its dimensions.
  struct Operand {
    Value tensor;
    SmallVector<unsigned> loops;
  };
  using Body = function_ref<SmallVector<Value>(OpBuilder &, ValueRange)>;

  Space(OpBuilder &builder, Location loc, const Formulas &formulas,
        ArrayRef<OpFoldResult> sizes)
      : builder(builder), loc(loc), formulas(formulas), sizes(sizes) {}

  /// A view of a tensor that has `formula` as its element, or else an op that
  /// makes one. It has only the loops that `formula` varies along.
  Operand buildOperand(Value formula);
  Operand buildEmpty(ArrayRef<unsigned> loops, Type element);
  Operand buildFilled(ArrayRef<unsigned> loops, TypedAttr constant);
  /// The `loops` that no init has are reductions.
  linalg::GenericOp buildOp(ArrayRef<unsigned> loops, ArrayRef<Operand> inputs,
                            ArrayRef<Operand> inits, Body body);
  /// An elementwise op that computes `roots`, and gives what `finish` makes of
  /// them. The formula `wide` is read from `source`, and all that depends on it
  /// is computed in f32.
  linalg::GenericOp
  buildMap(ArrayRef<unsigned> loops, Type element, ArrayRef<Value> roots,
           function_ref<Value(OpBuilder &, ValueRange)> finish, Value wide = {},
           const Operand &source = {});
  /// In the body of an op over `loops`.
  Value buildIndex(OpBuilder &body, ArrayRef<unsigned> loops, AffineExpr index,
                   ValueRange symbols = {});

private:
  OpBuilder &builder;
  Location loc;
  const Formulas &formulas;
  SmallVector<OpFoldResult> sizes;
};

/// The loops that `formula` varies along.
llvm::SmallBitVector getLoops(const Formulas &formulas, Value formula);
/// The elements that `formula` is, but for those that a broadcast repeats.
SmallVector<const Formulas::Element *> listOwnElements(const Formulas &formulas,
                                                       Value formula);
/// The element of `formula` nearest to memory that a view can show with one
/// loop to each dimension, or null.
const Formulas::Element *findViewed(const Formulas &formulas, Value formula);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_SPACE_H
