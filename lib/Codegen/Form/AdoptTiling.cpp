// Whatever loops a caller has tiled with, one `scf.forall` is left of each
// nest. Its outer parallel loops are joined into that, and the rest are undone.

#include "Codegen/Form/Form.h"
#include "Codegen/Form/Loops.h"
#include "Support/AffineBuilder.h"
#include "Support/TensorSizes.h"

#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/Coverage.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace mlir::pcf;
using Output = TiledLoop::Output;

static bool isTensorLoop(Operation &op) {
  return isa<scf::ForOp, scf::ForallOp>(op) &&
         llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
}

static SmallVector<Operation *> findLoops(Block &block) {
  return llvm::to_vector(
      llvm::make_pointer_range(llvm::make_filter_range(block, isTensorLoop)));
}

static Block &getBody(Operation *loop) { return loop->getRegion(0).front(); }

/// Has equal indices be one value, and defined outside if they do not vary.
static std::optional<TiledLoop> prepare(RewriterBase &rewriter, Operation *op) {
  auto loop = cast<LoopLikeOpInterface>(op);
  rewriter.setInsertionPoint(op);
  for (auto [id, lower, upper] :
       llvm::zip_equal(*loop.getLoopInductionVars(), *loop.getLoopLowerBounds(),
                       *loop.getLoopUpperBounds()))
    if (isZeroInteger(lower) && isOneInteger(upper) && id.getType().isIndex())
      rewriter.replaceAllUsesWith(
          id, arith::ConstantIndexOp::create(rewriter, op->getLoc(), 0));
  foldSlices(rewriter, op);
  moveLoopInvariantCode(
      loop.getLoopRegions(),
      [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      [](Operation *nested, Region *) {
        return isPure(nested) && !isa<scf::InParallelOp>(nested) &&
               !isTensorLoop(*nested);
      },
      [&](Operation *nested, Region *) { loop.moveOutOfLoop(nested); });
  return TiledLoop::match(op);
}

/// Undoing inner loops can show that nothing reads what this one carries.
static Operation *simplify(RewriterBase &rewriter, Operation *op) {
  foldSlices(rewriter, op);
  return dropScratch(rewriter, op);
}

/// Steps that follow each other, such as layers, each get their own ops.
static LogicalResult unroll(RewriterBase &rewriter, scf::ForOp loop,
                            uint64_t steps) {
  int64_t ops = 0;
  loop.walk([&](Operation *) { ++ops; });
  if (steps > static_cast<uint64_t>(kMaxCopiedOps / ops))
    return loop.emitError()
           << "unrolling this loop makes more than the limit of "
           << kMaxCopiedOps
           << " ops; compile its body, and call that in a loop";
  Block *block = loop->getBlock();
  if (steps == 0)
    rewriter.replaceOp(loop, loop.getInitArgs());
  else if (failed(loopUnrollFull(loop)))
    return loop.emitError("cannot unroll this loop; write its steps out");
  // The indices of each step are constants now.
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    SmallVector<Value> folded;
    rewriter.setInsertionPoint(&op);
    if (op.getNumResults() == 1 && op.getNumOperands() &&
        op.getResult(0).getType().isIntOrIndex() &&
        succeeded(rewriter.tryFold(&op, folded)) && !folded.empty())
      rewriter.replaceOp(&op, folded);
  }
  return success();
}

static LogicalResult untileOrRefuse(RewriterBase &rewriter, Operation *op) {
  op = simplify(rewriter, op);
  std::optional<TiledLoop> loop = prepare(rewriter, op);
  if (succeeded(
          cast<LoopLikeOpInterface>(op).promoteIfSingleIteration(rewriter)))
    return success();
  if (loop && succeeded(untile(rewriter, *loop)))
    return success();
  if (auto sequence = dyn_cast<scf::ForOp>(op);
      sequence && hasConstantBounds(sequence))
    if (std::optional<APInt> steps = sequence.getStaticTripCount())
      return unroll(rewriter, sequence, steps->getLimitedValue());
  return op->emitError()
         << "cannot compile this '" << op->getName()
         << "': its iterations are not shown to be the tiles of linalg ops, so "
            "they may depend on each other; have each write its own slice, or "
            "add one step of a reduction, or give an scf.for constant bounds";
}

