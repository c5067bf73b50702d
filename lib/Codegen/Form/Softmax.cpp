#include "Codegen/Form/Softmax.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Reduction.h"
#include "Codegen/Form/Holders.h"
#include "Codegen/Form/Space.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;

std::optional<Fold> Fold::match(const Formulas &formulas, Value formula,
                                AffineExpr along) {
  const Formulas::Element *leaf = formulas.getLeaf(formula);
  auto op = leaf ? leaf->tensor.getDefiningOp<linalg::LinalgOp>() : nullptr;
  if (!op || !op.getNumReductionLoops() || !op.hasPureTensorSemantics() ||
      isMarkedRoot(op) || !isMemoryEffectFree(op))
    return std::nullopt;
  Formulas::Indices point = getPoint(op, *leaf, along);
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (!point.empty() && kind == utils::IteratorType::reduction &&
        point[loop] == along)
      return Fold{op, cast<OpResult>(leaf->tensor).getResultNumber(), point,
                  static_cast<unsigned>(loop)};
  return std::nullopt;
}

static double getNumber(Value formula) {
  std::optional<APFloat> number = getFloat(formula);
  return number ? number->convertToDouble() : NAN;
}

template <typename... Ops>
static Operation *getOp(Value formula) {
  formula = stripFloatCasts(formula);
  Operation *op = formula ? formula.getDefiningOp() : nullptr;
  return isa_and_present<Ops...>(op) ? op : nullptr;
}

/// Strips negations, and says whether there was an odd number.
static bool stripNot(Value &condition) {
  auto flip = condition ? condition.getDefiningOp<arith::XOrIOp>() : nullptr;
  if (!flip || !matchPattern(flip.getRhs(), m_One()))
    return false;
  condition = flip.getLhs();
  return !stripNot(condition);
}

namespace {
struct SoftmaxMatcher {
  /// The term that `formula` folds with one of `Ops`, from a constant that
  /// `isNeutral`. Null if it does not.
  template <typename... Ops>
  Value getTerm(Value formula, function_ref<bool(Attribute)> isNeutral);
  bool isPeak(Value formula);
  bool isAllHidden(Value condition, bool isNegated);
  bool match(Value weight);

  Formulas &formulas;
  AffineExpr keys;
  Softmax softmax{};
};
} // namespace

template <typename... Ops>
Value SoftmaxMatcher::getTerm(Value formula,
                              function_ref<bool(Attribute)> isNeutral) {
  std::optional<Fold> fold =
      Fold::match(formulas, stripFloatCasts(formula), keys);
  Operation *combiner = fold ? findCombiner(fold->op, fold->result) : nullptr;
  if (!isa_and_present<Ops...>(combiner))
    return {};
  auto init = dyn_cast_if_present<Attribute>(
      getSplat(fold->op.getDpsInits()[fold->result]));
  if (!init || !isNeutral(init))
    return {};
  Value term = formulas.get(fold->op, getFoldedTerm(fold->op, fold->result),
                            fold->point);
  softmax.folds.emplace_back(*fold, term);
  return stripFloatCasts(term);
}

bool SoftmaxMatcher::isPeak(Value formula) {
  auto isLowest = [](Attribute init) {
    APFloat number = cast<FloatAttr>(init).getValue();
    return number.isNegative() && (number.isInfinity() || number.isLargest());
  };
  if (Operation *again = getOp<arith::MaximumFOp, arith::MaxNumFOp>(formula))
    return getNumber(again->getOperand(1)) == -INFINITY &&
           isPeak(again->getOperand(0));
  return getTerm<arith::MaximumFOp>(formula, isLowest) == softmax.scores ||
         getTerm<arith::MaxNumFOp>(formula, [&](Attribute init) {
           return isLowest(init) || cast<FloatAttr>(init).getValue().isNaN();
         }) == softmax.scores;
}

