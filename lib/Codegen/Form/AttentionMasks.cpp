#include "Codegen/Form/AttentionMasks.h"

#include "Codegen/Form/Softmax.h"
#include "Codegen/Form/Space.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

/// An integer as an expression that is linear in the loops of `varying`, or
/// null.
static AffineExpr getLinear(const Formulas &formulas, Value integer,
                            const llvm::SmallBitVector &varying,
                            SmallVectorImpl<Value> &symbols) {
  MLIRContext *context = integer.getContext();
  if (!integer.getType().isIndex() &&
      integer.getType().getIntOrFloatBitWidth() < 32)
    return {};
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return *constant >= INT32_MIN && *constant <= INT32_MAX
               ? getAffineConstantExpr(*constant, context)
               : AffineExpr();
  if (AffineExpr index = formulas.getIndex(integer)) {
    bool isLinear = true;
    index.walk([&](AffineExpr part) {
      isLinear &= !isa<AffineBinaryOpExpr>(part) ||
                  part.getKind() <= AffineExprKind::Mul;
    });
    if (isLinear)
      return index;
  }
  if (!getLoops(formulas, integer).anyCommon(varying)) {
    symbols.push_back(integer);
    return getAffineSymbolExpr(symbols.size() - 1, context);
  }
  Operation *op = integer.getDefiningOp();
  if (!isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp, arith::AddIOp,
           arith::SubIOp, arith::MulIOp>(op))
    return {};
  auto terms = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return getLinear(formulas, operand, varying, symbols);
  });
  if (terms.size() == 1 || llvm::is_contained(terms, AffineExpr()))
    return terms.size() == 1 ? terms.front() : AffineExpr();
  if (isa<arith::MulIOp>(op))
    return isa<AffineConstantExpr>(terms[1]) ? terms[0] * terms[1]
                                             : AffineExpr();
  return isa<arith::AddIOp>(op) ? terms[0] + terms[1] : terms[0] - terms[1];
}

static bool isNatural(AffineExpr expr) {
  bool isSo = true;
  expr.walk([&](AffineExpr part) {
    auto constant = dyn_cast<AffineConstantExpr>(part);
    isSo &=
        !isa<AffineSymbolExpr>(part) && (!constant || constant.getValue() >= 0);
  });
  return isSo;
}

/// The keys for which `compare` holds.
static std::optional<Limit> getLimit(const Formulas &formulas,
                                     arith::CmpIOp compare, unsigned keys,
                                     const llvm::SmallBitVector &varying) {
  using enum arith::CmpIPredicate;
  Limit limit{};
  AffineExpr lhs =
      getLinear(formulas, compare.getLhs(), varying, limit.symbols);
  AffineExpr rhs =
      getLinear(formulas, compare.getRhs(), varying, limit.symbols);
  auto isOneOf = [&](std::initializer_list<arith::CmpIPredicate> predicates) {
    return llvm::is_contained(predicates, compare.getPredicate());
  };
  if (!lhs || !rhs || isOneOf({eq, ne}) ||
      (isOneOf({ult, ule, ugt, uge}) && !(isNatural(lhs) && isNatural(rhs))))
    return std::nullopt;
  // It holds where this is not negative.
  AffineExpr margin = (isOneOf({sgt, sge, ugt, uge}) ? lhs - rhs : rhs - lhs) -
                      isOneOf({slt, sgt, ult, ugt});
  AffineExpr key = getAffineDimExpr(keys, compare.getContext());
  for (bool isLower : {true, false}) {
    limit.isLower = isLower;
    limit.bound = simplifyAffineExpr(isLower ? key - margin : key + margin + 1,
                                     varying.size(), limit.symbols.size());
    if (!limit.bound.isFunctionOfDim(keys))
      return limit;
  }
  return std::nullopt;
}

/// Whether `score` is a constant of at most `most`, or has that added.
static bool isHidden(Value score, double most) {
  if (takeScale(score, /*isRounding=*/true) < 0x1p-16)
    most = -INFINITY;
  if (Operation *sum = stripFloatCasts(score).getDefiningOp();
      isa_and_present<arith::AddFOp, arith::SubFOp>(sum))
    return isHidden(sum->getOperand(0), most) ||
           (isa<arith::AddFOp>(sum) && isHidden(sum->getOperand(1), most));
  std::optional<APFloat> number = getFloat(score);
  return number && number->convertToDouble() <= most;
}

SmallVector<Limit> pcf::takeLimits(Formulas &formulas, Value &scores,
                                   unsigned keys, ArrayRef<unsigned> rows) {
  constexpr size_t kMaxLimits = 4;
  constexpr double kOutweighed = -1e30;
  llvm::SmallBitVector varying(formulas.getRanges().size());
  varying.set(keys);
  for (unsigned loop : rows)
    varying.set(loop);
  SetVector<Value> parts = formulas.listParts(scores);
  // A finite score hides a key only from a row that is sure to see another.
  bool hasOneMask =
      llvm::count_if(parts, [&](Value part) {
        return formulas.getLeaf(part) ||
               isa_and_present<arith::CmpIOp, arith::CmpFOp, tensor::ExtractOp>(
                   part.getDefiningOp());
      }) == 2;

  SmallVector<Limit> limits;
  for (Value part : parts) {
    auto compare = part.getDefiningOp<arith::CmpIOp>();
    std::optional<Limit> limit =
        compare && formulas.owns(part) && limits.size() < kMaxLimits
            ? getLimit(formulas, compare, keys, varying)
            : std::nullopt;
    if (!limit)
      continue;
    auto assume = [&](bool holds) {
      return formulas.substitute(
          scores, {{part, formulas.getConstant(
                              BoolAttr::get(part.getContext(), holds))}});
    };
    for (bool isSeen : {true, false}) {
      bool seesFirst =
          hasOneMask && !limit->isLower && isNatural(limit->bound - 1);
      if (isHidden(assume(!isSeen), seesFirst ? kOutweighed : -INFINITY)) {
        limits.push_back(*limit);
        scores = assume(isSeen);
        break;
      }
      limit->isLower = !limit->isLower;
    }
  }
  llvm::stable_sort(limits, [](const Limit &a, const Limit &b) {
    return a.isLower > b.isLower;
  });
  return limits;
}
