// The same program in wider types.

#include "Emulator/Reference.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;
using emulator::Arithmetic;

static bool hasFloats(Type type, unsigned leastBits, unsigned mostBits) {
  auto number = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return number && number.getWidth() >= leastBits &&
         number.getWidth() <= mostBits;
}

//===----------------------------------------------------------------------===//
// Sums in f32
//===----------------------------------------------------------------------===//

/// Gives `target` with the elements of `source`.
static Value convertInto(RewriterBase &rewriter, Value source, Value target) {
  // Upstream folds a named copy of a fill, and forgets that it converts.
  linalg::GenericOp copy = *linalg::generalizeNamedOp(
      rewriter,
      linalg::CopyOp::create(rewriter, source.getLoc(), source, target));
  return copy.getNumResults() ? copy.getResult(0) : target;
}

static void widenSum(RewriterBase &rewriter, linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || !op.getNumReductionLoops())
    return;
  auto add = op.getBlock()
                 ->getTerminator()
                 ->getOperand(0)
                 .getDefiningOp<arith::AddFOp>();
  BlockArgument sum = op.getRegionOutputArgs().front();
  if (!add || !hasFloats(add.getType(), 0, 16) || !sum.hasOneUse() ||
      *sum.user_begin() != add)
    return;
  Location loc = op.getLoc();
  Type f32 = rewriter.getF32Type();
  rewriter.setInsertionPoint(op);
  Value narrow = op.getDpsInits().front();
  bool isTensor = op->getNumResults();
  Value init = convertInto(
      rewriter, narrow,
      isTensor ? Value(tensor::EmptyOp::create(
                     rewriter, loc,
                     tensor::getMixedSizes(rewriter, loc, narrow), f32))
               : memref::AllocOp::create(
                     rewriter, loc,
                     memref::getMixedSizes(rewriter, loc, narrow), f32));
  auto wide = linalg::GenericOp::create(
      rewriter, loc, TypeRange(ValueRange(init)).take_front(isTensor),
      op.getDpsInputs(), init, op.getIndexingMapsArray(),
      op.getIteratorTypesArray());
  wide.getRegion().takeBody(op->getRegion(0));
  Value result =
      convertInto(rewriter, isTensor ? wide.getResult(0) : init, narrow);
  rewriter.replaceOp(op, ValueRange(result).take_front(isTensor));

  rewriter.setInsertionPoint(add);
  auto extend = [&](Value value) -> Value {
    return arith::ExtFOp::create(rewriter, loc, f32, value);
  };
  Value term = add->getOperand(add.getLhs() == sum);
  auto product = term.getDefiningOp<arith::MulFOp>();
  term = product
             ? arith::MulFOp::create(rewriter, loc, extend(product.getLhs()),
                                     extend(product.getRhs()))
             : extend(term);
  sum.setType(f32);
  rewriter.replaceOpWithNewOp<arith::AddFOp>(add, sum, term);
}

//===----------------------------------------------------------------------===//
// Everything in f64
//===----------------------------------------------------------------------===//

/// Whether `op` rounds so coarsely that the rounding is its purpose.
static bool quantizes(Operation *op) {
  return isa<arith::FPToSIOp, arith::FPToUIOp, math::CeilOp, math::FloorOp,
             math::RoundOp, math::RoundEvenOp, math::TruncOp>(op) ||
         (isa<arith::TruncFOp, arith::ScalingTruncFOp>(op) &&
          hasFloats(op->getResult(0).getType(), 0, 8));
}

