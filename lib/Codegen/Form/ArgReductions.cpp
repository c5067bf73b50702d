// A reduction that keeps the place of its best term cannot be reordered as it
// stands. With each term's rank and place in one integer it is a plain maximum.
// Which term its body prefers is found by trying the body on a few numbers.

#include "Analysis/ElementTypes.h"
#include "Analysis/Reduction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/Space.h"
#include "Codegen/Plan/Problem.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;
using enum arith::CmpIPredicate;

namespace {
/// What a NaN does: nothing, be the best, or end the search.
enum class Nans : uint8_t { Lose, Win, Stop };

struct ArgReduction {
  linalg::GenericOp op;
  /// Results of `op`, and the scalars of its body that they may take.
  unsigned best = 0, place = 1;
  Value term, position;
  bool isMaximum = true, isSigned = true, keepsFirst = true;
  Nans nans = Nans::Lose;

  bool findTerms();
  bool findRule();
  /// The op that gives the best by itself, if there is one.
  Operation *getFold();

private:
  std::optional<bool> isTaken(double next, double held) const;
};
} // namespace

static bool onlyOrders(Operation *op) {
  return isa_and_present<arith::CmpFOp, arith::CmpIOp, arith::SelectOp,
                         arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
                         arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp,
                         arith::MaxUIOp, arith::MinUIOp>(op) ||
         (isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) &&
          op->getResult(0).getType().isInteger(1));
}

/// The results must follow from two terms by their order alone.
bool ArgReduction::findTerms() {
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  Formulas formulas(op.getContext(), ranges);
  AffineMap point =
      AffineMap::getMultiDimIdentityMap(ranges.size(), op.getContext());
  auto isPosition = [&](Value scalar) {
    Value formula = formulas.get(op, scalar, point.getResults());
    while (formula && isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(
                          formula.getDefiningOp()))
      formula = formula.getDefiningOp()->getOperand(0);
    return formula && formulas.getIndex(formula) ==
                          point.getResult(getReductionLoops(op).front());
  };
  SetVector<Value> parts;
  parts.insert_range(op.getBody()->getTerminator()->getOperands());
  for (size_t next = 0; next < parts.size(); ++next) {
    Value part = parts[next];
    bool isFlag = part.getType().isInteger(1);
    if (llvm::is_contained(op.getRegionOutputArgs(), part) ||
        (isFlag && matchPattern(part, m_Constant())))
      continue;
    if (onlyOrders(part.getDefiningOp()) &&
        (isFlag || !formulas.get(op, part, point.getResults()))) {
      parts.insert_range(part.getDefiningOp()->getOperands());
      continue;
    }
    Value &role = isPosition(part) ? position : term;
    if (role || !formulas.get(op, part, point.getResults()))
      return false;
    role = part;
  }
  auto isNarrow = [](Type type) {
    return type.isIntOrFloat() && type.getIntOrFloatBitWidth() < 32;
  };
  return term && position && !isNarrow(position.getType()) &&
         (term.getType().isIntOrFloat() &&
          llvm::is_contained({8U, 16U, 32U},
                             term.getType().getIntOrFloatBitWidth())) &&
         !isSmallFloat(term.getType()) &&
         op.getRegionOutputArgs()[best].getType() == term.getType() &&
         op.getRegionOutputArgs()[place].getType() == position.getType();
}

/// Whether a later term `next` takes the place of `held`. Nothing if the best
/// does not follow suit; a NaN may always become that.
std::optional<bool> ArgReduction::isTaken(double next, double held) const {
  linalg::GenericOp generic = op;
  Formulas formulas(generic.getContext(), {});
  auto number = [&](Value like, double value) {
    Type type = like.getType();
    return formulas.getConstant(
        isa<FloatType>(type)
            ? TypedAttr(FloatAttr::get(type, value))
            : IntegerAttr::get(type, static_cast<int64_t>(value)));
  };
  auto run = [&](unsigned result, double at = 2, double heldAt = 1) {
    return formulas.get(
        generic, generic.getBody()->getTerminator()->getOperand(result), {},
        {{term, number(term, next)},
         {generic.getRegionOutputArgs()[best], number(term, held)},
         {position, number(position, at)},
         {generic.getRegionOutputArgs()[place], number(position, heldAt)}});
  };
  bool isTaken = run(place) == number(position, 2);
  if (!isTaken && run(place) != number(position, 1))
    return std::nullopt;
  // The first term has the place that is held from the start.
  if (run(best, 0, 0) != run(best))
    return std::nullopt;
  std::optional<APFloat> kept = getFloat(run(best));
  bool isNan = kept && kept->isNaN();
  if (std::isnan(next) || std::isnan(held))
    return isNan || nans == Nans::Lose ? std::optional(isTaken) : std::nullopt;
  return run(best) == number(term, isTaken ? next : held)
             ? std::optional(isTaken)
             : std::nullopt;
}

