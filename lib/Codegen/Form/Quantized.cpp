#include "Codegen/Form/Quantized.h"

#include "Analysis/ElementTypes.h"
#include "Codegen/Form/Space.h"
#include "Support/Constants.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kBytes = 256;

namespace {
struct Matcher {
  Operation *getOp(Value formula) const {
    return formulas.owns(formula) ? formula.getDefiningOp() : nullptr;
  }
  bool isStepInvariant(Value formula) const {
    return !getLoops(formulas, formula)[stretch];
  }

  std::optional<Quantized> matchFloat(Value formula);
  std::optional<Quantized> matchAdjusted(Operation *op);
  std::optional<Quantized> matchInteger(Value formula, bool isUnsigned);
  std::optional<Quantized> matchDifference(arith::SubIOp difference);
  void subtract(Quantized &codes, Value zero, bool isUnsigned);
  std::optional<double> findLargest(Value formula) const;

  Value moveToHalf(Value formula, int64_t half);
  std::optional<Quantized> matchNibbles(Value formula, bool isUnsigned);

  Formulas &formulas;
  Value factor;
  unsigned stretch, pairs;
};
} // namespace

static std::optional<double> getNumber(Value formula, bool isUnsigned) {
  if (APInt number; matchPattern(formula, m_ConstantInt(&number)))
    return number.roundToDouble(!isUnsigned);
  std::optional<APFloat> number = getFloat(formula);
  return number ? std::optional(number->convertToDouble()) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Two codes in a byte
//===----------------------------------------------------------------------===//

/// `formula` for the first or for the second of each pair.
Value Matcher::moveToHalf(Value formula, int64_t half) {
  Builder builder(formula.getContext());
  auto point = llvm::to_vector(
      builder.getMultiDimIdentityMap(formulas.getRanges().size()).getResults());
  point[stretch] = point[pairs] * 2 + half;
  formula = formulas.move(formula, point);
  DenseMap<Value, Value> parities;
  for (Value part : formulas.listParts(formula)) {
    Operation *op = getOp(part);
    if (!isa_and_present<arith::RemUIOp, arith::RemSIOp>(op) ||
        getNumber(op->getOperand(1), true) != 2)
      continue;
    Value index = op->getOperand(0);
    if (isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(getOp(index)))
      index = getOp(index)->getOperand(0);
    if (AffineExpr expr = formulas.getIndex(index))
      if (auto parity =
              dyn_cast<AffineConstantExpr>(formulas.simplify(expr % 2)))
        parities[part] = formulas.getConstant(
            builder.getIntegerAttr(part.getType(), parity.getValue()));
  }
  return formulas.substitute(formula, parities);
}

/// There are too many ways to spell it, so this tries every byte.
std::optional<Quantized> Matcher::matchNibbles(Value formula, bool isUnsigned) {
  if (formulas.getRanges()[pairs] < 1)
    return std::nullopt;
  std::array halves{moveToHalf(formula, 0), moveToHalf(formula, 1)};
  auto leaves =
      llvm::filter_to_vector(formulas.listParts(halves[0]), [&](Value part) {
        return formulas.getLeaf(part);
      });
  if (leaves.size() != 1 || !leaves[0].getType().isInteger(8) ||
      !formulas.listParts(halves[1]).contains(leaves[0]))
    return std::nullopt;
  Value bytes = leaves[0];
  const Formulas::Element *viewed = findViewed(formulas, bytes);
  if (!viewed || viewed->indices.empty() ||
      !formulas
           .simplify(viewed->indices.back() -
                     getAffineDimExpr(pairs, bytes.getContext()))
           .isMultipleOf(formulas.getRanges()[pairs]))
    return std::nullopt;

  Builder builder(formula.getContext());
  std::array<std::array<double, 2>, kBytes> values;
  for (auto [byte, pair] : llvm::enumerate(values))
    for (auto [value, half] : llvm::zip_equal(pair, halves))
      value =
          getNumber(
              formulas.substitute(
                  half, {{bytes, formulas.getConstant(builder.getI8IntegerAttr(
                                     static_cast<int8_t>(byte)))}}),
              isUnsigned)
              .value_or(NAN);

  auto gives = [&](const Quantized &codes) {
    return llvm::all_of(llvm::seq(2 * kBytes), [&](int64_t index) {
      APInt code(4, index / 2 >> (index % 2 != codes.isHighFirst ? 4 : 0) & 15);
      return values[index / 2][index % 2] ==
             (codes.type.isInteger()
                  ? code.roundToDouble(!codes.isUnsigned) -
                        static_cast<double>(codes.zero)
                  : APFloat(APFloat::Float4E2M1FN(), code).convertToDouble());
    });
  };
  int64_t zero = std::abs(values[0][0]) <= 16 ? -std::lround(values[0][0]) : 0;
  for (bool isHighFirst : {false, true})
    for (const Quantized &codes :
         {Quantized{bytes, builder.getI4Type(), true, isHighFirst, zero},
          Quantized{bytes, builder.getI4Type(), false, isHighFirst},
          Quantized{bytes, builder.getType<Float4E2M1FNType>(), false,
                    isHighFirst}})
      if (codes.zero >= 0 && gives(codes) &&
          (codes.type.isInteger() || isa<FloatType>(formula.getType())))
        return codes;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Zero points, scales and offsets
//===----------------------------------------------------------------------===//

double Quantized::getBound() const {
  auto getRange = [](Type integer) {
    return std::ldexp(1, static_cast<int>(integer.getIntOrFloatBitWidth()));
  };
  double bound = getRange(type) + std::abs(static_cast<double>(zero));
  for (const Adjustment &adjustment : llvm::make_filter_range(
           adjustments, std::mem_fn(&Adjustment::isZeroPoint))) {
    Value point = adjustment.operand;
    if (std::optional<double> known = getNumber(point, adjustment.isUnsigned)) {
      bound += std::abs(*known);
      continue;
    }
    while (!adjustment.isUnsigned && point.getDefiningOp<arith::ExtSIOp>())
      point = point.getDefiningOp()->getOperand(0);
    while (point.getDefiningOp<arith::ExtUIOp>())
      point = point.getDefiningOp()->getOperand(0);
    bound += getRange(point.getType());
  }
  return bound;
}

void Matcher::subtract(Quantized &codes, Value zero, bool isUnsigned) {
  // A constant is taken off each code if what is left is as small as codes are.
  double half = 1 << (codes.type.getIntOrFloatBitWidth() - 1),
         number = getNumber(zero, isUnsigned).value_or(NAN) +
                  static_cast<double>(codes.zero);
  if (number == std::round(number) &&
      std::abs(number - (codes.isUnsigned ? half : 0)) <= half)
    codes.zero = std::lround(number);
  else
    codes.adjustments.push_back({Adjustment::Subtract, zero, isUnsigned});
}

std::optional<Quantized> Matcher::matchInteger(Value formula, bool isUnsigned) {
  unsigned bits = formula.getType().isInteger()
                      ? formula.getType().getIntOrFloatBitWidth()
                      : 0;
  if (bits < 4)
    return std::nullopt;
  if (std::optional<Quantized> codes = matchNibbles(formula, isUnsigned))
    return codes;
  Operation *op = getOp(formula);
  if (isa_and_present<arith::ExtUIOp>(op) ||
      (isa_and_present<arith::ExtSIOp>(op) && !isUnsigned))
    if (std::optional<Quantized> codes =
            matchInteger(op->getOperand(0), isa<arith::ExtUIOp>(op)))
      return codes;
  if (bits == 4 || bits == 8)
    return Quantized{formula, formula.getType(), isUnsigned};
  if (isa_and_present<arith::AndIOp>(op) &&
      getNumber(op->getOperand(1), true).value_or(kBytes) < kBytes)
    return Quantized{formula, IntegerType::get(formula.getContext(), 8), true};
  auto difference = dyn_cast_if_present<arith::SubIOp>(op);
  return difference && !isUnsigned && isStepInvariant(difference.getRhs())
             ? matchDifference(difference)
             : std::nullopt;
}

/// The largest magnitude of an integer `formula`, if it is of a constant.
std::optional<double> Matcher::findLargest(Value formula) const {
  while (isa_and_present<arith::ExtSIOp, arith::TruncIOp>(getOp(formula)))
    formula = getOp(formula)->getOperand(0);
  const Formulas::Element *leaf = formulas.getLeaf(formula);
  Attribute constant;
  return matchPattern(leaf ? leaf->tensor : formula, m_Constant(&constant))
             ? findLargestInteger(constant)
             : std::nullopt;
}

std::optional<Quantized> Matcher::matchDifference(arith::SubIOp difference) {
  std::optional<Quantized> codes = matchInteger(difference.getLhs(), false);
  if (!codes)
    return std::nullopt;
  unsigned bits = difference.getType().getIntOrFloatBitWidth();
  double margin = codes->getBound(),
         limit = std::ldexp(0.5, static_cast<int>(bits));
  subtract(*codes, difference.getRhs(), false);
  // A sum in the same type wraps to the same.
  if (codes->getBound() < limit || difference.hasNoSignedWrap() ||
      (difference.getResult() == factor && bits >= 32))
    return codes;
  if (std::optional<double> largest = findLargest(difference.getRhs()))
    return margin + *largest < limit ? codes : std::nullopt;
  // Front ends keep small zero points in 32 bits or more.
  if (bits < 32 || bits > 64 || margin >= limit)
    return std::nullopt;
  codes->adjustments.back().margin = std::llround(margin);
  return codes;
}

std::optional<Quantized> Matcher::matchAdjusted(Operation *op) {
  using enum Adjustment::Kind;
  Adjustment::Kind kind = TypeSwitch<Operation *, Adjustment::Kind>(op)
                              .Case([](arith::MulFOp) { return Multiply; })
                              .Case([](arith::DivFOp) { return Divide; })
                              .Case([](arith::AddFOp) { return Add; })
                              .Default(Subtract);
  Value value = op->getOperand(0), operand = op->getOperand(1);
  if (isStepInvariant(value) && (kind == Multiply || kind == Add))
    std::swap(value, operand);
  std::optional<Quantized> codes =
      isStepInvariant(operand) ? matchFloat(value) : std::nullopt;
  if (!codes)
    return std::nullopt;
  Operation *cast = getOp(operand);
  if (kind != Subtract || !codes->type.isInteger() ||
      !codes->adjustments.empty())
    codes->adjustments.push_back({kind, operand});
  else if (isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(cast))
    subtract(*codes, cast->getOperand(0), isa<arith::UIToFPOp>(cast));
  else
    subtract(*codes, operand, false);
  return codes;
}

std::optional<Quantized> Matcher::matchFloat(Value formula) {
  Operation *op = getOp(formula);
  std::optional<Quantized> codes;
  if (isSmallFloat(formula.getType()))
    return matchNibbles(formula, false)
        .value_or(Quantized{formula, formula.getType()});
  if (isa_and_present<arith::ExtFOp, arith::TruncFOp>(op))
    codes = matchFloat(op->getOperand(0));
  else if (isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op))
    codes = matchInteger(op->getOperand(0), isa<arith::UIToFPOp>(op));
  else if (isa_and_present<arith::MulFOp, arith::DivFOp, arith::AddFOp,
                           arith::SubFOp>(op))
    codes = matchAdjusted(op);
  else
    codes = matchNibbles(formula, false);
  return codes;
}

std::optional<Quantized> Quantized::match(Formulas &formulas, Value factor,
                                          unsigned stretch, unsigned pairs) {
  Matcher matcher{formulas, factor, stretch, pairs};
  if (factor.getType().isIntOrIndex())
    return matcher.matchInteger(factor, false);
  if (std::optional<Quantized> codes = matcher.matchFloat(factor))
    return codes;
  factor = formulas.stripWidening(factor);
  return factor.getType().isFloat(16)
             ? std::optional(Quantized{factor, factor.getType()})
             : std::nullopt;
}
