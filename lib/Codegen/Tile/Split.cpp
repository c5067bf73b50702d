// A split reduction is two kernels. The first has a workgroup for each part of
// each tile, and writes what it has folded to a workspace. The second takes the
// root's place: it folds the parts into the init in a fixed order, and so gets
// the epilogue.
//
//   %r = matmul %a, %b outs(%c)
//   =>  %w = kernel { forall (%part, %i, %j) { matmul over that part of K } }
//       %r = kernel { reduce %w along the parts outs(%c) }

#include "Analysis/Attention.h"
#include "Analysis/Reduction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Plan/Problem.h"
#include "Codegen/Tile/Tiling.h"
#include "Support/AffineBuilder.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
class Splitter {
public:
  Splitter(RewriterBase &rewriter, linalg::LinalgOp root)
      : rewriter(rewriter), root(root), loc(root.getLoc()), math(rewriter, loc),
        plan(PlanFields::of(pcf_gpu::getPlan(root))),
        parts(plan.split.value_or(1)), bounds(getLoopBounds(root)),
        loops(getResultLoops(root)),
        reduction(Reduction::match(root).value_or(Reduction())),
        isAttention(Attention::match(root)),
        tiled(dyn_cast<scf::ForallOp>(root->getParentOp())) {}

  LogicalResult run();

private:
  SmallVector<OpFoldResult> buildLoopSizes(linalg::LinalgOp op);
  Range buildRange(OpFoldResult size, AffineExpr id, AffineExpr step,
                   bool mayBeEmpty);
  linalg::LinalgOp cloneWithInputs(ValueRange ids);
  scf::ForallOp buildLoop();
  Slice getPlace(OpFoldResult part, ValueRange ids, ArrayRef<Range> ranges);
  LogicalResult buildPart(scf::ForallOp forall);
  void buildJoin(ValueRange workspaces);
  /// Such a result is the same along the last loop, so a workspace has it once.
  bool isRepeated(size_t result) const {
    return isAttention && result != Attention::Sum;
  }

  RewriterBase &rewriter;
  linalg::LinalgOp root;
  Location loc;
  AffineBuilder math;
  PlanFields plan;
  int64_t parts;
  SmallVector<int64_t> bounds;
  SmallVector<unsigned> loops;
  Reduction reduction;
  bool isAttention;
  /// The caller's loop around the root, if there is one.
  scf::ForallOp tiled;
};
} // namespace

SmallVector<OpFoldResult> Splitter::buildLoopSizes(linalg::LinalgOp op) {
  return llvm::map_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
    return buildLoopExtent(rewriter, loc, op, loop);
  });
}

/// Piece `id` of a loop that is cut into `step`s.
Range Splitter::buildRange(OpFoldResult size, AffineExpr id, AffineExpr step,
                           bool mayBeEmpty) {
  AffineExpr whole = math.getExpr(size), a, b;
  bindSymbols(rewriter.getContext(), a, b);
  auto both = AffineMap::get(0, 2, {a, b}, rewriter.getContext());
  Range range{math.build(id * step), math.build(step)};
  if (mayBeEmpty || whole % step != 0)
    range.size = affine::makeComposedFoldedAffineMin(
        rewriter, loc, both, {range.size, math.build(whole - id * step)});
  if (mayBeEmpty)
    range.size = affine::makeComposedFoldedAffineMax(
        rewriter, loc, both, {range.size, rewriter.getIndexAttr(0)});
  return range;
}

/// A copy of the root, and of what the caller's loop computes for it.
linalg::LinalgOp Splitter::cloneWithInputs(ValueRange ids) {
  IRMapping mapping;
  if (tiled) {
    mapping.map(tiled.getInductionVars(), ids);
    for (Operation &op :
         llvm::make_range(tiled.getBody()->begin(), root->getIterator()))
      rewriter.clone(op, mapping);
  }
  return cast<linalg::LinalgOp>(rewriter.clone(*root, mapping));
}

