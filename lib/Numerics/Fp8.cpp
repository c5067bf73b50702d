#include "Numerics/Fp8.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;
using enum arith::CmpIPredicate;

Type pcf::withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

namespace {
class Fp8Converter {
public:
  Fp8Converter(OpBuilder &parent, Location loc, Type type)
      : builder(loc, parent), narrow(type),
        bytes(withElement(type, parent.getI8Type())),
        words(withElement(type, parent.getI32Type())),
        floats(withElement(type, parent.getF32Type())),
        semantics(
            cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics()),
        mantissa(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)),
        nan(getBits(APFloat::getNaN(semantics))),
        largest(getBits(APFloat::getLargest(semantics))) {}

  Value extend(Value value);
  Value truncate(Value value);

private:
  static constexpr int kMantissa = 23, kBias = 127;
  static constexpr int64_t kSign = 0x80, kInfinity = 0x7F800000,
                           kNan = 0x7FC00000;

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
  Type narrow, bytes, words, floats;
  const llvm::fltSemantics &semantics;
  int mantissa, bias;
  int64_t nan, largest;
};
} // namespace

Value Fp8Converter::extend(Value value) {
  Value bits = arith::ExtUIOp::create(
      builder, words, arith::BitcastOp::create(builder, bytes, value));
  Value magnitude = apply<arith::AndIOp>(bits, kSign - 1);
  // Scaling mends the exponent's bias, and makes subnormals normal.
  Value unscaled =
      asFloat(apply<arith::ShLIOp>(magnitude, kMantissa - mantissa));
  Value result = asWord(
      arith::MulFOp::create(builder, unscaled, powerOfTwo(kBias - bias)));
  result = nan == kSign ? choose(bits, eq, nan, word(kNan), result)
                        : choose(magnitude, ugt, largest, word(kNan), result);
  if (APFloat::semanticsHasInf(semantics))
    result = choose(magnitude, eq, largest + 1, word(kInfinity), result);
  Value sign = apply<arith::ShLIOp>(apply<arith::AndIOp>(bits, kSign), 24);
  return asFloat(arith::OrIOp::create(builder, result, sign));
}

Value Fp8Converter::truncate(Value value) {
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

  code = choose(code, ugt, largest, word(largest + 1), code);
  code = choose(magnitude, ugt, kInfinity, word(nan), code);
  Value withSign = arith::OrIOp::create(
      builder, code,
      apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, 24), kSign));
  if (nan == kSign)
    withSign = choose(code, eq, 0, code, withSign);
  return arith::BitcastOp::create(
      builder, narrow, arith::TruncIOp::create(builder, bytes, withSign));
}

Value pcf::extendFp8(OpBuilder &builder, Location loc, Value value) {
  return Fp8Converter(builder, loc, value.getType()).extend(value);
}

Value pcf::truncateToFp8(OpBuilder &builder, Location loc, Value value,
                         Type type) {
  return Fp8Converter(builder, loc, type).truncate(value);
}
