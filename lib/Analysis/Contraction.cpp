#include "Analysis/Contraction.h"

#include "Analysis/Reduction.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;

bool Factor::fitsIn(Type other) const {
  if (type == other)
    return !zero;
  auto wide = dyn_cast<FloatType>(other);
  if (type.isInteger())
    return type.getIntOrFloatBitWidth() <=
           (wide ? wide.getFPMantissaWidth() : other.getIntOrFloatBitWidth());
  auto narrow = dyn_cast<FloatType>(type);
  if (!narrow || !wide || narrow.getWidth() >= wide.getWidth() ||
      narrow.getFPMantissaWidth() > wide.getFPMantissaWidth())
    return false;
  // Matrix units may flush what widening would leave subnormal.
  const llvm::fltSemantics &from = narrow.getFloatSemantics();
  auto staysNormal = [&](APFloat value) {
    bool lostBits = false;
    value.convert(wide.getFloatSemantics(), APFloat::rmTowardZero, &lostBits);
    return !lostBits && (value.isNormal() || wide.getWidth() >= 32);
  };
  return staysNormal(APFloat::getSmallest(from)) &&
         staysNormal(APFloat::getLargest(from));
}

bool Factor::decodesTo(Type other) const {
  unsigned bits = type.getIntOrFloatBitWidth();
  return (bits == 4 || bits == 8) &&
         (other.isFloat(16) ||
          (bits == 4 &&
           (type.isInteger() ? other.isInteger(8) : other.isFloat(8))));
}

Value Factor::convert(OpBuilder &builder, Location loc, Value value,
                      Type elementType) const {
  if (zero) {
    value = Factor{input, type, isUnsigned}.convert(builder, loc, value,
                                                    elementType);
    Value point = convertScalarToDtype(
        builder, loc, arith::ConstantIntOp::create(builder, loc, zero, 32),
        elementType, /*isUnsignedCast=*/false);
    if (isa<VectorType>(value.getType()))
      point = vector::BroadcastOp::create(builder, loc, value.getType(), point);
    return elementType.isInteger()
               ? Value(arith::SubIOp::create(builder, loc, value, point))
               : Value(arith::SubFOp::create(builder, loc, value, point));
  }
  if (type == elementType)
    return value;
  auto vector = dyn_cast<VectorType>(value.getType());
  Type result = vector ? vector.clone(elementType) : elementType;
  if (!type.isInteger())
    return arith::ExtFOp::create(builder, loc, result, value);
  if (elementType.isInteger())
    return isUnsigned
               ? Value(arith::ExtUIOp::create(builder, loc, result, value))
               : Value(arith::ExtSIOp::create(builder, loc, result, value));
  return isUnsigned
             ? Value(arith::UIToFPOp::create(builder, loc, result, value))
             : Value(arith::SIToFPOp::create(builder, loc, result, value));
}

std::optional<std::array<Value, 2>> pcf::matchProduct(linalg::LinalgOp op,
                                                      unsigned result) {
  Value sum = op.getRegionOutputArgs()[result];
  Operation *add = findCombiner(op, result);
  if (!add || !sum.getType().isIntOrFloat())
    return std::nullopt;
  if (auto fma = dyn_cast<math::FmaOp>(add); fma && fma.getC() == sum)
    return {{fma.getA(), fma.getB()}};
  if (!isa<arith::AddFOp, arith::AddIOp>(add))
    return std::nullopt;
  Operation *multiply = getFoldedTerm(op, result).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(multiply))
    return std::nullopt;
  return {{multiply->getOperand(0), multiply->getOperand(1)}};
}

std::optional<Factor> pcf::matchFactor(linalg::LinalgOp op, Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (!llvm::is_contained(op.getRegionInputArgs(), argument) ||
        !value.getType().isIntOrFloat() ||
        !isa<ShapedType>(op.getMatchingOpOperand(argument)->get().getType()))
      return std::nullopt;
    return Factor{argument.getArgNumber(), value.getType()};
  }
  Operation *cast = value.getDefiningOp();
  if (!isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
           arith::UIToFPOp>(cast))
    return std::nullopt;
  std::optional<Factor> factor = matchFactor(op, cast->getOperand(0));
  if (!factor || isa<arith::ExtFOp>(cast))
    return factor;
  bool isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(cast);
  if (isa<BlockArgument>(cast->getOperand(0)))
    factor->isUnsigned = isUnsigned;
  // A negative number that is later read as unsigned changes its value.
  if ((isUnsigned && !factor->isUnsigned) || !factor->fitsIn(value.getType()))
    return std::nullopt;
  return factor;
}

std::optional<unsigned> pcf::getInnermostLoop(linalg::LinalgOp op,
                                              OpOperand *operand) {
  AffineMap map = op.getMatchingIndexingMap(operand);
  if (map.getNumResults())
    if (auto dim = dyn_cast<AffineDimExpr>(map.getResults().back()))
      return dim.getPosition();
  return std::nullopt;
}

SmallVector<Factor> Contraction::getFactors() const {
  SmallVector<Factor> factors;
  for (Factor Product::*side : {&Product::row, &Product::column})
    for (const Product &product : products)
      if (llvm::none_of(factors, [&](const Factor &factor) {
            return factor.input == (product.*side).input;
          }))
        factors.push_back(product.*side);
  return factors;
}

SmallVector<unsigned> Contraction::getScales() const {
  SmallVector<unsigned> inputs;
  for (const Factor &factor : {products.front().row, products.front().column})
    for (std::optional<unsigned> input : {factor.scale, factor.offset})
      if (input)
        inputs.push_back(*input);
  return inputs;
}

