#include "Codegen/Form/QuantizedSum.h"

#include "Analysis/Contraction.h"
#include "Analysis/Reduction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Form/Holders.h"
#include "Codegen/Form/Space.h"
#include "Codegen/Plan/Problem.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

/// No instruction is shallower.
constexpr int64_t kShortestStretch = 16;
/// Of those that the program does not have itself. It is as long as a step.
constexpr int64_t kLongestStretch = 128;

namespace {
/// The formulas of one term of the sum.
struct Term {
  /// With a `length`, the op's last reduction counts stretches of that, or else
  /// the sums of an inner op are that long.
  Term(linalg::LinalgOp op, unsigned result, int64_t length, bool isCut);

  const Formulas::Element *findInnerSum(Value formula);
  int64_t findStretch() const;

  QuantizedSum sum;
  std::array<Value, 2> factors;
  /// Such an op, and what its sums are multiplied with.
  linalg::LinalgOp inner;
  SmallVector<Adjustment> scales;
};
} // namespace

const Formulas::Element *Term::findInnerSum(Value formula) {
  if (const Formulas::Element *leaf = sum.formulas->getLeaf(formula)) {
    auto op = leaf->tensor.getDefiningOp<linalg::LinalgOp>();
    return op && op->hasOneUse() && op->getNumResults() == 1 &&
                   op.getNumReductionLoops() == 1 && !isMarkedRoot(op) &&
                   Contraction::match(op) && isZeroSplat(op.getDpsInits()[0])
               ? leaf
               : nullptr;
  }
  Operation *op = formula && sum.formulas->owns(formula)
                      ? formula.getDefiningOp()
                      : nullptr;
  if (isa_and_present<arith::ExtFOp, arith::SIToFPOp>(op))
    return findInnerSum(op->getOperand(0));
  if (isa_and_present<arith::MulFOp>(op))
    for (unsigned side : {0, 1})
      if (const Formulas::Element *leaf = findInnerSum(op->getOperand(side))) {
        scales.push_back({Adjustment::Multiply, op->getOperand(1 - side)});
        return leaf;
      }
  return nullptr;
}

Term::Term(linalg::LinalgOp op, unsigned result, int64_t length, bool isCut) {
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  auto point = llvm::to_vector(
      AffineMap::getMultiDimIdentityMap(ranges.size(), op.getContext())
          .getResults());
  AffineExpr within = getAffineDimExpr(ranges.size(), op.getContext());
  sum.results = getResultLoops(op);
  sum.depth = llvm::filter_to_vector(
      getReductionLoops(op), [&](unsigned loop) { return ranges[loop] != 1; });
  if (isCut) {
    unsigned cut = sum.depth.back();
    ranges[cut] /= length;
    point[cut] = point[cut] * length + within;
  }
  if (length)
    sum.depth.push_back(ranges.size());
  ranges.push_back(length ? length : 1);
  int64_t last = sum.depth.empty() ? 0 : ranges[sum.depth.back()];
  ranges.push_back(last > 2 && last % 2 == 0 ? last / 2 : 0);
  sum.formulas = std::make_unique<Formulas>(op.getContext(), ranges);

  Operation *add = findCombiner(op, result);
  if (const Formulas::Element *leaf =
          isa<arith::AddFOp>(add) && !isCut
              ? findInnerSum(
                    sum.formulas->get(op, getFoldedTerm(op, result), point))
              : nullptr) {
    inner = op = leaf->tensor.getDefiningOp<linalg::LinalgOp>();
    point = getPoint(op, *leaf, within);
    result = 0;
  }
  if (std::optional<std::array<Value, 2>> values =
          point.empty() ? std::nullopt : matchProduct(op, result))
    for (auto [factor, value] : llvm::zip_equal(factors, *values))
      factor = sum.formulas->get(op, value, point);
}

/// The length of the stretches of the last reduction that some element is the
/// same along, or 0.
int64_t Term::findStretch() const {
  int64_t length = 0, whole = sum.formulas->getRanges()[sum.depth.back()];
  auto visit = [&](AffineExpr expr) {
    auto quotient = dyn_cast<AffineBinaryOpExpr>(expr);
    if (expr.getKind() != AffineExprKind::FloorDiv ||
        !expr.isFunctionOfDim(sum.depth.back()))
      return;
    if (auto divisor = dyn_cast<AffineConstantExpr>(quotient.getRHS());
        divisor && divisor.getValue() >= kShortestStretch)
      length = std::gcd(length, divisor.getValue());
  };
  for (Value factor : factors)
    for (Value part : sum.formulas->listParts(factor))
      if (const Formulas::Element *leaf = sum.formulas->getLeaf(part))
        for (AffineExpr index : leaf->indices)
          index.walk(visit);
  return length >= kShortestStretch && whole > length && whole % length == 0
             ? length
             : 0;
}

