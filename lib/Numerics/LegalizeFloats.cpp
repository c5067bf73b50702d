#include "Numerics/Approximations.h"
#include "Numerics/Numerics.h"
#include "Numerics/SmallFloats.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;

static unsigned getFloatWidth(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element ? element.getWidth() : 0;
}

Value pcf::convertFloat(OpBuilder &builder, Location loc, Value value,
                        Type type) {
  if (value.getType() == type)
    return value;
  return getFloatWidth(value.getType()) < getFloatWidth(type)
             ? Value(arith::ExtFOp::create(builder, loc, type, value))
             : Value(arith::TruncFOp::create(builder, loc, type, value));
}

/// The upper halves of `words`, as bf16.
static Value takeUpperHalf(OpBuilder &outer, Location loc, Value words) {
  ImplicitLocOpBuilder builder(loc, outer);
  Type type = words.getType();
  Value upper = arith::ShRUIOp::create(
      builder, words,
      createScalarOrSplatConstant(builder, loc, type, int64_t{16}));
  return arith::BitcastOp::create(
      builder, withElement(type, builder.getBF16Type()),
      arith::TruncIOp::create(builder, withElement(type, builder.getI16Type()),
                              upper));
}

/// Goes from or to a float of 8 bits or fewer by way of f32.
static Value convertSmallFloat(OpBuilder &builder, Operation *op,
                               const Target &target) {
  Location loc = op->getLoc();
  Value value = op->getOperand(0);
  Type type = op->getResult(0).getType(), f32 = builder.getF32Type(),
       floats = withElement(type, f32);
  bool isSmall = getFloatWidth(value.getType()) <= 8;
  value = isSmall && !target.hasConversion(getElementTypeOrSelf(value), f32)
              ? extendSmallFloat(builder, loc, value)
              : convertFloat(builder, loc, value, floats);
  if (isSmall && getElementTypeOrSelf(type).isBF16())
    return takeUpperHalf(
        builder, loc,
        arith::BitcastOp::create(
            builder, loc, withElement(type, builder.getI32Type()), value));
  if (getFloatWidth(type) > 8 ||
      target.hasConversion(f32, getElementTypeOrSelf(type)))
    return convertFloat(builder, loc, value, type);
  auto truncate = dyn_cast<arith::TruncFOp>(op);
  return truncateToSmallFloat(
      builder, loc, value, type,
      (truncate ? truncate.getRoundingmode() : std::nullopt)
          .value_or(arith::RoundingMode::to_nearest_even));
}

/// The exponent alone, as the scaling ops take it.
static Value toPowerOfTwo(OpBuilder &builder, Location loc, Value scale) {
  Type powers =
      withElement(scale.getType(), builder.getType<Float8E8M0FNUType>());
  if (scale.getType() == powers)
    return scale;
  if (getFloatWidth(scale.getType()) <= 8)
    scale = convertFloat(builder, loc, scale,
                         withElement(powers, builder.getF32Type()));
  auto exponent = arith::TruncFOp::create(builder, loc, powers, scale);
  exponent.setRoundingmode(arith::RoundingMode::toward_zero);
  return exponent;
}

