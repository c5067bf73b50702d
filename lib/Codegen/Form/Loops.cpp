#include "Codegen/Form/Loops.h"

#include "Support/AffineBuilder.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

/// Has the body scale its ids itself, and gives their counts. Upstream's
/// function for this builds invalid IR when only some bounds are dynamic.
static SmallVector<OpFoldResult> rescaleIds(RewriterBase &rewriter,
                                            LoopLikeOpInterface loop) {
  AffineBuilder math(rewriter, loop.getLoc());
  SmallVector<OpFoldResult> counts;
  for (auto [lower, upper, step, id] :
       llvm::zip_equal(*loop.getLoopLowerBounds(), *loop.getLoopUpperBounds(),
                       *loop.getLoopSteps(), *loop.getLoopInductionVars())) {
    AffineExpr first = math.getExpr(lower), stride = math.getExpr(step);
    rewriter.setInsertionPoint(loop);
    counts.push_back(math.build((math.getExpr(upper) - first).ceilDiv(stride)));
    rewriter.setInsertionPointToStart(id.getParentBlock());
    Value scaled = math.buildValue(first + math.getExpr(id) * stride);
    rewriter.replaceAllUsesExcept(id, scaled, scaled.getDefiningOp());
  }
  rewriter.setInsertionPoint(loop);
  return counts;
}

void pcf::normalizeLoop(RewriterBase &rewriter, scf::ForallOp forall) {
  if (forall.isNormalized())
    return;
  auto [staticCounts, dynamicCounts] =
      decomposeMixedValues(rescaleIds(rewriter, forall));
  forall.getDynamicLowerBoundMutable().clear();
  forall.getDynamicStepMutable().clear();
  forall.getDynamicUpperBoundMutable().assign(dynamicCounts);
  forall.setStaticLowerBound(SmallVector<int64_t>(staticCounts.size(), 0));
  forall.setStaticStep(SmallVector<int64_t>(staticCounts.size(), 1));
  forall.setStaticUpperBound(staticCounts);
}

void pcf::normalizeLoop(RewriterBase &rewriter, scf::ForOp loop) {
  if (!loop.getStep().getType().isIndex() || loop.getUnsignedCmp() ||
      (isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep())))
    return;
  Location loc = loop.getLoc();
  OpFoldResult count = rescaleIds(rewriter, loop).front();
  loop.setUpperBound(getValueOrCreateConstantIndexOp(rewriter, loc, count));
  loop.setLowerBound(arith::ConstantIndexOp::create(rewriter, loc, 0));
  loop.setStep(arith::ConstantIndexOp::create(rewriter, loc, 1));
}

bool TiledLoop::Output::isOwnPart(Value value) const {
  value = stripCasts(value);
  if (!insert)
    return value == carried;
  auto slice = value.getDefiningOp<tensor::ExtractSliceOp>();
  return slice && slice.getSource() == carried &&
         IndexProver(value.getContext())
             .isEqual(Slice::of(slice), Slice::of(insert));
}

bool TiledLoop::Output::readsOnlyOwnPart() const {
  return llvm::all_of(carried.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    return (user == insert && use.getOperandNumber() == 1) ||
           (isa<tensor::ExtractSliceOp>(user) && isOwnPart(user->getResult(0)));
  });
}

std::optional<TiledLoop> TiledLoop::match(Operation *op) {
  if (!isa_and_present<scf::ForOp, scf::ForallOp>(op) ||
      !isMemoryEffectFree(op) ||
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>))
    return std::nullopt;
  auto loop = cast<LoopLikeOpInterface>(op);
  TiledLoop tiled{op, *loop.getLoopInductionVars(), *loop.getLoopUpperBounds()};
  if (!areAllConstantIntValue(*loop.getLoopLowerBounds(), 0) ||
      !areAllConstantIntValue(*loop.getLoopSteps(), 1) ||
      !llvm::all_of(ValueRange(tiled.ids).getTypes(), llvm::IsaPred<IndexType>))
    return std::nullopt;
  for (auto [init, carried] :
       llvm::zip_equal(loop.getInits(), loop.getRegionIterArgs())) {
    Output &output = tiled.outputs.emplace_back(Output{init, carried});
    if (auto forall = dyn_cast<scf::ForallOp>(op)) {
      SmallVector<Operation *> inserts = forall.getCombiningOps(carried);
      if (inserts.size() != 1 ||
          !isa<tensor::ParallelInsertSliceOp>(inserts[0]))
        return std::nullopt;
      output.insert = cast<OffsetSizeAndStrideOpInterface>(inserts.front());
    } else {
      output.piece = loop.getTiedLoopYieldedValue(carried)->get();
      if (auto insert = output.piece.getDefiningOp<tensor::InsertSliceOp>();
          insert && insert.getDest() == carried && insert->hasOneUse())
        output.insert = insert;
    }
    if (output.insert)
      output.piece = output.insert->getOperand(0);
  }
  return tiled;
}

std::optional<Tiling> TiledLoop::findTiling(IndexProver &prover,
                                            OpFoldResult offset,
                                            OpFoldResult size) const {
  AffineExpr start = prover.expand(offset), zero = start * 0;
  for (auto [position, value] : llvm::enumerate(ids)) {
    AffineExpr id = prover.expand(value), base = start.replace(id, zero);
    AffineExpr step = prover.simplify(start.replace(id, zero + 1) - base);
    if (base == start || prover.variesIn(base, op) ||
        prover.variesIn(step, op) || !prover.isEqual(start, base + id * step))
      continue;
    SmallVector<AffineExpr> limits = prover.getLimits(size);
    if (llvm::none_of(limits, [&](AffineExpr limit) {
          return prover.isAtLeast(step, limit);
        }))
      continue;

    // Any limit but the step must be what is left of an extent.
    AffineExpr count = prover.expand(counts[position]);
    Tiling tiling{position, base, step, count * step};
    llvm::erase_if(
        limits, [&](AffineExpr limit) { return prover.isEqual(limit, step); });
    if (limits.empty())
      return tiling;
    AffineExpr extent = prover.simplify(limits.front() + id * step);
    bool reachesEnd = prover.isAtLeast(count * step, extent) ||
                      prover.isEqual(count, extent.ceilDiv(step)) ||
                      prover.isEqual(step, extent.ceilDiv(count));
    tiling.extent =
        limits.size() == 1 && !prover.variesIn(extent, op) && reachesEnd
            ? extent
            : nullptr;
    return tiling;
  }
  return std::nullopt;
}

bool TiledLoop::keepsApart(const Slice &slice) const {
  IndexProver prover(op->getContext());
  BitVector separates(ids.size());
  for (auto [position, count] : llvm::enumerate(counts))
    separates[position] = isOneInteger(count);
  for (auto [offset, size, stride] :
       llvm::zip_equal(slice.offsets, slice.sizes, slice.strides))
    if (std::optional<Tiling> tiling = findTiling(prover, offset, size);
        tiling && isOneInteger(stride))
      separates.set(tiling->id);
  return separates.all();
}
