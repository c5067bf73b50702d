#include "Codegen/Form/AttentionMasks.h"

#include "Codegen/Form/Softmax.h"
#include "Codegen/Form/Space.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Reads integers as expressions that are linear in the loops of `varying`.
struct LinearReader {
  /// Null if it is none, or if its arithmetic may wrap whatever the symbols
  /// are.
  AffineExpr read(Value integer);
  AffineExpr readArithmetic(Operation *op);
  std::pair<double, double> getRange(AffineExpr expr) const;

  const Formulas &formulas;
  const llvm::SmallBitVector &varying;
  Limit &limit;
};
} // namespace

/// Whether a symbol is known to be far too small to wrap in 64 bits.
static bool isFarFromWrapping(Value symbol) {
  return symbol.getType().isIndex() ||
         symbol.getType().getIntOrFloatBitWidth() <= 32 ||
         isa_and_present<arith::IndexCastOp, arith::ExtSIOp, arith::ExtUIOp>(
             symbol.getDefiningOp());
}

std::pair<double, double> LinearReader::getRange(AffineExpr expr) const {
  constexpr double kLongestLoop = 1 << 30;
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {constant.getValue(), constant.getValue()};
  if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
    int64_t size = formulas.getRanges()[loop.getPosition()];
    return {0, ShapedType::isStatic(size) ? static_cast<double>(size)
                                          : kLongestLoop};
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return {-Limit::kSmallSymbol, Limit::kSmallSymbol};
  auto [a, b] = getRange(binary.getLHS());
  auto [c, d] = getRange(binary.getRHS());
  return expr.getKind() == AffineExprKind::Add
             ? std::pair(a + c, b + d)
             : std::minmax({a * c, a * d, b * c, b * d});
}

AffineExpr LinearReader::readArithmetic(Operation *op) {
  if (!isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp, arith::AddIOp,
           arith::SubIOp, arith::MulIOp>(op))
    return {};
  auto terms = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return read(operand); });
  if (terms.size() == 1 || llvm::is_contained(terms, AffineExpr()))
    return terms.size() == 1 ? terms.front() : AffineExpr();
  if (isa<arith::MulIOp>(op))
    return isa<AffineConstantExpr>(terms[1]) ? terms[0] * terms[1]
                                             : AffineExpr();
  return isa<arith::AddIOp>(op) ? terms[0] + terms[1] : terms[0] - terms[1];
}

AffineExpr LinearReader::read(Value integer) {
  Type type = integer.getType();
  int bits =
      type.isIndex() ? 64 : static_cast<int>(type.getIntOrFloatBitWidth());
  if (bits < 32)
    return {};
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return llvm::isInt<32>(*constant)
               ? getAffineConstantExpr(*constant, type.getContext())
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
    limit.symbols.push_back(integer);
    return getAffineSymbolExpr(limit.symbols.size() - 1, type.getContext());
  }
  AffineExpr expr = readArithmetic(integer.getDefiningOp());
  if (!expr)
    return {};
  for (auto [position, symbol] : llvm::enumerate(limit.symbols))
    limit.needsSmallSymbols |= expr.isFunctionOfSymbol(position) &&
                               (bits < 64 || !isFarFromWrapping(symbol));
  auto [least, most] = getRange(expr);
  // Limits are indices, with room for the symbols that they clamp.
  return std::max(-least, most) < std::ldexp(0.5, std::min(bits, 42))
             ? expr
             : AffineExpr();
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
  LinearReader reader{formulas, varying, limit};
  AffineExpr lhs = reader.read(compare.getLhs());
  AffineExpr rhs = reader.read(compare.getRhs());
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

/// Whether `part` may be infinite for finite products, as a logarithm may.
static bool mayMakeInfinity(Value part) {
  Operation *op = part.getDefiningOp();
  if (isa_and_present<arith::DivFOp>(op))
    return !getFloat(op->getOperand(1));
  return op && isa<math::MathDialect>(op->getDialect()) &&
         !isa<math::TanhOp, math::AbsFOp>(op);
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
      llvm::count_if(parts,
                     [&](Value part) {
                       return formulas.getLeaf(part) ||
                              isa_and_present<arith::CmpIOp, arith::CmpFOp,
                                              tensor::ExtractOp>(
                                  part.getDefiningOp());
                     }) == 2 &&
      llvm::none_of(parts, mayMakeInfinity);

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
        if (!limit->needsSmallSymbols)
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