Operation *ArgReduction::getFold() {
  Operation *last =
      op.getBody()->getTerminator()->getOperand(best).getDefiningOp();
  return last && !isa<arith::SelectOp>(last) &&
                 llvm::is_contained(last->getOperands(), term) &&
                 llvm::is_contained(last->getOperands(),
                                    op.getRegionOutputArgs()[best])
             ? last
             : nullptr;
}

bool ArgReduction::findRule() {
  isMaximum = isTaken(2, 1) == true;
  keepsFirst = isTaken(1, 1) == false;
  if (isTaken(2, 1) != isMaximum || isTaken(1, 2) != !isMaximum ||
      !isTaken(1, 1).has_value())
    return false;
  // A body that compares places would heed a first one that is not 0.
  Value held = op.getRegionOutputArgs()[place];
  OpFoldResult first = getSplat(op.getOutputs()[place]);
  if (!llvm::all_of(held.getUsers(), llvm::IsaPred<arith::SelectOp>) &&
      !(first && isZeroInteger(first)))
    return false;
  if (term.getType().isInteger()) {
    isSigned = isTaken(1, -1) == isMaximum;
    return isTaken(1, -1) == (isSigned == isMaximum) &&
           isTaken(-1, 1) == (isSigned != isMaximum);
  }
  auto init = dyn_cast_if_present<Attribute>(getSplat(op.getOutputs()[best]));
  if (!init || cast<FloatAttr>(init).getValue().isNaN())
    return false;
  nans = Nans::Win;
  if (isTaken(NAN, 1) == true)
    return isTaken(1, NAN) == false && isTaken(NAN, NAN) == !keepsFirst;
  nans = Nans::Stop;
  if (isTaken(NAN, 1) == false)
    return isTaken(1, NAN) == false && isTaken(NAN, NAN) == false && getFold();
  nans = Nans::Lose;
  return isTaken(NAN, 1) == false;
}

namespace {
/// A key has a term's rank in its upper half. Below are 31 bits that order the
/// places, and the sign of a zero.
class Keys {
public:
  Keys(OpBuilder &body, const ArgReduction &search)
      : builder(search.term.getLoc(), body), search(search),
        type(search.term.getType()),
        bits(builder.getIntegerType(type.getIntOrFloatBitWidth())) {}

  Value number(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value compare(arith::CmpIPredicate predicate, Value a, Value b) {
    return arith::CmpIOp::create(builder, predicate, a, b);
  }
  Value select(Value condition, Value a, Value b) {
    return arith::SelectOp::create(builder, condition, a, b);
  }
  Value isNan(Value term) {
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, term,
                                 term);
  }
  Value getPlace() {
    return arith::IndexCastOp::create(
        builder, builder.getI64Type(),
        linalg::IndexOp::create(builder, getReductionLoops(search.op).front()));
  }

  Value getRank(Value term);
  Value encode(Value term);
  Value getRankOf(Value key) {
    return arith::ShRSIOp::create(builder, key, number(32));
  }
  Value decodePlace(Value key);
  Value decodeTerm(Value key);

private:
  /// Integers that are in the other order, if `isReversed`.
  Value flip(Value integer, bool isReversed) {
    return isReversed ? arith::XOrIOp::create(builder, integer, number(-1))
                      : integer;
  }
  Value toInteger(Value term) {
    return search.isSigned
               ? builder.createOrFold<arith::ExtSIOp>(
                     builder.getI64Type(),
                     builder.createOrFold<arith::BitcastOp>(bits, term))
               : arith::ExtUIOp::create(builder, builder.getI64Type(), term);
  }
  /// What is taken off an integer, or is all of a float but its sign.
  Value getOffset() {
    return number(isa<FloatType>(type) ? llvm::maxIntN(bits.getWidth())
                  : search.isSigned    ? 0
                                       : INT32_MAX + 1L);
  }

