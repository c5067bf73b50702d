// Works back from each narrowing to the values that it hides errors of. In
//
//   %e = math.exp %x : f32          // 11 bits of its distance from -1
//   %s = arith.addf %e, %one : f32  // 11 bits
//   %r = arith.divf %y, %s : f32    // 11 bits
//   %h = arith.truncf %r : f32 to f16
//
// both functions may be approximate. A sum of two variables may cancel, and a
// comparison may flip, so what leads to those stays exact.

#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Numerics/Approximations.h"
#include "Numerics/Numerics.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A value must have so many bits right of its distance from each center.
struct Need {
  static constexpr int64_t kExact = 64;

  int64_t bits = 0;
  SmallVector<double, 2> centers;

  static Need exact() { return {kExact}; }
  static Need toRound(Type type) {
    return {cast<FloatType>(type).getFPMantissaWidth(), {0}};
  }

  bool isRelative() const {
    return llvm::all_of(centers, [](double center) { return center == 0; });
  }
  /// Of `x`, if this is the need of `x * factor + offset`.
  Need before(double factor, double offset) const {
    Need need = *this;
    for (double &center : need.centers)
      center = (center - offset) / factor;
    return std::isnormal(factor) && std::isfinite(offset) ? need : exact();
  }
  void add(const Need &other) {
    constexpr size_t kMaxCenters = 4;
    bits = std::max(bits, other.bits);
    for (double center : other.centers)
      if (!llvm::is_contained(centers, center))
        centers.push_back(center);
    if (bits >= kExact || centers.size() > kMaxCenters)
      *this = exact();
  }
};

class PrecisionMarker {
public:
  explicit PrecisionMarker(const Target &target) : target(target) {}
  void visit(Block &block);

private:
  void visitBody(linalg::LinalgOp op);
  void markUnrounded(Block &body) const;

  const Target &target;
  /// Of scalars, and of the elements of tensors.
  DenseMap<Value, Need> needs;
  DenseMap<Value, int64_t> keptBits;
};
} // namespace

static bool isNarrow(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 16;
}

static std::optional<double> getConstant(Value value) {
  APFloat number(0.0);
  return matchPattern(value, m_ConstantFloat(&number))
             ? std::optional(number.convertToDouble())
             : std::nullopt;
}

/// Whether an approximation of `function` is accurate where `need` looks.
static bool suits(const MathFunction &function, const Need &need) {
  return llvm::all_of(need.centers, [&](double center) {
    return center == 0 || center <= function.least ||
           center >= function.greatest;
  });
}

static Need getOperandNeed(OpOperand &operand, const Need &need) {
  Operation *op = operand.getOwner();
  bool isFirst = operand.getOperandNumber() == 0;
  std::optional<double> other = op->getNumOperands() == 2
                                    ? getConstant(op->getOperand(isFirst))
                                    : std::nullopt;
  if (isa<arith::TruncFOp, arith::ExtFOp, arith::SelectOp, arith::MaximumFOp,
          arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(op))
    return need;
  if (isa<arith::NegFOp>(op))
    return need.before(-1, 0);
  if (other && isa<arith::AddFOp>(op))
    return need.before(1, *other);
  if (other && isa<arith::SubFOp>(op))
    return isFirst ? need.before(1, -*other) : need.before(-1, *other);
  if (other && isa<arith::MulFOp>(op))
    return need.before(*other, 0);
  if (isa<arith::MulFOp, math::AbsFOp>(op))
    return need.isRelative() ? need : Need::exact();
  std::optional<MathFunction> function = MathFunction::of(op);
  if (!function || !suits(*function, need))
    return Need::exact();
  Need before{need.bits + function->lostBits, {0}};
  if (function->isZeroAtOne)
    before.centers.push_back(1);
  return before;
}

/// Whether a small change of its operands is a small change of its result.
static bool isContinuous(Operation *op) {
  if (isa<math::MathDialect>(op->getDialect()))
    return isa<FloatType>(op->getResultTypes().front()) &&
           !isa<math::CeilOp, math::FloorOp, math::RoundOp, math::RoundEvenOp,
                math::TruncOp, math::CopySignOp, math::Atan2Op, math::PowFOp>(
               op);
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
             arith::NegFOp, arith::SelectOp, arith::MaximumFOp,
             arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(op);
}

