// Has a product of quantized factors multiply their codes. What is the same for
// all of K is done to the sums, in an epilogue:
//
//   sum((a - za) * sa * b) = (sum(a * b) - za * sum(b)) * sa
//
// What is the same for a stretch of K stays in the root, as `pcf_gpu.scaled`
// describes, and Distribute does it to the sum of each stretch.

#include "Analysis/Contraction.h"
#include "Analysis/Nibbles.h"
#include "Analysis/Reduction.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/QuantizedSum.h"
#include "Codegen/Form/Space.h"
#include "Codegen/Plan/PlanFields.h"
#include "Numerics/Numerics.h"
#include "Support/IndexProver.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::pcf;
using Operand = Space::Operand;

/// With more, a widened copy of a factor costs little beside the products.
constexpr double kFewRows = 512;

namespace {
/// What becomes of one factor.
struct Side {
  Quantized factor;
  /// The adjustments for the sum of each stretch, and for the whole sum.
  SmallVector<Adjustment> inRoot, afterRoot;
  Operand codes;
  /// If set, the codes are multiplied by this first, into bf16.
  Value exactScale;

  bool hasOffset() const {
    return llvm::any_of(inRoot, std::mem_fn(&Adjustment::isAdditive));
  }
  /// Whether the sums of the other factor are needed.
  bool addsAfter() const {
    return llvm::any_of(afterRoot, std::mem_fn(&Adjustment::isAdditive));
  }
};

class Lifter {
public:
  Lifter(RewriterBase &rewriter, linalg::LinalgOp op, unsigned result,
         QuantizedSum sum)
      : rewriter(rewriter), op(op), loc(op.getLoc()), result(result),
        sum(std::move(sum)), type(getElementTypeOrSelf(op->getResult(result))) {
  }

  /// Whether it can be done, and changes something for the better.
  bool decide(const FormOptions &options);
  Value build(const Target &target);

private:
  double getExtent(ArrayRef<unsigned> loops) const;
  SmallVector<unsigned> getOwnLoops(size_t side) const;
  bool pays(const FormOptions &options) const;
  void chooseTypes();
  bool mayCancel() const;
  void widenExactly(const Target &target);

  Operand buildCodes(Space &space, size_t side);
  Operand buildScale(Space &space, const Side &side, bool isOffset);
  void joinStretches();
  Value buildRoot(Space &space, const Operand &init);
  Operand buildSums(Space &space, const Side &side);
  SmallVector<unsigned> orderSums(const Target &target) const;
  Value buildEpilogue(Space &space, const Operand &init,
                      ArrayRef<unsigned> order);

