#include "Analysis/SizeReader.h"

#include "Analysis/Functions.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;
using runtime::Size;
using Term = SizeReader::Term;

/// A size is a tree, so sizes that share their parts could blow it up.
constexpr int64_t kMaxNodes = 20'000;

static int64_t countNodes(const Size &size) {
  int64_t count = 1;
  for (const Size &operand : size.operands)
    count += countNodes(operand);
  return count;
}

static Term number(int64_t value) { return {{value}, value >= 0}; }

static Term apply(const std::string &op, const Term &a, const Term &b) {
  Term result{Size::apply(op, a.size, b.size), a.isNatural && b.isNatural};
  if (op == "max")
    result.isNatural = a.isNatural || b.isNatural;
  else if (op == "floordiv" || op == "ceildiv")
    result.isNatural = a.isNatural;
  else if (op == "mod" || op == "eq" || op == "le")
    result.isNatural = true;
  return result.size.isNumber() ? number(result.size.number) : result;
}

static Term operator+(const Term &a, const Term &b) {
  return apply("add", a, b);
}
static Term operator*(const Term &a, const Term &b) {
  return apply("mul", a, b);
}
static Term operator-(const Term &a, const Term &b) {
  return a + b * number(-1);
}
static Term invert(const Term &truth) { return apply("eq", truth, number(0)); }

static Term choose(const Term &truth, const Term &a, const Term &b) {
  return truth * a + invert(truth) * b;
}

/// `term` as `type` holds it: signed, but for a condition.
static Term wrap(const Term &term, Type type) {
  if (type.isIndex() || type.getIntOrFloatBitWidth() >= 63)
    return term;
  int64_t half = int64_t{1} << (type.getIntOrFloatBitWidth() - 1);
  if (half == 1)
    return apply("mod", term, number(2));
  return apply("mod", term + number(half), number(2 * half)) - number(half);
}

static Term asSigned(const Term &term, Type type) {
  return type.isInteger(1) ? term * number(-1) : term;
}

static Term asUnsigned(const Term &term, Type type) {
  if (term.isNatural)
    return term;
  if (!type.isIndex() && type.getIntOrFloatBitWidth() < 63)
    return apply("mod", term,
                 number(int64_t{1} << type.getIntOrFloatBitWidth()));
  // A negative number stands for more than a size can hold. It gets a divisor
  // that a host refuses.
  Term divisor = apply("min", term + number(1), number(1));
  return {apply("floordiv", term, divisor).size, true};
}

static Term isAtMost(const Term &a, const Term &b, bool isSigned) {
  Term holds = apply("le", a, b);
  if (isSigned || (a.isNatural && b.isNatural))
    return holds;
  // The order turns round if just one of them is negative.
  auto isNegative = [](const Term &x) { return apply("le", x, number(-1)); };
  return apply("eq", holds, apply("eq", isNegative(a), isNegative(b)));
}

static Term compare(arith::CmpIPredicate predicate, Type type, Term a, Term b) {
  using enum arith::CmpIPredicate;
  if (predicate == eq || predicate == ne)
    return predicate == eq ? apply("eq", a, b) : invert(apply("eq", a, b));
  if (llvm::is_contained({sge, uge, slt, ult}, predicate))
    std::swap(a, b);
  bool isSigned = llvm::is_contained({slt, sle, sgt, sge}, predicate);
  Term holds = isSigned ? isAtMost(asSigned(a, type), asSigned(b, type), true)
                        : isAtMost(a, b, false);
  return llvm::is_contained({slt, ult, sgt, ugt}, predicate) ? invert(holds)
                                                             : holds;
}

/// Rounds toward zero if there is no `op`. A manifest's divisors are positive.
static Term divide(Term a, Term b, const char *op = nullptr) {
  if (!b.isNatural) {
    Term sign = apply("max", apply("min", b, number(1)), number(-1));
    a = a * sign;
    b = b * sign;
  }
  if (op || a.isNatural)
    return apply(op ? op : "floordiv", a, b);
  return apply("floordiv", apply("max", a, number(0)), b) +
         apply("ceildiv", apply("min", a, number(0)), b);
}

