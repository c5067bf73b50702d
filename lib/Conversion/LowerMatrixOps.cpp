#include "Analysis/ElementTypes.h"
#include "Conversion/Conversion.h"
#include "Conversion/Elements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::MmaOp;

/// By the fragments that an instruction takes at once, and then by step along
/// K.
using Fragments = SmallVector<SmallVector<Value>>;

static Value splat(OpBuilder &builder, Location loc, Type type, int64_t value) {
  auto vector = cast<VectorType>(type);
  return arith::ConstantOp::create(
      builder, loc,
      DenseElementsAttr::get(
          vector, builder.getIntegerAttr(vector.getElementType(), value)));
}

/// An unsigned operand has 128 taken off, by flipping its top bit.
static Fragments split(OpBuilder &builder, MmaOp op, Value operand, Type type,
                       int64_t together, bool isUnsigned) {
  int64_t length = op.getInstruction().describe().getOperandElements() /
                   (isPacked(type) ? 2 : 1);
  SmallVector<Element> elements = traceElements(operand);
  int64_t rows = cast<VectorType>(operand.getType()).getDimSize(0),
          depth = std::ssize(elements) / rows;
  Fragments fragments(rows / together, SmallVector<Value>(depth / length));
  for (auto [group, steps] : llvm::enumerate(fragments))
    for (auto [index, step] : llvm::enumerate(steps)) {
      SmallVector<Element> taken;
      for (int64_t row : llvm::seq(together))
        llvm::append_range(
            taken,
            ArrayRef(elements).slice(
                (group * together + row) * depth + index * length, length));
      step = buildVector(builder, op.getLoc(), taken);
      if (isUnsigned)
        step = arith::XOrIOp::create(
            builder, op.getLoc(), step,
            splat(builder, op.getLoc(), step.getType(), -128));
    }
  return fragments;
}

/// Adds back what taking 128 off an unsigned operand lost. With a = a' + 128,
/// a b = a' b - (-128) b, and the instruction itself sums the last term.
static void correctUnsigned(OpBuilder &builder, MmaOp op, const Fragments &lhs,
                            const Fragments &rhs, MutableArrayRef<Value> sums) {
  Location loc = op.getLoc();
  pcf_gpu::InstructionAttrInterface instruction = op.getInstruction();
  Type sumType = sums.front().getType();

  auto sumUp = [&](ArrayRef<Value> steps, bool isLhs, int64_t first) {
    Value shift = splat(builder, loc,
                        (isLhs ? rhs : lhs).front().front().getType(), -128);
    Value sum = splat(builder, loc, sumType, first);
    for (Value step : steps)
      sum = instruction.build(builder, loc, isLhs ? step : shift,
                              isLhs ? shift : step, sum);
    return sum;
  };
  auto subtract = [&](size_t i, size_t j, Value excess) {
    Value &sum = sums[i * rhs.size() + j];
    sum = arith::SubIOp::create(builder, loc, sum, excess);
  };
  if (op.getLhsUnsigned())
    for (size_t j : llvm::seq(rhs.size())) {
      int64_t depth = instruction.describe().depth * std::ssize(rhs[j]);
      Value excess = sumUp(rhs[j], /*isLhs=*/false,
                           op.getRhsUnsigned() ? -depth * 128 * 128 : 0);
      for (size_t i : llvm::seq(lhs.size()))
        subtract(i, j, excess);
    }
  if (op.getRhsUnsigned())
    for (size_t i : llvm::seq(lhs.size())) {
      Value excess = sumUp(lhs[i], /*isLhs=*/true, 0);
      for (size_t j : llvm::seq(rhs.size()))
        subtract(i, j, excess);
    }
}

/// The scale of a fragment in one step, in the word that it was loaded as.
static pcf_gpu::Instruction::Scale findScale(OpBuilder &builder, Value scales,
                                             size_t fragment, size_t step) {
  constexpr int64_t kWordBytes = 4;
  if (!scales)
    return {};
  Location loc = scales.getLoc();
  auto [loaded, index] = traceElements(
      scales)[fragment * cast<VectorType>(scales.getType()).getDimSize(1) +
              step];
  int64_t length =
      std::gcd(cast<VectorType>(loaded.getType()).getNumElements(), kWordBytes);
  Value bytes = buildVector(
      builder, loc,
      llvm::map_to_vector(
          llvm::seq(length), [&, loaded = loaded, index = index](int64_t byte) {
            return Element{loaded, index / length * length + byte};
          }));
  Value word = vector::ExtractOp::create(
      builder, loc,
      builder.createOrFold<vector::BitCastOp>(
          loc, VectorType::get(1, builder.getIntegerType(8 * length)), bytes),
      0);
  if (length < kWordBytes)
    word = arith::ExtUIOp::create(builder, loc, builder.getI32Type(), word);
  return {word, index % length};
}

static void lower(RewriterBase &rewriter, MmaOp op) {
  rewriter.setInsertionPoint(op);
  Location loc = op.getLoc();
  pcf_gpu::Instruction instruction = op.getInstruction().describe();
  Fragments lhs = split(rewriter, op, op.getLhs(), instruction.lhs.type, 1,
                        op.getLhsUnsigned());
  Fragments rhs = split(rewriter, op, op.getRhs(), instruction.rhs.type,
                        instruction.rhsFragments, op.getRhsUnsigned());
  SmallVector<Element> acc = traceElements(op.getAcc());
  size_t length = instruction.getResultElements() * instruction.rhsFragments;
  auto sums = llvm::map_to_vector(
      llvm::seq(lhs.size() * rhs.size()), [&](size_t index) {
        return buildVector(rewriter, loc,
                           ArrayRef(acc).slice(index * length, length));
      });
  // K is outermost, so that no instruction waits for the one before it.
  for (size_t step : llvm::seq(lhs.front().size()))
    for (auto [index, sum] : llvm::enumerate(sums)) {
      size_t i = index / rhs.size(), j = index % rhs.size();
      sum = op.getInstruction().buildScaled(
          rewriter, loc, lhs[i][step], rhs[j][step], sum,
          {findScale(rewriter, op.getLhsScales(), i, step),
           findScale(rewriter, op.getRhsScales(), j, step)});
    }
  if (op.getLhsUnsigned() || op.getRhsUnsigned())
    correctUnsigned(rewriter, op, lhs, rhs, sums);

  auto elements = llvm::map_to_vector(sums, traceElements);
  SmallVector<Element> all;
  for (ArrayRef<Element> fragment : elements)
    llvm::append_range(all, fragment);
  rewriter.replaceOp(op, buildVector(rewriter, loc, op.getType(), all));
}

void pcf::lowerMatrixOps(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  kernel.walk([&](MmaOp op) { lower(rewriter, op); });
}