void pcf::expandScaling(RewriterBase &rewriter, Operation *root) {
  root->walk([&](Operation *op) {
    if (!isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
      return;
    Location loc = op->getLoc();
    rewriter.setInsertionPoint(op);
    Value value = op->getOperand(0),
          scale = toPowerOfTwo(rewriter, loc, op->getOperand(1));
    Type type = op->getResult(0).getType();
    if (isa<arith::ScalingTruncFOp>(op)) {
      // The reciprocal's code, which leaves that of a NaN as it is.
      Type bytes = withElement(type, rewriter.getI8Type());
      scale = arith::BitcastOp::create(
          rewriter, loc, scale.getType(),
          arith::SubIOp::create(
              rewriter, loc,
              createScalarOrSplatConstant(rewriter, loc, bytes, int64_t{-2}),
              arith::BitcastOp::create(rewriter, loc, bytes, scale)));
    }
    Type wide = withElement(
        type, std::max(getFloatWidth(type), getFloatWidth(value.getType())) > 32
                  ? rewriter.getF64Type()
                  : rewriter.getF32Type());
    value = convertFloat(rewriter, loc, value, wide);
    value = arith::MulFOp::create(rewriter, loc, value,
                                  convertFloat(rewriter, loc, scale, wide));
    value = convertFloat(rewriter, loc, value, type);
    if (auto truncate = dyn_cast<arith::ScalingTruncFOp>(op))
      value.getDefiningOp<arith::TruncFOp>().setRoundingmodeAttr(
          truncate.getRoundingmodeAttr());
    rewriter.replaceOp(op, value);
  });
}

LogicalResult pcf::checkFloats(Operation *root) {
  WalkResult result = root->walk([](arith::TruncFOp op) -> WalkResult {
    if (op.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
            arith::RoundingMode::to_nearest_even &&
        !isa<Float8E8M0FNUType>(getElementTypeOrSelf(op)))
      return op.emitError(
          "cannot compile this rounding mode; round to nearest even");
    if (getFloatWidth(op.getIn().getType()) == 64 &&
        getFloatWidth(op.getType()) <= 8)
      return op.emitError(
          "cannot round f64 to fp8 or fp4 in one step; truncate to f32 first");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Does `op` in f32 if no target has it on its narrow floats, or if it takes or
/// gives a value that is not to be rounded. `unrounded` has those, by what they
/// round to.
static void widen(RewriterBase &rewriter, Operation *op,
                  DenseMap<Value, Value> &unrounded) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::ConstantOp, arith::BitcastOp, arith::ExtFOp, arith::TruncFOp>(
          op))
    return;
  bool staysWide = op->hasAttr(pcf_gpu::kUnroundedAttr);
  bool isInChain =
      staysWide || llvm::any_of(op->getOperands(), [&](Value value) {
        return unrounded.contains(value);
      });
  // The device libraries' 16-bit functions are incomplete, and some are wrong.
  bool isFunction = isa<math::MathDialect>(op->getDialect()) ||
                    isa<arith::RemFOp>(op) ||
                    op->hasAttr(pcf_gpu::kPrecisionAttr);
  unsigned limit = isInChain || isFunction    ? 16
                   : isa<arith::SelectOp>(op) ? 0
                                              : 8;
  auto isNarrow = [&](Type type) {
    return getFloatWidth(type) && getFloatWidth(type) <= limit;
  };
  if (llvm::none_of(op->getOperandTypes(), isNarrow) &&
      llvm::none_of(op->getResultTypes(), isNarrow))
    return;

  Location loc = op->getLoc();
  rewriter.setInsertionPoint(op);
  auto getWide = [&](Type type) {
    return isNarrow(type) ? withElement(type, rewriter.getF32Type()) : type;
  };
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value value) -> Value {
        if (Value wide = unrounded.lookup(value))
          return wide;
        return isNarrow(value.getType())
                   ? arith::ExtFOp::create(rewriter, loc,
                                           getWide(value.getType()), value)
                   : value;
      });
  Operation *wide = rewriter.create(
      loc, op->getName().getIdentifier(), operands,
      llvm::map_to_vector(op->getResultTypes(), getWide), op->getAttrs());
  wide->removeDiscardableAttr(pcf_gpu::kUnroundedAttr);
  // A product that is not rounded to 16 bits need not be to 32.
  if (auto flagged = dyn_cast<arith::ArithFastMathInterface>(wide);
      isInChain && isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(wide))
    wide->setAttr(
        flagged.getFastMathAttrName(),
        arith::FastMathFlagsAttr::get(
            op->getContext(), flagged.getFastMathFlagsAttr().getValue() |
                                  arith::FastMathFlags::contract));
  auto results = llvm::to_vector_of<Value>(wide->getResults());
  for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
    if (isNarrow(type))
      result = arith::TruncFOp::create(rewriter, loc, type, result);
  if (staysWide)
    unrounded[results.front()] = wide->getResult(0);
  rewriter.replaceOp(op, results);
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

/// For a chip that has no instruction for it, and a number that is no NaN.
static Value roundToBf16(OpBuilder &outer, arith::TruncFOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  Type words = withElement(op.getType(), builder.getI32Type());
  auto number = [&](int64_t value) {
    return createScalarOrSplatConstant(builder, op.getLoc(), words, value);
  };
  Value bits = arith::BitcastOp::create(builder, words, op.getIn());
  Value isOdd = arith::AndIOp::create(
      builder, arith::ShRUIOp::create(builder, bits, number(16)), number(1));
  bits = arith::AddIOp::create(
      builder, arith::AddIOp::create(builder, bits, number(0x7FFF)), isOdd);
  return takeUpperHalf(builder, op.getLoc(), bits);
}

void pcf::legalizeFloats(RewriterBase &rewriter, Operation *root,
                         const Target &target) {
  OpBuilder::InsertionGuard guard(rewriter);
  root->walk([&](math::FPowIOp op) {
    rewriter.setInsertionPoint(op);
    if (Type type = op.getRhs().getType(); getElementTypeOrSelf(type).isIndex())
      op.getRhsMutable().assign(rewriter.createOrFold<arith::IndexCastOp>(
          op.getLoc(), withElement(type, rewriter.getI64Type()), op.getRhs()));
    if (!op->hasAttr(pcf_gpu::kPrecisionAttr))
      legalizeExponent(rewriter, op);
  });
  DenseMap<Value, Value> unrounded;
  root->walk([&](Operation *op) { widen(rewriter, op, unrounded); });
  root->walk([&](Operation *op) {
    std::optional<int64_t> bits =
        pcf_gpu::getNumber(op, pcf_gpu::kPrecisionAttr);
    if (!bits)
      return;
    op->removeDiscardableAttr(pcf_gpu::kPrecisionAttr);
    rewriter.setInsertionPoint(op);
    if (Value cheaper = MathFunction::of(op)
                            ? approximate(rewriter, op, *bits, target)
                            : Value())
      rewriter.replaceOp(op, cheaper);
    else if (auto power = dyn_cast<math::FPowIOp>(op))
      legalizeExponent(rewriter, power);
  });
  root->walk([&](Operation *op) {
    // An approximate power takes the logarithm of its base, even of a negative
    // one.
    if (auto power = dyn_cast<math::PowFOp>(op))
      power.setFastmath(
          bitEnumClear(power.getFastmath(), arith::FastMathFlags::afn));
    rewriter.setInsertionPoint(op);
    if (auto estimate = dyn_cast<pcf_gpu::EstimateOp>(op);
        estimate && estimate.getFunction() == pcf_gpu::Estimate::Tanh &&
        !target.estimatesTanh())
      return (void)rewriter.replaceOpWithNewOp<math::TanhOp>(
          op, estimate.getOperand());
    if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
        std::min(getFloatWidth(op->getOperand(0).getType()),
                 getFloatWidth(op->getResult(0).getType())) <= 8)
      return rewriter.replaceOp(op, convertSmallFloat(rewriter, op, target));
    if (auto truncate = dyn_cast<arith::TruncFOp>(op)) {
      bool hasNoNans = bitEnumContainsAny(
          truncate.getFastmath().value_or(arith::FastMathFlags::none),
          arith::FastMathFlags::nnan);
      truncate.removeRoundingmodeAttr();
      truncate.removeFastmathAttr();
      if (hasNoNans && getElementTypeOrSelf(truncate).isBF16() &&
          getFloatWidth(truncate.getIn().getType()) == 32 &&
          !target.roundsToBf16())
        rewriter.replaceOp(op, roundToBf16(rewriter, truncate));
    }
  });
}
