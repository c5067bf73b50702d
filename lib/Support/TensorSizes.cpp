#include "Support/TensorSizes.h"

#include "Support/AffineBuilder.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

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

llvm::SmallBitVector pcf::getDroppedDims(ArrayRef<OpFoldResult> sizes,
                                         ArrayRef<int64_t> shape) {
  llvm::SmallBitVector dropped(sizes.size());
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    if (isa<Attribute>(size) && isOneInteger(size) &&
        (shape.empty() || shape.front() != 1))
      dropped.set(dim);
    else
      shape = shape.drop_front();
  }
  return dropped;
}

static AffineExpr deriveConcatSize(tensor::ConcatOp op, int64_t dim,
                                   SizeTerms terms) {
  if (std::cmp_not_equal(op.getDim(), dim))
    return terms.size(op.getInputs().front(), dim);
  AffineExpr sum = getAffineConstantExpr(0, op.getContext());
  for (Value part : op.getInputs())
    sum = sum + terms.size(part, dim);
  return sum;
}

AffineExpr pcf::deriveSize(Value shaped, int64_t dim, SizeTerms terms) {
  auto type = cast<ShapedType>(shaped.getType());
  if (!type.isDynamicDim(dim))
    return getAffineConstantExpr(type.getDimSize(dim), type.getContext());
  if (Value source = isa<TensorType>(type) ? getShapeSource(shaped) : Value())
    return terms.size(source, dim);
  auto result = dyn_cast<OpResult>(shaped);
  if (!result)
    return {};
  unsigned dynamic = type.getDynamicDimIndex(dim),
           number = result.getResultNumber();
  return TypeSwitch<Operation *, AffineExpr>(result.getOwner())
      .Case<tensor::EmptyOp, tensor::SplatOp, memref::AllocOp,
            memref::AllocaOp>(
          [&](auto op) { return terms.index(op.getDynamicSizes()[dynamic]); })
      .Case([&](bufferization::AllocTensorOp op) {
        return op.getCopy() ? terms.size(op.getCopy(), dim)
                            : terms.index(op.getDynamicSizes()[dynamic]);
      })
      .Case([&](tensor::GenerateOp op) {
        return terms.index(op.getDynamicExtents()[dynamic]);
      })
      .Case([&](pcf_gpu::KernelOp op) {
        return terms.index(op.getResultSizes(number)[dynamic]);
      })
      .Case([&](ParallelOpInterface op) {
        OpOperand *init = op.getInit(number);
        return init ? terms.size(init->get(), dim)
                    : terms.index(op.getResultSizes(number)[dynamic]);
      })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
          [&](auto op) { return terms.index(op.getSizes()[dynamic]); })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
          [&](auto op) { return terms.index(op.getMixedOutputShape()[dim]); })
      .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>([&](auto op) {
        SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
        AffineExpr size = getAffineConstantExpr(1, op.getContext());
        for (int64_t part : groups[dim])
          size = size * terms.size(op.getSrc(), part);
        return size;
      })
      .Case([&](tensor::PadOp op) {
        AffineExpr low = terms.index(op.getMixedLowPad()[dim]);
        AffineExpr inner = terms.size(op.getSource(), dim);
        return low + inner + terms.index(op.getMixedHighPad()[dim]);
      })
      .Case(
          [&](tensor::ConcatOp op) { return deriveConcatSize(op, dim, terms); })
      .Case<bufferization::ToTensorOp, bufferization::ToBufferOp,
            memref::CastOp, memref::AssumeAlignmentOp,
            memref::MemorySpaceCastOp>([&](Operation *op) {
        Value source = op->getOperand(0);
        return cast<ShapedType>(source.getType()).hasRank()
                   ? terms.size(source, dim)
                   : AffineExpr();
      })
      .Default(AffineExpr());
}

/// Whether a size of `tensor` can be put in terms of other tensors.
static bool hasDerivedSizes(Value tensor) {
  return getShapeSource(tensor) ||
         tensor.getDefiningOp<ReifyRankedShapedTypeOpInterface>();
}

static OpFoldResult buildSize(OpBuilder &builder, Location loc, Value tensor,
                              int64_t dim) {
  AffineBuilder math(builder, loc);
  // An operand that is the size itself is taken as it is.
  DenseMap<AffineExpr, OpFoldResult> operands;
  auto getIndex = [&](OpFoldResult index) {
    AffineExpr expr = math.getExpr(index);
    operands.try_emplace(expr, index);
    return expr;
  };
  auto getSize = [&](Value source, int64_t position) {
    return getIndex(buildSize(builder, loc, source, position));
  };
  if (cast<ShapedType>(tensor.getType()).isDynamicDim(dim) &&
      !hasDerivedSizes(tensor))
    return builder.createOrFold<tensor::DimOp>(loc, tensor, dim);
  if (AffineExpr size = deriveSize(tensor, dim, {getIndex, getSize}))
    return operands.contains(size) ? operands[size] : math.build(size);
  // A host's own ops may know their sizes too.
  ReifiedRankedShapedTypeDims shapes;
  if (succeeded(reifyResultShapes(builder, tensor.getDefiningOp(), shapes)))
    return shapes[cast<OpResult>(tensor).getResultNumber()][dim];
  return builder.createOrFold<tensor::DimOp>(loc, tensor, dim);
}

SmallVector<OpFoldResult> pcf::buildSizes(OpBuilder &builder, Location loc,
                                          Value tensor) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  return llvm::map_to_vector(llvm::seq(rank), [&](int64_t dim) {
    return buildSize(builder, loc, tensor, dim);
  });
}

bool pcf::hasNoElements(Value shaped) {
  auto type = dyn_cast<ShapedType>(shaped.getType());
  return type && type.hasRank() && llvm::is_contained(type.getShape(), 0);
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
      if (type.isDynamicDim(*dim) && !hasDerivedSizes(source))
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
