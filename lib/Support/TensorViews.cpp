#include "Support/TensorViews.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

bool pcf::isTensorView(Operation *op) {
  return isa_and_present<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
                         tensor::CollapseShapeOp, tensor::CastOp>(op);
}

Value pcf::stripViews(Value tensor) {
  while (isTensorView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

Value pcf::takeCorner(OpBuilder &builder, Location loc, Value tensor,
                      ArrayRef<OpFoldResult> sizes) {
  SmallVector<OpFoldResult> zeros(sizes.size(), builder.getIndexAttr(0)),
      ones(sizes.size(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(builder, loc, tensor, zeros, sizes,
                                        ones);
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

Value pcf::buildIndexedCopy(OpBuilder &builder, Location loc, Value source,
                            AffineMap map, ArrayRef<OpFoldResult> sizes) {
  Value empty = tensor::EmptyOp::create(builder, loc, sizes,
                                        getElementTypeOrSelf(source));
  return linalg::GenericOp::create(
             builder, loc, empty.getType(), source, empty,
             ArrayRef{map, builder.getMultiDimIdentityMap(sizes.size())},
             SmallVector<utils::IteratorType>(sizes.size(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &body, Location, ValueRange elements) {
               linalg::YieldOp::create(body, loc, elements.front());
             })
      .getResult(0);
}

SmallVector<ReassociationIndices> pcf::listSingles(int64_t rank) {
  return llvm::map_to_vector(
      llvm::seq(rank), [](int64_t dim) { return ReassociationIndices{dim}; });
}
