#include "Analysis/Operand.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Functions.h"
#include "Analysis/Nibbles.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Layout/SharedAccess.h"
#include "Support/IndexProver.h"
#include "Support/TensorViews.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A number that may be unknown, what it is sure to be a multiple of, and what
/// it is at most.
struct Amount {
  int64_t value, divisor, max = value;

  static Amount of(int64_t size) {
    return {size, ShapedType::isStatic(size) ? size : 1};
  }
  static Amount of(OpFoldResult size) {
    if (std::optional<int64_t> known = getConstantIntValue(size))
      return of(*known);
    IndexProver prover(size.getContext());
    return {ShapedType::kDynamic, prover.expand(size).getLargestKnownDivisor(),
            ValueBoundsConstraintSet::computeConstantBound(
                presburger::BoundType::UB, size, nullptr, /*closedUB=*/true)
                .value_or(ShapedType::kDynamic)};
  }

  Amount operator*(Amount other) const {
    auto multiply = [](int64_t a, int64_t b) {
      return ShapedType::isStatic(a) && ShapedType::isStatic(b)
                 ? llvm::checkedMul(a, b).value_or(ShapedType::kDynamic)
                 : ShapedType::kDynamic;
    };
    return {multiply(value, other.value),
            llvm::checkedMul(divisor, other.divisor).value_or(1),
            multiply(max, other.max)};
  }
};

/// Where the elements of a tensor lie in memory.
struct View {
  SmallVector<Amount> strides;
  /// What the offset of its first element, and the length of a row, are
  /// multiples of.
  int64_t startDivisor, rowDivisor;
};
} // namespace

static int64_t getRowDivisor(ArrayRef<int64_t> shape) {
  return shape.empty() ? 1 : Amount::of(shape.back()).divisor;
}

template <typename Size>
static SmallVector<Amount> getDenseStrides(ArrayRef<Size> shape,
                                           Amount innermost) {
  SmallVector<Amount> strides(shape.size(), innermost);
  for (size_t dim = shape.size(); dim > 1; --dim)
    strides[dim - 2] = strides[dim - 1] * Amount::of(shape[dim - 1]);
  return strides;
}

static View describeBuffer(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  BlockArgument argument = getArgument(tensor);
  View view{getDenseStrides(shape, {1, 1}),
            (argument ? getAlignment(argument) : kBufferAlignment) *
                getElementsPerAccess(tensor.getType()) / kMaxAccessBytes,
            getRowDivisor(shape)};
  // What a workgroup has computed lies in its shared memory, which no copy
  // starts from.
  if (!argument && isa<scf::ForallOp>(tensor.getParentBlock()->getParentOp()))
    view.startDivisor = 1;
  if (auto type = dyn_cast<MemRefType>(argument ? argument.getType()
                                                : tensor.getType());
      type && !type.getLayout().isIdentity())
    view.strides =
        llvm::map_to_vector(type.getStridesAndOffset().first,
                            [](int64_t stride) { return Amount::of(stride); });
  return view;
}

static View describeSlice(tensor::ExtractSliceOp slice, const View &source) {
  IndexProver prover(slice.getContext());
  View view{{}, source.startDivisor, 1};
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  for (auto [dim, stride, offset, step] : llvm::enumerate(
           source.strides, slice.getMixedOffsets(), slice.getStaticStrides())) {
    Amount start =
        stride * Amount::of(prover.expand(offset).getLargestKnownDivisor());
    view.startDivisor = std::gcd(view.startDivisor, start.divisor);
    if (!dropped[dim])
      view.strides.push_back(stride * Amount::of(step));
  }
  if (!view.strides.empty() && !dropped[dropped.size() - 1]) {
    view.rowDivisor = source.rowDivisor;
    for (AffineExpr bound : prover.getLimits(slice.getMixedSizes().back()))
      view.rowDivisor = std::gcd(view.rowDivisor, prover.getDivisor(bound));
  }
  return view;
}

static View describe(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (op && op->hasAttr(pcf_gpu::kNibblesAttr)) {
    View view = describe(op->getOperand(0));
    for (Amount &stride : MutableArrayRef(view.strides).drop_back())
      stride = stride * Amount::of(2);
    return {view.strides, 2 * view.startDivisor, 2 * view.rowDivisor};
  }
  if (!isTensorView(op))
    return describeBuffer(tensor);
  View source = describe(op->getOperand(0));
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  View view{{}, source.startDivisor, getRowDivisor(shape)};
  return TypeSwitch<Operation *, View>(op)
      .Case([&](tensor::ExtractSliceOp slice) {
        return describeSlice(slice, source);
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
        for (auto [group, stride] :
             llvm::zip_equal(expand.getReassociationIndices(), source.strides))
          view.strides.append(getDenseStrides(
              ArrayRef(sizes).slice(group.front(), group.size()), stride));
        view.rowDivisor = Amount::of(sizes.back()).divisor;
        view.strides.resize(shape.size(), {1, 1});
        return view;
      })
      .Case([&](tensor::CollapseShapeOp collapse) {
        for (const ReassociationIndices &group :
             collapse.getReassociationIndices())
          view.strides.push_back(source.strides[group.back()]);
        return view;
      })
      .Default(source);
}