/// A result stays in f32 if it only goes on into continuous arithmetic of this
/// body.
void PrecisionMarker::markUnrounded(Block &body) const {
  DenseSet<Operation *> feedsJump;
  for (Operation &op : llvm::reverse(body.without_terminator()))
    if (llvm::any_of(op.getUsers(), [&](Operation *user) {
          return !user->hasTrait<OpTrait::IsTerminator>() &&
                 (feedsJump.contains(user) ||
                  !(isContinuous(user) ||
                    isa<arith::ExtFOp, arith::TruncFOp>(user)));
        }))
      feedsJump.insert(&op);

  // Instructions on pairs of narrow floats beat any on f32, unless a function
  // needs that anyway.
  bool hasFunctions = llvm::any_of(body, [](Operation &op) {
    return isa<arith::DivFOp>(op) ||
           (isa<math::MathDialect>(op.getDialect()) && !isa<math::AbsFOp>(op));
  });
  for (Operation &op : body.without_terminator()) {
    if (op.getNumResults() != 1 || !isContinuous(&op) ||
        feedsJump.contains(&op))
      continue;
    Type type = op.getResult(0).getType();
    if (type.isFloat(16) &&
        (hasFunctions || !target.hasPackedArithmetic(type)) &&
        llvm::all_of(op.getUsers(), isContinuous))
      op.setDiscardableAttr(pcf_gpu::kUnroundedAttr,
                            UnitAttr::get(op.getContext()));
  }
}

int64_t pcf::findKeptBits(Value tensor, DenseMap<Value, int64_t> &keptBits) {
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(tensor));
  if (!type || isNarrow(type))
    return type ? type.getFPMantissaWidth() : Need::kExact;
  if (int64_t known = keptBits.lookup(tensor))
    return known;
  int64_t bits = 1;
  for (Operation *user : tensor.getUsers())
    if (isElementwise(user) || isTensorView(user))
      for (Value result : user->getResults())
        bits = std::max(bits, findKeptBits(result, keptBits));
    else if (!isa<tensor::DimOp>(user))
      bits = Need::kExact;
  return keptBits[tensor] = bits;
}

void PrecisionMarker::visitBody(linalg::LinalgOp op) {
  // Only products of fp8 have an instruction with short sums.
  if (op.getNumReductionLoops() && op->getNumResults() &&
      llvm::any_of(op.getBlock()->getArgumentTypes(),
                   [](Type type) { return type.isFloat(8); }))
    if (int64_t bits = std::ranges::max(llvm::map_to_vector(
            op->getResults(),
            [&](Value result) { return findKeptBits(result, keptBits); }));
        bits < Need::kExact)
      pcf_gpu::setNumber(op, pcf_gpu::kPrecisionAttr, bits);
  Block &body = *op.getBlock();
  bool isMap = isElementwise(op);
  if (isMap)
    markUnrounded(body);
  for (auto [yielded, result] :
       llvm::zip(body.getTerminator()->getOperands(), op->getResults())) {
    Need need = isMap ? needs.lookup(result) : Need::exact();
    needs[yielded].add(need);
  }

  for (Operation &nested : llvm::reverse(body.without_terminator())) {
    auto type = nested.getNumResults() == 1
                    ? dyn_cast<FloatType>(nested.getResult(0).getType())
                    : nullptr;
    if (!type || nested.getNumRegions()) {
      for (Value input : getInputs(&nested))
        needs[input] = Need::exact();
      continue;
    }
    // The program's own rounding hides what it would have lost anyway.
    Need need = isNarrow(type) ? Need::toRound(type)
                               : needs.lookup(nested.getResult(0));
    if (std::optional<MathFunction> function = MathFunction::of(&nested)) {
      int64_t all = type.getFPMantissaWidth();
      int64_t least = need.isRelative() ? 1 : function->leastBitsOffZero;
      int64_t bits = suits(*function, need)
                         ? std::min(std::max(need.bits, least), all)
                         : all;
      // The rounding that it is spared would have cost more than this.
      if (nested.hasAttr(pcf_gpu::kUnroundedAttr) && bits == all)
        --bits;
      if (bits < all || isNarrow(type) ||
          isa<math::FPowIOp, math::PowFOp>(nested))
        pcf_gpu::setNumber(&nested, pcf_gpu::kPrecisionAttr, bits);
    }
    for (OpOperand &operand : nested.getOpOperands())
      needs[operand.get()].add(getOperandNeed(operand, need));
  }
  for (auto [operand, argument] :
       llvm::zip(op->getOperands(), body.getArguments())) {
    Need need = needs.lookup(argument);
    needs[operand].add(need);
  }
}

void PrecisionMarker::visit(Block &block) {
  for (Operation &op : llvm::reverse(block)) {
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      visitBody(linalgOp);
    } else if (isTensorView(&op) ||
               isa<tensor::ConcatOp, tensor::InsertSliceOp, tensor::PadOp>(
                   op)) {
      Need need = needs.lookup(op.getResult(0));
      for (Value operand : op.getOperands())
        needs[operand].add(need);
    } else if (!isa<tensor::DimOp>(op)) {
      auto forall = dyn_cast<scf::ForallOp>(op);
      for (Value input :
           forall ? SetVector<Value>(op.operand_begin(), op.operand_end())
                  : getInputs(&op))
        needs[input] = Need::exact();
      if (forall)
        visit(*forall.getBody());
    }
  }
}

void pcf::markPrecision(func::FuncOp function, const Target &target) {
  PrecisionMarker(target).visit(function.front());
}