llvm::SmallBitVector QuantizedSum::getLoops(const Quantized &factor) const {
  llvm::SmallBitVector loops = pcf::getLoops(*formulas, factor.source);
  if (loops[getPairs()])
    loops.reset(getPairs()).set(depth.back());
  return loops;
}

bool QuantizedSum::hasFloatOffsets() const {
  return llvm::any_of(factors, std::mem_fn(&Quantized::hasOffset)) &&
         llvm::any_of(factors, [](const Quantized &factor) {
           return !factor.type.isInteger();
         });
}

bool QuantizedSum::variesInDepth(const Adjustment &adjustment) const {
  llvm::SmallBitVector loops = pcf::getLoops(*formulas, adjustment.operand);
  return llvm::any_of(depth, [&](unsigned loop) { return loops[loop]; });
}

static std::optional<QuantizedSum> readFactors(Term term) {
  QuantizedSum &sum = term.sum;
  for (auto [factor, formula] : llvm::zip_equal(sum.factors, term.factors)) {
    std::optional<Quantized> found =
        formula ? Quantized::match(*sum.formulas, formula, sum.depth.back(),
                                   sum.getPairs())
                : std::nullopt;
    if (!found || isa<Float8E8M0FNUType>(found->type) ||
        !llvm::all_of(sum.depth, [&](unsigned loop) {
          return sum.getLoops(*found).test(loop);
        }))
      return std::nullopt;
    factor = *found;
    formula = sum.formulas->stripWidening(formula);
    sum.writtenBits =
        std::max(sum.writtenBits, formula.getType().getIntOrFloatBitWidth());
  }
  auto suits = [&](const Adjustment &adjustment, const Quantized &factor) {
    return !getLoops(*sum.formulas, adjustment.operand)
                .test(sum.getLoops(factor));
  };
  for (const Adjustment &scale : term.scales)
    sum.factors[!suits(scale, sum.factors[0])].adjustments.push_back(scale);
  sum.isSecondReduction = term.inner != nullptr;

  int64_t stretch = sum.formulas->getRanges()[sum.depth.back()];
  for (const Quantized &factor : sum.factors)
    for (const Adjustment &adjustment : factor.adjustments)
      if (!suits(adjustment, factor) ||
          (sum.variesInDepth(adjustment) && stretch < kShortestStretch))
        return std::nullopt;
  if (llvm::none_of(sum.factors, std::mem_fn(&Quantized::isNarrow)))
    return std::nullopt;
  // The program's inner sums may wrap.
  if (auto inner = dyn_cast_if_present<IntegerType>(
          term.inner ? getElementTypeOrSelf(term.inner->getResult(0)) : Type());
      inner && sum.getBound(static_cast<double>(stretch)) >=
                   std::ldexp(0.5, static_cast<int>(inner.getWidth())))
    return std::nullopt;
  return std::move(sum);
}

std::optional<QuantizedSum> QuantizedSum::match(linalg::LinalgOp op,
                                                unsigned result) {
  if (!isa_and_present<arith::AddFOp, arith::AddIOp, math::FmaOp>(
          findCombiner(op, result)))
    return std::nullopt;
  Term whole(op, result, 0, false);
  if (whole.inner) {
    int64_t length =
        whole.inner
            .getStaticLoopRanges()[getReductionLoops(whole.inner).back()];
    return length > 1 && !whole.sum.depth.empty()
               ? readFactors(Term(op, result, length, false))
               : std::nullopt;
  }
  if (whole.sum.depth.empty() || llvm::is_contained(whole.factors, Value()))
    return std::nullopt;
  int64_t length = whole.findStretch();
  std::optional<QuantizedSum> sum = readFactors(std::move(whole));
  // A narrow factor whose scale is not steady looks like a plain one.
  if (length &&
      !(sum && llvm::all_of(sum->factors, std::mem_fn(&Quantized::isNarrow))))
    if (std::optional<QuantizedSum> cut =
            readFactors(Term(op, result, length, true));
        cut && llvm::any_of(cut->factors, [&](const Quantized &factor) {
          return llvm::any_of(factor.adjustments, [&](const Adjustment &one) {
            return cut->variesInDepth(one);
          });
        }))
      return cut;
  if (!sum || !sum->hasFloatOffsets() || sum->depth.size() > 1)
    return sum;
  int64_t depth = sum->formulas->getRanges()[sum->depth.back()];
  length = ShapedType::isDynamic(depth) ? 0 : std::gcd(depth, kLongestStretch);
  if (length == depth)
    length /= 2;
  return length >= kShortestStretch
             ? readFactors(Term(op, result, length, true))
             : std::nullopt;
}
