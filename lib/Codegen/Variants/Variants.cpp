// The first variant takes what no other does:
//
//   %r0 = kernel when (!%aligned)                     { matmul }
//   %r1 = kernel when (%aligned && %m > 16) else %r0  { aligned matmul }
//   %r2 = kernel when (%aligned && %m <= 16) else %r1 { aligned matmul }

#include "Codegen/Variants/Variants.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Kernels.h"
#include "Analysis/RootLoops.h"
#include "Analysis/StatedSizes.h"
#include "Codegen/Plan/Roofline.h"
#include "Support/AffineBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using arith::CmpIPredicate;
using pcf_gpu::KernelOp;

namespace {
class VariantBuilder {
public:
  VariantBuilder(KernelOp kernel, function_ref<Problem(KernelOp)> getProblem)
      : first(kernel), getProblem(getProblem), problem(getProblem(kernel)),
        root(problem.root),
        contraction(Contraction::match(root).value_or(Contraction())),
        builder(kernel.getLoc(), kernel), variants{{kernel}} {}

  SmallVector<Variant> run();

private:
  std::optional<StatedSize> getStated(unsigned loop);
  SmallVector<Alignment> findAlignments();
  std::optional<unsigned> findVaryingLoop();
  bool isLong() const;
  Value compare(CmpIPredicate predicate, Value size, int64_t number);
  Value both(Value lhs, Value rhs);
  Value buildIsAligned(ArrayRef<Alignment> alignments);
  KernelOp appendCopy(KernelOp kernel);

  KernelOp first;
  function_ref<Problem(KernelOp)> getProblem;
  Problem problem;
  linalg::LinalgOp root;
  Contraction contraction;
  /// Before all variants.
  ImplicitLocOpBuilder builder;
  SmallVector<Variant> variants;
  /// By loop, as they were before any was respelled. Null unless the host can
  /// choose by it.
  SmallVector<Value> sizes;
};
} // namespace

/// Nothing unless the host can choose by the size of `loop`.
std::optional<StatedSize> VariantBuilder::getStated(unsigned loop) {
  auto function = first->getParentOfType<func::FuncOp>();
  std::optional<runtime::Size> size =
      sizes[loop] ? SizeReader(function).read(sizes[loop]) : std::nullopt;
  return size ? std::optional(StatedSize::of(function, *size)) : std::nullopt;
}

/// What the rows of the factors need for wide loads.
SmallVector<Alignment> VariantBuilder::findAlignments() {
  // Where offsets have 32 bits, they must span the rows of a tile.
  constexpr int64_t kMaxRowBytes = 1 << 21;
  SmallVector<Alignment> alignments;
  for (const Factor &factor : contraction.getFactors()) {
    std::optional<unsigned> loop =
        getInnermostLoop(root, root.getDpsInputOperand(factor.input));
    if (!loop || !getStated(*loop))
      continue;
    Alignment needed{*loop, getElementsPerAccess(factor.type)};
    if (problem.target.getResources().hasShortOffsets)
      needed.limit = kMaxRowBytes / getElementBytes(factor.type);
    auto *known = llvm::find_if(alignments, [&](const Alignment &other) {
      return other.loop == *loop;
    });
    if (known == alignments.end())
      alignments.push_back(needed);
    else
      *known = {*loop, std::max(known->multiple, needed.multiple),
                std::min(known->limit, needed.limit)};
  }
  return alignments;
}

/// The first input's own loops are the tokens, which vary most.
std::optional<unsigned> VariantBuilder::findVaryingLoop() {
  ArrayRef<unsigned> own = contraction.rows, other = contraction.columns;
  if (!contraction.isRowInput(0))
    std::swap(own, other);
  for (ArrayRef<unsigned> loops : {own, other, ArrayRef(contraction.batch)})
    for (unsigned loop : llvm::reverse(loops))
      if (getStated(loop))
        return loop;
  return std::nullopt;
}

/// Whether the kernel, at the sizes that are assumed, takes longer than a few
/// launches.
bool VariantBuilder::isLong() const {
  constexpr double kFewLaunches = 4;
  double flops = 2 * static_cast<double>(problem.getExtent(llvm::to_vector(
                         llvm::seq(problem.root.getNumLoops()))));
  return flops / getPeakMatrixRate(problem.target,
                                   contraction.getFactors().front().type) >
         kFewLaunches * problem.target.getCostParams().launch /
             problem.target.getChip().clockHz;
}

