#include "Codegen/Schedule/StepBuilder.h"

#include "Dialect/PCF/Transforms/IndexProver.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

template <typename ShapedTypeT>
static ShapedTypeT addOuterDim(ShapedTypeT type, int64_t size) {
  auto shape = llvm::to_vector(type.getShape());
  shape.insert(shape.begin(), size);
  return cast<ShapedTypeT>(cast<ShapedType>(type).clone(shape));
}

StepBuilder::StepBuilder(RewriterBase &rewriter, const PlainLoop &plain,
                         int64_t lanes, bool isDirect)
    : rewriter(rewriter), plain(plain), loc(plain.loop->getLoc()),
      isDirect(isDirect), lanes(lanes) {
  if (!isDirect)
    return;
  for (const TileCopy &copy : plain.copies) {
    RefType type = addOuterDim(cast<RefType>(copy.tile.getType()), 2);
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
    AffineExpr end = prover.expand(loop.getUpperBound());
    for (auto [dim, expr] :
         llvm::enumerate(read.getPermutationMap().getResults())) {
      if (inBounds[dim])
        continue;
      unsigned source = cast<AffineDimExpr>(expr).getPosition();
      inBounds[dim] =
          prover.isEqual(prover.getSize(read.getBase(), source), end) &&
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

void StepBuilder::store(const TileCopy &copy, IRMapping &loaded,
                        OpFoldResult buffer) {
  for (Operation *op : copy.stores) {
    auto write = dyn_cast<WriteSliceOp>(rewriter.clone(*op, loaded));
    if (!write || !isDirect)
      continue;
    Value value = vector::ShapeCastOp::create(
        rewriter, loc,
        addOuterDim(cast<VectorType>(write.getValue().getType()), 1),
        write.getValue());
    value = pcf_gpu::CopyAsyncOp::create(rewriter, loc, value);
    WriteSliceOp::create(rewriter, write.getLoc(), value, copy.tile,
                         inBuffer(Slice::of(write), buffer));
    rewriter.eraseOp(write);
  }
}

void StepBuilder::fill(const TileCopy &copy, Fetch fetch, OpFoldResult buffer) {
  IRMapping loaded = load(copy, fetch);
  store(copy, loaded, buffer);
}

Value StepBuilder::read(ReadSliceOp op, OpFoldResult buffer) {
  if (!isDirect)
    return rewriter.clone(*op)->getResult(0);
  auto type = cast<VectorType>(op.getType());
  Value value =
      ReadSliceOp::create(rewriter, op.getLoc(), addOuterDim(type, 1),
                          op.getRef(), inBuffer(Slice::of(op), buffer));
  return vector::ShapeCastOp::create(rewriter, loc, type, value);
}

void StepBuilder::waitAndMeet(std::optional<int64_t> inFlight) {
  IntegerAttr copies;
  if (inFlight && isDirect)
    copies = rewriter.getI32IntegerAttr(static_cast<int32_t>(*inFlight));
  pcf_gpu::WaitOp::create(rewriter, loc, copies);
  pcf_gpu::RendezvousOp::create(rewriter, loc);
}

void StepBuilder::barrier() {
  BarrierOp::create(rewriter, loc,
                    SubgroupScopeAttr::get(rewriter.getContext()));
}
