#include "Codegen/Schedule/StepBuilder.h"

#include "Support/IndexProver.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

template <typename ShapedTypeT>
static ShapedTypeT addOuterDim(ShapedTypeT type, int64_t size) {
  auto shape = llvm::to_vector(type.getShape());
  shape.insert(shape.begin(), size);
  return cast<ShapedTypeT>(cast<ShapedType>(type).clone(shape));
}

StepBuilder::StepBuilder(RewriterBase &rewriter, KLoop &plain, int64_t lanes,
                         Pipelining pipelining)
    : rewriter(rewriter), plain(plain), loc(plain.loop->getLoc()),
      math(rewriter, loc), end(math.getExpr(plain.loop.getUpperBound())),
      last(buildAtLeastZero((end.ceilDiv(plain.step) - 1) * plain.step)),
      buffers(pipelining.buffers), usesAsyncCopies(buffers > 1), lanes(lanes),
      waitsForSteps(pipelining.schedule == pcf_gpu::Schedule::Ring) {
  if (!usesAsyncCopies)
    return;
  for (const TileCopy &copy : plain.copies) {
    RefType type = addOuterDim(cast<RefType>(copy.tile.getType()), buffers);
    for (Value ref : {copy.tile, getOrigin(copy.tile)})
      ref.setType(type);
  }
}

/// Whether `length` elements from `index` on lie in the current step on all
/// lanes.
bool StepBuilder::isWithinStep(Value index, int64_t length) const {
  scf::ForOp loop = plain.loop;
  GenericOp subgroups = plain.subgroups;
  auto laneOp = dyn_cast_if_present<GenericOp>(
      getEnclosingOp(loop, LaneScopeAttr::get(loop.getContext()))
          .getOperation());
  if (!laneOp)
    return false;
  // These two become the first symbols.
  IndexProver prover(loop.getContext());
  prover.expand(subgroups.getIds().front());
  prover.expand(laneOp.getIds().front());
  AffineExpr k = prover.expand(loop.getInductionVar());
  AffineExpr offset = prover.simplify(prover.expand(index) - k);
  bool onlyIds = true;
  offset.walk([&](AffineExpr part) {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      onlyIds &= symbol.getPosition() < 2;
  });
  int64_t waves =
      cast<ParallelOpInterface>(*subgroups).getRequestedWorkers().value_or(1);
  return onlyIds && llvm::all_of(llvm::seq(waves * lanes), [&](int64_t thread) {
           int64_t first =
               evaluate(offset, {}, {thread / lanes, thread % lanes});
           return first >= 0 && first + length <= plain.step;
         });
}

IRMapping StepBuilder::load(const TileCopy &copy, Fetch fetch) {
  scf::ForOp loop = plain.loop;
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), fetch.k);
  for (Operation *op : copy.loads) {
    auto clone = dyn_cast<vector::TransferReadOp>(rewriter.clone(*op, mapping));
    if (!clone || !fetch.isWhole)
      continue;
    auto read = cast<vector::TransferReadOp>(op);
    SmallVector<bool> inBounds = read.getInBoundsValues();
    IndexProver prover(loop.getContext());
    AffineExpr bound = prover.expand(loop.getUpperBound());
    for (auto [dim, expr] :
         llvm::enumerate(read.getPermutationMap().getResults())) {
      if (inBounds[dim])
        continue;
      unsigned source = cast<AffineDimExpr>(expr).getPosition();
      inBounds[dim] =
          prover.isEqual(prover.getSize(read.getBase(), source), bound) &&
          isWithinStep(read.getIndices()[source],
                       read.getVectorType().getDimSize(dim));
    }
    clone.setInBoundsAttr(rewriter.getBoolArrayAttr(inBounds));
  }
  return mapping;
}

Slice StepBuilder::inBuffer(Slice slice, OpFoldResult buffer) const {
  slice.offsets.insert(slice.offsets.begin(), buffer);
  slice.sizes.insert(slice.sizes.begin(), rewriter.getIndexAttr(1));
  slice.strides.insert(slice.strides.begin(), rewriter.getIndexAttr(1));
  return slice;
}

SmallVector<WriteSliceOp> StepBuilder::store(const TileCopy &copy,
                                             IRMapping &loaded,
                                             OpFoldResult buffer) {
  SmallVector<WriteSliceOp> writes;
  for (Operation *op : copy.stores) {
    auto write = dyn_cast<WriteSliceOp>(rewriter.clone(*op, loaded));
    if (!write || !usesAsyncCopies)
      continue;
    Value value = vector::ShapeCastOp::create(
        rewriter, loc,
        addOuterDim(cast<VectorType>(write.getValue().getType()), 1),
        write.getValue());
    if (!copy.goesThroughRegisters)
      value = pcf_gpu::CopyAsyncOp::create(rewriter, loc, value);
    writes.push_back(WriteSliceOp::create(rewriter, write.getLoc(), value,
                                          copy.tile,
                                          inBuffer(Slice::of(write), buffer)));
    rewriter.eraseOp(write);
  }
  return writes;
}

