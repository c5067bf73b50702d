// How a window of each kind of producer follows from windows of its operands.

#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;

bool pcf::isElementwise(Operation *op) {
  auto linalgOp = dyn_cast_if_present<linalg::LinalgOp>(op);
  if (!linalgOp || !linalgOp.hasPureTensorSemantics() ||
      linalgOp.getNumReductionLoops())
    return false;
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return llvm::all_of(
             linalgOp.getDpsInitsMutable(),
             [&](OpOperand &init) {
               return linalgOp.getMatchingIndexingMap(&init).isPermutation();
             }) &&
         llvm::all_of(linalgOp.getBlock()->getArgumentTypes(), isScalar) &&
         llvm::all_of(*linalgOp.getBlock(), [&](Operation &nested) {
           return isMemoryEffectFree(&nested) &&
                  llvm::all_of(nested.getResultTypes(), isScalar);
         });
}

bool pcf::isZeroSplat(Value tensor) {
  auto constant = dyn_cast_if_present<Attribute>(getSplat(tensor));
  return constant && (matchPattern(constant, m_Zero()) ||
                      matchPattern(constant, m_AnyZeroFloat()));
}

OpFoldResult pcf::getSplat(Value tensor) {
  tensor = stripViews(tensor);
  Type elementType = getElementTypeOrSelf(tensor);
  SplatElementsAttr constant;
  if (matchPattern(tensor, m_Constant(&constant)))
    return constant.getSplatValue<Attribute>();
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    return getAsOpFoldResult(splat.getInput());
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>();
      fill && fill.value().getType() == elementType)
    return getAsOpFoldResult(fill.value());
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return Builder(tensor.getContext()).getZeroAttr(elementType);
  return {};
}

