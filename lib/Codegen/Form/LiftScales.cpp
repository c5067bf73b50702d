// Has a product of quantized factors multiply their codes. What is the same for
// all of K is done to the sums, in an epilogue:
//
//   sum((a - za) * sa * b) = (sum(a * b) - za * sum(b)) * sa
//
// What is the same for a stretch of K stays in the root, as `pcf_gpu.scaled`
// describes, and Distribute does it to the sum of each stretch.

#include "Analysis/Nibbles.h"
#include "Analysis/Reduction.h"
#include "Codegen/Form/Lifting.h"
#include "Codegen/Form/Space.h"
#include "Codegen/Plan/PlanFields.h"
#include "Support/IndexProver.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::pcf;
using Operand = Space::Operand;

namespace {
class Lifter : Lifting {
public:
  Lifter(RewriterBase &rewriter, Lifting lifting)
      : Lifting(std::move(lifting)), rewriter(rewriter), loc(op.getLoc()) {}

  Value build(const Target &target);

private:
  Operand &getCodes(const Side &side) { return built[&side - sides.data()]; }
  void buildCheck(Space &space, const Adjustment &zeroPoint);
  Operand buildCodes(Space &space, size_t side);
  Operand buildScale(Space &space, const Side &side, bool isOffset);
  void joinStretches();
  Value buildRoot(Space &space, const Operand &init);
  Operand buildSums(Space &space, const Side &side);
  SmallVector<unsigned> orderSums(const Target &target) const;
  Value buildEpilogue(Space &space, const Operand &init,
                      ArrayRef<unsigned> order);

  RewriterBase &rewriter;
  Location loc;
  /// For each side.
  std::array<Operand, 2> built;
  SmallVector<OpFoldResult> sizes;
};
} // namespace

static Value convert(OpBuilder &builder, Value value, Type type,
                     bool isUnsigned = false) {
  return convertScalarToDtype(builder, value.getLoc(), value, type, isUnsigned);
}

static Value buildNumber(OpBuilder &builder, Location loc, Type type,
                         int64_t number) {
  return arith::ConstantOp::create(
      builder, loc,
      type.isInteger()
          ? TypedAttr(builder.getIntegerAttr(type, number))
          : builder.getFloatAttr(type, static_cast<double>(number)));
}

static Value apply(OpBuilder &builder, Adjustment::Kind kind, Value lhs,
                   Value rhs) {
  ArithBuilder math(builder, lhs.getLoc());
  switch (kind) {
  case Adjustment::Multiply:
    return math.mul(lhs, rhs);
  case Adjustment::Divide:
    return arith::DivFOp::create(builder, lhs.getLoc(), lhs, rhs);
  case Adjustment::Add:
    return math.add(lhs, rhs);
  case Adjustment::Subtract:
    return math.sub(lhs, rhs);
  }
  llvm_unreachable("all kinds are handled");
}

void Lifter::buildCheck(Space &space, const Adjustment &zeroPoint) {
  Operand points = space.buildOperand(zeroPoint.operand);
  Type integer = zeroPoint.operand.getType(), byte = rewriter.getI8Type();
  int64_t most =
      llvm::maxIntN(integer.getIntOrFloatBitWidth()) - zeroPoint.margin;
  std::string message =
      describeNeed(op, "zero points below " + std::to_string(most) +
                           " in magnitude, so that no code wraps; or compile "
                           "it with --rounding=as-written");
  space.buildOp(
      points.loops, points, space.buildEmpty(points.loops, byte),
      [&](OpBuilder &body, ValueRange elements) {
        ArithBuilder math(body, loc);
        Value isAbove =
            math.sgt(elements.front(), buildNumber(body, loc, integer, -most));
        Value isBelow =
            math.slt(elements.front(), buildNumber(body, loc, integer, most));
        cf::AssertOp::create(body, loc, math._and(isAbove, isBelow), message);
        return SmallVector{buildNumber(body, loc, byte, 0)};
      });
}