bool emulator::mayRoundAtTies(ModuleOp program) {
  return program
      .walk([](Operation *op) {
        return quantizes(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Moves `value`, an f64, by `share` of itself, unless it has so few bits that
/// no rounding can have gone into it.
static Value nudge(ImplicitLocOpBuilder &builder, Value value, double share) {
  auto number = [&](double constant) {
    return createScalarOrSplatConstant(builder, builder.getLoc(),
                                       value.getType(), APFloat(constant));
  };
  Value scaled = arith::MulFOp::create(builder, value, number(0x1p12));
  Value isShort =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, scaled,
                            math::FloorOp::create(builder, scaled));
  Value moved = math::FmaOp::create(
      builder, math::AbsFOp::create(builder, value), number(share), value);
  return arith::SelectOp::create(builder, isShort, value, moved);
}

static ElementsAttr widenElements(ElementsAttr elements, ShapedType type) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    elements = DenseElementsAttr::getFromRawBuffer(resource.getType(),
                                                   resource.getData());
  SmallVector<double> values;
  for (const APFloat &value : elements.getValues<APFloat>()) {
    values.push_back(value.convertToDouble());
    if (elements.isSplat())
      break;
  }
  return DenseElementsAttr::get(type, ArrayRef(values));
}

static void replaceFloatTypes(ModuleOp module) {
  Type f64 = Float64Type::get(module.getContext());
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FloatType) { return f64; });
  replacer.addReplacement([&](FloatAttr number) {
    return FloatAttr::get(f64, number.getValueAsDouble());
  });
  replacer.addReplacement([&](ElementsAttr elements) {
    ShapedType type = elements.getShapedType();
    return std::pair<Attribute, WalkResult>(
        isa<FloatType>(type.getElementType())
            ? widenElements(elements, type.clone(f64))
            : elements,
        WalkResult::skip());
  });
  // The replacer leaves out properties, where constants have their values.
  module.walk([&](Operation *op) {
    op->setAttrs(
        cast<DictionaryAttr>(replacer.replace(op->getAttrDictionary())));
    replacer.replaceElementsIn(op, /*replaceAttrs=*/false,
                               /*replaceLocs=*/false, /*replaceTypes=*/true);
  });
}

static void widenFloats(ModuleOp module, bool breaksTiesUp) {
  struct Conversion {
    Operation *op;
    Type from, to;
    bool quantizes;
  };
  SmallVector<Conversion> conversions;
  // What a few roundings of the narrowest arithmetic come to.
  double share = 2e-5;
  // PyTorch spells a narrow constant as the rounding of a wide one.
  module.walk([](arith::TruncFOp op) {
    APFloat number(0.0);
    bool isInexact = false;
    auto type = dyn_cast<FloatType>(op.getType());
    if (!type || type.getWidth() < 16 ||
        !matchPattern(op.getIn(), m_ConstantFloat(&number)))
      return;
    number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                   &isInexact);
    IRRewriter(op).replaceOpWithNewOp<arith::ConstantOp>(
        op, FloatAttr::get(type, number));
  });
  module.walk([&](Operation *op) {
    if (quantizes(op) ||
        isa<arith::ExtFOp, arith::TruncFOp, arith::BitcastOp>(op))
      conversions.push_back({op, op->getOperand(0).getType(),
                             op->getResult(0).getType(), quantizes(op)});
    if (op->hasTrait<OpTrait::Elementwise>())
      for (Type type : op->getResultTypes())
        if (auto narrow = dyn_cast<FloatType>(type); narrow && type.isFloat(16))
          share = std::max(
              share,
              std::ldexp(2, -static_cast<int>(narrow.getFPMantissaWidth())));
  });
  replaceFloatTypes(module);

  for (auto [op, from, to, isQuantizing] : conversions) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Value value = op->getOperand(0);
    if (isQuantizing)
      value = nudge(builder, value, breaksTiesUp ? share : -share);
    op->setOperand(0, value);
    if (isa<arith::BitcastOp>(op)) {
      if (hasFloats(from, 0, 32))
        value = arith::TruncFOp::create(builder, from, value);
      value = arith::BitcastOp::create(builder, to, value);
    } else if (isa<arith::TruncFOp>(op) && isQuantizing) {
      value = arith::TruncFOp::create(
          builder, to, value, cast<arith::TruncFOp>(op).getRoundingmodeAttr(),
          nullptr);
    } else if (isQuantizing) {
      continue;
    }
    if (Type wide = op->getResult(0).getType(); value.getType() != wide)
      value = arith::ExtFOp::create(builder, wide, value);
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  }
}

void emulator::setArithmetic(ModuleOp module, Arithmetic arithmetic) {
  IRRewriter rewriter(module.getContext());
  if (arithmetic == Arithmetic::SumsInF32)
    module.walk([&](linalg::LinalgOp op) { widenSum(rewriter, op); });
  else if (arithmetic != Arithmetic::AsWritten)
    widenFloats(module, arithmetic == Arithmetic::WideTiesUp);
}