bool pcf::isComputedOnRead(Value tensor) {
  if (!isa<RankedTensorType>(tensor.getType()))
    return false;
  // A view of memory is memory, unless it joins dimensions that lie apart.
  bool collapsed = false;
  for (; isTensorView(tensor.getDefiningOp());
       tensor = tensor.getDefiningOp()->getOperand(0)) {
    if (collapsed && tensor.getDefiningOp<tensor::ExtractSliceOp>())
      return true;
    collapsed |= tensor.getDefiningOp<tensor::CollapseShapeOp>() != nullptr;
  }
  Operation *op = tensor.getDefiningOp();
  if (auto toTensor = dyn_cast_if_present<bufferization::ToTensorOp>(op)) {
    auto type = dyn_cast<MemRefType>(toTensor.getBuffer().getType());
    return collapsed && type && !type.getLayout().isIdentity();
  }
  if (auto pad = dyn_cast_if_present<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() != nullptr;
  if (auto insert = dyn_cast_if_present<tensor::InsertSliceOp>(op))
    return llvm::all_of(insert.getMixedStrides(), [](OpFoldResult stride) {
      return getConstantIntValue(stride) > 0;
    });
  return getSplat(tensor) || isElementwise(op) ||
         isa_and_present<tensor::ConcatOp>(op);
}

/// `part` where it has been put at `place`, and `rest` elsewhere.
Value VectorEvaluator::overlay(Value part, const Slice &place,
                               const Window &window, Value rest) {
  Window inner{window.shape, {}, window.bounds};
  SmallVector<Window::Bound> inside;
  auto shape = cast<ShapedType>(part.getType()).getShape();
  if (llvm::is_contained(shape, 0))
    return rest;
  llvm::SmallBitVector dropped = shape.size() < place.sizes.size()
                                     ? getDroppedDims(place.sizes, shape)
                                     : llvm::SmallBitVector(shape.size());
  for (auto [dim, coordinate, offset, size] :
       llvm::enumerate(window.coordinates, place.offsets, place.sizes)) {
    AffineExpr index = coordinate - getExpr(offset);
    if (!place.strides.empty() && !isOneInteger(place.strides[dim])) {
      AffineExpr stride = getExpr(place.strides[dim]);
      inside.push_back({index % stride, builder.getAffineConstantExpr(1)});
      index = index.floorDiv(stride);
    }
    if (size)
      inside.push_back({index, getExpr(size)});
    if (!dropped[dim])
      inner.coordinates.push_back(index);
  }
  llvm::append_range(inner.bounds, inside);
  return select(window, inside, read(part, inner), rest);
}

Value VectorEvaluator::compute(Value tensor, const Window &window) {
  if (OpFoldResult scalar = getSplat(tensor))
    return splat(window, scalar);

  ArrayRef<AffineExpr> coordinates = window.coordinates;
  Window source{window.shape, {}, window.bounds};
  OpFoldResult zero = builder.getIndexAttr(0);
  return TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
      .Case([&](linalg::LinalgOp op) {
        auto result = cast<OpResult>(tensor);
        Window loops = window.through(
            inversePermutation(op.getIndexingMapMatchingResult(result)));
        SmallVector<Value> operands(op->getNumOperands());
        return apply(op, loops, operands)[result.getResultNumber()];
      })
      .Case([&](tensor::CastOp op) { return read(op.getSource(), window); })
      .Case([&](tensor::ExtractSliceOp op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        for (auto [dim, offset, stride] :
             llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
          AffineExpr index = getExpr(offset);
          if (!dropped[dim])
            index = index + coordinates.consume_front() * getExpr(stride);
          source.coordinates.push_back(index);
        }
        return read(op.getSource(), source);
      })
      .Case([&](tensor::ExpandShapeOp op) {
        SmallVector<AffineExpr> sizes = getSizes(op);
        for (const ReassociationIndices &group : op.getReassociationIndices()) {
          AffineExpr index = getExpr(zero);
          for (int64_t dim : group)
            index = index * sizes[dim] + coordinates[dim];
          source.coordinates.push_back(index);
        }
        return read(op.getSrc(), source);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        SmallVector<AffineExpr> sizes = getSizes(op.getSrc());
        source.coordinates.assign(sizes.size(), getExpr(zero));
        for (auto [group, joined] :
             llvm::zip_equal(op.getReassociationIndices(), coordinates)) {
          // The first dimension that is not a unit takes the quotient.
          ArrayRef<int64_t> dims = group;
          while (dims.size() > 1 && sizes[dims.front()] == 1)
            dims.consume_front();
          AffineExpr index = joined;
          for (int64_t dim : llvm::reverse(dims.drop_front())) {
            AffineExpr size = sizes[dim] == 0 ? sizes[dim] + 1 : sizes[dim];
            source.coordinates[dim] = index % size;
            index = index.floorDiv(size);
          }
          source.coordinates[dims.front()] = index;
        }
        return read(op.getSrc(), source);
      })
      .Case([&](tensor::PadOp op) {
        Slice place{op.getMixedLowPad(),
                    buildSizes(builder, loc, op.getSource())};
        for (auto [size, low, high] :
             llvm::zip_equal(place.sizes, place.offsets, op.getMixedHighPad()))
          if (isZeroInteger(low) && isZeroInteger(high))
            size = nullptr;
        return overlay(
            op.getSource(), place, window,
            splat(window, getAsOpFoldResult(op.getConstantPaddingValue())));
      })
      .Case([&](tensor::InsertSliceOp op) {
        return overlay(op.getSource(), Slice::of(op), window,
                       read(op.getDest(), window));
      })
      .Case([&](tensor::ConcatOp op) {
        Slice place{SmallVector<OpFoldResult>(coordinates.size(), zero),
                    SmallVector<OpFoldResult>(coordinates.size())};
        OpFoldResult &offset = place.offsets[op.getDim()];
        OpFoldResult &size = place.sizes[op.getDim()];
        Value result =
            splat(window, builder.getZeroAttr(op.getType().getElementType()));
        for (Value part : op.getInputs()) {
          size = buildSizes(builder, loc, part)[op.getDim()];
          result = overlay(part, place, window, result);
          AffineExpr start = getExpr(offset);
          offset = build(start + getExpr(size));
        }
        return result;
      })
      .DefaultUnreachable("isComputedOnRead admits no other op");
}

LogicalResult pcf::fuseProducerIntoRead(RewriterBase &rewriter,
                                        vector::TransferReadOp read) {
  if (!isComputedOnRead(read.getBase()))
    return failure();
  if (read.getMask() || read.isMasked() || read.getVectorType().isScalable())
    return rewriter.notifyMatchFailure(read, "the read has a mask of its own");

  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(read);
  VectorEvaluator evaluator(rewriter, read.getLoc());
  Window window{llvm::to_vector(read.getVectorType().getShape())};
  for (Value index : read.getIndices())
    window.coordinates.push_back(evaluator.getExpr(index));
  SmallVector<OpFoldResult> sizes =
      buildSizes(rewriter, read.getLoc(), read.getBase());
  for (auto [dim, expr] :
       llvm::enumerate(read.getPermutationMap().getResults())) {
    auto source = dyn_cast<AffineDimExpr>(expr);
    if (!source)
      continue;
    AffineExpr &coordinate = window.coordinates[source.getPosition()];
    coordinate = coordinate + rewriter.getAffineDimExpr(dim);
    if (!read.isDimInBounds(dim))
      window.bounds.push_back(
          {coordinate, evaluator.getExpr(sizes[source.getPosition()])});
  }
  // The padding goes on last: a producer may turn zero into anything.
  Value computed = evaluator.read(read.getBase(), window);
  rewriter.replaceOp(
      read, evaluator.select(window, window.bounds, computed,
                             evaluator.splat(window, read.getPadding())));
  return success();
}