Operand Lifter::buildCodes(Space &space, size_t side) {
  const Quantized &factor = sides[side].factor;
  Operand codes = space.buildOperand(factor.source);
  if (factor.isHighFirst) {
    codes.loops.back() = sum.depth.back();
    codes.tensor = Nibbles{codes.tensor, *factor.isHighFirst}.buildProducer(
        rewriter, loc, space.buildEmpty(codes.loops, factor.type).tensor);
  } else if (factor.source.getType() != factor.type) {
    codes.tensor = space
                       .buildOp(codes.loops, codes,
                                space.buildEmpty(codes.loops, factor.type),
                                [&](OpBuilder &body, ValueRange elements) {
                                  return SmallVector{convert(
                                      body, elements.front(), factor.type)};
                                })
                       .getResult(0);
  }
  if (Value scale = sides[side].exactScale)
    codes.tensor =
        space
            .buildOp(codes.loops, {codes, space.buildOperand(scale)},
                     space.buildEmpty(codes.loops, rewriter.getBF16Type()),
                     [&](OpBuilder &body, ValueRange elements) {
                       Value code = convert(body, elements[0], type);
                       Value product = apply(body, Adjustment::Multiply, code,
                                             convert(body, elements[1], type));
                       return SmallVector{
                           convert(body, product, rewriter.getBF16Type())};
                     })
            .getResult(0);
  // A single row is still a row, for a matrix instruction.
  auto *unit = llvm::find_if(sum.results, [&](unsigned loop) {
    return sum.formulas->getRanges()[loop] == 1 &&
           !llvm::is_contained(built[1 - side].loops, loop);
  });
  if (unit == sum.results.end() || !getOwnLoops(side).empty() ||
      factor.isHighFirst)
    return codes;
  auto groups = llvm::map_to_vector(
      llvm::seq<int64_t>(std::ssize(codes.loops)),
      [](int64_t dim) { return ReassociationIndices{dim + 1}; });
  groups.front().insert(groups.front().begin(), 0);
  codes.loops.insert(codes.loops.begin(), *unit);
  auto shape = llvm::map_to_vector(codes.loops,
                                   [&](unsigned loop) { return sizes[loop]; });
  codes.tensor = tensor::ExpandShapeOp::create(
      rewriter, loc,
      RankedTensorType::get(decomposeMixedValues(shape).first, factor.type),
      codes.tensor, groups, shape);
  return codes;
}

/// What the adjustments in the root make of a difference of 1, or of 0.
Operand Lifter::buildScale(Space &space, const Side &side, bool isOffset) {
  auto adjustments =
      llvm::filter_to_vector(side.inRoot, [&](const Adjustment &one) {
        return isOffset || !one.isAdditive();
      });
  llvm::SmallBitVector varied(sizes.size());
  for (unsigned loop : ArrayRef(sum.depth).drop_back())
    varied.set(loop);
  SmallVector<Value> operands;
  for (const Adjustment &adjustment : adjustments) {
    operands.push_back(sum.formulas->stripWidening(adjustment.operand));
    varied |= getLoops(*sum.formulas, operands.back());
  }
  auto loops = llvm::filter_to_vector(
      getCodes(side).loops, [&](unsigned loop) { return varied[loop]; });
  // An instruction may take it as it is.
  bool isPlain = adjustments.size() == 1 &&
                 adjustments[0].kind == Adjustment::Multiply &&
                 !operands[0].getType().isF64();
  if (isPlain && varied.any() && varied == getLoops(*sum.formulas, operands[0]))
    return space.buildOperand(operands[0]);
  Type element = isPlain ? operands[0].getType() : type;
  auto finish = [&](OpBuilder &body, ValueRange values) {
    if (isPlain)
      return values.front();
    Value value = buildNumber(body, loc, type, !isOffset);
    for (auto [adjustment, operand] : llvm::zip_equal(adjustments, values))
      value = apply(body, adjustment.kind, value,
                    convert(body, operand, type, adjustment.isUnsigned));
    return value;
  };
  return {space.buildMap(loops, element, operands, finish).getResult(0), loops};
}

/// Whole tiles can be copied along a single reduction.
void Lifter::joinStretches() {
  ArrayRef<unsigned> last = ArrayRef(sum.depth).take_back(2);
  if (llvm::any_of(sides, [&](const Side &side) {
        return side.addsAfter() ||
               ArrayRef(getCodes(side).loops).take_back(2) != last;
      }))
    return;
  for (Side &side : sides) {
    getCodes(side).loops.pop_back();
    auto groups = listSingles(std::ssize(getCodes(side).loops));
    groups.back().push_back(std::ssize(groups));
    getCodes(side).tensor = tensor::CollapseShapeOp::create(
        rewriter, loc, getCodes(side).tensor, groups);
  }
  sum.depth.pop_back();
}