/// A workspace has the parts first. Then come the root's results, or the
/// caller's iterations and the largest tile.
scf::ForallOp Splitter::buildLoop() {
  rewriter.setInsertionPoint(tiled ? tiled : root.getOperation());
  SmallVector<OpFoldResult> counts{rewriter.getIndexAttr(parts)},
      shape = counts;
  if (tiled) {
    counts.append(tiled.getMixedUpperBound());
    shape = counts;
    for (unsigned loop : loops)
      shape.push_back(rewriter.getIndexAttr(bounds[loop]));
  } else {
    SmallVector<OpFoldResult> sizes = buildLoopSizes(root);
    for (unsigned loop : loops) {
      shape.push_back(sizes[loop]);
      counts.push_back(
          math.build(math.getExpr(sizes[loop]).ceilDiv(plan.tile[loop])));
    }
  }
  auto workspaces =
      llvm::map_to_vector(root->getResults(), [&](OpResult result) {
        if (isRepeated(result.getResultNumber()))
          shape.back() = rewriter.getIndexAttr(1);
        return Value(tensor::EmptyOp::create(rewriter, loc, shape,
                                             getElementTypeOrSelf(result)));
      });
  return scf::ForallOp::create(rewriter, loc, counts, workspaces, std::nullopt);
}

Slice Splitter::getPlace(OpFoldResult part, ValueRange ids,
                         ArrayRef<Range> ranges) {
  SmallVector<OpFoldResult> offsets{part};
  if (tiled)
    llvm::append_range(offsets, ids);
  SmallVector<OpFoldResult> sizes(offsets.size(), rewriter.getIndexAttr(1));
  for (unsigned loop : loops) {
    offsets.push_back(ranges[loop].offset);
    sizes.push_back(ranges[loop].size);
  }
  return Slice::dense(rewriter.getContext(), offsets, sizes);
}

static SmallVector<Range> getWholeRanges(Builder &builder,
                                         ArrayRef<OpFoldResult> sizes) {
  return llvm::map_to_vector(sizes, [&](OpFoldResult size) {
    return Range{builder.getIndexAttr(0), size};
  });
}

LogicalResult Splitter::buildPart(scf::ForallOp forall) {
  rewriter.setInsertionPointToStart(forall.getBody());
  SmallVector<Value> all = forall.getInductionVars();
  ValueRange ids = ValueRange(all).drop_front();
  linalg::LinalgOp whole = cloneWithInputs(ids);
  SmallVector<Range> ranges = getWholeRanges(rewriter, buildLoopSizes(whole));
  if (!tiled)
    for (auto [loop, id] : llvm::zip_equal(loops, ids))
      ranges[loop] = buildRange(ranges[loop].size, math.getExpr(id),
                                rewriter.getAffineConstantExpr(plan.tile[loop]),
                                /*mayBeEmpty=*/false);
  // Parts are whole steps, which keeps their loads aligned.
  unsigned cut = getSplitLoop(root, bounds, plan.tile);
  AffineExpr depth = math.getExpr(ranges[cut].size);
  AffineExpr chunk = depth.ceilDiv(plan.tile[cut] * parts) * plan.tile[cut];
  auto last = dyn_cast<AffineConstantExpr>(depth - chunk * (parts - 1));
  ranges[cut] = buildRange(ranges[cut].size, math.getExpr(all.front()), chunk,
                           /*mayBeEmpty=*/!last || last.getValue() <= 0);

  auto [offsets, sizes, strides] = getOffsetsSizesAndStrides(ranges);
  FailureOr<TilingResult> piece =
      cast<TilingInterface>(*whole).getTiledImplementation(rewriter, offsets,
                                                           sizes);
  rewriter.eraseOp(whole);
  if (failed(piece))
    return root.emitError(
        "upstream's tiling does not take this op; write it as linalg.generic");
  auto part = cast<linalg::LinalgOp>(piece->tiledOps.front());
  PlanFields unsplit = plan;
  unsplit.split.reset();
  pcf_gpu::setPlan(part, unsplit.toAttr(rewriter.getContext()));
  part->setDiscardableAttr(pcf_gpu::kPartOfAttr,
                           rewriter.getI64IntegerAttr(parts));

  Slice place = getPlace(all.front(), ids, ranges);
  tileInnerOps(rewriter, part);
  for (auto [index, init, workspace] :
       llvm::enumerate(part.getDpsInitsMutable(), forall.getRegionOutArgs())) {
    Value result = part.getTiedOpResult(&init);
    // Attention starts from nothing as it is.
    if (!isAttention) {
      rewriter.setInsertionPoint(part);
      Value neutral = arith::ConstantOp::create(rewriter, loc,
                                                reduction.folds[index].neutral);
      Value empty = tensor::EmptyOp::create(
          rewriter, loc, ArrayRef(place.sizes).take_back(loops.size()),
          neutral.getType());
      init.set(
          linalg::FillOp::create(rewriter, loc, neutral, empty).getResult(0));
      result.setType(empty.getType());
    }
    if (isRepeated(index)) {
      place.offsets.back() = rewriter.getIndexAttr(0);
      place.sizes.back() = rewriter.getIndexAttr(1);
      rewriter.setInsertionPointAfter(part);
      result = tensor::ExtractSliceOp::create(
          rewriter, loc, result,
          SmallVector<OpFoldResult>(loops.size(), place.offsets.back()),
          ArrayRef(place.sizes).drop_front(),
          ArrayRef(place.strides).drop_front());
    }
    rewriter.setInsertionPointToEnd(forall.getTerminator().getBody());
    tensor::ParallelInsertSliceOp::create(rewriter, loc, result, workspace,
                                          place.offsets, place.sizes,
                                          place.strides);
  }
  return success();
}