  ImplicitLocOpBuilder builder;
  const ArgReduction &search;
  Type type;
  IntegerType bits;
};
} // namespace

constexpr int64_t kLastPlace = INT32_MAX;

/// An integer of 32 bits that is larger for a better term.
Value Keys::getRank(Value term) {
  Value integer = toInteger(term);
  if (!isa<FloatType>(type))
    return flip(arith::SubIOp::create(builder, integer, getOffset()),
                !search.isMaximum);
  Value magnitude = arith::AndIOp::create(builder, integer, getOffset());
  Value rank =
      select(compare(slt, integer, number(0)),
             arith::SubIOp::create(builder, number(0), magnitude), magnitude);
  return select(isNan(term),
                number(search.nans == Nans::Win ? INT32_MAX : INT32_MIN),
                flip(rank, !search.isMaximum));
}

Value Keys::encode(Value term) {
  Value place = getPlace();
  // Never zero, so that no key is the least integer.
  Value order =
      search.keepsFirst
          ? Value(arith::SubIOp::create(builder, number(kLastPlace), place))
          : Value(arith::AddIOp::create(builder, place, number(1)));
  Value sign = arith::ShRUIOp::create(builder, toInteger(term), number(63));
  Value low = arith::OrIOp::create(
      builder, arith::ShLIOp::create(builder, order, number(1)), sign);
  return arith::OrIOp::create(
      builder, arith::ShLIOp::create(builder, getRank(term), number(32)), low);
}

Value Keys::decodePlace(Value key) {
  Value order = arith::AndIOp::create(
      builder, arith::ShRUIOp::create(builder, key, number(1)),
      number(kLastPlace));
  Value place = search.keepsFirst
                    ? arith::SubIOp::create(builder, number(kLastPlace), order)
                    : arith::SubIOp::create(builder, order, number(1));
  Type wanted = search.position.getType();
  return wanted == place.getType()
             ? place
             : builder.createOrFold<arith::IndexCastOp>(
                   wanted, arith::IndexCastOp::create(
                               builder, builder.getIndexType(), place));
}

Value Keys::decodeTerm(Value key) {
  Value rank = flip(getRankOf(key), !search.isMaximum);
  if (!isa<FloatType>(type))
    return arith::TruncIOp::create(
        builder, type, arith::AddIOp::create(builder, rank, getOffset()));
  Value magnitude = arith::MinSIOp::create(
      builder, math::AbsIOp::create(builder, rank), getOffset());
  Value sign = arith::ShLIOp::create(builder, key, number(bits.getWidth() - 1));
  return arith::BitcastOp::create(
      builder, type,
      arith::TruncIOp::create(builder, bits,
                              arith::OrIOp::create(builder, magnitude, sign)));
}

/// A reduction like the search's, that folds what `build` makes of the term and
/// of the element of `extra`.
static Value
buildFold(RewriterBase &rewriter, const ArgReduction &search, Value init,
          Value extra,
          function_ref<Value(OpBuilder &, Value term, Value extra, Value held)>
              build) {
  linalg::GenericOp op = search.op;
  SmallVector<Value> inputs = op.getDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (extra)
    inputs.push_back(extra);
  else
    maps.pop_back();
  return linalg::GenericOp::create(
             rewriter, op.getLoc(), init.getType(), inputs, init, maps,
             op.getIteratorTypesArray(),
             [&](OpBuilder &body, Location loc, ValueRange elements) {
               IRMapping mapping;
               mapping.map(op.getRegionInputArgs(), elements);
               // What needs the old results is left without a use.
               for (Operation &nested : op.getBody()->without_terminator())
                 if (llvm::all_of(getInputs(&nested), [&](Value input) {
                       return input.getParentBlock() != op.getBody() ||
                              mapping.contains(input);
                     }))
                   body.clone(nested, mapping);
               linalg::YieldOp::create(
                   body, loc,
                   build(body, mapping.lookupOrDefault(search.term),
                         elements.drop_back().back(), elements.back()));
             })
      .getResult(0);
}