Value Lifter::buildRoot(Space &space, const Operand &init) {
  SmallVector<Operand> inputs{built[0], built[1]};
  std::array<SmallVector<std::pair<Adjustment::Kind, size_t>>, 2> uses;
  for (auto [side, applied] : llvm::zip_equal(sides, uses))
    for (bool isOffset : {false, true})
      if (llvm::any_of(side.inRoot, [&](const Adjustment &one) {
            return one.isAdditive() == isOffset;
          })) {
        applied.emplace_back(isOffset ? Adjustment::Add : Adjustment::Multiply,
                             inputs.size());
        inputs.push_back(buildScale(space, side, isOffset));
      }
  auto loops = llvm::to_vector_of<unsigned>(
      llvm::concat<unsigned>(sum.results, sum.depth));
  linalg::GenericOp root = space.buildOp(
      loops, inputs, init, [&](OpBuilder &body, ValueRange elements) {
        std::array<Value, 2> factors;
        for (auto [index, factor, side] : llvm::enumerate(factors, sides)) {
          factor =
              convert(body, elements[index], rootType, side.factor.isUnsigned);
          if (side.factor.zero)
            factor = apply(body, Adjustment::Subtract, factor,
                           buildNumber(body, loc, rootType, side.factor.zero));
          for (auto [kind, input] : uses[index])
            factor = apply(body, kind, factor,
                           convert(body, elements[input], rootType));
        }
        return SmallVector{
            apply(body, Adjustment::Add, elements.back(),
                  apply(body, Adjustment::Multiply, factors[0], factors[1]))};
      });
  if (inputs.size() > 2 || sides[0].factor.zero || sides[1].factor.zero)
    root->setDiscardableAttr(pcf_gpu::kScaledAttr, rewriter.getUnitAttr());
  // The caller's inner tiles are for its own loops.
  if (pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
      plan && llvm::equal(loops, llvm::seq(op.getNumLoops())))
    pcf_gpu::setPlan(root, plan);
  return root.getResult(0);
}

Operand Lifter::buildSums(Space &space, const Side &side) {
  Operand sums = space.buildFilled(
      llvm::filter_to_vector(
          getCodes(side).loops,
          [&](unsigned loop) { return !llvm::is_contained(sum.depth, loop); }),
      rewriter.getZeroAttr(rootType));
  sums.tensor = space
                    .buildOp(getCodes(side).loops, getCodes(side), sums,
                             [&](OpBuilder &body, ValueRange elements) {
                               return SmallVector{apply(
                                   body, Adjustment::Add, elements.back(),
                                   convert(body, elements.front(), rootType,
                                           side.factor.isUnsigned))};
                             })
                    .getResult(0);
  return sums;
}

/// Some instructions take their rows in pairs of fragments, whose registers
/// must alternate. Decoding can leave them so for nothing, and loading cannot.
/// So there the codes are the rows, if the transposed result is small.
SmallVector<unsigned> Lifter::orderSums(const Target &target) const {
  constexpr double kNarrowResult = 32;
  SmallVector<unsigned> order = sum.results;
  size_t plain = sides[0].factor.isNarrow() ? 1 : 0;
  if (sides[plain].factor.isNarrow() ||
      getExtent(getOwnLoops(plain)) > kNarrowResult ||
      target.getInstructions(op->getContext())
              .front()
              .describe()
              .rhsFragments == 1)
    return order;
  std::ranges::stable_partition(order, [&](unsigned loop) {
    return !llvm::is_contained(built[plain].loops, loop) ||
           llvm::is_contained(built[1 - plain].loops, loop);
  });
  return order;
}

