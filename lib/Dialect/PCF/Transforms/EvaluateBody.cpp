// Applies the scalar body of a linalg op to vectors.

#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

class VectorEvaluator::Body {
public:
  Body(VectorEvaluator &evaluator, linalg::LinalgOp op, const Window &window)
      : evaluator(evaluator), builder(evaluator.builder), op(op),
        window(window) {}

  SmallVector<Value> run(ArrayRef<Value> operands);

private:
  /// What a scalar of the body has become. One of the first three is set.
  struct Lifted {
    Value scalar;
    AffineExpr index;
    Value vector;
    /// Whether the elements of `vector` may differ.
    bool varies = false;
  };

  Lifted lookup(Value value) const {
    return lifted.lookup_or(value, Lifted{value});
  }
  Value getVector(Value value);
  Value getElement(Value value, int64_t element);
  Value extract(Value vector, int64_t element);
  AffineExpr getIndex(Value value);

  void lift(Operation &nested);
  AffineExpr liftIndexArithmetic(Operation &nested);
  Value liftExtract(tensor::ExtractOp extract);
  Value readElement(Value tensor, ValueRange indices);
  void liftElementwise(Operation &nested);
  void liftByElement(Operation &nested);
  Operation *cloneForElement(Operation &nested, int64_t element);

  VectorEvaluator &evaluator;
  OpBuilder &builder;
  linalg::LinalgOp op;
  const Window &window;
  DenseMap<Value, Lifted> lifted;
};

Value VectorEvaluator::Body::getVector(Value value) {
  Lifted known = lookup(value);
  if (known.vector)
    return known.vector;
  return known.index ? evaluator.buildIndices(window, known.index)
                     : evaluator.splat(window, known.scalar);
}

Value VectorEvaluator::Body::extract(Value vector, int64_t element) {
  return builder.createOrFold<vector::ExtractOp>(
      op.getLoc(), vector, delinearize(element, computeStrides(window.shape)));
}

Value VectorEvaluator::Body::getElement(Value value, int64_t element) {
  Lifted known = lookup(value);
  if (known.index)
    return evaluator.buildValue(window.tabulate(known.index)[element]);
  return known.scalar ? known.scalar : extract(known.vector, element);
}

/// An index of the body as an expression, or null if it depends on data that
/// differs between the elements.
AffineExpr VectorEvaluator::Body::getIndex(Value value) {
  Lifted known = lookup(value);
  if (known.index || known.varies)
    return known.index;
  return evaluator.getExpr(getElement(value, 0));
}

AffineExpr VectorEvaluator::Body::liftIndexArithmetic(Operation &nested) {
  if (auto index = dyn_cast<linalg::IndexOp>(nested))
    return window.coordinates[index.getDim()];
  if (!isa<affine::AffineApplyOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(
          nested) ||
      !nested.getResult(0).getType().isIndex())
    return {};
  auto inputs = llvm::map_to_vector(
      nested.getOperands(), [&](Value value) { return getIndex(value); });
  if (llvm::is_contained(inputs, AffineExpr()))
    return {};
  if (auto apply = dyn_cast<affine::AffineApplyOp>(nested)) {
    unsigned dims = apply.getMap().getNumDims();
    return apply.getMap().getResult(0).replaceDimsAndSymbols(
        ArrayRef(inputs).take_front(dims), ArrayRef(inputs).drop_front(dims));
  }
  if (isa<arith::MulIOp>(nested))
    return inputs[0].isSymbolicOrConstant() || inputs[1].isSymbolicOrConstant()
               ? inputs[0] * inputs[1]
               : AffineExpr();
  return isa<arith::AddIOp>(nested) ? inputs[0] + inputs[1]
                                    : inputs[0] - inputs[1];
}

Value VectorEvaluator::Body::readElement(Value tensor, ValueRange indices) {
  // A new evaluator, since what it builds may be inside a branch.
  VectorEvaluator single(builder, evaluator.loc);
  Window point{{1}};
  for (auto [index, size] : llvm::zip_equal(indices, single.getSizes(tensor))) {
    point.coordinates.push_back(single.getExpr(index));
    point.bounds.push_back({point.coordinates.back(), size});
  }
  return builder.createOrFold<vector::ExtractOp>(
      evaluator.loc, single.read(tensor, point), ArrayRef<int64_t>(0));
}

Value VectorEvaluator::Body::liftExtract(tensor::ExtractOp extract) {
  Window source{window.shape, {}, window.bounds};
  for (Value index : extract.getIndices())
    source.coordinates.push_back(getIndex(index));
  if (!llvm::is_contained(source.coordinates, AffineExpr()))
    return evaluator.read(extract.getTensor(), source);
  auto elements = llvm::map_to_vector(
      llvm::seq(computeProduct(window.shape)), [&](int64_t element) {
        return readElement(
            extract.getTensor(),
            llvm::map_to_vector(extract.getIndices(), [&](Value index) {
              return getElement(index, element);
            }));
      });
  return vector::FromElementsOp::create(
      builder, extract.getLoc(),
      VectorType::get(window.shape, extract.getType()), elements);
}

static bool isIntegerDivision(Operation &op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op);
}