static LogicalResult untileInside(RewriterBase &rewriter, Operation *op) {
  // Sizes that are folded out here make the inner bounds constant.
  (void)prepare(rewriter, op);
  for (Operation *inner : findLoops(getBody(op)))
    if (failed(untileInside(rewriter, inner)) ||
        failed(untileOrRefuse(rewriter, inner)))
      return failure();
  return success();
}

/// A slice of the piece of `outer`, as one of the whole.
static Slice compose(OpBuilder &builder, const Output &outer, Slice inner) {
  if (!outer.insert)
    return inner;
  AffineBuilder math(builder, outer.insert->getLoc());
  Slice whole = Slice::of(outer.insert);
  ArrayRef<int64_t> shape = cast<ShapedType>(outer.piece.getType()).getShape();
  llvm::SmallBitVector dropped = getDroppedDims(whole.sizes, shape);
  size_t next = 0;
  for (size_t dim : llvm::seq(whole.sizes.size())) {
    if (dropped[dim])
      continue;
    AffineExpr start = math.getExpr(whole.offsets[dim]),
               stride = math.getExpr(whole.strides[dim]);
    whole.offsets[dim] =
        math.build(start + math.getExpr(inner.offsets[next]) * stride);
    whole.strides[dim] = math.build(math.getExpr(inner.strides[next]) * stride);
    whole.sizes[dim] = inner.sizes[next++];
  }
  return whole;
}

/// The output of `inner` that is the piece of `output`.
static const Output &getInnerOutput(const TiledLoop &inner,
                                    const Output &output) {
  return inner.outputs[cast<OpResult>(output.piece).getResultNumber()];
}

/// Replaces `outer`, and `inner` if it is given, with one `scf.forall`.
static void joinLoops(RewriterBase &rewriter, const TiledLoop &outer,
                      const TiledLoop *inner) {
  Location loc = outer.op->getLoc();
  SmallVector<OpFoldResult> counts = outer.counts;
  if (inner)
    counts.append(inner->counts);
  (void)foldDynamicIndexList(counts);
  rewriter.setInsertionPoint(outer.op);
  auto forall = scf::ForallOp::create(
      rewriter, loc, counts,
      llvm::map_to_vector(outer.outputs, std::mem_fn(&Output::init)),
      std::nullopt);

  // The new inserts are built first, so that they follow the values that move.
  Operation *last = getBody(inner ? inner->op : outer.op).getTerminator();
  for (auto [output, shared] :
       llvm::zip_equal(outer.outputs, forall.getRegionOutArgs())) {
    const Output &written = inner ? getInnerOutput(*inner, output) : output;
    rewriter.setInsertionPoint(last);
    Slice place = Slice::of(written.insert);
    if (inner)
      place = compose(rewriter, output, place);
    rewriter.setInsertionPointToEnd(forall.getTerminator().getBody());
    tensor::ParallelInsertSliceOp::create(rewriter, loc, written.piece, shared,
                                          place.offsets, place.sizes,
                                          place.strides);
  }
  rewriter.eraseOp(getBody(outer.op).getTerminator());
  for (const Output &output : outer.outputs)
    if (isa<scf::ForOp>(outer.op) && output.insert)
      rewriter.eraseOp(output.insert);
  SmallVector<Value> ids = forall.getInductionVars();
  auto arguments = llvm::to_vector(ArrayRef(ids).take_front(outer.ids.size()));
  llvm::append_range(arguments, forall.getRegionOutArgs());
  rewriter.inlineBlockBefore(&getBody(outer.op), forall.getTerminator(),
                             arguments);
  if (inner) {
    rewriter.eraseOp(last);
    arguments.assign(ArrayRef(ids).take_back(inner->ids.size()));
    llvm::append_range(arguments, cast<scf::ForallOp>(inner->op).getOutputs());
    rewriter.inlineBlockBefore(&getBody(inner->op), forall.getTerminator(),
                               arguments);
    rewriter.eraseOp(inner->op);
  }
  rewriter.replaceOp(outer.op, forall);
}