bool SoftmaxMatcher::isAllHidden(Value condition, bool isNegated) {
  // That all are hidden, or else that none is not.
  isNegated ^= stripNot(condition);
  Value term =
      isNegated ? getTerm<arith::OrIOp>(condition,
                                        [](Attribute init) {
                                          return matchPattern(init, m_Zero());
                                        })
                : getTerm<arith::AndIOp>(condition, [](Attribute init) {
                    return matchPattern(init, m_One());
                  });
  isNegated ^= stripNot(term);
  auto compare = term ? term.getDefiningOp<arith::CmpFOp>() : nullptr;
  return compare &&
         compare.getPredicate() == (isNegated ? arith::CmpFPredicate::UNE
                                              : arith::CmpFPredicate::OEQ) &&
         stripFloatCasts(compare.getLhs()) == softmax.scores &&
         getNumber(compare.getRhs()) == -INFINITY;
}

bool SoftmaxMatcher::match(Value weight) {
  softmax.bits = INT64_MAX;
  Value guard;
  bool isNegated = false;
  for (;;) {
    auto type = dyn_cast<FloatType>(weight.getType());
    if (!type || type.getWidth() < 16)
      return false;
    softmax.bits = std::min<int64_t>(softmax.bits, type.getFPMantissaWidth());
    Operation *op = weight.getDefiningOp();
    if (isa_and_present<arith::ExtFOp, arith::TruncFOp>(op)) {
      weight = op->getOperand(0);
    } else if (auto select = dyn_cast_if_present<arith::SelectOp>(op);
               select && !guard) {
      guard = select.getCondition();
      isNegated = getNumber(select.getFalseValue()) == 0;
      if (!isNegated && getNumber(select.getTrueValue()) != 0)
        return false;
      weight = isNegated ? select.getTrueValue() : select.getFalseValue();
    } else {
      break;
    }
  }

  Value power, total;
  if (Operation *quotient = getOp<arith::DivFOp>(weight)) {
    power = quotient->getOperand(0);
    total = quotient->getOperand(1);
  } else if (Operation *product = getOp<arith::MulFOp>(weight)) {
    for (unsigned side : {0, 1})
      if (Operation *inverse = getOp<arith::DivFOp>(product->getOperand(side));
          inverse && getNumber(inverse->getOperand(0)) == 1) {
        power = product->getOperand(1 - side);
        total = inverse->getOperand(1);
      }
  }
  Operation *exp = getOp<math::ExpOp>(power);
  Operation *shift = exp ? getOp<arith::SubFOp>(exp->getOperand(0)) : nullptr;
  if (!shift || exp->getResult(0).getType().isF64())
    return false;
  softmax.scores = stripFloatCasts(shift->getOperand(0));
  softmax.isGuarded = guard != nullptr;
  auto isZero = [](Attribute init) {
    return matchPattern(init, m_AnyZeroFloat());
  };
  return getTerm<arith::AddFOp>(total, isZero) == exp->getResult(0) &&
         isPeak(shift->getOperand(1)) &&
         (!guard || isAllHidden(guard, isNegated));
}

std::optional<Softmax> Softmax::match(Formulas &formulas, Value weight,
                                      AffineExpr keys) {
  SoftmaxMatcher matcher{formulas, keys};
  return weight && matcher.match(weight) ? std::optional(matcher.softmax)
                                         : std::nullopt;
}

double pcf::takeScale(Value &formula, bool isRounding) {
  Operation *op = formula.getDefiningOp();
  double factor = NAN;
  if (isa_and_present<arith::ExtFOp>(op) ||
      (isRounding && isa_and_present<arith::TruncFOp>(op) &&
       !isSmallFloat(formula.getType())) ||
      (isRounding && isa_and_present<arith::AddFOp>(op) &&
       getNumber(op->getOperand(1)) == 0))
    factor = 1;
  else if (isa_and_present<arith::MulFOp>(op))
    factor = getNumber(op->getOperand(1));
  else if (isa_and_present<arith::DivFOp>(op))
    factor = 1 / getNumber(op->getOperand(1));
  // A few of them together must stay far inside the range of f32.
  constexpr double kLargest = 0x1p16;
  bool isModest = factor >= 1 / kLargest && factor <= kLargest;
  if (!isModest || isSmallFloat(formula.getType()))
    return 1;
  formula = op->getOperand(0);
  return factor * takeScale(formula, isRounding);
}
