#include "Support/IndexProver.h"

#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

AffineExpr IndexProver::getSymbol(Value value, int64_t dim) {
  AffineExpr next = getAffineSymbolExpr(symbols.size(), context);
  return symbols.try_emplace({value, dim}, next).first->second;
}

SmallVector<AffineExpr> IndexProver::expandResults(AffineMap map,
                                                   ValueRange operands) {
  auto inputs =
      llvm::map_to_vector(operands, [&](Value value) { return expand(value); });
  ArrayRef<AffineExpr> all = inputs;
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr result) {
    return result.replaceDimsAndSymbols(all.take_front(map.getNumDims()),
                                        all.drop_front(map.getNumDims()));
  });
}

AffineExpr IndexProver::expandDefinition(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return getSymbol(value, -1);
  auto operand = [&](unsigned index) { return expand(op->getOperand(index)); };
  return TypeSwitch<Operation *, AffineExpr>(op)
      .Case([&](affine::AffineApplyOp apply) {
        return expandResults(apply.getMap(), apply.getOperands()).front();
      })
      .Case([&](arith::AddIOp) { return operand(0) + operand(1); })
      .Case([&](arith::SubIOp) { return operand(0) - operand(1); })
      .Case([&](arith::MulIOp) { return operand(0) * operand(1); })
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp>(
          [&](auto) { return operand(0).ceilDiv(operand(1)); })
      .Case([&](ShapedDimOpInterface dim) {
        std::optional<int64_t> index = getConstantIntValue(dim.getDimension());
        return index ? getSize(dim.getShapedValue(), *index)
                     : getSymbol(value, -1);
      })
      .Default([&](Operation *) { return getSymbol(value, -1); });
}

AffineExpr IndexProver::expand(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return getAffineConstantExpr(*constant, context);
  auto value = cast<Value>(index);
  if (AffineExpr known = expanded.lookup(value))
    return known;
  AffineExpr expr = expandDefinition(value);
  return expanded[value] = expr;
}

AffineExpr IndexProver::getSize(Value shaped, int64_t dim) {
  auto type = cast<ShapedType>(shaped.getType());
  if (!type.hasRank() || dim < 0 || dim >= type.getRank())
    return getSymbol(shaped, dim);
  if (AffineExpr known = sizes.lookup({shaped, dim}))
    return known;
  AffineExpr size = deriveSize(
      shaped, dim,
      {[&](OpFoldResult index) { return expand(index); },
       [&](Value source, int64_t part) { return getSize(source, part); }});
  return sizes[{shaped, dim}] = size ? size : getSymbol(shaped, dim);
}

SmallVector<AffineExpr> IndexProver::getLimits(OpFoldResult index) {
  auto value = dyn_cast<Value>(index);
  Operation *op = value ? value.getDefiningOp() : nullptr;
  if (auto min = dyn_cast_if_present<affine::AffineMinOp>(op))
    return expandResults(min.getMap(), min.getOperands());
  if (isa_and_present<arith::MinSIOp>(op))
    return {expand(op->getOperand(0)), expand(op->getOperand(1))};
  auto max = dyn_cast_if_present<affine::AffineMaxOp>(op);
  SmallVector<AffineExpr> choices =
      max ? expandResults(max.getMap(), max.getOperands())
          : SmallVector<AffineExpr>();
  if (choices.size() == 2 && llvm::is_contained(choices, 0)) {
    unsigned other = choices[0] == 0;
    AffineExpr result = max.getMap().getResult(other);
    if (auto dim = dyn_cast<AffineDimExpr>(result))
      return getLimits(max.getOperand(dim.getPosition()));
    if (auto symbol = dyn_cast<AffineSymbolExpr>(result))
      return getLimits(max.getSymbolOperands()[symbol.getPosition()]);
    return {choices[other]};
  }
  return {expand(index)};
}

int64_t IndexProver::getDivisorOfChoices(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<affine::AffineMinOp, affine::AffineMaxOp>(op))
    return 1;
  if (int64_t known = divisors.lookup(value))
    return known;
  int64_t divisor = 0;
  for (AffineExpr choice :
       expandResults(op->getAttrOfType<AffineMapAttr>("map").getValue(),
                     op->getOperands()))
    divisor = std::gcd(divisor, getDivisor(choice));
  return divisors[value] = std::max<int64_t>(divisor, 1);
}

