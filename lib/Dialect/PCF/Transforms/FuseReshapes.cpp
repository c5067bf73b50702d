// Each write is cut into the pieces that are still slices after the reshape:
//
//   %t = pcf.loop execute(%ref) { write %v into %ref[%i, 0] [1, 8] }
//   %y = tensor.collapse_shape %t : 4x8 into 32
//   =>  %y = pcf.loop execute(%ref) { write %v into %ref[8 %i] [8] }

#include "Dialect/PCF/Transforms/FuseViews.h"

#include "Support/AffineBuilder.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

bool pcf::isReshape(Operation *op) {
  if (auto cast = dyn_cast_if_present<tensor::CastOp>(op))
    return cast.getSource().getType().hasRank() && cast.getType().hasRank();
  return isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op);
}

namespace {
/// Dimensions before and after the reshape that hold the same elements. Unit
/// dimensions that merely come or go are in no group.
struct Group {
  SmallVector<int64_t> from, to;
};

class Reshaper {
public:
  Reshaper(RewriterBase &rewriter, Operation *reshape);

  void rewrite(WriteSliceOp write, Value ref);

  SmallVector<OpFoldResult> toSizes;

private:
  SmallVector<int64_t> getPieceShape(WriteSliceOp write,
                                     ArrayRef<int64_t> whole);
  Slice place(const Slice &piece);
  template <typename T>
  SmallVector<T> moveSizes(ArrayRef<T> sizes, T one);
  void rewriteVector(WriteSliceOp write, Value ref);
  void rewriteTensor(WriteSliceOp write, Value ref);

  RewriterBase &rewriter;
  Location loc;
  SmallVector<OpFoldResult> fromSizes;
  SmallVector<Group> groups;
};
} // namespace

Reshaper::Reshaper(RewriterBase &rewriter, Operation *reshape)
    : toSizes(buildSizes(rewriter, reshape->getLoc(), reshape->getResult(0))),
      rewriter(rewriter), loc(reshape->getLoc()),
      fromSizes(buildSizes(rewriter, loc, reshape->getOperand(0))) {
  auto withoutUnits = [](ArrayRef<int64_t> dims, ArrayRef<OpFoldResult> sizes) {
    auto kept = llvm::filter_to_vector(
        dims, [&](int64_t dim) { return !isOneInteger(sizes[dim]); });
    return kept.empty() ? SmallVector<int64_t>{dims.back()} : kept;
  };
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape)) {
    for (const ReassociationIndices &dims : expand.getReassociationIndices())
      groups.push_back({{std::ssize(groups)}, withoutUnits(dims, toSizes)});
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(reshape)) {
    for (const ReassociationIndices &dims : collapse.getReassociationIndices())
      groups.push_back({withoutUnits(dims, fromSizes), {std::ssize(groups)}});
  } else {
    for (int64_t dim : llvm::seq(std::ssize(toSizes)))
      groups.push_back({{dim}, {dim}});
  }
}

/// The largest pieces of a write that stay slices; `whole` is the write's own.
SmallVector<int64_t> Reshaper::getPieceShape(WriteSliceOp write,
                                             ArrayRef<int64_t> whole) {
  SmallVector<int64_t> shape(whole.size(), 1);
  Slice slice = Slice::of(write);
  IndexProver prover(rewriter.getContext());
  for (const Group &group : groups) {
    int64_t dim = group.from.back();
    std::optional<int64_t> row = getConstantIntValue(toSizes[group.to.back()]);
    if (group.to.size() == 1) {
      shape[dim] = whole[dim];
    } else if (row && ShapedType::isStatic(whole[dim]) &&
               isOneInteger(slice.strides[dim])) {
      // An aligned piece cannot cross the end of a row.
      int64_t alignment = prover.simplify(prover.expand(slice.offsets[dim]))
                              .getLargestKnownDivisor();
      shape[dim] = std::gcd(std::gcd(*row, whole[dim]), alignment);
    }
  }
  return shape;
}

template <typename T>
SmallVector<T> Reshaper::moveSizes(ArrayRef<T> sizes, T one) {
  SmallVector<T> moved(toSizes.size(), one);
  for (const Group &group : groups)
    moved[group.to.back()] = sizes[group.from.back()];
  return moved;
}

