// The floats of 8 bits or fewer, by their definitions and in f64. Upstream's
// expansions misread the least scale and round ties away from zero, and its
// calls of APFloat cannot stand beside an f64.

#include "Emulator/Reference.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;
using arith::CmpFPredicate;

constexpr int64_t kNanScale = 255, kScaleBias = 127, kF64Bias = 1023,
                  kF64Mantissa = 52;

static bool isSmall(Type type) {
  auto number = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return number && number.getWidth() <= 8;
}

static const llvm::fltSemantics &getSemantics(Type type) {
  return cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
}

static int64_t getCode(const APFloat &number) {
  return static_cast<int64_t>(number.bitcastToAPInt().getZExtValue());
}

namespace {
/// Builds values of the shape of one op's result, before that op.
class Definitions {
public:
  explicit Definitions(Operation *op)
      : builder(op->getLoc(), op), model(op->getResult(0).getType()),
        reals(of(builder.getF64Type())), integers(of(builder.getI64Type())) {}

  Value scale(Value value, Value factor, bool divides);
  /// These take and give an f64.
  Value decode(Value small);
  Value encode(Value value);
  Value encodeScale(Value value, arith::RoundingMode mode);
  Value convert(Value value, Type type);
  Value widen(Value value) { return convert(value, reals); }

private:
  Type of(Type element) const {
    auto shaped = dyn_cast<ShapedType>(model);
    return shaped ? shaped.clone(element) : element;
  }
  Value real(double value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), reals,
                                       APFloat(value));
  }
  Value integer(int64_t value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), integers,
                                       value);
  }
  Value choose(Value value, CmpFPredicate predicate, double bound, Value then,
               Value otherwise) {
    return arith::SelectOp::create(
        builder, arith::CmpFOp::create(builder, predicate, value, real(bound)),
        then, otherwise);
  }
  Value choose(Value code, int64_t wanted, Value then, Value otherwise) {
    return arith::SelectOp::create(
        builder,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, code,
                              integer(wanted)),
        then, otherwise);
  }
  Value getExponent(Value magnitude) {
    return arith::SubIOp::create(
        builder,
        arith::ShRUIOp::create(
            builder, arith::BitcastOp::create(builder, integers, magnitude),
            integer(kF64Mantissa)),
        integer(kF64Bias));
  }
  Value raiseTwo(Value exponent, int64_t more) {
    return arith::BitcastOp::create(
        builder, reals,
        arith::ShLIOp::create(
            builder,
            arith::AddIOp::create(builder, exponent, integer(more + kF64Bias)),
            integer(kF64Mantissa)));
  }
  Type getCodeType(Type type) {
    return of(builder.getIntegerType(
        getElementTypeOrSelf(type).getIntOrFloatBitWidth()));
  }
  Value fromCode(Value code) {
    return arith::BitcastOp::create(
        builder, model,
        arith::TruncIOp::create(builder, getCodeType(model), code));
  }

  ImplicitLocOpBuilder builder;
  Type model, reals, integers;
};
} // namespace

Value Definitions::convert(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return type == reals ? Value(arith::ExtFOp::create(builder, type, value))
                       : Value(arith::TruncFOp::create(builder, type, value));
}

Value Definitions::scale(Value value, Value factor, bool divides) {
  // Only the exponent of a wider scale counts.
  if (Type powers = of(builder.getType<Float8E8M0FNUType>());
      factor.getType() != powers) {
    auto exponent = arith::TruncFOp::create(builder, powers, widen(factor));
    exponent.setRoundingmode(arith::RoundingMode::toward_zero);
    factor = exponent;
  }
  return convert(
      divides
          ? Value(arith::DivFOp::create(builder, widen(value), widen(factor)))
          : arith::MulFOp::create(builder, widen(value), widen(factor)),
      model);
}

Value Definitions::decode(Value small) {
  Value code = arith::ExtUIOp::create(
      builder, integers,
      arith::BitcastOp::create(builder, getCodeType(small.getType()), small));
  if (isa<Float8E8M0FNUType>(getElementTypeOrSelf(small)))
    return choose(code, kNanScale, real(NAN), raiseTwo(code, -kScaleBias));
  const llvm::fltSemantics &semantics = getSemantics(small.getType());
  unsigned width = APFloat::getSizeInBits(semantics);
  int64_t places = APFloat::semanticsPrecision(semantics) - 1,
          sign = int64_t{1} << (width - 1);
  Value magnitude = arith::RemUIOp::create(builder, code, integer(sign));
  // The subnormals have the spacing of the first normal numbers.
  Value doublings = arith::SubIOp::create(
      builder,
      arith::MaxSIOp::create(
          builder, arith::ShRUIOp::create(builder, magnitude, integer(places)),
          integer(1)),
      integer(1));
  Value steps = arith::SubIOp::create(
      builder, magnitude,
      arith::ShLIOp::create(builder, doublings, integer(places)));
  Value value = arith::MulFOp::create(
      builder, arith::SIToFPOp::create(builder, reals, steps),
      raiseTwo(doublings, APFloat::semanticsMinExponent(semantics) - places));
  value = arith::SelectOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, code, magnitude),
      value, arith::NegFOp::create(builder, value));
  for (int64_t each : llvm::seq(2 * sign))
    if (APFloat number(semantics, APInt(width, each)); !number.isFinite())
      value = choose(code, each, real(number.convertToDouble()), value);
  return value;
}