void Splitter::buildJoin(ValueRange workspaces) {
  rewriter.setInsertionPoint(root);
  auto inputs = llvm::to_vector(workspaces);
  if (tiled) {
    Slice place = getPlace(rewriter.getIndexAttr(0), tiled.getInductionVars(),
                           getWholeRanges(rewriter, buildLoopSizes(root)));
    place.sizes.front() = rewriter.getIndexAttr(parts);
    SmallVector<int64_t> shape = decomposeMixedValues(place.sizes).first;
    shape.erase(shape.begin() + 1, shape.begin() + 1 + tiled.getRank());
    for (Value &input : inputs)
      input = tensor::ExtractSliceOp::create(
          rewriter, loc,
          RankedTensorType::get(shape, getElementTypeOrSelf(input)), input,
          place.offsets, place.sizes, place.strides);
  }
  AffineMap all = rewriter.getMultiDimIdentityMap(loops.size() + 1);
  SmallVector<AffineMap> maps(inputs.size(), all);
  for (auto [index, input] : llvm::enumerate(inputs))
    if (isRepeated(index)) {
      auto groups = listSingles(std::ssize(loops));
      groups.back().push_back(std::ssize(loops));
      input = tensor::CollapseShapeOp::create(rewriter, loc, input, groups);
      maps[index] = all.getMajorSubMap(loops.size());
    }
  maps.append(inputs.size(), all.dropResult(0));
  SmallVector<utils::IteratorType> kinds(all.getNumDims(),
                                         utils::IteratorType::parallel);
  kinds.front() = utils::IteratorType::reduction;
  auto join = linalg::GenericOp::create(
      rewriter, loc, root->getResultTypes(), inputs, root.getDpsInits(), maps,
      kinds, [&](OpBuilder &body, Location, ValueRange elements) {
        SmallVector<Value> sums;
        if (isAttention)
          sums = mergeAttention(body, loc, elements.drop_front(inputs.size()),
                                elements);
        for (auto [index, fold] : llvm::enumerate(reduction.folds))
          sums.push_back(fold.build(body, loc, elements[inputs.size() + index],
                                    elements[index]));
        linalg::YieldOp::create(body, loc, sums);
      });
  join->setDiscardableAttr(pcf_gpu::kJoinsAttr,
                           rewriter.getI64IntegerAttr(parts));
  pcf_gpu::setPlan(
      join,
      PlanFields{.workgroups = plan.workgroups,
                 .reason = rewriter.getStringAttr(
                     "it joins the " + Twine(parts) +
                     " parts of a split reduction, and applies the epilogue")}
          .toAttr(rewriter.getContext()));
  rewriter.replaceOp(root, join);
}

LogicalResult Splitter::run() {
  if (!plan.isWhole() || !plan.tile || plan.tile.size() != root.getNumLoops() ||
      (reduction.folds.empty() && !isAttention))
    return root.emitError(
        "cannot split a root without a whole plan; run --pcf-plan first");
  OpBuilder::InsertionGuard guard(rewriter);
  scf::ForallOp forall = buildLoop();
  if (failed(buildPart(forall)))
    return failure();
  buildJoin(forall.getResults());
  auto kernel = forall->getParentOfType<pcf_gpu::KernelOp>();
  extractKernel(rewriter, forall);
  // What was fused and why is told with the root.
  auto first = cast<pcf_gpu::KernelOp>(kernel->getPrevNode());
  first.setReasonsAttr(kernel.getReasonsAttr());
  kernel.removeReasonsAttr();
  if (kernel.getWhen()) {
    first.getWhenMutable().assign(kernel.getWhen());
    first.setVariant(kernel.getVariant());
  }
  return success();
}

LogicalResult pcf::splitReduction(RewriterBase &rewriter,
                                  linalg::LinalgOp root) {
  return Splitter(rewriter, root).run();
}