Slice Reshaper::place(const Slice &piece) {
  OpFoldResult one = rewriter.getIndexAttr(1);
  Slice placed{
      SmallVector<OpFoldResult>(toSizes.size(), rewriter.getIndexAttr(0)),
      moveSizes<OpFoldResult>(piece.sizes, one),
      moveSizes<OpFoldResult>(piece.strides, one)};
  AffineBuilder math(rewriter, loc);
  for (const Group &group : groups) {
    AffineExpr index = rewriter.getAffineConstantExpr(0);
    for (int64_t dim : group.from) {
      index = index * math.getExpr(fromSizes[dim]);
      index = index + math.getExpr(piece.offsets[dim]);
    }
    for (int64_t dim : llvm::reverse(ArrayRef(group.to).drop_front())) {
      AffineExpr size =
          math.getExpr(isZeroInteger(toSizes[dim]) ? one : toSizes[dim]);
      placed.offsets[dim] = math.build(index % size);
      index = index.floorDiv(size);
    }
    placed.offsets[group.to.front()] = math.build(index);
  }

  // A dimension that is joined to another has a size of 0 or 1. If it is 0,
  // nothing may be written.
  for (auto [dim, size] : llvm::enumerate(piece.sizes)) {
    bool moved = llvm::any_of(groups, [dim = dim](const Group &group) {
      return std::cmp_equal(group.from.back(), dim);
    });
    if (!moved && !placed.sizes.empty()) {
      AffineExpr outer = math.getExpr(placed.sizes.front());
      placed.sizes.front() = math.build(outer * math.getExpr(size));
    }
  }
  return placed;
}

void Reshaper::rewriteVector(WriteSliceOp write, Value ref) {
  auto type = cast<VectorType>(write.getValue().getType());
  SmallVector<int64_t> shape = getPieceShape(write, type.getShape());
  auto placedType =
      VectorType::get(moveSizes<int64_t>(shape, 1), type.getElementType());
  if (type.getRank() == 0) {
    Value value = vector::ShapeCastOp::create(rewriter, loc, placedType,
                                              write.getValue());
    WriteSliceOp::create(rewriter, loc, value, ref, place({}));
    return;
  }
  AffineExpr d0 = rewriter.getAffineDimExpr(0);
  for (SmallVector<int64_t> start :
       StaticTileOffsetRange(type.getShape(), shape)) {
    Slice piece = Slice::of(write);
    AffineBuilder math(rewriter, loc);
    for (auto [offset, size, stride, first, length, whole] :
         llvm::zip_equal(piece.offsets, piece.sizes, piece.strides, start,
                         shape, type.getShape())) {
      if (length == whole)
        continue;
      AffineExpr base = math.getExpr(offset);
      offset = math.build(base + math.getExpr(stride) * first);
      auto bounded = [&](AffineExpr expr, int64_t bound) {
        return AffineMap::get(1, 0,
                              {expr, rewriter.getAffineConstantExpr(bound)},
                              rewriter.getContext());
      };
      size = affine::makeComposedFoldedAffineMin(
          rewriter, loc, bounded(d0 - first, length), {size});
      size = affine::makeComposedFoldedAffineMax(rewriter, loc, bounded(d0, 0),
                                                 {size});
    }
    if (llvm::any_of(piece.sizes, isZeroInteger))
      continue;
    Value value = rewriter.createOrFold<vector::ExtractStridedSliceOp>(
        loc, write.getValue(), start, shape,
        SmallVector<int64_t>(shape.size(), 1));
    value = rewriter.createOrFold<vector::ShapeCastOp>(loc, placedType, value);
    WriteSliceOp::create(rewriter, loc, value, ref, place(piece));
  }
}