static Term readExpr(AffineExpr expr, ArrayRef<Term> dims,
                     ArrayRef<Term> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return number(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  constexpr std::array kOperators{"add", "mul", "mod", "floordiv", "ceildiv"};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  return apply(kOperators[static_cast<size_t>(expr.getKind())],
               readExpr(binary.getLHS(), dims, symbols),
               readExpr(binary.getRHS(), dims, symbols));
}

static Term readAffine(Operation *op, AffineMap map, ArrayRef<Term> operands) {
  ArrayRef<Term> symbols = operands.drop_front(map.getNumDims());
  Term result = readExpr(map.getResult(0), operands, symbols);
  for (AffineExpr expr : map.getResults().drop_front())
    result = apply(isa<affine::AffineMinOp>(op) ? "min" : "max", result,
                   readExpr(expr, operands, symbols));
  return result;
}

static std::optional<Term> readCast(Operation *op, const Term &source) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  if (isa<arith::ExtSIOp>(op))
    return asSigned(source, from);
  if (isa<arith::ExtUIOp>(op))
    return asUnsigned(source, from);
  if (!isa<arith::TruncIOp, arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return std::nullopt;
  if (!to.isIndex() || from.isInteger(64))
    return wrap(source, to);
  return isa<arith::IndexCastOp>(op) ? asSigned(source, from)
                                     : asUnsigned(source, from);
}

/// Of conditions.
static std::optional<Term> readLogic(Operation *op, const Term &a,
                                     const Term &b) {
  if (isa<arith::AndIOp, arith::OrIOp>(op))
    return apply(isa<arith::AndIOp>(op) ? "min" : "max", a, b);
  return isa<arith::XOrIOp>(op) ? std::optional(invert(apply("eq", a, b)))
                                : std::nullopt;
}

static std::optional<Term> readBinary(Operation *op, const Term &a,
                                      const Term &b) {
  Type type = op->getOperand(0).getType();
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return compare(comparison.getPredicate(), type, a, b);
  if (type.isInteger(1))
    return readLogic(op, a, b);
  auto onUnsigned = [&](const char *name) {
    return wrap(apply(name, asUnsigned(a, type), asUnsigned(b, type)), type);
  };
  bool areNatural = a.isNatural && b.isNatural;
  // A shift by a constant is a product or a quotient.
  std::optional<Term> power;
  if (b.size.isNumber() && b.isNatural && b.size.number < 63)
    power = number(int64_t{1} << b.size.number);
  using Result = std::optional<Term>;
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::AddIOp) { return wrap(a + b, type); })
      .Case([&](arith::SubIOp) { return wrap(a - b, type); })
      .Case([&](arith::MulIOp) { return wrap(a * b, type); })
      .Case([&](arith::DivSIOp) { return divide(a, b); })
      .Case([&](arith::FloorDivSIOp) { return divide(a, b, "floordiv"); })
      .Case([&](arith::CeilDivSIOp) { return divide(a, b, "ceildiv"); })
      .Case([&](arith::RemSIOp) {
        return areNatural ? apply("mod", a, b) : a - divide(a, b) * b;
      })
      .Case([&](arith::DivUIOp) { return onUnsigned("floordiv"); })
      .Case([&](arith::CeilDivUIOp) { return onUnsigned("ceildiv"); })
      .Case([&](arith::RemUIOp) { return onUnsigned("mod"); })
      .Case([&](arith::MinSIOp) { return apply("min", a, b); })
      .Case([&](arith::MaxSIOp) { return apply("max", a, b); })
      .Case([&](arith::MinUIOp) {
        return areNatural ? apply("min", a, b)
                          : choose(isAtMost(a, b, false), a, b);
      })
      .Case([&](arith::MaxUIOp) {
        return areNatural ? apply("max", a, b)
                          : choose(isAtMost(a, b, false), b, a);
      })
      .Case([&](arith::ShLIOp) {
        return power ? wrap(a * *power, type) : Result();
      })
      .Case([&](arith::ShRSIOp) {
        return power ? apply("floordiv", a, *power) : Result();
      })
      .Case([&](arith::ShRUIOp) {
        return power
                   ? wrap(apply("floordiv", asUnsigned(a, type), *power), type)
                   : Result();
      })
      .Default(Result());
}

