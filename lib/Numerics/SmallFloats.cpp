#include "Numerics/SmallFloats.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;
using enum arith::CmpIPredicate;

Type pcf::withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

namespace {
class Converter {
public:
  Converter(OpBuilder &parent, Location loc, Type type)
      : builder(loc, parent), narrow(type),
        semantics(
            cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics()),
        width(static_cast<int>(APFloat::getSizeInBits(semantics))),
        codes(withElement(type, parent.getIntegerType(width))),
        words(withElement(type, parent.getI32Type())),
        floats(withElement(type, parent.getF32Type())),
        mantissa(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)),
        sign(int64_t{1} << (width - 1)),
        nan(APFloat::semanticsHasNaN(semantics)
                ? getBits(APFloat::getNaN(semantics))
                : 0),
        largest(getBits(APFloat::getLargest(semantics))) {}

  Value extend(Value value);
  Value truncate(Value value);
  Value truncateToPower(Value value, arith::RoundingMode mode);

private:
  static constexpr int kMantissa = 23, kBias = 127;
  /// The last is 2^-127, which f32 has as a subnormal.
  static constexpr int64_t kInfinity = 0x7F800000, kNan = 0x7FC00000,
                           kLeastPower = 0x400000;

  Value toCodes(Value value);
  Value fromCodes(Value bits) {
    return arith::BitcastOp::create(
        builder, narrow, arith::TruncIOp::create(builder, codes, bits));
  }

  static int64_t getBits(const APFloat &value) {
    return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
  }
  Value word(int64_t value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), words, value);
  }
  Value powerOfTwo(int exponent) {
    return asFloat(word(int64_t{exponent + kBias} << kMantissa));
  }
  Value asFloat(Value bits) {
    return arith::BitcastOp::create(builder, floats, bits);
  }
  Value asWord(Value number) {
    return arith::BitcastOp::create(builder, words, number);
  }
  template <typename OpType>
  Value apply(Value lhs, int64_t rhs) {
    return OpType::create(builder, lhs, word(rhs));
  }
  /// `then` where `lhs` compares so with `rhs`, and `otherwise` elsewhere.
  Value choose(Value lhs, arith::CmpIPredicate predicate, int64_t rhs,
               Value then, Value otherwise) {
    return arith::SelectOp::create(
        builder, arith::CmpIOp::create(builder, predicate, lhs, word(rhs)),
        then, otherwise);
  }

  ImplicitLocOpBuilder builder;
  Type narrow;
  const llvm::fltSemantics &semantics;
  int width;
  Type codes, words, floats;
  int mantissa, bias;
  /// `nan` is 0 if there is none.
  int64_t sign, nan, largest;
};
} // namespace

/// Only the low bits count. A back end takes a vector of nibbles apart through
/// memory.
Value Converter::toCodes(Value value) {
  auto type = dyn_cast<VectorType>(narrow);
  int64_t perWord = 32 / width;
  if (width == 8 || !type || type.getNumElements() % perWord)
    return arith::ExtUIOp::create(
        builder, words, arith::BitcastOp::create(builder, codes, value));
  int64_t count = type.getNumElements();
  Value packed = vector::BitCastOp::create(
      builder, VectorType::get(count / perWord, builder.getI32Type()),
      builder.createOrFold<vector::ShapeCastOp>(
          VectorType::get(count, type.getElementType()), value));
  SmallVector<int64_t> sources;
  SmallVector<int32_t> shifts;
  for (int64_t index : llvm::seq(count)) {
    sources.push_back(index / perWord);
    shifts.push_back(static_cast<int32_t>(index % perWord * width));
  }
  return builder.createOrFold<vector::ShapeCastOp>(
      words,
      arith::ShRUIOp::create(
          builder, vector::ShuffleOp::create(builder, packed, packed, sources),
          arith::ConstantOp::create(builder,
                                    builder.getI32VectorAttr(shifts))));
}