/// The loop inside `outer` that computes all of its pieces, if its iterations
/// are meant for workgroups too.
static Operation *findWorkgroupLoop(const TiledLoop &outer) {
  Operation *inner = outer.outputs.front().piece.getDefiningOp();
  if (!inner || !isTensorLoop(*inner) || inner->getParentOp() != outer.op ||
      llvm::any_of(outer.outputs, [&](const Output &output) {
        return output.piece.getDefiningOp() != inner ||
               !output.piece.hasOneUse();
      }))
    return nullptr;
  if (auto forall = dyn_cast<scf::ForallOp>(inner))
    if (auto mapping = forall.getDeviceMappingAttrs(); !mapping.empty())
      return isa<gpu::GPUWarpgroupMappingAttr, gpu::GPUWarpMappingAttr,
                 gpu::GPUThreadMappingAttr, gpu::GPULaneMappingAttr>(mapping[0])
                 ? nullptr
                 : inner;
  // A loop on a slice tiles that tile again, unless the slice is one part of a
  // split reduction.
  const Output &first = outer.outputs.front();
  return !first.insert || cast<ShapedType>(first.piece.getType()).getRank() <
                              cast<ShapedType>(first.init.getType()).getRank()
             ? inner
             : nullptr;
}

static bool canJoin(const TiledLoop &outer, const TiledLoop &inner) {
  if (inner.outputs.size() != outer.outputs.size() ||
      llvm::any_of(inner.counts, [&](OpFoldResult count) {
        return isa<Value>(count) && outer.contains(cast<Value>(count));
      }))
    return false;
  return llvm::all_of(outer.outputs, [&](const Output &output) {
    const Output &written = getInnerOutput(inner, output);
    Slice place = Slice::of(written.insert);
    // What the inner loop does not write must stay as it is.
    if (!output.isOwnPart(written.init) && !isUndefined(written.init) &&
        !tilesCover(inner.ids, inner.counts, place, written.init))
      return false;
    if (isa<scf::ForallOp>(outer.op))
      return true;
    if (output.insert)
      return outer.keepsApart(Slice::of(output.insert)) &&
             output.readsOnlyOwnPart();
    return output.carried == written.init && output.carried.hasOneUse() &&
           outer.keepsApart(place) && written.readsOnlyOwnPart();
  });
}

/// Leaves one `scf.forall` in the place of `op`, or no loop.
static LogicalResult adopt(RewriterBase &rewriter, Operation *op) {
  std::optional<TiledLoop> outer = prepare(rewriter, op);
  if (Operation *nested = outer ? findWorkgroupLoop(*outer) : nullptr) {
    if (failed(adopt(rewriter, nested)))
      return failure();
    outer = prepare(rewriter, op);
    std::optional<TiledLoop> inner =
        TiledLoop::match(outer ? findWorkgroupLoop(*outer) : nullptr);
    if (inner && isa<scf::ForallOp>(inner->op) && canJoin(*outer, *inner)) {
      joinLoops(rewriter, *outer, &*inner);
      return success();
    }
  }
  if (failed(untileInside(rewriter, op)))
    return failure();
  if (isa<scf::ForallOp>(op))
    return success();
  op = simplify(rewriter, op);
  outer = prepare(rewriter, op);
  if (outer && op->getNumResults() &&
      llvm::all_of(outer->outputs, [&](const Output &output) {
        return output.insert && outer->keepsApart(Slice::of(output.insert)) &&
               output.readsOnlyOwnPart();
      })) {
    joinLoops(rewriter, *outer, nullptr);
    return success();
  }
  return untileOrRefuse(rewriter, op);
}

LogicalResult pcf::adoptTiling(RewriterBase &rewriter, func::FuncOp function) {
  // A loop that already has the one form is left just as it is.
  auto findNests = [&] {
    return llvm::filter_to_vector(
        findLoops(function.front()), [](Operation *loop) {
          return isa<scf::ForOp>(loop) || !findLoops(getBody(loop)).empty() ||
                 !getBody(loop).getOps<tensor::InsertSliceOp>().empty();
        });
  };
  if (findNests().empty())
    return success();
  foldSlices(rewriter, function);
  function.walk([&](scf::ForOp loop) {
    if (!loop->getParentOfType<ParallelOpInterface>())
      dropScratch(rewriter, loop);
  });
  eraseDeadOps(rewriter, function);
  for (Operation *loop : findNests())
    if (failed(adopt(rewriter, loop)))
      return failure();
  foldSlices(rewriter, function);
  return success();
}