  RewriterBase &rewriter;
  linalg::LinalgOp op;
  Location loc;
  unsigned result;
  QuantizedSum sum;
  /// Of the result, of the root's sums, of those as zero points are taken off,
  /// and as the other adjustments are made.
  Type type, rootType, exactType, floatType;
  std::array<Side, 2> sides;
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

//===----------------------------------------------------------------------===//
// Deciding
//===----------------------------------------------------------------------===//

/// Infinite if it is not known.
double Lifter::getExtent(ArrayRef<unsigned> loops) const {
  double extent = 1;
  for (unsigned loop : loops)
    extent *= ShapedType::isStatic(sum.formulas->getRanges()[loop])
                  ? static_cast<double>(sum.formulas->getRanges()[loop])
                  : INFINITY;
  return extent;
}

/// The loops of the result that the other factor lacks.
SmallVector<unsigned> Lifter::getOwnLoops(size_t side) const {
  llvm::SmallBitVector other = sum.getLoops(sides[1 - side].factor),
                       own = sum.getLoops(sides[side].factor);
  return llvm::filter_to_vector(
      sum.results, [&](unsigned loop) { return own[loop] && !other[loop]; });
}

bool Lifter::pays(const FormOptions &options) const {
  bool adjusts = llvm::any_of(sum.factors, [](const Quantized &factor) {
    return factor.zero || !factor.adjustments.empty();
  });
  if (adjusts && options.roundsAsWritten && !type.isInteger())
    return false;
  // Its inputs may be the codes already.
  if (std::optional<Contraction> plain = Contraction::match(op);
      plain && !adjusts && rootType == type && !sum.isSecondReduction &&
      llvm::all_of(plain->getFactors(),
                   [&](const Factor &factor) {
                     return llvm::any_of(sum.factors,
                                         [&](const Quantized &codes) {
                                           return codes.type == factor.type;
                                         });
                   }) &&
      llvm::none_of(sum.factors, [](const Quantized &codes) {
        return codes.isHighFirst.has_value();
      }))
    return false;
  for (size_t side : {0, 1}) {
    if (sides[side].factor.isNarrow())
      continue;
    // What is computed again for subnormals knows no scales.
    if (options.target.flushesFactors(sides[side].factor.type) &&
        llvm::any_of(sides,
                     [](const Side &one) { return !one.inRoot.empty(); }))
      return false;
    // Nothing can be decoded on the way to an instruction that reads shared
    // memory, and with many rows that is worth a copy.
    if (double rows = getExtent(getOwnLoops(side));
        options.target.getResources().offers(pcf_gpu::Schedule::Roles) &&
        sum.writtenBits <= 16 && rows > kFewRows && std::isfinite(rows))
      return false;
  }
  return true;
}

/// Integers are summed as such, unless that could overflow where the program
/// does not.
void Lifter::chooseTypes() {
  constexpr double kLargestProduct = 255 * 255;
  double depth = getExtent(sum.depth);
  rootType = exactType = floatType = type;
  if ((type.isInteger() && !type.isInteger(64)) ||
      depth * kLargestProduct > INT32_MAX ||
      llvm::any_of(sides, [](const Side &side) {
        return !side.factor.type.isInteger() || !side.inRoot.empty();
      }))
    return;
  rootType = rewriter.getI32Type();
  double bound = sum.getBound(depth);
  exactType = rewriter.getIntegerType(bound > INT32_MAX ? 64 : 32);
  if (type.isInteger())
    return;
  if (bound >= 0x1p63)
    exactType = rewriter.getF64Type();
  for (const Side &side : sides)
    for (const Adjustment &adjustment : side.afterRoot)
      if (adjustment.isAdditive() && !adjustment.isZeroPoint())
        floatType = rewriter.getF64Type();
}

/// An offset is taken off a sum that may be far larger than what is left. If
/// that sum has been rounded, a coarser rounding of the program must hide it.
bool Lifter::mayCancel() const {
  constexpr int64_t kHalfBits = 11;
  if (rootType.isInteger())
    return false;
  if (sides[0].addsAfter() && sides[1].addsAfter())
    return true;
  bool stretchesAreExact = llvm::all_of(
      sides, [](const Side &side) { return side.factor.type.isInteger(); });
  DenseMap<Value, int64_t> known;
  return llvm::any_of(sides,
                      [&](const Side &side) {
                        return side.addsAfter() ||
                               (side.hasOffset() && !stretchesAreExact);
                      }) &&
         sum.writtenBits > 16 &&
         findKeptBits(op->getResult(result), known) > kHalfBits;
}

/// fp4 times a power of two is a bf16. Without an instruction for it, a large
/// product is fastest as a plain one of those.
void Lifter::widenExactly(const Target &target) {
  auto getPower = [](const Side &side) {
    Value scale =
        side.inRoot.size() == 1 && side.inRoot[0].kind == Adjustment::Multiply
            ? stripFloatCasts(side.inRoot[0].operand)
            : Value();
    return scale && isa<Float8E8M0FNUType>(scale.getType()) &&
                   side.factor.type.isFloat(4)
               ? scale
               : Value();
  };
  bool hasInstruction = llvm::any_of(
      target.getInstructions(op.getContext()),
      [](auto instruction) { return instruction.describe().scaledDepth != 0; });
  for (auto [index, side] : llvm::enumerate(sides))
    if (getExtent(getOwnLoops(index)) <= kFewRows || side.factor.type.isF16() ||
        (!side.inRoot.empty() && !getPower(side)))
      return;
  if (hasInstruction &&
      llvm::all_of(sum.factors, std::mem_fn(&Quantized::isNarrow)))
    return;
  for (Side &side : sides) {
    side.exactScale = getPower(side);
    side.inRoot.clear();
  }
}

bool Lifter::decide(const FormOptions &options) {
  auto varies = [&](const Adjustment &one) { return sum.variesInDepth(one); };
  auto shifts = [](const Quantized &factor) {
    return factor.zero || llvm::any_of(factor.adjustments,
                                       std::mem_fn(&Adjustment::isAdditive));
  };
  bool hasStretches = llvm::any_of(sum.factors, [&](const Quantized &factor) {
    return llvm::any_of(factor.adjustments, varies);
  });
  bool bothShift = llvm::all_of(sum.factors, shifts);
  bool suitsType = type.isF32() || (type.isInteger() && !hasStretches);
  if (!suitsType || (hasStretches && bothShift))
    return false;
  bool areIntegers = llvm::all_of(sum.factors, [](const Quantized &factor) {
    return factor.type.isInteger();
  });
  for (auto [side, factor] : llvm::zip_equal(sides, sum.factors)) {
    side.factor = factor;
    // Codes that go to the instruction as they are have no place to lose a
    // zero.
    if (factor.zero &&
        (bothShift || type.isInteger() ||
         (areIntegers && (!hasStretches || factor.type.isInteger(8)))))
      side.factor.adjustments.insert(
          side.factor.adjustments.begin(),
          {Adjustment::Subtract,
           sum.formulas->getConstant(rewriter.getI32IntegerAttr(
               static_cast<int32_t>(std::exchange(side.factor.zero, 0))))});
    bool hasOffset =
        hasStretches && llvm::any_of(side.factor.adjustments,
                                     std::mem_fn(&Adjustment::isAdditive));
    for (const Adjustment &adjustment : side.factor.adjustments)
      (hasOffset || varies(adjustment) ? side.inRoot : side.afterRoot)
          .push_back(adjustment);
  }
  widenExactly(options.target);
  chooseTypes();
  return !mayCancel() && pays(options);
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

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
           !llvm::is_contained(sides[1 - side].codes.loops, loop);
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
    Value &operand = operands.emplace_back(adjustment.operand);
    while (isa_and_present<arith::ExtFOp>(operand.getDefiningOp()) &&
           sum.formulas->owns(operand))
      operand = operand.getDefiningOp()->getOperand(0);
    varied |= getLoops(*sum.formulas, operand);
  }
  auto loops = llvm::filter_to_vector(
      side.codes.loops, [&](unsigned loop) { return varied[loop]; });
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
               ArrayRef(side.codes.loops).take_back(2) != last;
      }))
    return;
  for (Side &side : sides) {
    side.codes.loops.pop_back();
    auto groups = llvm::map_to_vector(
        llvm::seq<int64_t>(std::ssize(side.codes.loops)),
        [](int64_t dim) { return ReassociationIndices{dim}; });
    groups.back().push_back(std::ssize(groups));
    side.codes.tensor = tensor::CollapseShapeOp::create(
        rewriter, loc, side.codes.tensor, groups);
  }
  sum.depth.pop_back();
}

Value Lifter::buildRoot(Space &space, const Operand &init) {
  SmallVector<Operand> inputs{sides[0].codes, sides[1].codes};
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
          side.codes.loops,
          [&](unsigned loop) { return !llvm::is_contained(sum.depth, loop); }),
      rewriter.getZeroAttr(rootType));
  sums.tensor = space
                    .buildOp(side.codes.loops, side.codes, sums,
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
    return !llvm::is_contained(sides[plain].codes.loops, loop) ||
           llvm::is_contained(sides[1 - plain].codes.loops, loop);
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
  for (size_t side : {0, 1})
    sides[side].codes = buildCodes(space, side);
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
    SmallVector<Lifter, 0> lifters;
    for (unsigned result : llvm::seq(op->getNumResults()))
      if (std::optional<QuantizedSum> sum = QuantizedSum::match(op, result))
        if (!lifters.emplace_back(rewriter, op, result, std::move(*sum))
                 .decide(options))
          lifters.pop_back();
    if (lifters.size() != op->getNumResults())
      continue;
    rewriter.replaceOp(op, llvm::map_to_vector(lifters, [&](Lifter &lifter) {
                         return lifter.build(options.target);
                       }));
    hasChanged = true;
  }
  return hasChanged;
}
