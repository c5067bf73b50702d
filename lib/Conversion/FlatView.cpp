#include "Conversion/FlatView.h"

#include "Analysis/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

static SmallVector<LinearForm> getForms(ArrayRef<OpFoldResult> indices) {
  return llvm::map_to_vector(indices, LinearForm::of);
}

/// The strides of dimensions that are dense but for the last one's `stride`.
static SmallVector<LinearForm> getDenseStrides(IndexBuilder &builder,
                                               ArrayRef<LinearForm> sizes,
                                               LinearForm stride = {1}) {
  SmallVector<LinearForm> strides(sizes.size());
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    strides[dim] = stride;
    if (dim > 0)
      stride = builder.multiply(sizes[dim], stride);
  }
  return strides;
}

static FlatView getWholeBuffer(IndexBuilder &builder, Value buffer,
                               ValueRange dynamicSizes) {
  auto type = cast<MemRefType>(buffer.getType());
  FlatView view{buffer,
                {},
                getForms(getMixedValues(type.getShape(), dynamicSizes,
                                        builder.rewriter))};
  view.strides = getDenseStrides(builder, view.sizes);
  return view;
}

static FlatView applyView(IndexBuilder &builder, Operation *op,
                          const FlatView &source) {
  FlatView view{source.buffer, source.offset};
  if (auto subview = dyn_cast<memref::SubViewOp>(op)) {
    llvm::SmallBitVector dropped = getDroppedDims(subview);
    for (auto [dim, offset, size, stride] : llvm::enumerate(
             getForms(subview.getMixedOffsets()), subview.getMixedSizes(),
             getForms(subview.getMixedStrides()))) {
      view.offset.add(builder.multiply(offset, source.strides[dim]));
      if (dropped[dim])
        continue;
      view.sizes.push_back(LinearForm::of(size));
      view.strides.push_back(builder.multiply(stride, source.strides[dim]));
    }
  } else if (auto reinterpret = dyn_cast<memref::ReinterpretCastOp>(op)) {
    view = {source.buffer,
            LinearForm::of(reinterpret.getMixedOffsets().front()),
            getForms(reinterpret.getMixedSizes()),
            getForms(reinterpret.getMixedStrides())};
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op)) {
    view.sizes = getForms(expand.getMixedOutputShape());
    for (auto [group, stride] :
         llvm::zip_equal(expand.getReassociationIndices(), source.strides))
      view.strides.append(getDenseStrides(
          builder, ArrayRef(view.sizes).slice(group.front(), group.size()),
          stride));
    view.strides.resize(view.sizes.size());
  } else if (auto collapse = dyn_cast<memref::CollapseShapeOp>(op)) {
    for (const ReassociationIndices &group :
         collapse.getReassociationIndices()) {
      LinearForm &size = view.sizes.emplace_back(LinearForm{1});
      LinearForm &stride = view.strides.emplace_back();
      for (int64_t dim : group) {
        size = builder.multiply(size, source.sizes[dim]);
        if (collapse.getSrcType().getDimSize(dim) != 1)
          stride = source.strides[dim];
      }
    }
  } else if (auto transpose = dyn_cast<memref::TransposeOp>(op)) {
    for (AffineExpr expr : transpose.getPermutation().getResults()) {
      view.sizes.push_back(
          source.sizes[cast<AffineDimExpr>(expr).getPosition()]);
      view.strides.push_back(
          source.strides[cast<AffineDimExpr>(expr).getPosition()]);
    }
  } else {
    return source;
  }
  return view;
}

FailureOr<FlatView> FlatView::of(IndexBuilder &builder, Value memref) {
  Operation *op = memref.getDefiningOp();
  auto type = dyn_cast<MemRefType>(memref.getType());
  bool isDense = type && type.getLayout().isIdentity();
  if (isDense &&
      isa_and_present<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(
          op))
    return getWholeBuffer(builder, memref, op->getOperands());
  if (auto view = dyn_cast_if_present<memref::ViewOp>(op))
    return getWholeBuffer(builder, memref, view.getSizes());
  if (isDense && !op && type.hasStaticShape() &&
      isa<gpu::GPUFuncOp>(memref.getParentBlock()->getParentOp()))
    return getWholeBuffer(builder, memref, {});
  // The pointer that a kernel gets for a strided memref has the offset in it.
  if (auto view = dyn_cast_if_present<memref::ReinterpretCastOp>(op);
      view && isa<BlockArgument>(view.getSource()) &&
      isa<StridedLayoutAttr>(
          cast<MemRefType>(view.getSource().getType()).getLayout()))
    return FlatView{view.getSource(),
                    {},
                    getForms(view.getMixedSizes()),
                    getForms(view.getMixedStrides())};
  // A loop may carry a buffer unchanged.
  auto loop = dyn_cast<LoopLikeOpInterface>(
      op ? op : memref.getParentBlock()->getParentOp());
  if (auto forOp = dyn_cast_if_present<scf::ForOp>(loop.getOperation())) {
    BlockArgument carried =
        op ? forOp.getTiedLoopRegionIterArg(
                 forOp.getTiedLoopInit(cast<OpResult>(memref)))
           : cast<BlockArgument>(memref);
    if (forOp.getTiedLoopYieldedValue(carried)->get() == carried)
      return of(builder, forOp.getTiedLoopInit(carried)->get());
  }
  if (!type ||
      !isa_and_present<memref::SubViewOp, memref::ReinterpretCastOp,
                       memref::ExpandShapeOp, memref::CollapseShapeOp,
                       memref::TransposeOp, memref::CastOp,
                       memref::MemorySpaceCastOp, memref::AssumeAlignmentOp>(
          op))
    return emitError(
        memref.getLoc(),
        "cannot tell which buffer this is; do not choose between tensors or "
        "memrefs at run time, but between their elements");
  FailureOr<FlatView> source = of(builder, op->getOperand(0));
  if (failed(source))
    return failure();
  FlatView view = applyView(builder, op, *source);
  if (!isa<memref::ReinterpretCastOp>(op))
    return view;
  // Its offset counts from before the one that is in the kernel's pointer.
  int64_t passed =
      cast<MemRefType>(view.buffer.getType()).getStridesAndOffset().second;
  if (ShapedType::isDynamic(passed))
    return op->emitError("cannot reinterpret an argument whose offset is "
                         "dynamic; take a subview of it");
  view.offset.constant -= passed;
  return view;
}