static int64_t getStoredBytes(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isTensorView(op))
    return getStoredBytes(op->getOperand(0));
  if (isElementwise(op))
    for (Value input : cast<linalg::LinalgOp>(op).getDpsInputs())
      if (auto type = dyn_cast<ShapedType>(input.getType());
          type &&
          type.getRank() == cast<ShapedType>(tensor.getType()).getRank())
        return std::min(getStoredBytes(input),
                        getElementBytes(tensor.getType()));
  return getElementBytes(tensor.getType());
}

OperandSource OperandSource::of(Value tensor) {
  Value whole = tensor;
  while (auto slice = whole.getDefiningOp<tensor::ExtractSliceOp>())
    whole = slice.getSource();
  ArrayRef<int64_t> shape = cast<ShapedType>(whole.getType()).getShape();
  std::optional<Nibbles> nibbles = Nibbles::match(tensor);
  OperandSource source{isComputedOnRead(nibbles ? nibbles->bytes : tensor),
                       getStoredBytes(tensor),
                       shape.empty() ? 1 : shape.back()};
  if (source.isComputed)
    return source;

  View view = describe(tensor);
  source.strides =
      llvm::map_to_vector(view.strides, std::mem_fn(&Amount::value));
  source.maxStrides =
      llvm::map_to_vector(view.strides, std::mem_fn(&Amount::max));
  if (view.strides.empty() || view.strides.pop_back_val().value != 1)
    return source;
  source.run = std::gcd(view.startDivisor, view.rowDivisor);
  for (Amount stride : view.strides)
    source.run = std::gcd(source.run, stride.divisor);
  return source;
}

std::optional<Gather> Gather::match(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!op || !isElementwise(op) || op->getNumResults() != 1 ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      llvm::any_of(op.getDpsInputs(), isComputedOnRead))
    return std::nullopt;
  Block &body = *op.getBlock();
  Gather gather{
      body.getTerminator()->getOperand(0).getDefiningOp<tensor::ExtractOp>()};
  if (!gather.read || isComputedOnRead(gather.read.getTensor()) ||
      !llvm::hasSingleElement(body.getOps<tensor::ExtractOp>()) ||
      llvm::any_of(body, std::mem_fn(&Operation::getNumRegions)) ||
      op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
    return std::nullopt;
  IndexProver prover(op.getContext());
  for (auto [position, value] : llvm::enumerate(gather.read.getIndices())) {
    auto index = value.getDefiningOp<linalg::IndexOp>();
    auto isOnlyUse = [&](linalg::IndexOp other) {
      return other == index ? index->hasOneUse()
                            : other.getDim() != index.getDim();
    };
    auto walks = [&](OpOperand *input) {
      return op.getMatchingIndexingMap(input).isFunctionOfDim(index.getDim());
    };
    bool passes =
        index && llvm::all_of(body.getOps<linalg::IndexOp>(), isOnlyUse) &&
        llvm::none_of(op.getDpsInputOperands(), walks) &&
        prover.isEqual(prover.getSize(tensor, index.getDim()),
                       prover.getSize(gather.read.getTensor(), position));
    gather.passed.push_back(passes ? std::optional<unsigned>(index.getDim())
                                   : std::nullopt);
  }
  return gather;
}

static bool padsWithZeros(tensor::PadOp pad) {
  Value filler = pad.getConstantPaddingValue();
  return filler &&
         (matchPattern(filler, m_Zero()) ||
          matchPattern(filler, m_PosZeroFloat())) &&
         pad.getLow().empty() && pad.getHigh().empty();
}

std::optional<WindowView> WindowView::match(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || !isElementwise(op) || op.getNumDpsInputs() != 1 ||
      op.getNumResults() != 1 ||
      op.getBody()->getTerminator()->getOperand(0) !=
          op.getBody()->getArgument(0) ||
      !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  WindowView view{op.getOperand(0), op.getIndexingMapsArray().front(),
                  op.getOperand(0)};
  if (view.indices.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  if (auto pad = view.whole.getDefiningOp<tensor::PadOp>();
      pad && padsWithZeros(pad)) {
    SmallVector<AffineExpr> indices(view.indices.getResults());
    for (auto [index, low] : llvm::zip_equal(indices, pad.getStaticLow()))
      index = index - low;
    view.whole = pad.getSource();
    view.indices =
        AffineMap::get(view.indices.getNumDims(), 0, indices, op.getContext());
  }
  return view;
}

bool WindowView::hasWholeRows(Value tensor) const {
  unsigned last = indices.getNumDims() - 1;
  int64_t length = cast<ShapedType>(tensor.getType()).getShape().back();
  return indices.getResults().back() ==
             getAffineDimExpr(last, indices.getContext()) &&
         !indices.dropResult(indices.getNumResults() - 1)
              .isFunctionOfDim(last) &&
         ShapedType::isStatic(length) &&
         length == cast<ShapedType>(whole.getType()).getShape().back();
}
