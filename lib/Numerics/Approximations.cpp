// Estimates take subnormals for zeros, and bf16 has f32's range. So each recipe
// keeps its estimate among the normal numbers, unless it is known to be.

#include "Numerics/Approximations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Estimate;
using enum arith::CmpFPredicate;

/// An approximation errs by at most a 16th of the last place that is needed.
constexpr int64_t kGuardBits = 4;
/// What the hardware's tanh gets right, but only of the distance from zero.
constexpr int64_t kTanhEstimateBits = 11 - kGuardBits;

std::optional<MathFunction> MathFunction::of(Operation *op) {
  return TypeSwitch<Operation *, std::optional<MathFunction>>(op)
      .Case<math::ExpOp, math::Exp2Op>(
          [](auto) { return MathFunction{7, 0, INFINITY}; })
      .Case<math::TanhOp, math::ErfOp>([](auto) {
        return MathFunction{5, -1, 1, false, kTanhEstimateBits + 1};
      })
      .Case<math::SqrtOp, math::RsqrtOp>(
          [](auto) { return MathFunction{0, 0, INFINITY}; })
      .Case<math::LogOp, math::Log2Op, math::Log10Op>(
          [](auto) { return MathFunction{0, -INFINITY, INFINITY, true}; })
      .Case<math::FPowIOp, math::PowFOp>(
          [](auto) { return MathFunction{64, -INFINITY, INFINITY}; })
      .Case([](arith::DivFOp) { return MathFunction{0, -INFINITY, INFINITY}; })
      .Default(std::nullopt);
}