bool Contraction::hasFloatOffsets() const {
  auto [row, column] = products.front();
  return (row.offset || column.offset) &&
         !(row.type.isInteger() && column.type.isInteger());
}

bool Contraction::isRowInput(unsigned input) const {
  return llvm::any_of(products, [&](const Product &product) {
    return product.row.input == input || product.row.scale == input ||
           product.row.offset == input;
  });
}

static llvm::SmallBitVector getLoops(linalg::LinalgOp op,
                                     const Factor &factor) {
  return getUnusedDimsBitVector(op.getIndexingMapsArray()[factor.input]).flip();
}

/// Takes an `Op` off `value` if its second operand is an input that holds for a
/// stretch.
template <typename Op>
static std::optional<unsigned> takeScale(linalg::LinalgOp op, Value &value) {
  auto applied = value.getDefiningOp<Op>();
  std::optional<Factor> scale =
      applied ? matchFactor(op, applied.getRhs()) : std::nullopt;
  if (!scale || op.getNumReductionLoops() < 2 ||
      getLoops(op, *scale)[op.getNumLoops() - 1])
    return std::nullopt;
  value = applied.getLhs();
  return scale->input;
}

static std::optional<Factor> matchScaledFactor(linalg::LinalgOp op,
                                               Value value) {
  if (!op->hasAttr(pcf_gpu::kScaledAttr) || op->getNumResults() != 1)
    return matchFactor(op, value);
  std::optional<unsigned> offset = takeScale<arith::AddFOp>(op, value),
                          scale = takeScale<arith::MulFOp>(op, value);
  constexpr double kLargestZero = 256;
  APFloat zero(0.0);
  if (auto shifted = value.getDefiningOp<arith::SubFOp>();
      shifted && matchPattern(shifted.getRhs(), m_ConstantFloat(&zero)) &&
      zero.isInteger() && std::abs(zero.convertToDouble()) <= kLargestZero)
    value = shifted.getLhs();
  std::optional<Factor> factor = matchFactor(op, value);
  auto strays = [&](std::optional<unsigned> input) {
    return input && getLoops(op, Factor{*input}).test(getLoops(op, *factor));
  };
  if (!factor || strays(scale) || strays(offset))
    return std::nullopt;
  factor->zero = std::lround(zero.convertToDouble());
  factor->scale = scale;
  factor->offset = offset;
  return factor;
}

static std::optional<SmallVector<Contraction::Product>>
matchProducts(linalg::LinalgOp op) {
  SmallVector<Contraction::Product> products;
  for (unsigned result : llvm::seq(op->getNumResults())) {
    std::optional<std::array<Value, 2>> values = matchProduct(op, result);
    if (!values)
      return std::nullopt;
    std::optional<Factor> row = matchScaledFactor(op, (*values)[0]);
    std::optional<Factor> column = matchScaledFactor(op, (*values)[1]);
    if (!row || !column || row->input == column->input ||
        (row->offset && column->offset))
      return std::nullopt;
    if (result > 0) {
      const Contraction::Product &first = products.front();
      if (getLoops(op, *row) != getLoops(op, first.row))
        std::swap(row, column);
      auto isLike = [&](const Factor &a, const Factor &b) {
        return getLoops(op, a) == getLoops(op, b) && a.type == b.type &&
               a.isUnsigned == b.isUnsigned;
      };
      if (!isLike(*row, first.row) || !isLike(*column, first.column))
        return std::nullopt;
    }
    products.push_back({*row, *column});
  }
  return products;
}

std::optional<Contraction> Contraction::match(linalg::LinalgOp op) {
  if (!isPlainReduction(op) || !llvm::all_equal(op->getResultTypes()))
    return std::nullopt;
  std::optional<SmallVector<Product>> products = matchProducts(op);
  if (!products)
    return std::nullopt;

  OpOperand *init = op.getDpsInitOperand(0);
  std::optional<unsigned> innermost = getInnermostLoop(op, init);
  if (innermost && !getLoops(op, products->front().column)[*innermost])
    for (Product &product : *products)
      std::swap(product.row, product.column);

  Contraction result{*products};
  Product first = result.products.front();
  llvm::SmallBitVector inRows = getLoops(op, first.row);
  llvm::SmallBitVector inColumns = getLoops(op, first.column);
  AffineMap resultMap = op.getMatchingIndexingMap(init);
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    bool isReduction = kind == utils::IteratorType::reduction;
    if (isReduction == resultMap.isFunctionOfDim(loop))
      return std::nullopt;
    if (isReduction)
      result.depth.push_back(loop);
  }
  for (unsigned position : llvm::seq(resultMap.getNumResults())) {
    unsigned loop = resultMap.getDimPosition(position);
    if (inRows[loop] == inColumns[loop])
      result.batch.push_back(loop);
    else
      (inRows[loop] ? result.rows : result.columns).push_back(loop);
  }

  // A group that has an input's innermost loop ends with it, for wide loads.
  for (const Factor &factor : {first.column, first.row}) {
    std::optional<unsigned> loop =
        getInnermostLoop(op, op.getDpsInputOperand(factor.input));
    for (SmallVector<unsigned> *group : {&result.rows, &result.depth})
      if (group == &result.rows || !result.hasScales())
        llvm::stable_sort(*group, [&](unsigned a, unsigned b) {
          return a != loop && b == loop;
        });
  }
  return result;
}