SizeReader::Result SizeReader::readOp(Operation *op) {
  if (auto dim = dyn_cast<ShapedDimOpInterface>(op)) {
    auto type = cast<ShapedType>(dim.getShapedValue().getType());
    int64_t index = getConstantIntValue(dim.getDimension()).value_or(-1);
    return type.hasRank() && index >= 0 && index < type.getRank()
               ? readSize(dim.getShapedValue(), index)
               : std::nullopt;
  }
  if (!isa_and_present<affine::AffineDialect, arith::ArithDialect>(
          op->getDialect()))
    return std::nullopt;
  SmallVector<Term, 3> operands;
  for (Value operand : op->getOperands()) {
    Result term = readIndex(operand);
    if (!term)
      return term;
    operands.push_back(std::move(*term));
  }
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
    return readAffine(op, op->getAttrOfType<AffineMapAttr>("map").getValue(),
                      operands);
  if (isa<arith::SelectOp>(op))
    return choose(operands[0], operands[1], operands[2]);
  if (operands.size() == 2)
    return readBinary(op, operands[0], operands[1]);
  return operands.size() == 1 ? readCast(op, operands[0]) : std::nullopt;
}

Size pcf::getStrideSymbol(BlockArgument argument, size_t dim) {
  return {0, getArgumentName(argument.getArgNumber()) + "_stride" +
                 std::to_string(dim)};
}

SizeReader::Result SizeReader::readValue(Value value) {
  if (!value.getType().isIntOrIndex())
    return std::nullopt;
  if (BlockArgument argument = getArgument(value);
      argument && value.getType().isIndex())
    return Term{{0, getArgumentName(argument.getArgNumber())}};
  if (auto parts = value.getDefiningOp<memref::ExtractStridedMetadataOp>())
    if (BlockArgument argument = getArgument(parts.getSource()))
      for (auto [dim, stride] : llvm::enumerate(parts.getStrides()))
        if (stride == value)
          return Term{getStrideSymbol(argument, dim)};
  return value.getDefiningOp() ? readOp(value.getDefiningOp()) : std::nullopt;
}

SizeReader::Result SizeReader::remember(Value value, int64_t dim, Result term) {
  if (term && countNodes(term->size) > kMaxNodes)
    term.reset();
  if (!term && !culprit)
    culprit = value.getLoc();
  return known[{value, dim}] = std::move(term);
}

SizeReader::Result SizeReader::readIndex(OpFoldResult index) {
  auto value = dyn_cast<Value>(index);
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return number(value && value.getType().isInteger(1) ? *constant & 1
                                                        : *constant);
  auto found = known.find({value, -1});
  return found != known.end() ? found->second
                              : remember(value, -1, readValue(value));
}

SizeReader::Result SizeReader::readSize(Value shaped, int64_t dim) {
  if (auto found = known.find({shaped, dim}); found != known.end())
    return found->second;
  if (BlockArgument argument = getArgument(shaped); argument == shaped) {
    Attribute size = getArgumentSize(function, argument.getArgNumber(), dim);
    auto name = dyn_cast<StringAttr>(size);
    return name ? Term{{0, name.str()}, true}
                : number(cast<IntegerAttr>(size).getInt());
  }
  SmallVector<Term, 3> terms;
  bool isKnown = true;
  auto add = [&](const Result &term) {
    isKnown &= term.has_value();
    terms.push_back(term.value_or(Term()));
    return getAffineSymbolExpr(terms.size() - 1, shaped.getContext());
  };
  AffineExpr size =
      deriveSize(shaped, dim,
                 {[&](OpFoldResult index) { return add(readIndex(index)); },
                  [&](Value source, int64_t part) {
                    return add(readSize(source, part));
                  }});
  return remember(shaped, dim,
                  size && isKnown ? readExpr(size, {}, terms) : Result());
}

std::optional<Size> SizeReader::read(OpFoldResult index) {
  Result term = readIndex(index);
  return term ? std::optional(term->size) : std::nullopt;
}

std::optional<Size> SizeReader::read(Value shaped, int64_t dim) {
  Result term = readSize(shaped, dim);
  return term ? std::optional(term->size) : std::nullopt;
}
