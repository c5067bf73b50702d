// What a variant may assume is said with sizes that equal the true ones
// whenever it runs:
//
//   %k8 = min(%k, limit) floordiv 8 * 8
//   %a8 = tensor.expand_shape (the start of %a, flat) output_shape [%m, %k8]
//   linalg.matmul ins(%a8, ...)
//
// So every analysis sees aligned rows, and none needs to know of variants.

#include "Analysis/Functions.h"
#include "Analysis/RootLoops.h"
#include "Analysis/SizeReader.h"
#include "Codegen/Variants/Variants.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/AffineBuilder.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

Value pcf::buildLoopSize(OpBuilder &builder, linalg::LinalgOp root,
                         unsigned loop) {
  auto [operand, dim] = getLoopSource(root, loop);
  IndexProver prover(root.getContext());
  return getValueOrCreateConstantIndexOp(
      builder, root.getLoc(),
      prover.build(builder, root.getLoc(), prover.getSize(operand, dim)));
}

static OpFoldResult buildAtMost(OpBuilder &builder, Location loc,
                                OpFoldResult size, int64_t limit) {
  return affine::makeComposedFoldedAffineMin(
      builder, loc, builder.getMultiDimIdentityMap(2),
      {size, builder.getIndexAttr(limit)});
}

/// Has each operand of `root` end at `size` along `loop`.
static void cutOperands(linalg::LinalgOp root, unsigned loop,
                        OpFoldResult size) {
  OpBuilder builder(root);
  for (OpOperand &operand : root->getOpOperands()) {
    std::optional<unsigned> dim =
        root.getMatchingIndexingMap(&operand).getResultPosition(
            builder.getAffineDimExpr(loop));
    if (!dim)
      continue;
    SmallVector<OpFoldResult> sizes =
        buildSizes(builder, root.getLoc(), operand.get());
    if (std::exchange(sizes[*dim], size) == size)
      continue;
    Slice all = Slice::dense(
        root.getContext(),
        SmallVector<OpFoldResult>(sizes.size(), builder.getIndexAttr(0)),
        sizes);
    operand.set(tensor::ExtractSliceOp::create(
        builder, root.getLoc(), cast<RankedTensorType>(operand.get().getType()),
        operand.get(), all.offsets, all.sizes, all.strides));
  }
}

void pcf::limitRoot(linalg::LinalgOp root, LoopBound bound) {
  OpBuilder builder(root->getParentOp());
  cutOperands(root, bound.loop,
              buildAtMost(builder, root.getLoc(),
                          buildLoopSize(builder, root, bound.loop),
                          bound.size));
}

static bool isDense(Value tensor) {
  BlockArgument argument = getArgument(tensor);
  auto buffer = argument ? dyn_cast<MemRefType>(argument.getType()) : nullptr;
  return !buffer || buffer.getLayout().isIdentity();
}

void pcf::alignRoot(linalg::LinalgOp root, ArrayRef<Alignment> alignments) {
  auto kernel = cast<pcf_gpu::KernelOp>(root->getParentOp());
  Location loc = root.getLoc();
  OpBuilder outside(kernel);
  SizeReader reader(kernel->getParentOfType<func::FuncOp>());
  SmallVector<std::pair<std::optional<runtime::Size>, OpFoldResult>> rounded;
  for (auto [loop, multiple, limit] : alignments) {
    OpFoldResult size = buildLoopSize(outside, root, loop);
    AffineBuilder math(outside, loc);
    AffineExpr kept =
        math.getExpr(limit ? buildAtMost(outside, loc, size, *limit) : size);
    rounded.emplace_back(reader.read(size),
                         math.build(kept.floorDiv(multiple) * multiple));
  }

  // Only what leads to the factors, since a buffer that is written must stay as
  // it is.
  SetVector<OpOperand *> uses;
  uses.insert_range(root.getDpsInputOperands());
  for (size_t next = 0; next < uses.size(); ++next) {
    Value tensor = uses[next]->get();
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (!type)
      continue;
    if (tensor.getParentBlock() == kernel.getBody()) {
      uses.insert_range(
          llvm::make_pointer_range(tensor.getDefiningOp()->getOpOperands()));
      continue;
    }
    OpBuilder builder(uses[next]->getOwner());
    SmallVector<OpFoldResult> sizes = buildSizes(builder, loc, tensor);
    bool changesStrides = false;
    for (int64_t dim : llvm::seq(type.getRank()))
      for (const auto &[name, size] : rounded)
        if (type.isDynamicDim(dim) && reader.read(tensor, dim) == name) {
          sizes[dim] = size;
          changesStrides |= dim > 0;
        }
    if (!changesStrides || !isDense(tensor))
      continue;
    SmallVector<ReassociationIndices> all{
        llvm::to_vector<2>(llvm::seq(type.getRank()))};
    Value flat = tensor::CollapseShapeOp::create(builder, loc, tensor, all);
    // Without the slice, the two reshapes could fold to nothing.
    AffineBuilder math(builder, loc);
    AffineExpr count = builder.getAffineConstantExpr(1);
    for (OpFoldResult size : sizes)
      count = count * math.getExpr(size);
    flat = tensor::ExtractSliceOp::create(
        builder, loc, flat, OpFoldResult(builder.getIndexAttr(0)),
        math.build(count), OpFoldResult(builder.getIndexAttr(1)));
    uses[next]->set(
        tensor::ExpandShapeOp::create(builder, loc, type, flat, all, sizes));
  }
  for (auto [alignment, size] : llvm::zip_equal(alignments, rounded))
    cutOperands(root, alignment.loop, size.second);
}