static std::optional<double> getConstant(Value value) {
  if (auto extend = value.getDefiningOp<arith::ExtFOp>())
    return getConstant(extend.getIn());
  APFloat number(0.0);
  if (APInt integer; matchPattern(value, m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  return matchPattern(value, m_ConstantFloat(&number))
             ? std::optional(number.convertToDouble())
             : std::nullopt;
}

static bool isWidenedHalf(Value value) {
  auto extend = value.getDefiningOp<arith::ExtFOp>();
  return extend && getElementTypeOrSelf(extend.getIn()).isF16();
}

/// Whether `value` is zero, or else far above the subnormals.
static bool isNeverTiny(Value value) {
  // A sum with such a constant cannot cancel to anything smaller than its last
  // place.
  auto isLarge = [](Value term) {
    return std::abs(getConstant(term).value_or(0)) > 0x1p-90;
  };
  Operation *op = value.getDefiningOp();
  return isWidenedHalf(value) ||
         (isa_and_present<arith::AddFOp, arith::SubFOp>(op) &&
          llvm::any_of(op->getOperands(), isLarge));
}

namespace {
class Recipes {
public:
  Recipes(OpBuilder &parent, Operation *op)
      : builder(op->getLoc(), parent), type(op->getResult(0).getType()) {}

  Value exp2(Value x, double factor);
  Value log2(Value x, double factor, double errorNearOne);
  Value tanh(Value x);
  Value erf(Value x);
  Value root(Estimate function, Value x);
  Value divide(Value x, Value y);
  Value power(Value x, uint64_t exponent);
  Value invert(Value x) { return arith::DivFOp::create(builder, number(1), x); }
  Value powerInTwoParts(Value x, Value exponent);

private:
  /// Below this, tanh and erf are a straight line to 15 bits.
  static constexpr double kLinear = 0x1p-7;
  static constexpr double kLeastNormal = 0x1p-126;

  Value number(double value) {
    return createScalarOrSplatConstant(
        builder, builder.getLoc(), type,
        FloatAttr::get(getElementTypeOrSelf(type), value).getValue());
  }
  Value estimate(Estimate function, Value x) {
    return pcf_gpu::EstimateOp::create(builder, type, function, x);
  }
  Value multiply(Value x, Value y) {
    return builder.createOrFold<arith::MulFOp>(x, y);
  }
  Value multiply(Value x, double y) { return multiply(x, number(y)); }
  Value fma(Value x, Value y, double z) {
    return math::FmaOp::create(builder, x, y, number(z));
  }
  Value abs(Value x) { return math::AbsFOp::create(builder, x); }
  Value compare(Value x, arith::CmpFPredicate predicate, double y) {
    return arith::CmpFOp::create(builder, predicate, x, number(y));
  }
  Value select(Value condition, Value x, Value y) {
    return arith::SelectOp::create(builder, condition, x, y);
  }
  /// An odd function that is `magnitude` but near zero, where it has `slope`.
  Value makeOdd(Value x, Value magnitude, double slope) {
    Value isFar = compare(abs(x), OGE, kLinear),
          far = math::CopySignOp::create(builder, magnitude, x);
    return select(isFar, far, multiply(x, slope));
  }

  ImplicitLocOpBuilder builder;
  Type type;
};
} // namespace

/// The square of a normal number can be subnormal.
Value Recipes::exp2(Value x, double factor) {
  Value root = estimate(Estimate::Exp2, multiply(x, factor / 2));
  return multiply(root, root);
}

Value Recipes::log2(Value x, double factor, double errorNearOne) {
  Value result;
  if (isNeverTiny(x)) {
    result = estimate(Estimate::Log2, x);
  } else {
    Value isTiny = compare(x, OLT, kLeastNormal);
    result = estimate(Estimate::Log2, select(isTiny, multiply(x, 0x1p24), x));
    result = select(isTiny, arith::SubFOp::create(builder, result, number(24)),
                    result);
  }
  result = multiply(result, factor);
  if (errorNearOne == 0)
    return result;
  // Three terms of the series, where the estimate's error is too much of it.
  double slope = factor * std::numbers::log2e;
  Value d = arith::SubFOp::create(builder, x, number(1));
  Value series =
      multiply(d, fma(d, fma(d, number(slope / 3), -slope / 2), slope));
  return select(compare(abs(d), OLT, errorNearOne * 0x1p17), series, result);
}

Value Recipes::tanh(Value x) {
  Value power =
      estimate(Estimate::Exp2, multiply(abs(x), 2 * std::numbers::log2e));
  Value rest = estimate(Estimate::Reciprocal,
                        arith::AddFOp::create(builder, power, number(1)));
  return makeOdd(x, fma(rest, number(-2), 1), 1);
}

Value Recipes::erf(Value x) {
  // The minimax fit of log2(erfc(x)) / x up to where erf rounds to 1, with erf
  // and erfc both to 17 bits.
  constexpr double kEnd = 4.2,
                   kFit[] = {-1.62791549,  -0.918155782,   -0.150040007,
                             0.0315810917, -0.00412009674, 0.000239639957};
  Value clamped = arith::MinNumFOp::create(builder, abs(x), number(kEnd));
  Value sum = number(std::end(kFit)[-1]);
  for (double coefficient : llvm::drop_begin(llvm::reverse(kFit)))
    sum = fma(sum, clamped, coefficient);
  Value rest = estimate(Estimate::Exp2, multiply(sum, clamped));
  return makeOdd(x, arith::SubFOp::create(builder, number(1), rest),
                 2 * std::numbers::inv_sqrtpi);
}

Value Recipes::root(Estimate function, Value x) {
  if (isNeverTiny(x))
    return estimate(function, x);
  Value isTiny = compare(x, OLT, kLeastNormal);
  Value result = estimate(function, select(isTiny, multiply(x, 0x1p24), x));
  return select(isTiny,
                multiply(result, function == Estimate::Sqrt ? 0x1p-12 : 0x1p12),
                result);
}

Value Recipes::divide(Value x, Value y) {
  if (std::optional<double> constant = getConstant(y))
    return std::abs(*constant) >= kLeastNormal &&
                   std::abs(*constant) <= 1 / kLeastNormal
               ? multiply(x, 1 / *constant)
               : Value();
  if (isWidenedHalf(y))
    return multiply(x, estimate(Estimate::Reciprocal, y));
  // The reciprocal of the largest numbers is subnormal, but keeps 21 bits.
  if (isNeverTiny(y))
    return multiply(
        x, multiply(estimate(Estimate::Reciprocal, multiply(y, 0.25)), 0.25));
  Value scale =
      select(compare(abs(y), OLT, 0x1p-96), number(0x1p32), number(1));
  scale = select(compare(abs(y), OGT, 0x1p96), number(0x1p-32), scale);
  return multiply(
      multiply(x, estimate(Estimate::Reciprocal, multiply(y, scale))), scale);
}

Value Recipes::power(Value x, uint64_t exponent) {
  if (exponent < 2)
    return exponent ? x : number(1);
  Value half = power(x, exponent / 2), square = multiply(half, half);
  return exponent % 2 ? multiply(square, x) : square;
}

/// An f32 holds neither all of an exponent's bits, nor a power that needs more
/// than 31.
Value Recipes::powerInTwoParts(Value x, Value exponent) {
  auto integer = [&](int64_t value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(),
                                       exponent.getType(), value);
  };
  auto raise = [&](Value part) -> Value {
    return math::PowFOp::create(builder, x,
                                arith::SIToFPOp::create(builder, type, part));
  };
  constexpr int64_t kLimit = int64_t{1} << 32, kLow = 1 << 12;
  Value low = arith::RemSIOp::create(builder, exponent, integer(kLow));
  Value high = arith::SubIOp::create(builder, exponent, low);
  high = arith::MaxSIOp::create(
      builder, arith::MinSIOp::create(builder, high, integer(kLimit)),
      integer(-kLimit));
  Value even = raise(high);
  return multiply(even, raise(low));
}

static Value approximatePower(Recipes &recipes, Operation *op, int64_t bits) {
  // Each factor adds half a unit in the last place. The libraries are off by
  // two themselves.
  constexpr double kAlwaysProducts = 4, kMostProducts = 64;
  Value x = op->getOperand(0), exponent = op->getOperand(1);
  auto element = cast<FloatType>(getElementTypeOrSelf(x));
  double most =
      std::clamp(std::ldexp(1, static_cast<int>(element.getFPMantissaWidth() -
                                                bits - kGuardBits)),
                 kAlwaysProducts, kMostProducts);
  if (double count = getConstant(exponent).value_or(INFINITY);
      count == std::trunc(count) && std::abs(count) <= most)
    return recipes.power(count < 0 ? recipes.invert(x) : x,
                         static_cast<uint64_t>(std::abs(count)));
  Type exponentType = getElementTypeOrSelf(exponent);
  return element.isF32() && exponentType.isInteger() &&
                 exponentType.getIntOrFloatBitWidth() > 33
             ? recipes.powerInTwoParts(x, exponent)
             : Value();
}

Value pcf::approximate(OpBuilder &builder, Operation *op, int64_t bits,
                       const Target &target) {
  Recipes recipes(builder, op);
  if (isa<math::FPowIOp, math::PowFOp>(op))
    return approximatePower(recipes, op, bits);
  Value x = op->getOperand(0);
  if (!getElementTypeOrSelf(x).isF32())
    return {};
  if (isa<math::TanhOp>(op) && target.estimatesTanh() &&
      bits <= kTanhEstimateBits)
    return pcf_gpu::EstimateOp::create(builder, op->getLoc(), x.getType(),
                                       Estimate::Tanh, x);
  // What each recipe gets right, with estimates that are as far off as they may
  // be.
  int64_t accuracy = isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op) ? 21
                     : isa<math::TanhOp, math::ErfOp>(op)                ? 15
                                                                         : 16;
  if (bits + kGuardBits > accuracy)
    return {};
  auto logarithm = [&](double factor) {
    return recipes.log2(x, factor, target.getLog2ErrorNearOne());
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp) { return recipes.exp2(x, std::numbers::log2e); })
      .Case([&](math::Exp2Op) { return recipes.exp2(x, 1); })
      .Case([&](math::LogOp) { return logarithm(std::numbers::ln2); })
      .Case([&](math::Log2Op) { return logarithm(1); })
      .Case([&](math::Log10Op) {
        return logarithm(std::numbers::ln2 / std::numbers::ln10);
      })
      .Case([&](math::TanhOp) { return recipes.tanh(x); })
      .Case([&](math::ErfOp) { return recipes.erf(x); })
      .Case([&](math::SqrtOp) { return recipes.root(Estimate::Sqrt, x); })
      .Case([&](math::RsqrtOp) { return recipes.root(Estimate::Rsqrt, x); })
      .Case([&](arith::DivFOp divide) {
        return recipes.divide(x, divide.getRhs());
      })
      .Default(Value());
}