static void rewrite(RewriterBase &rewriter, ArgReduction &search) {
  linalg::GenericOp op = search.op;
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  SmallVector<OpFoldResult> sizes =
      buildSizes(rewriter, loc, op.getOutputs().front());
  auto fill = [&](int64_t value) {
    Value scalar = arith::ConstantIntOp::create(rewriter, loc, value, 64);
    Value empty =
        tensor::EmptyOp::create(rewriter, loc, sizes, scalar.getType());
    return linalg::FillOp::create(rewriter, loc, scalar, empty).getResult(0);
  };
  Value end;
  if (search.nans == Nans::Stop)
    end = buildFold(
        rewriter, search, fill(INT64_MAX), {},
        [&](OpBuilder &body, Value term, Value, Value held) {
          Keys keys(body, search);
          Value place = keys.getPlace();
          return arith::MinSIOp::create(
              body, loc, held,
              keys.select(keys.isNan(term), place, keys.number(INT64_MAX)));
        });
  Value best =
      buildFold(rewriter, search, fill(INT64_MIN), end,
                [&](OpBuilder &body, Value term, Value last, Value held) {
                  Keys keys(body, search);
                  Value key = keys.encode(term);
                  if (end) {
                    Value isBefore = keys.compare(slt, keys.getPlace(), last);
                    key = keys.select(isBefore, key, keys.number(INT64_MIN));
                  }
                  return arith::MaxSIOp::create(body, loc, held, key);
                });

  size_t rank = sizes.size();
  auto chosen = linalg::GenericOp::create(
      rewriter, loc, op.getResultTypes(), best, op.getOutputs(),
      SmallVector<AffineMap>(3, rewriter.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &body, Location, ValueRange elements) {
        Keys keys(body, search);
        Value key = elements.front(), found = keys.getRankOf(key);
        SmallVector<Value> results(elements.drop_front());
        Value isBetter = keys.compare(search.keepsFirst ? sgt : sge, found,
                                      keys.getRank(results[search.best]));
        // An empty row has no term, not even an equal one.
        isBetter = arith::AndIOp::create(
            body, loc, isBetter, keys.compare(ne, key, keys.number(INT64_MIN)));
        results[search.best] =
            keys.select(isBetter, keys.decodeTerm(key), results[search.best]);
        results[search.place] =
            keys.select(isBetter, keys.decodePlace(key), results[search.place]);
        linalg::YieldOp::create(body, loc, results);
      });
  SmallVector<Value> results = chosen.getResults();
  // That knows best what becomes of NaNs and of zeros.
  if (Operation *fold = search.getFold())
    results[search.best] =
        buildFold(rewriter, search, op.getOutputs()[search.best], {},
                  [&](OpBuilder &body, Value term, Value, Value held) {
                    Operation *copy = body.clone(*fold);
                    copy->setOperands({held, term});
                    return copy->getResult(0);
                  });
  rewriter.replaceOp(op, results);
}

static void assertLength(RewriterBase &rewriter, linalg::LinalgOp op) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  Value length = getValueOrCreateConstantIndexOp(
      rewriter, loc,
      op.createLoopRanges(rewriter, loc)[getReductionLoops(op).front()].size);
  Value fits = arith::CmpIOp::create(
      rewriter, loc, slt, length,
      arith::ConstantIndexOp::create(rewriter, loc, kLastPlace));
  cf::AssertOp::create(rewriter, loc, fits,
                       describeNeed(op, "rows shorter than 2^31 - 1"));
}

void pcf::rewriteArgReductions(RewriterBase &rewriter, Block &block) {
  // A lane gets through a shorter row in the time of another launch.
  constexpr int64_t kShortest = 128;
  for (auto op : llvm::to_vector(block.getOps<linalg::GenericOp>())) {
    if (op.getNumResults() != 2 || op.getNumReductionLoops() != 1 ||
        !isPlainReduction(op) || isMarkedRoot(op) || !isMemoryEffectFree(op) ||
        !op.getNumDpsInputs())
      continue;
    int64_t length = op.getStaticLoopRanges()[getReductionLoops(op).front()];
    if (ShapedType::isStatic(length) &&
        (length < kShortest || length >= kLastPlace))
      continue;
    for (unsigned best : {0, 1})
      if (ArgReduction search{op, best, 1 - best};
          search.findTerms() && search.findRule()) {
        if (ShapedType::isDynamic(length))
          assertLength(rewriter, op);
        rewrite(rewriter, search);
        break;
      }
  }
}
