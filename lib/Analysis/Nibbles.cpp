#include "Analysis/Nibbles.h"

#include "Support/IndexProver.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::pcf;

static AffineMap getByteMap(MLIRContext *context, int64_t rank) {
  auto indices = llvm::to_vector(
      AffineMap::getMultiDimIdentityMap(rank, context).getResults());
  indices.back() = indices.back().floorDiv(2);
  return AffineMap::get(rank, 0, indices, context);
}

std::optional<Nibbles> Nibbles::match(Value tensor) {
  Nibbles nibbles;
  while (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>()) {
    if (!slice.hasUnitStride() || slice.getDroppedDims().any() ||
        slice.getStaticSizes().empty())
      return std::nullopt;
    nibbles.slices.push_back(slice);
    tensor = slice.getSource();
  }
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  std::optional<int64_t> order =
      op ? pcf_gpu::getNumber(op, pcf_gpu::kNibblesAttr) : std::nullopt;
  if (!order || !op.getNumLoops() ||
      op.getIndexingMapsArray().front() !=
          getByteMap(op.getContext(), op.getNumLoops()) ||
      !llvm::all_of(nibbles.slices, [&](tensor::ExtractSliceOp slice) {
        return IndexProver(op.getContext())
            .expand(slice.getMixedOffsets().back())
            .isMultipleOf(2);
      }))
    return std::nullopt;
  nibbles.bytes = op->getOperand(0);
  nibbles.isHighFirst = *order;
  return nibbles;
}

Value Nibbles::buildView(OpBuilder &builder, Location loc) const {
  Value view = bytes;
  for (tensor::ExtractSliceOp slice : llvm::reverse(slices)) {
    SmallVector<OpFoldResult> offsets = slice.getMixedOffsets(),
                              sizes = slice.getMixedSizes();
    for (OpFoldResult *count : {&offsets.back(), &sizes.back()})
      *count = affine::makeComposedFoldedAffineApply(
          builder, loc, builder.getAffineSymbolExpr(0).ceilDiv(2), *count);
    view = tensor::ExtractSliceOp::create(builder, loc, view, offsets, sizes,
                                          slice.getMixedStrides());
  }
  return view;
}

Value Nibbles::buildProducer(OpBuilder &builder, Location loc,
                             Value empty) const {
  auto type = cast<ShapedType>(empty.getType());
  int64_t rank = type.getRank();
  auto op = linalg::GenericOp::create(
      builder, loc, type, bytes, empty,
      ArrayRef{getByteMap(builder.getContext(), rank),
               builder.getMultiDimIdentityMap(rank)},
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &outer, Location, ValueRange elements) {
        ImplicitLocOpBuilder body(loc, outer);
        Value shift = affine::AffineApplyOp::create(
            body,
            AffineMap::get(1, 0,
                           (body.getAffineDimExpr(0) + isHighFirst) % 2 * 4),
            Value(linalg::IndexOp::create(body, rank - 1)));
        Value code = arith::TruncIOp::create(
            body, body.getI4Type(),
            arith::ShRUIOp::create(
                body, elements.front(),
                arith::IndexCastOp::create(body, body.getI8Type(), shift)));
        linalg::YieldOp::create(body, body.createOrFold<arith::BitcastOp>(
                                          type.getElementType(), code));
      });
  pcf_gpu::setNumber(op, pcf_gpu::kNibblesAttr, isHighFirst);
  return op.getResult(0);
}
