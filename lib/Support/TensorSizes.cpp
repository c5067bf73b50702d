#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::pcf;

/// The init of what `loop` carries, if no iteration changes its shape.
static Value getUnchangedInit(scf::ForOp loop, BlockArgument carried) {
  Value value = loop.getTiedLoopYieldedValue(carried)->get();
  while (value && value.getDefiningOp())
    value = getShapeSource(value);
  return value == carried ? loop.getTiedLoopInit(carried)->get() : Value();
}

Value pcf::getShapeSource(Value tensor) {
  if (auto loop = tensor.getDefiningOp<scf::ForOp>())
    return getUnchangedInit(
        loop, loop.getRegionIterArg(cast<OpResult>(tensor).getResultNumber()));
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    if (auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()))
      return getUnchangedInit(loop, argument);
    auto forall = dyn_cast<scf::ForallOp>(argument.getOwner()->getParentOp());
    return forall ? forall.getTiedOpOperand(argument)->get() : Value();
  }
  auto result = cast<OpResult>(tensor);
  if (auto op = dyn_cast<DestinationStyleOpInterface>(result.getOwner()))
    return op.getTiedOpOperand(result)->get();
  if (auto op = dyn_cast<tensor::CastOp>(result.getOwner());
      op && op.getSource().getType().hasRank())
    return op.getSource();
  return {};
}

static OpFoldResult buildSize(OpBuilder &builder, Location loc, Value tensor,
                              int64_t dim);

/// `size` with each `tensor.dim` that it was just built from resolved.
static OpFoldResult resolveFresh(OpBuilder &builder, OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  auto dim = value ? value.getDefiningOp<tensor::DimOp>() : tensor::DimOp();
  if (!dim || !dim.getConstantIndex())
    return size;
  return buildSize(builder, dim.getLoc(), dim.getSource(),
                   *dim.getConstantIndex());
}

static OpFoldResult buildSize(OpBuilder &builder, Location loc, Value tensor,
                              int64_t dim) {
  for (;;) {
    auto type = cast<ShapedType>(tensor.getType());
    if (!type.isDynamicDim(dim))
      return builder.getIndexAttr(type.getDimSize(dim));
    Value source = getShapeSource(tensor);
    if (!source)
      break;
    tensor = source;
  }
  ReifiedRankedShapedTypeDims shapes;
  if (auto result = dyn_cast<OpResult>(tensor);
      result &&
      succeeded(reifyResultShapes(builder, result.getOwner(), shapes)))
    return resolveFresh(builder, shapes[result.getResultNumber()][dim]);
  return builder.createOrFold<tensor::DimOp>(loc, tensor, dim);
}

SmallVector<OpFoldResult> pcf::buildSizes(OpBuilder &builder, Location loc,
                                          Value tensor) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  return llvm::map_to_vector(llvm::seq(rank), [&](int64_t dim) {
    return buildSize(builder, loc, tensor, dim);
  });
}

ResultSpec pcf::getUntiedResult(OpBuilder &builder, Location loc, Type type,
                                ArrayRef<OpFoldResult> sizes) {
  ResultSpec result{type};
  for (auto [size, known] :
       llvm::zip_equal(sizes, cast<ShapedType>(type).getShape()))
    if (ShapedType::isDynamic(known))
      result.dynamicSizes.push_back(
          getValueOrCreateConstantIndexOp(builder, loc, size));
  return result;
}

Value pcf::buildEmptyLike(OpBuilder &builder, Location loc, Value tensor) {
  ResultSpec shape = getUntiedResult(builder, loc, tensor.getType(),
                                     buildSizes(builder, loc, tensor));
  return tensor::EmptyOp::create(builder, loc, shape.type, shape.dynamicSizes);
}

Value pcf::castTensor(OpBuilder &builder, Location loc, Value tensor,
                      Type type) {
  return tensor.getType() == type
             ? tensor
             : tensor::CastOp::create(builder, loc, type, tensor);
}

Value pcf::stripCasts(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    tensor = cast.getSource();
  return tensor;
}

void pcf::resolveSizes(RewriterBase &rewriter, Operation *root) {
  OpBuilder::InsertionGuard guard(rewriter);
  // Resolving one size may ask for sizes of the operands.
  for (bool changed = true; changed;) {
    changed = false;
    root->walk([&](tensor::DimOp op) {
      Value source = op.getSource();
      auto type = dyn_cast<RankedTensorType>(source.getType());
      std::optional<int64_t> dim = op.getConstantIndex();
      if (!type || !dim || *dim < 0 || *dim >= type.getRank())
        return;
      if (op.use_empty())
        return rewriter.eraseOp(op);
      if (type.isDynamicDim(*dim) && !getShapeSource(source) &&
          !source.getDefiningOp<ReifyRankedShapedTypeOpInterface>())
        return;
      rewriter.setInsertionPoint(op);
      Value size = getValueOrCreateConstantIndexOp(
          rewriter, op.getLoc(),
          buildSize(rewriter, op.getLoc(), source, *dim));
      auto same = size.getDefiningOp<tensor::DimOp>();
      changed |= !same || same.getSource() != source;
      rewriter.replaceOp(op, size);
    });
  }
}
