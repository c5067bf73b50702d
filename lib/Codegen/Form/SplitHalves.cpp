// A gate and what it gates often come from one product. No lane holds an
// element of both halves, but it does of two products that are then merged:
//
//   %p = matmul %x, %w                %a = matmul %x, %w[:, :n]
//   %y = %p[:, :n] * %p[:, n:]   =>   %b = matmul %x, %w[:, n:]
//                                     %y = %a * %b

#include "Analysis/Contraction.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

using namespace mlir;
using namespace mlir::pcf;
using tensor::ExtractSliceOp;

namespace {
/// Static indices along one dimension.
struct Part {
  int64_t offset, size, stride;
  bool operator==(const Part &) const = default;
};

/// For each dimension or loop, its part, or nothing for all of it.
using Parts = SmallVector<std::optional<Part>>;
} // namespace

static std::optional<Parts> findParts(ExtractSliceOp slice) {
  IndexProver prover(slice.getContext());
  Parts parts;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getStaticOffsets(), slice.getMixedSizes(),
                       slice.getStaticStrides())) {
    auto position = static_cast<int64_t>(dim);
    if (offset == 0 && stride == 1 &&
        prover.isEqual(prover.expand(size),
                       prover.getSize(slice.getSource(), position)))
      parts.emplace_back();
    else if (offset >= 0 && stride > 0 && getConstantIntValue(size) > 0 &&
             !slice.getSourceType().isDynamicDim(dim))
      parts.push_back(Part{offset, slice.getStaticSizes()[dim], stride});
    else
      return std::nullopt;
    if (parts.back() && ShapedType::isDynamic(parts.back()->size))
      return std::nullopt;
  }
  return parts;
}

/// The same elements before `expand`, if they are evenly spaced there.
static std::optional<Parts> collapseParts(tensor::ExpandShapeOp expand,
                                          const Parts &parts) {
  Parts joined;
  for (const ReassociationIndices &group : expand.getReassociationIndices()) {
    std::optional<Part> &whole = joined.emplace_back();
    if (llvm::none_of(group,
                      [&](int64_t dim) { return parts[dim].has_value(); }))
      continue;
    whole = Part{0, 1, 1};
    int64_t step = 1;
    for (int64_t dim : llvm::reverse(group)) {
      int64_t size = expand.getType().getDimSize(dim);
      Part part = parts[dim].value_or(Part{0, size, 1});
      if (ShapedType::isDynamic(size) ||
          (part.size > 1 && whole->size > 1 &&
           part.stride * step != whole->size * whole->stride))
        return std::nullopt;
      if (part.size > 1 && whole->size == 1)
        whole->stride = part.stride * step;
      whole->offset += part.offset * step;
      whole->size *= part.size;
      step *= size;
    }
  }
  return joined;
}

static bool areApart(const Parts &first, const Parts &second) {
  return !llvm::equal(
      first, second, [](std::optional<Part> a, std::optional<Part> b) {
        auto getEnd = [](Part part) {
          return part.offset + part.size * part.stride;
        };
        if (!a || !b)
          return true;
        bool liesApart = getEnd(*a) <= b->offset || getEnd(*b) <= a->offset;
        bool interleaves =
            a->stride == b->stride && (a->offset - b->offset) % a->stride;
        return !liesApart && !interleaves;
      });
}

/// Whether some op combines the two elementwise.
static bool meet(Operation *first, Operation *second) {
  std::array<SetVector<Operation *>, 2> followers;
  for (auto [ops, start] :
       llvm::zip_equal(followers, std::array{first, second})) {
    constexpr size_t kMaxFollowers = 64;
    ops.insert(start);
    for (size_t next = 0; next < ops.size() && next < kMaxFollowers; ++next)
      for (Operation *user : ops[next]->getUsers())
        if (isElementwise(user) || isReshape(user))
          ops.insert(user);
  }
  return llvm::any_of(followers[0],
                      [&](Operation *op) { return followers[1].contains(op); });
}

static Value takeParts(OpBuilder &builder, Value tensor, const Parts &parts) {
  if (llvm::none_of(parts, std::mem_fn(&std::optional<Part>::has_value)))
    return tensor;
  Slice slice = Slice::dense(
      builder.getContext(),
      SmallVector<OpFoldResult>(parts.size(), builder.getIndexAttr(0)),
      tensor::getMixedSizes(builder, tensor.getLoc(), tensor));
  for (auto [part, offset, size, stride] :
       llvm::zip_equal(parts, slice.offsets, slice.sizes, slice.strides))
    if (part) {
      offset = builder.getIndexAttr(part->offset);
      size = builder.getIndexAttr(part->size);
      stride = builder.getIndexAttr(part->stride);
    }
  return ExtractSliceOp::create(builder, tensor.getLoc(), tensor, slice.offsets,
                                slice.sizes, slice.strides);
}

