// Each arithmetic op, each transcendental, a compare with its select, and a
// clamp with one or two sides count 1. Conversions, constants and index
// arithmetic count 0.

#include "Analysis/Flops.h"

#include "Analysis/Contraction.h"
#include "Analysis/Reduction.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

void Flops::add(const Flops &other, double times) {
  for (ByType Flops::*unit : {&Flops::matrix, &Flops::vector})
    for (auto [type, count] : other.*unit)
      (this->*unit)[type] += count * times;
}

double Flops::sum(const ByType &counts) {
  return llvm::sum_of(llvm::make_second_range(counts), 0.0);
}

namespace {
/// A minimum or a maximum of two values.
struct Limit {
  bool isUpper;
  std::array<Value, 2> operands;
};
} // namespace

static std::optional<Limit> matchLimit(Operation *op) {
  bool isUpper = isa_and_present<arith::MinimumFOp, arith::MinNumFOp,
                                 arith::MinSIOp, arith::MinUIOp>(op);
  if (isUpper || isa_and_present<arith::MaximumFOp, arith::MaxNumFOp,
                                 arith::MaxSIOp, arith::MaxUIOp>(op))
    return Limit{isUpper, {op->getOperand(0), op->getOperand(1)}};

  auto select = dyn_cast_if_present<arith::SelectOp>(op);
  Operation *compare = select ? select.getCondition().getDefiningOp() : nullptr;
  StringRef predicate;
  if (auto floats = dyn_cast_if_present<arith::CmpFOp>(compare))
    predicate = stringifyEnum(floats.getPredicate());
  if (auto integers = dyn_cast_if_present<arith::CmpIOp>(compare))
    predicate = stringifyEnum(integers.getPredicate());
  // The orders are spelled as in "olt" and "uge".
  if (predicate.size() != 3 || !StringRef("lg").contains(predicate[1]))
    return std::nullopt;
  std::array<Value, 2> chosen{select.getTrueValue(), select.getFalseValue()};
  if (!std::ranges::is_permutation(chosen,
                                   llvm::to_vector(compare->getOperands())))
    return std::nullopt;
  return Limit{(predicate[1] == 'l') == (chosen[0] == compare->getOperand(0)),
               chosen};
}

/// The op that computes `value`, in this body or in the producer of an input.
static Operation *findDefinition(Value value) {
  auto op = dyn_cast<linalg::LinalgOp>(value.getParentBlock()->getParentOp());
  auto argument = dyn_cast<BlockArgument>(value);
  if (!op || !argument)
    return value.getDefiningOp();
  auto input = dyn_cast<OpResult>(op.getMatchingOpOperand(argument)->get());
  auto producer =
      input ? dyn_cast<linalg::LinalgOp>(input.getOwner()) : nullptr;
  if (!producer || producer.getNumReductionLoops() || op.getNumReductionLoops())
    return nullptr;
  return producer.getBlock()
      ->getTerminator()
      ->getOperand(input.getResultNumber())
      .getDefiningOp();
}

/// Whether `op` adds the other side to a clamp that has been counted.
static bool completesClamp(Operation *op) {
  std::optional<Limit> outer = matchLimit(op);
  return outer && llvm::any_of(outer->operands, [&](Value operand) {
           Operation *first = findDefinition(operand);
           std::optional<Limit> inner = matchLimit(first);
           return inner && inner->isUpper != outer->isUpper &&
                  !completesClamp(first);
         });
}

static double countOp(Operation *op) {
  if (isa<CastOpInterface>(op) || completesClamp(op))
    return 0;
  if (isa<arith::CmpFOp, arith::CmpIOp>(op) &&
      llvm::all_of(op->getUsers(), llvm::IsaPred<arith::SelectOp>))
    return 0;
  double count = isa<math::FmaOp, math::SincosOp>(op) ? 2 : 1;
  for (auto loop = op->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      count *= static_cast<double>(trips->getZExtValue());
  return count;
}

/// The type of what `value` widens.
static Type getNarrowType(linalg::LinalgOp op, Value value) {
  std::optional<Factor> factor = matchFactor(op, value);
  return factor ? factor->type : value.getType();
}

static Type getWider(Type a, Type b) {
  return a.getIntOrFloatBitWidth() < b.getIntOrFloatBitWidth() ? b : a;
}

Flops pcf::countFlopsPerPoint(linalg::LinalgOp op) {
  Flops flops;
  // What is done once for a stretch of K counts for nothing beside the
  // products.
  if (std::optional<Contraction> scaled = op->hasAttr(pcf_gpu::kScaledAttr)
                                              ? Contraction::match(op)
                                              : std::nullopt) {
    auto [row, column] = scaled->products.front();
    flops.matrix[getWider(row.type, column.type)] = 2;
    return flops;
  }
  // What depends on no element is a constant, or index arithmetic.
  DenseSet<Value> data(op.getBlock()->args_begin(), op.getBlock()->args_end());
  auto isData = [&](Value value) { return data.contains(value); };
  SmallVector<Operation *> arithmetic;
  op.getBlock()->walk([&](Operation *nested) {
    bool isArithmetic =
        isa<arith::ArithDialect, math::MathDialect>(nested->getDialect());
    bool makesFloat = isa<arith::SIToFPOp, arith::UIToFPOp>(nested);
    bool choosesFloat = isa<arith::SelectOp>(nested) &&
                        isa<FloatType>(nested->getResult(0).getType());
    bool isInLoop = nested->getParentOfType<scf::ForOp>() != nullptr;
    if (isa<linalg::IndexOp>(nested) ||
        (isArithmetic && !makesFloat && !choosesFloat && !isInLoop &&
         llvm::none_of(nested->getOperands(), isData)) ||
        llvm::all_of(nested->getResultTypes(), llvm::IsaPred<IndexType>))
      return;
    data.insert_range(nested->getResults());
    if (isArithmetic && nested->getNumOperands())
      arithmetic.push_back(nested);
  });

  for (unsigned result : llvm::seq(op->getNumResults())) {
    std::optional<std::array<Value, 2>> factors = matchProduct(op, result);
    if (!op.getNumReductionLoops() || !factors ||
        (*factors)[0] == (*factors)[1] || !llvm::all_of(*factors, isData))
      continue;
    Operation *add = findCombiner(op, result);
    llvm::erase_if(arithmetic, [&](Operation *nested) {
      return nested == add ||
             (nested->hasOneUse() && *nested->user_begin() == add &&
              !isa<math::FmaOp>(add));
    });
    flops.matrix[getWider(getNarrowType(op, (*factors)[0]),
                          getNarrowType(op, (*factors)[1]))] += 2;
  }
  for (Operation *nested : arithmetic)
    if (double count = countOp(nested))
      flops.vector[nested->getOperand(isa<arith::SelectOp>(nested) ? 1 : 0)
                       .getType()] += count;
  return flops;
}