Value Converter::extend(Value value) {
  Value bits = toCodes(value);
  if (!mantissa)
    return asFloat(
        choose(bits, eq, nan, word(kNan),
               apply<arith::MaxUIOp>(apply<arith::ShLIOp>(bits, kMantissa),
                                     kLeastPower)));
  Value magnitude = apply<arith::AndIOp>(bits, sign - 1);
  // Scaling mends the exponent's bias, and makes subnormals normal.
  Value unscaled =
      asFloat(apply<arith::ShLIOp>(magnitude, kMantissa - mantissa));
  Value result = asWord(
      arith::MulFOp::create(builder, unscaled, powerOfTwo(kBias - bias)));
  if (nan)
    result = nan == sign ? choose(bits, eq, nan, word(kNan), result)
                         : choose(magnitude, ugt, largest, word(kNan), result);
  if (APFloat::semanticsHasInf(semantics))
    result = choose(magnitude, eq, largest + 1, word(kInfinity), result);
  return asFloat(arith::OrIOp::create(
      builder, result,
      apply<arith::ShLIOp>(apply<arith::AndIOp>(bits, sign), 32 - width)));
}

Value Converter::truncate(Value value) {
  int dropped = kMantissa - mantissa;
  Value bits = asWord(value);
  Value magnitude = apply<arith::AndIOp>(bits, INT32_MAX);
  // To nearest, and on a tie to even.
  Value isOdd =
      apply<arith::AndIOp>(apply<arith::ShRUIOp>(magnitude, dropped), 1);
  Value bumped =
      apply<arith::AddIOp>(arith::AddIOp::create(builder, magnitude, isOdd),
                           (1 << (dropped - 1)) - 1);
  Value normal = apply<arith::SubIOp>(apply<arith::ShRUIOp>(bumped, dropped),
                                      (kBias - bias) << mantissa);
  // Adding a number whose last place is the smallest subnormal rounds to those.
  Value anchor = powerOfTwo(dropped + 1 - bias);
  Value sum = arith::AddFOp::create(builder, asFloat(magnitude), anchor);
  Value subnormal = arith::SubIOp::create(builder, asWord(sum), asWord(anchor));
  Value code = choose(magnitude, ult, int64_t{kBias + 1 - bias} << kMantissa,
                      subnormal, normal);

  // A type without a NaN saturates.
  code = apply<arith::MinUIOp>(code, nan ? largest + 1 : largest);
  Value withSign = arith::OrIOp::create(
      builder, code,
      apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, 32 - width), sign));
  if (nan == sign)
    withSign = choose(code, eq, 0, code, withSign);
  return fromCodes(choose(magnitude, ugt, kInfinity, word(nan), withSign));
}

Value Converter::truncateToPower(Value value, arith::RoundingMode mode) {
  using enum arith::RoundingMode;
  Value magnitude = apply<arith::AndIOp>(asWord(value), INT32_MAX);
  int64_t bump = mode == upward                            ? 2 * kLeastPower - 1
                 : mode == downward || mode == toward_zero ? 0
                                                           : kLeastPower;
  Value code = apply<arith::MinUIOp>(
      apply<arith::ShRUIOp>(apply<arith::AddIOp>(magnitude, bump), kMantissa),
      nan);
  // Below 2^-126 the leading one is a place lower.
  return fromCodes(
      choose(magnitude, ult, 2 * kLeastPower - bump / 2, word(0), code));
}

Value pcf::extendSmallFloat(OpBuilder &builder, Location loc, Value value) {
  return Converter(builder, loc, value.getType()).extend(value);
}

Value pcf::truncateToSmallFloat(OpBuilder &builder, Location loc, Value value,
                                Type type, arith::RoundingMode mode) {
  Converter converter(builder, loc, type);
  return isa<Float8E8M0FNUType>(getElementTypeOrSelf(type))
             ? converter.truncateToPower(value, mode)
             : converter.truncate(value);
}