/// Computes just those parts of the result of the last op of `chain`, each of
/// which reads the one before.
static Value computeParts(OpBuilder &builder, ArrayRef<linalg::LinalgOp> chain,
                          const Parts &parts) {
  linalg::LinalgOp op = chain.back();
  Parts loops(op.getNumLoops());
  for (auto [dim, part] : llvm::enumerate(parts))
    loops[op.getIndexingMapsArray().back().getDimPosition(dim)] = part;
  DenseMap<AffineMap, Value> computed;
  auto operands =
      llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &operand) {
        AffineMap map = op.getMatchingIndexingMap(&operand);
        auto needed =
            llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
              auto loop = dyn_cast<AffineDimExpr>(expr);
              return loop ? loops[loop.getPosition()] : std::nullopt;
            });
        if (chain.size() == 1 ||
            operand.get().getDefiningOp() != chain.end()[-2])
          return takeParts(builder, operand.get(), needed);
        Value &known = computed[map];
        return known = known ? known
                             : computeParts(builder, chain.drop_back(), needed);
      });
  return clone(builder, op.getOperation(), operands.back().getType(), operands)
      ->getResult(0);
}

static void trySplit(RewriterBase &rewriter, linalg::LinalgOp product) {
  auto canCut = [](linalg::LinalgOp op) {
    return op->getNumResults() == 1 && !isMarkedRoot(op) &&
           !op.hasIndexSemantics() &&
           llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
             return map.isProjectedPermutation(/*allowZeroInResults=*/true);
           });
  };
  if (!canCut(product) || !Contraction::match(product))
    return;
  SmallVector<linalg::LinalgOp> chain{product};
  Operation *last = product;
  while (llvm::hasSingleElement(
             SetVector<Operation *>(llvm::from_range, last->getUsers())) &&
         isElementwise(*last->user_begin())) {
    auto next = cast<linalg::LinalgOp>(*last->user_begin());
    if (!canCut(next) || !llvm::all_of(last->getUses(), [&](OpOperand &use) {
          return next.getMatchingIndexingMap(&use).isPermutation() &&
                 next.getMatchingIndexingMap(&use) ==
                     next.getMatchingIndexingMap(&*last->use_begin());
        }))
      return;
    last = chain.emplace_back(next);
  }
  auto expand = last->hasOneUse()
                    ? dyn_cast<tensor::ExpandShapeOp>(*last->user_begin())
                    : nullptr;
  auto users = llvm::to_vector((expand ? expand : last)->getUsers());
  if (users.size() != 2 ||
      !llvm::all_of(users, llvm::IsaPred<ExtractSliceOp>) ||
      users[0]->getResultTypes() != users[1]->getResultTypes() ||
      !meet(users[0], users[1]))
    return;
  llvm::sort(users,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });

  SmallVector<Parts, 2> halves;
  for (Operation *user : users) {
    std::optional<Parts> parts = findParts(cast<ExtractSliceOp>(user));
    if (parts && expand)
      parts = collapseParts(expand, *parts);
    if (!parts)
      return;
    halves.push_back(*parts);
  }
  if (!areApart(halves[0], halves[1]))
    return;

  for (auto [user, parts] : llvm::zip_equal(users, halves)) {
    auto slice = cast<ExtractSliceOp>(user);
    Location loc = slice.getLoc();
    rewriter.setInsertionPoint(slice);
    Value half = computeParts(rewriter, chain, parts);
    if (expand) {
      SmallVector<OpFoldResult> sizes = slice.getMixedSizes();
      auto type = slice.getType().clone(slice.getStaticSizes());
      SmallVector<ReassociationIndices> groups =
          expand.getReassociationIndices();
      half =
          castTensor(rewriter, loc, half,
                     tensor::CollapseShapeOp::inferCollapsedType(type, groups));
      half = tensor::ExpandShapeOp::create(rewriter, loc, type, half, groups,
                                           sizes);
    }
    if (slice.getDroppedDims().any())
      half = tensor::dropGivenUnitDims(rewriter, loc, half,
                                       slice.getDroppedDims());
    rewriter.replaceOp(slice, castTensor(rewriter, loc, half, slice.getType()));
  }
}

void pcf::splitHalves(RewriterBase &rewriter, Block &block) {
  for (auto op : llvm::to_vector(block.getOps<linalg::LinalgOp>()))
    trySplit(rewriter, op);
}
