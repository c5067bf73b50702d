#include "Codegen/Form/Scalarizer.h"

#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/AffineBuilder.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

Value Scalarizer::buildScalar(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    if (!op || !points.contains(op))
      return {};
    OpOperand *operand = op.getMatchingOpOperand(argument);
    return op.isDpsInput(operand) || isElementwise(op)
               ? getElement(*operand, SmallVector<Value>(points[op]))
               : Value();
  }
  Operation *op = value.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    auto point = points.find(op->getParentOfType<linalg::LinalgOp>());
    return point != points.end() ? point->second[index.getDim()] : Value();
  }
  if (auto dim = dyn_cast<tensor::DimOp>(op); dim && dim.getConstantIndex())
    return getSize(dim.getSource(), *dim.getConstantIndex());
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    auto indices = llvm::map_to_vector(
        extract.getIndices(), [&](Value index) { return getScalar(index); });
    return llvm::is_contained(indices, Value())
               ? Value()
               : getElement(extract.getTensor(), indices);
  }
  if (isa<ShapedType>(value.getType()) || op->walk([](linalg::IndexOp) {
                                              return WalkResult::interrupt();
                                            }).wasInterrupted() ||
      !llvm::all_of(getInputs(op),
                    [&](Value input) { return getScalar(input); }))
    return {};
  return builder.clone(*op, mapping)
      ->getResult(cast<OpResult>(value).getResultNumber());
}

Value Scalarizer::getScalar(Value value) {
  if (isOutside(value))
    return value;
  if (!mapping.contains(value))
    if (Value built = buildScalar(value))
      mapping.map(value, built);
  return mapping.lookupOrNull(value);
}

Value Scalarizer::getScalar(OpFoldResult index, Location loc) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return arith::ConstantIndexOp::create(builder, loc, *constant);
  return getScalar(cast<Value>(index));
}

Value Scalarizer::getSize(Value tensor, int64_t dim) {
  Location loc = tensor.getLoc();
  if (isOutside(tensor))
    return builder.createOrFold<tensor::DimOp>(loc, tensor, dim);
  AffineBuilder math(builder, loc);
  bool isKnown = true;
  auto getExpr = [&](Value value) {
    isKnown &= value != nullptr;
    return value ? math.getExpr(value) : builder.getAffineConstantExpr(0);
  };
  AffineExpr size = deriveSize(
      tensor, dim,
      {[&](OpFoldResult index) { return getExpr(getScalar(index, loc)); },
       [&](Value source, int64_t part) {
         return getExpr(getSize(source, part));
       }});
  return size && isKnown ? math.buildValue(size) : Value();
}

Value Scalarizer::getElement(OpOperand &operand, ValueRange point) {
  if (!isa<ShapedType>(operand.get().getType()))
    return getScalar(operand.get());
  AffineBuilder math(builder, operand.getOwner()->getLoc());
  auto loops = llvm::map_to_vector(
      point, [&](Value index) { return math.getExpr(index); });
  AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                      .getMatchingIndexingMap(&operand);
  return getElement(operand.get(),
                    llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
                      return math.buildValue(expr.replaceDims(loops));
                    }));
}

Value Scalarizer::getElement(Value tensor, ValueRange indices) {
  Location loc = tensor.getLoc();
  if (isOutside(tensor))
    return tensor::ExtractOp::create(builder, loc, tensor, indices);
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<tensor::CastOp>(op))
    return getElement(op->getOperand(0), indices);
  if (isElementwise(op)) {
    auto producer = cast<linalg::LinalgOp>(op);
    auto result = cast<OpResult>(tensor);
    Scalarizer inner = *this;
    inner.bind(producer, applyPermutationMap<Value>(
                             inversePermutation(
                                 producer.getIndexingMapMatchingResult(result)),
                             llvm::to_vector(indices)));
    return inner.getScalar(producer.getBlock()->getTerminator()->getOperand(
        result.getResultNumber()));
  }
  auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op);
  if (!slice)
    return {};
  AffineBuilder math(builder, loc);
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  SmallVector<Value> inSource;
  for (auto [dim, offset, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedStrides())) {
    Value first = getScalar(offset, loc), step = getScalar(stride, loc);
    if (!first || !step)
      return {};
    AffineExpr index = math.getExpr(first);
    if (!dropped[dim]) {
      AffineExpr inner = math.getExpr(indices.front());
      index = index + inner * math.getExpr(step);
      indices = indices.drop_front();
    }
    inSource.push_back(math.buildValue(index));
  }
  return getElement(slice.getSource(), inSource);
}
