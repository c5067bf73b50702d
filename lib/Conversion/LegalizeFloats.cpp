#include "Conversion/Conversion.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;
using enum arith::CmpIPredicate;

static unsigned getFloatWidth(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element ? element.getWidth() : 0;
}

static Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

namespace {
/// Converts between f32 and any fp8, in either family and on any target.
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

static Value convertFloat(OpBuilder &builder, Location loc, Value value,
                          Type type) {
  unsigned from = getFloatWidth(value.getType()), to = getFloatWidth(type);
  Type f32 = withElement(type, builder.getF32Type());
  if (value.getType() == type)
    return value;
  if (from == 8)
    return convertFloat(
        builder, loc, Fp8Converter(builder, loc, value.getType()).extend(value),
        type);
  if (to == 8)
    return Fp8Converter(builder, loc, type)
        .truncate(convertFloat(builder, loc, value, f32));
  return from < to ? Value(arith::ExtFOp::create(builder, loc, type, value))
                   : Value(arith::TruncFOp::create(builder, loc, type, value));
}

static LogicalResult legalize(RewriterBase &rewriter, Operation *op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op))
    return success();
  Location loc = op->getLoc();
  rewriter.setInsertionPoint(op);
  if (auto truncate = dyn_cast<arith::TruncFOp>(op)) {
    if (truncate.getRoundingmode().value_or(
            arith::RoundingMode::to_nearest_even) !=
        arith::RoundingMode::to_nearest_even)
      return op->emitError(
          "cannot compile this rounding mode; round to nearest even");
    if (getFloatWidth(truncate.getIn().getType()) == 64 &&
        getFloatWidth(truncate.getType()) == 8)
      return op->emitError(
          "cannot round f64 to fp8 in one step; truncate to f32 first");
    truncate.removeRoundingmodeAttr();
  }
  // The device libraries' 16-bit functions are incomplete, and some are wrong.
  unsigned limit =
      isa<math::MathDialect>(op->getDialect()) || isa<arith::RemFOp>(op) ? 16
                                                                         : 8;
  auto isNarrow = [&](Type type) {
    return getFloatWidth(type) && getFloatWidth(type) <= limit;
  };
  if (llvm::none_of(op->getOperandTypes(), isNarrow) &&
      llvm::none_of(op->getResultTypes(), isNarrow))
    return success();
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    rewriter.replaceOp(op, convertFloat(rewriter, loc, op->getOperand(0),
                                        op->getResult(0).getType()));
    return success();
  }
  auto widen = [&](Type type) {
    return isNarrow(type) ? withElement(type, rewriter.getF32Type()) : type;
  };
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value value) {
    return convertFloat(rewriter, loc, value, widen(value.getType()));
  });
  Operation *wide = rewriter.create(
      loc, op->getName().getIdentifier(), operands,
      llvm::map_to_vector(op->getResultTypes(), widen), op->getAttrs());
  rewriter.replaceOp(
      op, llvm::map_to_vector(wide->getResults(), [&](OpResult result) {
        return convertFloat(rewriter, loc, result,
                            op->getResult(result.getResultNumber()).getType());
      }));
  return success();
}

/// The device libraries take 32-bit exponents.
static void legalizeExponent(RewriterBase &rewriter, math::FPowIOp op) {
  Value exponent = op.getRhs();
  Type type = exponent.getType();
  unsigned width = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  if (width < 32)
    op.getRhsMutable().assign(arith::ExtSIOp::create(
        builder, withElement(type, builder.getI32Type()), exponent));
  if (width <= 32)
    return;
  // Past what f64 holds exactly, only the sign and the parity count.
  constexpr int64_t kLimit = int64_t{1} << 52;
  auto constant = [&](int64_t value) {
    return createScalarOrSplatConstant(builder, op.getLoc(), type, value);
  };
  Value parity = arith::AndIOp::create(builder, exponent, constant(1));
  if (width > 53) {
    exponent = arith::MinSIOp::create(builder, exponent, constant(kLimit));
    exponent = arith::MaxSIOp::create(builder, exponent, constant(-kLimit));
  }
  Type f64 = withElement(type, builder.getF64Type());
  exponent = arith::SIToFPOp::create(
      builder, f64, arith::OrIOp::create(builder, exponent, parity));
  Value power = math::PowFOp::create(
      builder, convertFloat(builder, op.getLoc(), op.getLhs(), f64), exponent);
  rewriter.replaceOp(op,
                     convertFloat(builder, op.getLoc(), power, op.getType()));
}

LogicalResult pcf::legalizeFloats(RewriterBase &rewriter,
                                  gpu::GPUFuncOp kernel) {
  kernel.walk([&](math::FPowIOp op) { legalizeExponent(rewriter, op); });
  // An approximate power takes the logarithm of its base, even of a negative
  // one.
  kernel.walk([](math::PowFOp op) {
    op.setFastmath(bitEnumClear(op.getFastmath(), arith::FastMathFlags::afn));
  });
  return failure(kernel
                     .walk([&](Operation *op) {
                       return WalkResult(legalize(rewriter, op));
                     })
                     .wasInterrupted());
}
