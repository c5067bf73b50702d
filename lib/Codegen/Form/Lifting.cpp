#include "Codegen/Form/Lifting.h"

#include "Analysis/Contraction.h"
#include "Numerics/Numerics.h"

using namespace mlir;
using namespace mlir::pcf;

/// With more, a widened copy of a factor costs little beside the products.
constexpr double kRowsWorthACopy = 512;

double Lifting::getExtent(ArrayRef<unsigned> loops) const {
  double extent = 1;
  for (unsigned loop : loops)
    extent *= ShapedType::isStatic(sum.formulas->getRanges()[loop])
                  ? static_cast<double>(sum.formulas->getRanges()[loop])
                  : INFINITY;
  return extent;
}

SmallVector<unsigned> Lifting::getOwnLoops(size_t side) const {
  llvm::SmallBitVector other = sum.getLoops(sides[1 - side].factor),
                       own = sum.getLoops(sides[side].factor);
  return llvm::filter_to_vector(
      sum.results, [&](unsigned loop) { return own[loop] && !other[loop]; });
}

SmallVector<Adjustment> Lifting::listUnsafeZeroPoints() const {
  SmallVector<Adjustment> unsafe;
  for (const Quantized &factor : sum.factors)
    llvm::copy_if(factor.adjustments, std::back_inserter(unsafe),
                  std::mem_fn(&Adjustment::margin));
  return unsafe;
}

bool Lifting::pays(const FormOptions &options) const {
  bool adjusts = llvm::any_of(sum.factors, [](const Quantized &factor) {
    return factor.zero || !factor.adjustments.empty();
  });
  if (adjusts && options.roundsAsWritten && !type.isInteger())
    return false;
  // A check is a kernel, so it has no place in the caller's loop.
  if (!listUnsafeZeroPoints().empty() &&
      (options.roundsAsWritten || isa<scf::ForallOp>(op->getParentOp())))
    return false;
  // Its inputs may be the codes already.
  auto isCode = [&](const Factor &factor) {
    return llvm::any_of(sum.factors, [&](const Quantized &codes) {
      return codes.type == factor.type;
    });
  };
  auto isInBytes = [](const Quantized &codes) {
    return codes.isHighFirst.has_value();
  };
  std::optional<Contraction> plain = Contraction::match(op);
  bool takesCodes = plain && llvm::all_of(plain->getFactors(), isCode) &&
                    llvm::none_of(sum.factors, isInBytes);
  if (takesCodes && !adjusts && rootType == type && !sum.isSecondReduction)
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
        sum.writtenBits <= 16 && rows > kRowsWorthACopy && std::isfinite(rows))
      return false;
  }
  return true;
}

/// Integers are summed as such, unless that could overflow where the program
/// does not.
void Lifting::chooseTypes() {
  Builder builder(op.getContext());
  constexpr double kLargestProduct = 255 * 255;
  double depth = getExtent(sum.depth);
  rootType = exactType = floatType = type;
  if ((type.isInteger() && !type.isInteger(64)) ||
      depth * kLargestProduct > INT32_MAX ||
      llvm::any_of(sides, [](const Side &side) {
        return !side.factor.type.isInteger() || !side.inRoot.empty();
      }))
    return;
  rootType = builder.getI32Type();
  double bound = sum.getBound(depth);
  exactType = builder.getIntegerType(bound > INT32_MAX ? 64 : 32);
  if (type.isInteger())
    return;
  if (bound >= 0x1p63)
    exactType = builder.getF64Type();
  for (const Side &side : sides)
    for (const Adjustment &adjustment : side.afterRoot)
      if (adjustment.isAdditive() && !adjustment.isZeroPoint())
        floatType = builder.getF64Type();
}

/// An offset is taken off a sum that may be far larger than what is left. If
/// that sum has been rounded, a coarser rounding of the program must hide it.
bool Lifting::mayCancel() const {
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
void Lifting::widenExactly(const Target &target) {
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
    if (getExtent(getOwnLoops(index)) <= kRowsWorthACopy ||
        side.factor.type.isF16() || (!side.inRoot.empty() && !getPower(side)))
      return;
  if (hasInstruction &&
      llvm::all_of(sum.factors, std::mem_fn(&Quantized::isNarrow)))
    return;
  for (Side &side : sides) {
    side.exactScale = getPower(side);
    side.inRoot.clear();
  }
}

bool Lifting::placeAdjustments() {
  Builder builder(op.getContext());
  auto varies = [&](const Adjustment &one) { return sum.variesInDepth(one); };
  auto shifts = [](const Quantized &factor) {
    return factor.zero || factor.hasOffset();
  };
  bool hasStretches = sum.hasFloatOffsets() ||
                      llvm::any_of(sum.factors, [&](const Quantized &factor) {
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
           sum.formulas->getConstant(builder.getI32IntegerAttr(
               static_cast<int32_t>(std::exchange(side.factor.zero, 0))))});
    bool hasOffset = hasStretches && side.factor.hasOffset();
    for (const Adjustment &adjustment : side.factor.adjustments)
      (hasOffset || varies(adjustment) ? side.inRoot : side.afterRoot)
          .push_back(adjustment);
  }
  return true;
}

std::optional<Lifting> Lifting::decide(linalg::LinalgOp op, unsigned result,
                                       const FormOptions &options) {
  std::optional<QuantizedSum> sum = QuantizedSum::match(op, result);
  if (!sum)
    return std::nullopt;
  Lifting lifting{op, result, std::move(*sum),
                  getElementTypeOrSelf(op->getResult(result))};
  if (!lifting.placeAdjustments())
    return std::nullopt;
  lifting.widenExactly(options.target);
  lifting.chooseTypes();
  if (lifting.mayCancel() || !lifting.pays(options))
    return std::nullopt;
  return lifting;
}