void VectorEvaluator::Body::liftElementwise(Operation &nested) {
  auto operands = llvm::map_to_vector(
      nested.getOperands(), [&](Value value) { return getVector(value); });
  bool varies = llvm::any_of(nested.getOperands(),
                             [&](Value value) { return lookup(value).varies; });
  if (isIntegerDivision(nested) && !window.bounds.empty()) {
    // An element that does not matter must not divide by its padding.
    Attribute one = builder.getOneAttr(nested.getOperand(1).getType());
    operands[1] = evaluator.select(window, window.bounds, operands[1],
                                   evaluator.splat(window, one));
    varies = true;
  }
  auto types = llvm::map_to_vector(nested.getResultTypes(), [&](Type type) {
    return Type(VectorType::get(window.shape, type));
  });
  Operation *wide =
      builder.create(nested.getLoc(), nested.getName().getIdentifier(),
                     operands, types, nested.getAttrs());
  for (auto [from, to] :
       llvm::zip_equal(nested.getResults(), wide->getResults()))
    lifted[from] = {.vector = to, .varies = varies};
}

Operation *VectorEvaluator::Body::cloneForElement(Operation &nested,
                                                  int64_t element) {
  IRMapping mapping;
  for (Value input : getInputs(&nested))
    mapping.map(input, getElement(input, element));
  Operation *copy = builder.clone(nested, mapping);
  OpBuilder::InsertionGuard guard(builder);
  copy->walk([&](Operation *inner) {
    builder.setInsertionPoint(inner);
    Value value;
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      value = evaluator.buildValue(
          window.tabulate(window.coordinates[index.getDim()])[element]);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(inner))
      value = readElement(extract.getTensor(), extract.getIndices());
    if (value)
      IRRewriter(builder).replaceOp(inner, value);
  });
  return copy;
}

/// The fallback for any op: one copy for each element that matters.
void VectorEvaluator::Body::liftByElement(Operation &nested) {
  Location loc = nested.getLoc();
  Value mask = evaluator.buildMask(window, window.bounds);
  SmallVector<SmallVector<Value>> elements(nested.getNumResults());
  for (int64_t element : llvm::seq(computeProduct(window.shape))) {
    Operation *copy = nullptr;
    if (window.bounds.empty() || isPure(&nested)) {
      copy = cloneForElement(nested, element);
    } else {
      copy = scf::IfOp::create(
          builder, loc, extract(mask, element),
          [&](OpBuilder &, Location) {
            scf::YieldOp::create(
                builder, loc, cloneForElement(nested, element)->getResults());
          },
          [&](OpBuilder &, Location) {
            auto getZero = [&](Type type) -> Value {
              return arith::ConstantOp::create(builder, loc,
                                               builder.getZeroAttr(type));
            };
            scf::YieldOp::create(
                builder, loc,
                llvm::map_to_vector(nested.getResultTypes(), getZero));
          });
    }
    for (auto [list, result] : llvm::zip_equal(elements, copy->getResults()))
      list.push_back(result);
  }
  for (auto [result, list] : llvm::zip_equal(nested.getResults(), elements))
    lifted[result] = {.vector = vector::FromElementsOp::create(
                          builder, loc,
                          VectorType::get(window.shape, result.getType()),
                          list),
                      .varies = true};
}

void VectorEvaluator::Body::lift(Operation &nested) {
  if (auto extract = dyn_cast<tensor::ExtractOp>(nested)) {
    Value vector = liftExtract(extract);
    bool varies = llvm::any_of(extract.getIndices(), [&](Value index) {
      return lookup(index).varies;
    });
    lifted[extract] = {.vector = vector, .varies = varies};
  } else if (!isa<linalg::IndexOp>(nested) && !nested.getNumRegions() &&
             isPure(&nested) &&
             llvm::all_of(nested.getOperands(),
                          [&](Value value) { return lookup(value).scalar; })) {
    Operation *copy = cloneForElement(nested, 0);
    for (auto [from, to] :
         llvm::zip_equal(nested.getResults(), copy->getResults()))
      lifted[from] = {.scalar = to};
  } else if (AffineExpr index = liftIndexArithmetic(nested)) {
    lifted[nested.getResult(0)] = {.index = index,
                                   .varies = window.varies(index)};
  } else if (OpTrait::hasElementwiseMappableTraits(&nested)) {
    liftElementwise(nested);
  } else {
    liftByElement(nested);
  }
}

SmallVector<Value> VectorEvaluator::Body::run(ArrayRef<Value> operands) {
  for (auto [operand, given] : llvm::zip_equal(op->getOpOperands(), operands)) {
    BlockArgument argument = op.getMatchingBlockArgument(&operand);
    if (argument.use_empty())
      continue;
    if (given) {
      lifted[argument] = {.vector = given, .varies = true};
    } else if (!isa<ShapedType>(operand.get().getType())) {
      lifted[argument] = {.scalar = operand.get()};
    } else {
      Window source = window.through(op.getMatchingIndexingMap(&operand));
      Value vector = evaluator.read(operand.get(), source);
      // Past a bound, a producer may give anything.
      auto varies = [&](AffineExpr expr) { return window.varies(expr); };
      lifted[argument] = {.vector = vector,
                          .varies = llvm::any_of(source.coordinates, varies) ||
                                    (isComputedOnRead(operand.get()) &&
                                     !window.bounds.empty())};
    }
  }
  for (Operation &nested : op.getBlock()->without_terminator())
    lift(nested);
  return llvm::map_to_vector(op.getBlock()->getTerminator()->getOperands(),
                             [&](Value value) { return getVector(value); });
}

SmallVector<Value> VectorEvaluator::apply(linalg::LinalgOp op,
                                          const Window &window,
                                          ArrayRef<Value> operands) {
  return Body(*this, op, window).run(operands);
}