int64_t IndexProver::getDivisor(AffineExpr expr) {
  DenseMap<AffineExpr, AffineExpr> multiples;
  for (Value value : getValues(expr))
    if (int64_t divisor = getDivisorOfChoices(value); divisor > 1)
      multiples[expand(value)] = expand(value) * divisor;
  return expr.replace(multiples).getLargestKnownDivisor();
}

AffineExpr IndexProver::simplify(AffineExpr expr) const {
  unsigned dims = 0;
  expr.walk([&](AffineExpr part) {
    if (auto dim = dyn_cast<AffineDimExpr>(part))
      dims = std::max(dims, dim.getPosition() + 1);
  });
  return simplifyAffineExpr(expr, dims, symbols.size());
}

SmallVector<Value> IndexProver::getValues(AffineExpr expr) const {
  SmallVector<Value> values;
  simplify(expr).walk([&](AffineExpr part) {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      values.push_back(symbols.begin()[symbol.getPosition()].first.first);
  });
  return values;
}

bool IndexProver::variesIn(AffineExpr expr, Operation *op) const {
  return llvm::any_of(getValues(expr), [&](Value value) {
    return op->isAncestor(value.getParentRegion()->getParentOp());
  });
}

OpFoldResult IndexProver::build(OpBuilder &builder, Location loc,
                                AffineExpr expr) const {
  expr = simplify(expr);
  SmallVector<OpFoldResult> operands;
  for (auto [position, entry] : llvm::enumerate(symbols)) {
    auto [value, dim] = entry.first;
    if (!expr.isFunctionOfSymbol(position))
      operands.push_back(builder.getIndexAttr(0));
    else
      operands.push_back(
          dim < 0 ? value
                  : linalg::createOrFoldDimOp(builder, loc, value, dim));
  }
  return affine::makeComposedFoldedAffineApply(
      builder, loc, AffineMap::get(0, operands.size(), expr), operands);
}

bool IndexProver::areApart(const Slice &lhs, const Slice &rhs) {
  auto endsBefore = [&](const Slice &first, const Slice &second, size_t dim) {
    AffineExpr start = expand(first.offsets[dim]);
    AffineExpr size = expand(first.sizes[dim]);
    int64_t stride = getConstantIntValue(first.strides[dim]).value_or(0);
    return stride > 0 && getConstantIntValue(second.strides[dim]) > 0 &&
           isAtLeast(expand(second.offsets[dim]),
                     start + (size - 1) * stride + 1);
  };
  return llvm::any_of(llvm::seq(lhs.offsets.size()), [&](size_t dim) {
    return endsBefore(lhs, rhs, dim) || endsBefore(rhs, lhs, dim);
  });
}

std::optional<int64_t> IndexProver::getConstant(AffineExpr expr) const {
  if (auto constant = dyn_cast<AffineConstantExpr>(simplify(expr)))
    return constant.getValue();
  return std::nullopt;
}

bool IndexProver::isEqual(AffineExpr lhs, AffineExpr rhs) const {
  return lhs == rhs || getConstant(lhs - rhs) == 0;
}

bool IndexProver::isAtLeast(AffineExpr lhs, AffineExpr rhs) const {
  return lhs == rhs || getConstant(lhs - rhs) >= 0;
}

bool IndexProver::isNatural(AffineExpr expr) const {
  return !simplify(expr)
              .walk([&](AffineExpr part) {
                auto constant = dyn_cast<AffineConstantExpr>(part);
                auto symbol = dyn_cast<AffineSymbolExpr>(part);
                bool isSize =
                    symbol &&
                    symbols.begin()[symbol.getPosition()].first.second >= 0;
                return isa<AffineBinaryOpExpr>(part) || isSize ||
                               (constant && constant.getValue() >= 0)
                           ? WalkResult::advance()
                           : WalkResult::interrupt();
              })
              .wasInterrupted();
}

bool IndexProver::isEqual(const Slice &lhs, const Slice &rhs) {
  auto same = [&](OpFoldResult a, OpFoldResult b) {
    auto x = dyn_cast<Value>(a), y = dyn_cast<Value>(b);
    if (x && y && x.getDefiningOp<affine::AffineMinOp>()) {
      SmallVector<AffineExpr> bounds = getLimits(a);
      if (y.getDefiningOp<affine::AffineMinOp>() && bounds == getLimits(b))
        return true;
    }
    AffineExpr first = expand(a);
    return isEqual(first, expand(b));
  };
  return llvm::equal(lhs.offsets, rhs.offsets, same) &&
         llvm::equal(lhs.sizes, rhs.sizes, same) &&
         llvm::equal(lhs.strides, rhs.strides, same);
}