Value VariantBuilder::compare(CmpIPredicate predicate, Value size,
                              int64_t number) {
  return arith::CmpIOp::create(builder, predicate, size,
                               arith::ConstantIndexOp::create(builder, number));
}

/// Null stands for true.
Value VariantBuilder::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return arith::AndIOp::create(builder, lhs, rhs);
}

/// Null if the host has said so.
Value VariantBuilder::buildIsAligned(ArrayRef<Alignment> alignments) {
  Value holds;
  for (auto [loop, multiple, limit] : alignments) {
    StatedSize stated = getStated(loop).value_or(StatedSize());
    AffineBuilder math(builder, builder.getLoc());
    if (stated.multiple % multiple)
      holds = both(
          holds,
          compare(CmpIPredicate::eq,
                  math.buildValue(math.getExpr(sizes[loop]) % multiple), 0));
    if (limit && stated.max > limit)
      holds = both(holds, compare(CmpIPredicate::sle, sizes[loop], *limit));
  }
  return holds;
}

/// The copy takes the uses of the last variant, and falls back on that.
KernelOp VariantBuilder::appendCopy(KernelOp kernel) {
  KernelOp last = variants.back().kernel;
  OpBuilder after(kernel.getContext());
  after.setInsertionPointAfter(last);
  auto copy = cast<KernelOp>(after.clone(*kernel));
  last->replaceAllUsesWith(copy);
  copy.getOthersMutable().assign(last.getResults());
  variants.push_back({copy});
  return copy;
}

SmallVector<Variant> VariantBuilder::run() {
  SizeReader reader(first->getParentOfType<func::FuncOp>());
  for (auto [loop, size] : llvm::enumerate(root.getStaticLoopRanges())) {
    auto [operand, dim] = getLoopSource(root, loop);
    bool isKnown = ShapedType::isDynamic(size) && reader.read(operand, dim);
    sizes.push_back(isKnown ? buildLoopSize(builder, root, loop) : Value());
  }

  SmallVector<Alignment> alignments = findAlignments();
  Value isAligned = buildIsAligned(alignments);
  if (isAligned && (problem.options.variants == 1 || !isLong())) {
    alignments.clear();
    isAligned = nullptr;
  }
  KernelOp base = isAligned ? appendCopy(first) : first;
  alignRoot(getRoots(base).front(), alignments);
  SmallVector<Value> conditions{isAligned};
  if (isAligned)
    conditions.insert(
        conditions.begin(),
        arith::XOrIOp::create(builder, isAligned,
                              arith::ConstantIntOp::create(builder, 1, 1)));

  if (std::optional<unsigned> loop = findVaryingLoop()) {
    StatedSize stated = getStated(*loop).value_or(StatedSize());
    int64_t most = std::clamp<int64_t>(stated.max, 1, kAssumedSize);
    if (stated.max <= kAssumedSize)
      for (Variant &variant : variants)
        variant.bound = {*loop, most};
    // With more sizes open, the model knows too little to tell many ranges
    // apart.
    constexpr int64_t kGuessedRanges = 1;
    int64_t count = problem.options.variants - std::ssize(variants);
    if (llvm::count_if(sizes, [](Value size) { return size; }) > 1)
      count = std::min(count, kGuessedRanges);
    for (int64_t size :
         chooseRanges(getProblem(base), *loop,
                      std::max(stated.min, stated.multiple), most, count)) {
      conditions.back() = both(conditions.back(),
                               compare(CmpIPredicate::sgt, sizes[*loop], size));
      conditions.push_back(
          both(isAligned, compare(CmpIPredicate::sle, sizes[*loop], size)));
      appendCopy(base);
      variants.back().bound = {*loop, size};
    }
  }
  if (variants.size() > 1)
    for (auto [number, variant, condition] :
         llvm::enumerate(variants, conditions)) {
      variant.kernel.getWhenMutable().assign(condition);
      variant.kernel.setVariant(number);
    }
  return variants;
}

SmallVector<Variant>
pcf::buildVariants(KernelOp kernel,
                   function_ref<Problem(KernelOp)> getProblem) {
  if (!getRoots(kernel).front().hasDynamicShape())
    return {{kernel}};
  return VariantBuilder(kernel, getProblem).run();
}