Value Definitions::encode(Value value) {
  const llvm::fltSemantics &semantics = getSemantics(model);
  int64_t places = APFloat::semanticsPrecision(semantics) - 1,
          least = APFloat::semanticsMinExponent(semantics);
  APFloat largest = APFloat::getLargest(semantics);
  Value magnitude =
      arith::MinNumFOp::create(builder, math::AbsFOp::create(builder, value),
                               real(2 * largest.convertToDouble()));
  Value exponent =
      arith::MaxSIOp::create(builder, getExponent(magnitude), integer(least));
  Value steps = math::RoundEvenOp::create(
      builder,
      arith::DivFOp::create(builder, magnitude, raiseTwo(exponent, -places)));
  Value code = arith::AddIOp::create(
      builder, arith::FPToSIOp::create(builder, integers, steps),
      arith::ShLIOp::create(
          builder, arith::SubIOp::create(builder, exponent, integer(least)),
          integer(places)));
  // The code after the largest is infinity or a NaN, if there is one.
  bool hasNan = APFloat::semanticsHasNaN(semantics);
  code =
      arith::MinSIOp::create(builder, code, integer(getCode(largest) + hasNan));
  Value negative = arith::OrIOp::create(
      builder, code, integer(getCode(-largest) - getCode(largest)));
  negative = choose(
      code, 0, integer(getCode(APFloat::getZero(semantics, /*Negative=*/true))),
      negative);
  code = choose(math::CopySignOp::create(builder, real(1), value),
                CmpFPredicate::OLT, 0, negative, code);
  return fromCode(
      choose(value, CmpFPredicate::UNO, 0,
             integer(hasNan ? getCode(APFloat::getNaN(semantics)) : 0), code));
}

Value Definitions::encodeScale(Value value, arith::RoundingMode mode) {
  Value magnitude = math::AbsFOp::create(builder, value),
        exponent = getExponent(magnitude);
  Value fraction =
            arith::DivFOp::create(builder, magnitude, raiseTwo(exponent, 0)),
        carry = integer(0);
  if (mode == arith::RoundingMode::upward)
    carry = choose(fraction, CmpFPredicate::OGT, 1, integer(1), carry);
  else if (mode != arith::RoundingMode::toward_zero &&
           mode != arith::RoundingMode::downward)
    carry = choose(fraction, CmpFPredicate::OGE, 1.5, integer(1), carry);
  Value code = arith::AddIOp::create(
      builder, arith::AddIOp::create(builder, exponent, carry),
      integer(kScaleBias));
  return fromCode(arith::MinSIOp::create(
      builder, arith::MaxSIOp::create(builder, code, integer(0)),
      integer(kNanScale)));
}

void emulator::defineScaling(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
      rewriter.replaceOp(
          op, Definitions(op).scale(op->getOperand(0), op->getOperand(1),
                                    isa<arith::ScalingTruncFOp>(op)));
  });
}

/// Does arithmetic on small floats in f64, and rounds its result.
static void widenArithmetic(RewriterBase &rewriter, Operation *op) {
  if (!isa<arith::ArithDialect>(op->getDialect()) ||
      isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp, arith::ExtFOp,
          arith::TruncFOp>(op))
    return;
  for (OpOperand &operand : op->getOpOperands())
    if (isSmall(operand.get().getType()))
      operand.set(Definitions(op).widen(operand.get()));
  for (Value result : op->getResults())
    if (Type type = result.getType(); isSmall(type)) {
      auto vector = dyn_cast<VectorType>(type);
      result.setType(vector ? vector.clone(rewriter.getF64Type())
                            : Type(rewriter.getF64Type()));
      rewriter.setInsertionPointAfter(op);
      auto narrow =
          arith::TruncFOp::create(rewriter, op->getLoc(), type, result);
      result.replaceAllUsesExcept(narrow, narrow);
    }
}

void emulator::defineSmallFloats(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) { widenArithmetic(rewriter, op); });
  module.walk([&](arith::TruncFOp op) {
    if (!isSmall(op.getType()))
      return;
    Definitions definitions(op);
    Value value = definitions.widen(op.getIn());
    rewriter.replaceOp(
        op, isa<Float8E8M0FNUType>(getElementTypeOrSelf(op.getType()))
                ? definitions.encodeScale(
                      value, op.getRoundingmode().value_or(
                                 arith::RoundingMode::to_nearest_even))
                : definitions.encode(value));
  });
  module.walk([&](arith::ExtFOp op) {
    if (!isSmall(op.getIn().getType()))
      return;
    Definitions definitions(op);
    Value value = definitions.decode(op.getIn());
    rewriter.replaceOp(op, isSmall(op.getType())
                               ? definitions.encode(value)
                               : definitions.convert(value, op.getType()));
  });
}