void Reshaper::rewriteTensor(WriteSliceOp write, Value ref) {
  Slice piece = Slice::of(write);
  SmallVector<int64_t> whole = decomposeMixedValues(piece.sizes).first;
  SmallVector<int64_t> shape = getPieceShape(write, whole);
  auto asValue = [&](OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(rewriter, loc, index);
  };

  OpFoldResult zero = rewriter.getIndexAttr(0);
  SmallVector<OpFoldResult> start(shape.size(), zero);
  AffineBuilder math(rewriter, loc);
  for (size_t dim : llvm::seq(shape.size())) {
    if (shape[dim] == whole[dim])
      continue;
    OpFoldResult step = rewriter.getIndexAttr(shape[dim]);
    Value lower = asValue(zero), upper = asValue(piece.sizes[dim]);
    auto loop = scf::ForOp::create(rewriter, loc, lower, upper, asValue(step));
    rewriter.setInsertionPointToStart(loop.getBody());
    start[dim] = loop.getInductionVar();
    AffineExpr base = math.getExpr(piece.offsets[dim]);
    AffineExpr index = math.getExpr(start[dim]);
    piece.offsets[dim] =
        math.build(base + index * math.getExpr(piece.strides[dim]));
    piece.sizes[dim] = step;
  }

  // Drop the unit dimensions of the old shape, then add those of the new one.
  Slice part = Slice::dense(rewriter.getContext(), start, piece.sizes);
  Slice placed = place(piece);
  Type elementType = getElementTypeOrSelf(write.getValue());
  auto keptShape = llvm::map_to_vector(
      groups, [&](const Group &group) { return shape[group.from.back()]; });
  Value value = tensor::ExtractSliceOp::create(
      rewriter, loc, RankedTensorType::get(keptShape, elementType),
      write.getValue(), part.offsets, part.sizes, part.strides);
  if (keptShape.size() != placed.sizes.size()) {
    auto type =
        RankedTensorType::get(moveSizes<int64_t>(shape, 1), elementType);
    SmallVector<ReassociationIndices> added(groups.size());
    for (int64_t dim = 0, index = 0; !groups.empty() && dim < type.getRank();
         ++dim) {
      added[index].push_back(dim);
      if (dim == groups[index].to.back() && index + 1 < std::ssize(groups))
        ++index;
    }
    value = tensor::ExpandShapeOp::create(rewriter, loc, type, value, added,
                                          placed.sizes);
  }
  WriteSliceOp::create(rewriter, loc, value, ref, placed);
}

void Reshaper::rewrite(WriteSliceOp write, Value ref) {
  rewriter.setInsertionPointAfter(write);
  if (isa<VectorType>(write.getValue().getType()))
    rewriteVector(write, ref);
  else
    rewriteTensor(write, ref);
}

FailureOr<ParallelOpInterface> pcf::fuseReshape(RewriterBase &rewriter,
                                                ParallelOpInterface producer,
                                                Operation *reshape) {
  FailureOr<SmallVector<WriteSliceOp>> writes =
      prepareToMirror(rewriter, producer, reshape);
  if (failed(writes))
    return failure();
  Type type = reshape->getResult(0).getType();
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(producer);
  Reshaper reshaper(rewriter, reshape);
  ParallelOpInterface result = appendResults(
      rewriter, producer,
      getUntiedResult(rewriter, reshape->getLoc(), type, reshaper.toSizes));
  for (WriteSliceOp write : *writes) {
    if (cast<ShapedType>(type).getRank() == 0) {
      // A write of rank zero has no size to mask with.
      rewriter.setInsertionPointAfter(write);
      AffineBuilder math(rewriter, write.getLoc());
      AffineExpr count = rewriter.getAffineConstantExpr(1);
      for (OpFoldResult size : write.getMixedSizes())
        count = count * math.getExpr(size);
      Value zero = math.buildValue(count * 0),
            elements = math.buildValue(count);
      Value any = arith::CmpIOp::create(
          rewriter, write.getLoc(), arith::CmpIPredicate::ne, elements, zero);
      auto branch = scf::IfOp::create(rewriter, write.getLoc(), any);
      rewriter.moveOpBefore(write, branch.thenYield());
    }
    reshaper.rewrite(write, result.getRefs().back());
  }
  rewriter.replaceOp(reshape, result->getResults().back());
  // The new sizes were built from those of the op's own result.
  resolveSizes(rewriter, result->getParentOp());
  return result;
}