/// Does each adjustment to the sum of the products and to that of its factor.
/// Zero points go first, while those are exact.
Value Lifter::buildEpilogue(Space &space, const Operand &init,
                            ArrayRef<unsigned> order) {
  SmallVector<Operand> inputs{
      space.buildFilled(order, rewriter.getZeroAttr(rootType)), init};
  for (size_t side : {0, 1})
    if (sides[1 - side].addsAfter())
      inputs.push_back(buildSums(space, sides[side]));
  SmallVector<std::pair<size_t, Adjustment>> adjustments;
  for (bool isZeroPoint : {true, false})
    for (size_t side : {0, 1})
      for (const Adjustment &adjustment : sides[side].afterRoot)
        if (adjustment.isZeroPoint() == isZeroPoint) {
          adjustments.emplace_back(side, adjustment);
          inputs.push_back(space.buildOperand(adjustment.operand));
        }
  // The last reduction gets the epilogue.
  inputs.front().tensor = buildRoot(space, inputs.front());
  IndexProver prover(op.getContext());
  AffineExpr depth = rewriter.getAffineConstantExpr(1);
  for (unsigned loop : sum.depth)
    depth = depth * prover.expand(sizes[loop]);
  Value count = rewriter.createOrFold<arith::IndexCastOp>(
      loc, rewriter.getI64Type(),
      getValueOrCreateConstantIndexOp(rewriter, loc,
                                      prover.build(rewriter, loc, depth)));

  auto finish = [&](OpBuilder &body, ValueRange elements) {
    Value total = elements.front();
    auto next = elements.drop_front(2).begin();
    std::array<Value, 2> sums;
    for (size_t side : {0, 1})
      sums[side] = sides[1 - side].addsAfter() ? *next++ : nullptr;
    for (auto [side, adjustment] : adjustments) {
      Type now = adjustment.isZeroPoint() ? exactType : floatType;
      Value operand = convert(body, *next++, now, adjustment.isUnsigned);
      auto adjust = [&, kind = adjustment.kind,
                     adds = adjustment.isAdditive()](Value value, Value times) {
        return apply(body, kind, convert(body, value, now),
                     adds ? apply(body, Adjustment::Multiply, operand,
                                  convert(body, times, now))
                          : operand);
      };
      total = adjust(total, sums[1 - side]);
      if (sums[side])
        sums[side] = adjust(sums[side], count);
    }
    return SmallVector{
        apply(body, Adjustment::Add, elements[1], convert(body, total, type))};
  };
  return space
      .buildOp(sum.results, inputs, space.buildEmpty(sum.results, type), finish)
      .getResult(0);
}

Value Lifter::build(const Target &target) {
  rewriter.setInsertionPoint(op);
  SmallVector<Range, 4> ranges = op.createLoopRanges(rewriter, loc);
  for (auto [loop, size] : llvm::enumerate(sum.formulas->getRanges()))
    sizes.push_back(ShapedType::isStatic(size) ? rewriter.getIndexAttr(size)
                                               : ranges[loop].size);
  Space space(rewriter, loc, *sum.formulas, sizes);
  for (const Adjustment &zeroPoint : listUnsafeZeroPoints())
    buildCheck(space, zeroPoint);
  for (size_t side : {0, 1})
    built[side] = buildCodes(space, side);
  if (sides[0].exactScale || sides[1].exactScale)
    joinStretches();
  Operand init{op.getDpsInits()[result], sum.results};
  SmallVector<unsigned> order = orderSums(target);
  if (order == sum.results && rootType == type && sides[0].afterRoot.empty() &&
      sides[1].afterRoot.empty())
    return buildRoot(space, init);
  Value lifted = buildEpilogue(space, init, order);
  return rewriter.createOrFold<tensor::CastOp>(
      loc, op->getResult(result).getType(), lifted);
}

/// Whether the caller has left all to us but for its inner tiles.
static bool isOpen(linalg::LinalgOp op) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op);
  return isPlainReduction(op) && isMemoryEffectFree(op) &&
         !pcf_gpu::isInner(op) && !op->hasAttr(pcf_gpu::kAttentionAttr) &&
         !op->hasAttr(pcf_gpu::kScaledAttr) &&
         (!plan ||
          (plan.getHint() &&
           plan == PlanFields{.hint = plan.getHint()}.toAttr(op.getContext())));
}

static bool mayHaveCodes(Block &block) {
  return block
      .walk([](Operation *op) {
        return isa<arith::AndIOp>(op) ||
                       llvm::any_of(op->getOperandTypes(),
                                    [](Type type) {
                                      return type.isIntOrFloat() &&
                                             llvm::is_contained(
                                                 {4U, 8U},
                                                 type.getIntOrFloatBitWidth());
                                    })
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

bool pcf::liftScales(RewriterBase &rewriter, Block &block,
                     const FormOptions &options) {
  if (!mayHaveCodes(block))
    return false;
  bool hasChanged = false;
  // A second reduction comes before the op whose sums it scales.
  auto ops = llvm::to_vector(block.getOps<linalg::LinalgOp>());
  for (linalg::LinalgOp op :
       llvm::make_filter_range(llvm::reverse(ops), isOpen)) {
    SmallVector<Lifting, 0> liftings;
    for (unsigned result : llvm::seq(op->getNumResults()))
      if (std::optional<Lifting> lifting = Lifting::decide(op, result, options))
        liftings.push_back(std::move(*lifting));
    if (liftings.size() != op->getNumResults())
      continue;
    rewriter.replaceOp(
        op, llvm::map_to_vector(liftings, [&](Lifting &lifting) {
          return Lifter(rewriter, std::move(lifting)).build(options.target);
        }));
    hasChanged = true;
  }
  return hasChanged;
}
