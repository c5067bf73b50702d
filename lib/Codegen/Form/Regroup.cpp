#include "Codegen/Form/Regroup.h"

#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;
using Groups = SmallVector<ReassociationIndices>;

namespace {
/// An operand of the new op.
struct Reshaped {
  SmallVector<AffineExpr> indices;
  /// Which dimensions of the finer shape make each one of the coarser.
  Groups groups;
  /// If it is the new shape that is finer.
  SmallVector<OpFoldResult> sizes;
};

struct Regrouped {
  SmallVector<utils::IteratorType> iterators;
  SmallVector<Reshaped> operands;
};
} // namespace

static RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

Value pcf::shortenReshapes(OpBuilder &builder, Operation *reshape) {
  Value result = reshape->getResult(0), source = reshape->getOperand(0);
  RankedTensorType type = getTensorType(result);
  if (SmallVector<OpFoldResult> same;
      !source.getDefiningOp<arith::ConstantOp>() &&
      succeeded(reshape->fold(same)) && !same.empty() &&
      isa<Value>(same.front()))
    return cast<Value>(same.front());
  while (isReshape(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (source == reshape->getOperand(0) || !type.hasStaticShape() ||
      !getTensorType(source).hasStaticShape())
    return result;
  if (source.getType() == type)
    return source;
  std::optional<Groups> groups =
      getReassociationIndicesForReshape(getTensorType(source), type);
  if (!groups)
    return result;
  builder.setInsertionPoint(reshape);
  if (type.getRank() < getTensorType(source).getRank())
    return tensor::CollapseShapeOp::create(builder, result.getLoc(), type,
                                           source, *groups);
  return tensor::ExpandShapeOp::create(builder, result.getLoc(), type, source,
                                       *groups);
}

static Value finish(RewriterBase &rewriter, Operation *reshape) {
  OpBuilder::InsertionGuard guard(rewriter);
  Value shorter = shortenReshapes(rewriter, reshape);
  if (shorter != reshape->getResult(0))
    rewriter.eraseOp(reshape);
  return shorter;
}

static Value collapse(RewriterBase &rewriter, Value tensor,
                      const Groups &groups) {
  return std::ssize(groups) == getTensorType(tensor).getRank()
             ? tensor
             : finish(rewriter, tensor::CollapseShapeOp::create(
                                    rewriter, tensor.getLoc(), tensor, groups));
}

static Value expand(RewriterBase &rewriter, Value tensor, const Groups &groups,
                    ArrayRef<int64_t> shape, ArrayRef<OpFoldResult> sizes) {
  return groups.size() == shape.size()
             ? tensor
             : finish(rewriter, tensor::ExpandShapeOp::create(
                                    rewriter, tensor.getLoc(),
                                    getTensorType(tensor).clone(shape), tensor,
                                    groups, sizes));
}

/// Cuts each loop into as many as it has `parts`.
static Regrouped cutLoops(RewriterBase &rewriter, linalg::LinalgOp op,
                          ArrayRef<SmallVector<OpFoldResult>> parts) {
  Regrouped cut;
  SmallVector<size_t> firsts;
  for (auto [kind, sizes] :
       llvm::zip_equal(op.getIteratorTypesArray(), parts)) {
    firsts.push_back(cut.iterators.size());
    cut.iterators.append(std::max<size_t>(sizes.size(), 1), kind);
  }
  for (OpOperand &operand : op->getOpOperands()) {
    Reshaped &reshaped = cut.operands.emplace_back();
    for (auto [dim, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      SmallVector<OpFoldResult> sizes =
          loop ? parts[loop.getPosition()] : SmallVector<OpFoldResult>();
      if (sizes.size() < 2)
        sizes = {tensor::getMixedSize(rewriter, op.getLoc(), operand.get(),
                                      static_cast<int64_t>(dim))};
      ReassociationIndices &group = reshaped.groups.emplace_back();
      for (size_t part : llvm::seq(sizes.size())) {
        group.push_back(std::ssize(reshaped.indices));
        reshaped.indices.push_back(
            loop ? rewriter.getAffineDimExpr(firsts[loop.getPosition()] + part)
                 : expr);
      }
      reshaped.sizes.append(sizes);
    }
  }
  return cut;
}

/// Makes one loop of each group. An operand must have all of a group in its
/// order, or none of it, but for loops of one iteration.
static std::optional<Regrouped> joinLoops(linalg::LinalgOp op,
                                          const Groups &loops) {
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  auto isLong = [&](int64_t loop) { return ranges[loop] != 1; };
  auto findGroup = [&](AffineExpr expr) -> const ReassociationIndices * {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    return loop ? llvm::find_if(loops,
                                [&](ArrayRef<int64_t> group) {
                                  return llvm::is_contained(group,
                                                            loop.getPosition());
                                })
                : nullptr;
  };
  Regrouped joined{SmallVector<utils::IteratorType>(
      loops.size(), utils::IteratorType::parallel)};
  for (OpOperand &operand : op->getOpOperands()) {
    Reshaped &reshaped = joined.operands.emplace_back();
    ArrayRef<AffineExpr> indices =
        op.getMatchingIndexingMap(&operand).getResults();
    for (int64_t dim = 0; dim < std::ssize(indices);) {
      const ReassociationIndices *group = findGroup(indices[dim]);
      SmallVector<int64_t> present;
      reshaped.groups.emplace_back();
      for (; dim < std::ssize(indices) && findGroup(indices[dim]) == group;
           ++dim) {
        reshaped.groups.back().push_back(dim);
        if (group && isLong(cast<AffineDimExpr>(indices[dim]).getPosition()))
          present.push_back(cast<AffineDimExpr>(indices[dim]).getPosition());
      }
      AffineExpr index =
          group ? getAffineDimExpr(group - loops.begin(), op.getContext())
                : nullptr;
      if (!group ||
          !llvm::equal(present, llvm::make_filter_range(*group, isLong)) ||
          llvm::is_contained(reshaped.indices, index)) {
        if (!present.empty() || op.isDpsInit(&operand))
          return std::nullopt;
        index = getAffineConstantExpr(0, op.getContext());
      }
      reshaped.indices.push_back(index);
    }
  }
  return joined;
}

/// Whether the sizes of all dimensions are static or dynamic as those of their
/// loops, and a constant index is of a unit dimension.
static bool hasPlainOperands(linalg::LinalgOp op) {
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    return map.isProjectedPermutation(
               /*allowZeroInResults=*/op.isDpsInput(&operand)) &&
           llvm::equal(map.getResults(), op.getShape(&operand),
                       [&](AffineExpr expr, int64_t size) {
                         auto loop = dyn_cast<AffineDimExpr>(expr);
                         return size == (loop ? ranges[loop.getPosition()] : 1);
                       });
  });
}

FailureOr<linalg::LinalgOp>
pcf::regroup(RewriterBase &rewriter, OpOperand &operand, Operation *reshape) {
  auto op = cast<linalg::LinalgOp>(operand.getOwner());
  AffineMap map = op.getMatchingIndexingMap(&operand);
  Groups dims =
      isa<tensor::ExpandShapeOp>(reshape)
          ? cast<tensor::ExpandShapeOp>(reshape).getReassociationIndices()
          : cast<tensor::CollapseShapeOp>(reshape).getReassociationIndices();
  Value fine = isa<tensor::ExpandShapeOp>(reshape) ? reshape->getResult(0)
                                                   : reshape->getOperand(0);
  bool cuts = std::ssize(dims) == map.getNumResults();
  // Without products of dynamic sizes, the provers can follow.
  bool hasOpenProducts = llvm::any_of(dims, [&](ArrayRef<int64_t> group) {
    return llvm::count_if(group, [&](int64_t dim) {
             return getTensorType(fine).isDynamicDim(dim);
           }) > 1;
  });
  if (dims.empty() || hasOpenProducts || op.hasIndexSemantics() ||
      !hasPlainOperands(op) || !map.isProjectedPermutation() ||
      (!cuts && (!map.isPermutation() || op.getNumReductionLoops())))
    return failure();

  // The sizes of a later reshape may not be at hand yet.
  if (cuts && !reshape->isBeforeInBlock(op) &&
      !getTensorType(fine).hasStaticShape())
    return failure();
  rewriter.setInsertionPoint(op);
  std::optional<Regrouped> regrouped;
  if (cuts) {
    SmallVector<OpFoldResult> sizes = buildSizes(rewriter, op.getLoc(), fine);
    SmallVector<SmallVector<OpFoldResult>> parts(op.getNumLoops());
    for (auto [dim, group] : llvm::enumerate(dims))
      for (int64_t part : group)
        parts[map.getDimPosition(dim)].push_back(
            getTensorType(fine).isDynamicDim(part)
                ? getValueOrCreateConstantIndexOp(rewriter, op.getLoc(),
                                                  sizes[part])
                : sizes[part]);
    regrouped = cutLoops(rewriter, op, parts);
  } else {
    for (ReassociationIndices &group : dims)
      for (int64_t &dim : group)
        dim = map.getDimPosition(dim);
    regrouped = joinLoops(op, dims);
  }
  if (!regrouped)
    return failure();

  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (auto [value, reshaped] :
       llvm::zip_equal(op->getOperands(), regrouped->operands)) {
    maps.push_back(AffineMap::get(regrouped->iterators.size(), 0,
                                  reshaped.indices, op.getContext()));
    if (!isa<TensorType>(value.getType()))
      operands.push_back(value);
    else
      operands.push_back(
          cuts ? expand(rewriter, value, reshaped.groups,
                        decomposeMixedValues(reshaped.sizes).first,
                        reshaped.sizes)
               : collapse(rewriter, value, reshaped.groups));
  }
  ValueRange inits = ValueRange(operands).take_back(op->getNumResults());
  auto generic =
      linalg::GenericOp::create(rewriter, op.getLoc(), inits.getTypes(),
                                ValueRange(operands).drop_back(inits.size()),
                                inits, maps, regrouped->iterators);
  generic.getRegion().takeBody(op->getRegion(0));

  SmallVector<Value> results;
  for (auto [result, init, reshaped] :
       llvm::zip_equal(generic.getResults(), op.getDpsInits(),
                       ArrayRef(regrouped->operands).take_back(inits.size())))
    results.push_back(
        cuts ? collapse(rewriter, result, reshaped.groups)
             : expand(rewriter, result, reshaped.groups,
                      getTensorType(init).getShape(),
                      tensor::getMixedSizes(rewriter, op.getLoc(), init)));
  rewriter.replaceOp(op, results);
  return cast<linalg::LinalgOp>(*generic);
}