SmallVector<WriteSliceOp> StepBuilder::fill(const TileCopy &copy, Fetch fetch,
                                            OpFoldResult buffer) {
  IRMapping loaded = load(copy, fetch);
  return store(copy, loaded, buffer);
}

void StepBuilder::fillFirst(int64_t steps) {
  for (int64_t step : llvm::seq(steps)) {
    // All loads go out before the first is waited for.
    Fetch fetch = fetchOrRepeat(end * 0 + step * plain.step);
    auto loaded = llvm::map_to_vector<3>(
        plain.copies, [&](const TileCopy &copy) { return load(copy, fetch); });
    for (auto [copy, values] : llvm::zip_equal(plain.copies, loaded))
      store(copy, values, rewriter.getIndexAttr(step));
    commit();
  }
  waitAndSync((steps - 1) * countWritesPerStep());
}

int64_t StepBuilder::countWritesPerStep() const {
  return llvm::sum_of(llvm::map_range(plain.copies, [&](const TileCopy &copy) {
    return goesThroughRegisters(copy) ? 0 : copy.countWrites();
  }));
}

void StepBuilder::commit() {
  if (waitsForSteps)
    pcf_gpu::CommitOp::create(rewriter, loc);
}

void StepBuilder::wait(std::optional<int64_t> inFlight) {
  IntegerAttr copies, groups;
  if (inFlight && usesAsyncCopies)
    copies = rewriter.getI32IntegerAttr(static_cast<int32_t>(*inFlight));
  if (inFlight && waitsForSteps)
    groups = rewriter.getI32IntegerAttr(static_cast<int32_t>(
        *inFlight / std::max<int64_t>(countWritesPerStep(), 1)));
  pcf_gpu::WaitOp::create(rewriter, loc, copies, groups);
}

Fetch StepBuilder::fetchOrRepeat(AffineExpr k) {
  return {rewriter.createOrFold<arith::MinSIOp>(loc, math.buildValue(k), last)};
}

Value StepBuilder::buildAtLeastZero(AffineExpr index) {
  return rewriter.createOrFold<arith::MaxSIOp>(loc, math.buildValue(index),
                                               plain.loop.getLowerBound());
}

void StepBuilder::addLoop(Value from, Value to, int64_t stride,
                          SmallVector<Value> &carried,
                          function_ref<void(AffineExpr)> buildBody) {
  auto added = scf::ForOp::create(rewriter, loc, from, to,
                                  math.buildValue(end * 0 + stride), carried);
  rewriter.setInsertionPointToStart(added.getBody());
  carried.assign(added.getRegionIterArgs().begin(),
                 added.getRegionIterArgs().end());
  buildBody(math.getExpr(added.getInductionVar()));
  if (!carried.empty())
    scf::YieldOp::create(rewriter, loc, carried);
  rewriter.setInsertionPointAfter(added);
  carried = added.getResults();
}

Value StepBuilder::read(ReadSliceOp op, OpFoldResult buffer) {
  if (!usesAsyncCopies)
    return rewriter.clone(*op)->getResult(0);
  auto type = cast<VectorType>(op.getType());
  Value value =
      ReadSliceOp::create(rewriter, op.getLoc(), addOuterDim(type, 1),
                          op.getRef(), inBuffer(Slice::of(op), buffer));
  return vector::ShapeCastOp::create(rewriter, loc, type, value);
}

void StepBuilder::waitAndSync(std::optional<int64_t> inFlight) {
  wait(inFlight);
  pcf_gpu::RendezvousOp::create(rewriter, loc);
}

SmallVector<Value> StepBuilder::getYielded(const IRMapping &mapping) const {
  return llvm::map_to_vector(plain.loop.getYieldedValues(), [&](Value value) {
    return mapping.lookupOrDefault(value);
  });
}

SmallVector<Value> StepBuilder::finish(ValueRange carried,
                                       function_ref<void()> beforeBarrier) {
  if (usesAsyncCopies)
    wait(0);
  if (beforeBarrier)
    beforeBarrier();
  BarrierOp::create(rewriter, loc,
                    SubgroupScopeAttr::get(rewriter.getContext()));
  return carried.take_front(plain.loop.getNumResults());
}
