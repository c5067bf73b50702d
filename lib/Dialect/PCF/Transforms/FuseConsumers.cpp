// Fusion of a consumer that computes. FuseViews.h has the others.
//
//   %t = pcf.loop execute(%ref) { write %v into %ref[%i] }
//   %y = linalg.add %t, %b
//   =>  %y = pcf.loop execute(%ref) { write (%v + %b[%i]) into %ref[%i] }

#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/Coverage.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A write for each fused operand, all of the same points of the consumer.
struct Site {
  SmallVector<WriteSliceOp> writes;
  /// The one that comes last, where all their values are at hand.
  WriteSliceOp last;
};

/// What a site writes to one of the consumer's results.
struct Piece {
  Value value;
  Slice slice;
};

class ConsumerFusion {
public:
  ConsumerFusion(RewriterBase &rewriter, ParallelOpInterface producer,
                 Operation *consumer)
      : rewriter(rewriter), producer(producer), consumer(consumer),
        linalgOp(dyn_cast<linalg::LinalgOp>(consumer)) {}

  FailureOr<ParallelOpInterface> run();

private:
  LogicalResult refuse(const Twine &reason) {
    return rewriter.notifyMatchFailure(consumer, reason);
  }
  LogicalResult findFusedOperands();
  LogicalResult findSites();
  FailureOr<SmallVector<WriteSliceOp>> findWrites(OpOperand *operand);
  Slice toLoops(OpOperand *operand, const Slice &slice);
  std::optional<SmallVector<int64_t>> getLoopShape(OpOperand *operand,
                                                   WriteSliceOp write);
  SmallVector<Piece> applyToVectors(Site &site);
  FailureOr<SmallVector<Piece>> tile(Site &site);
  FailureOr<SmallVector<SmallVector<Piece>>> buildPieces();
  SmallVector<ResultSpec> buildResults();

  RewriterBase &rewriter;
  ParallelOpInterface producer;
  Operation *consumer;
  linalg::LinalgOp linalgOp;
  SmallVector<OpOperand *> fused;
  SmallVector<Site> sites;
  bool onlyVectors = true;
};
} // namespace

static bool writesVector(WriteSliceOp write) {
  return isa<VectorType>(write.getValue().getType());
}

static Slice permute(AffineMap map, const Slice &slice) {
  auto apply = [&](ArrayRef<OpFoldResult> list) {
    return applyPermutationMap(map, list);
  };
  return {apply(slice.offsets), apply(slice.sizes), apply(slice.strides)};
}

/// `slice` in the order of the consumer's loops, if that is only a permutation.
Slice ConsumerFusion::toLoops(OpOperand *operand, const Slice &slice) {
  if (!linalgOp || !linalgOp.getMatchingIndexingMap(operand).isPermutation())
    return slice;
  return permute(inversePermutation(linalgOp.getMatchingIndexingMap(operand)),
                 slice);
}

/// The shape of a vector that is written, in the order of the consumer's loops.
std::optional<SmallVector<int64_t>>
ConsumerFusion::getLoopShape(OpOperand *operand, WriteSliceOp write) {
  auto type = dyn_cast<VectorType>(write.getValue().getType());
  if (!type)
    return std::nullopt;
  return applyPermutationMap(
      inversePermutation(linalgOp.getMatchingIndexingMap(operand)),
      type.getShape());
}

FailureOr<SmallVector<WriteSliceOp>>
ConsumerFusion::findWrites(OpOperand *operand) {
  unsigned result = cast<OpResult>(operand->get()).getResultNumber();
  if (!initIsIrrelevant(producer, result))
    return refuse("the writes may not cover the result, and the consumer would "
                  "miss what is left of its init");
  Value ref = producer.getRefs()[result];
  if (!llvm::all_of(ref.getUsers(), llvm::IsaPred<ReadSliceOp, WriteSliceOp>))
    return refuse("the result may be written through a memref or an alias");
  SmallVector<WriteSliceOp> writes;
  producer.getBody().walk([&](WriteSliceOp write) {
    if (write.getRef() == ref)
      writes.push_back(write);
  });
  return writes;
}

LogicalResult ConsumerFusion::findFusedOperands() {
  auto destination = dyn_cast<DestinationStyleOpInterface>(consumer);
  if (!isa<TilingInterface>(consumer) || !destination ||
      !destination.hasPureTensorSemantics() || !isMemoryEffectFree(consumer))
    return refuse("the consumer is not a tileable op on tensors");
  for (OpOperand &operand : consumer->getOpOperands())
    if (operand.get().getDefiningOp() == producer)
      fused.push_back(&operand);
  if (fused.empty())
    return refuse("the consumer uses no result of the op");
  if (!linalgOp)
    return success();
  for (OpResult result : consumer->getResults())
    if (!linalgOp.getIndexingMapMatchingResult(result).isProjectedPermutation(
            /*allowZeroInResults=*/true))
      return refuse("the consumer does not write all of its result");
  AffineMap first = linalgOp.getMatchingIndexingMap(fused.front());
  for (OpOperand *operand : fused)
    if (AffineMap map = linalgOp.getMatchingIndexingMap(operand);
        map != first && !(map.isPermutation() && first.isPermutation()))
      return refuse("the consumer reads across the pieces that are written");
  return success();
}

LogicalResult ConsumerFusion::findSites() {
  IndexProver prover(rewriter.getContext());
  for (OpOperand *operand : fused) {
    FailureOr<SmallVector<WriteSliceOp>> writes = findWrites(operand);
    if (failed(writes))
      return failure();
    if (operand == fused.front())
      sites.resize(writes->size());
    if (writes->size() != sites.size())
      return refuse("its operands are written in different pieces");
    for (auto [site, write] : llvm::zip_equal(sites, *writes)) {
      if (isa<MemRefType>(write.getValue().getType()))
        return refuse("the result is written from a memref");
      if (writesVector(write) &&
          !(isElementwise(consumer) &&
            linalgOp.getMatchingIndexingMap(operand).isPermutation()))
        return refuse("the result is written as vectors, and the consumer does "
                      "not use each element for exactly one of its own");
      if (!writesVector(write) &&
          !llvm::all_of(write.getMixedStrides(), isOneInteger))
        return refuse("a tensor is written with a stride, which no tile has");
      onlyVectors &= writesVector(write);
      site.writes.push_back(write);
      WriteSliceOp first = site.writes.front();
      if (first->getBlock() != write->getBlock() ||
          getLoopShape(fused.front(), first) != getLoopShape(operand, write) ||
          !prover.isEqual(toLoops(fused.front(), Slice::of(first)),
                          toLoops(operand, Slice::of(write))))
        return refuse("its operands are written in different pieces");
      if (!site.last || site.last->isBeforeInBlock(write))
        site.last = write;
    }
  }
  return success();
}

static Value transpose(OpBuilder &builder, Location loc, Value vector,
                       AffineMap map) {
  if (map.isIdentity())
    return vector;
  auto order =
      llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned i) {
        return static_cast<int64_t>(map.getDimPosition(i));
      });
  return vector::TransposeOp::create(builder, loc, vector, order);
}

SmallVector<Piece> ConsumerFusion::applyToVectors(Site &site) {
  Location loc = consumer->getLoc();
  SmallVector<Value> operands(consumer->getNumOperands());
  for (auto [operand, write] : llvm::zip_equal(fused, site.writes)) {
    Value vector =
        transpose(rewriter, loc, write.getValue(),
                  inversePermutation(linalgOp.getMatchingIndexingMap(operand)));
    operands[operand->getOperandNumber()] = vector;
  }
  auto type =
      cast<VectorType>(operands[fused.front()->getOperandNumber()].getType());
  Slice loops = toLoops(fused.front(), Slice::of(site.writes.front()));
  VectorEvaluator evaluator(rewriter, loc);
  SmallVector<Value> vectors = evaluator.apply(
      linalgOp, evaluator.getWindow(loops, type.getShape()), operands);
  return llvm::map_to_vector(consumer->getResults(), [&](OpResult result) {
    AffineMap map = linalgOp.getIndexingMapMatchingResult(result);
    return Piece{
        transpose(rewriter, loc, vectors[result.getResultNumber()], map),
        permute(map, loops)};
  });
}

FailureOr<SmallVector<Piece>> ConsumerFusion::tile(Site &site) {
  auto tileable = cast<TilingInterface>(consumer);
  SmallVector<unsigned> numbers;
  SmallVector<SmallVector<OpFoldResult>> allOffsets, allSizes;
  for (auto [operand, write] : llvm::zip_equal(fused, site.writes)) {
    Slice slice = Slice::of(write);
    numbers.push_back(operand->getOperandNumber());
    allOffsets.push_back(slice.offsets);
    allSizes.push_back(slice.sizes);
    if (linalgOp &&
        !linalgOp.getMatchingIndexingMap(operand).isProjectedPermutation())
      return refuse("the consumer reads across the pieces that are written");
  }
  SmallVector<OpFoldResult> offsets, sizes;
  if ((linalgOp && !llvm::all_of(linalgOp.getIndexingMapsArray(), canTile)) ||
      failed(tileable.getIterationDomainTileFromOperandTiles(
          rewriter, numbers, allOffsets, allSizes, offsets, sizes)))
    return refuse(
        "the consumer cannot be tiled to the pieces that are written");

  IndexProver prover(rewriter.getContext());
  for (auto [kind, range, size] :
       llvm::zip_equal(tileable.getLoopIteratorTypes(),
                       tileable.getIterationDomain(rewriter), sizes)) {
    AffineExpr whole = prover.expand(range.size);
    if (kind == utils::IteratorType::reduction &&
        !prover.isEqual(prover.expand(size), whole))
      return refuse("the consumer reduces over more than one piece");
  }

  FailureOr<TilingResult> tiled =
      tileable.getTiledImplementation(rewriter, offsets, sizes);
  if (failed(tiled) || tiled->tiledOps.size() != 1)
    return refuse(
        "the consumer cannot be tiled to the pieces that are written");
  Operation *tiledOp = tiled->tiledOps.front();
  for (auto [number, write] : llvm::zip_equal(numbers, site.writes)) {
    OpOperand &operand = tiledOp->getOpOperand(number);
    auto slice = operand.get().getDefiningOp<tensor::ExtractSliceOp>();
    if (slice && !prover.isEqual(Slice::of(slice), Slice::of(write)))
      return refuse("the consumer reads across the pieces that are written");
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.setInsertionPoint(tiledOp);
    Value value = rewriter.createOrFold<tensor::CastOp>(
        consumer->getLoc(), operand.get().getType(), write.getValue());
    rewriter.modifyOpInPlace(tiledOp, [&] { operand.set(value); });
    if (slice && slice.use_empty())
      rewriter.eraseOp(slice);
  }

  SmallVector<Piece> pieces;
  for (auto [result, value] : llvm::enumerate(tiled->tiledValues)) {
    SmallVector<OpFoldResult> resultOffsets, resultSizes;
    if (failed(tileable.getResultTilePosition(rewriter, result, offsets, sizes,
                                              resultOffsets, resultSizes)))
      return refuse("the consumer cannot place the tile of its result");
    pieces.push_back({value, Slice::dense(rewriter.getContext(), resultOffsets,
                                          resultSizes)});
  }
  return pieces;
}

/// Builds after each site. Tiling can only fail by trying, so a failure takes
/// back all that was built.
FailureOr<SmallVector<SmallVector<Piece>>> ConsumerFusion::buildPieces() {
  SmallVector<SmallVector<Piece>> pieces;
  SmallVector<Operation *> built;
  for (Site &site : sites) {
    Operation *end = site.last->getNextNode();
    rewriter.setInsertionPoint(end);
    FailureOr<SmallVector<Piece>> result =
        writesVector(site.last) ? applyToVectors(site) : tile(site);
    for (Operation *op = site.last->getNextNode(); op != end;
         op = op->getNextNode())
      built.push_back(op);
    if (failed(result)) {
      for (Operation *op : llvm::reverse(built))
        rewriter.eraseOp(op);
      return failure();
    }
    pieces.push_back(*result);
  }
  return pieces;
}

SmallVector<ResultSpec> ConsumerFusion::buildResults() {
  Location loc = consumer->getLoc();
  rewriter.setInsertionPoint(producer);
  return llvm::map_to_vector(consumer->getResults(), [&](OpResult result) {
    if (!onlyVectors || sites.empty())
      return getUntiedResult(rewriter, loc, result.getType(),
                             buildSizes(rewriter, loc, result));
    AffineMap fromOperand =
        linalgOp.getIndexingMapMatchingResult(result).compose(
            inversePermutation(linalgOp.getMatchingIndexingMap(fused.front())));
    SmallVector<OpFoldResult> sizes =
        buildSizes(rewriter, loc, fused.front()->get());
    return getUntiedResult(rewriter, loc, result.getType(),
                           applyPermutationMap(fromOperand, ArrayRef(sizes)));
  });
}

FailureOr<ParallelOpInterface> ConsumerFusion::run() {
  if (failed(findFusedOperands()) || failed(findSites()))
    return failure();

  SetVector<Value> needed;
  getUsedValuesDefinedAbove(consumer->getRegions(), needed);
  bool readsAllOperands = !onlyVectors || sites.empty();
  for (OpOperand &operand : consumer->getOpOperands())
    if (!llvm::is_contained(fused, &operand) &&
        (readsAllOperands || linalgOp.payloadUsesValueFromOperand(&operand)))
      needed.insert(operand.get());
  FailureOr<SmallVector<Operation *>> hoisted =
      findOpsToHoist(needed.getArrayRef(), producer);
  if (failed(hoisted))
    return refuse(
        "another of the consumer's operands is not ready before the op runs");

  OpBuilder::InsertionGuard guard(rewriter);
  // Where each site's code ends, which is where its writes go.
  auto ends = llvm::map_to_vector(
      sites, [](const Site &site) { return site.last->getNextNode(); });
  FailureOr<SmallVector<SmallVector<Piece>>> pieces = buildPieces();
  if (failed(pieces))
    return failure();
  for (Operation *op : *hoisted)
    rewriter.moveOpBefore(op, producer);

  unsigned count = consumer->getNumResults();
  ParallelOpInterface result =
      appendResults(rewriter, producer, buildResults());
  for (auto [end, written] : llvm::zip_equal(ends, *pieces)) {
    rewriter.setInsertionPoint(end);
    for (auto [piece, ref] :
         llvm::zip_equal(written, result.getRefs().take_back(count)))
      WriteSliceOp::create(rewriter, consumer->getLoc(), piece.value, ref,
                           piece.slice);
  }
  rewriter.replaceOp(consumer, result->getResults().take_back(count));
  // Tiling may have asked for the sizes of the op's own results.
  if (!onlyVectors) {
    resolveSizes(rewriter, result);
    eraseDeadOps(rewriter, result);
  }
  return result;
}

FailureOr<ParallelOpInterface> pcf::fuseConsumer(RewriterBase &rewriter,
                                                 ParallelOpInterface producer,
                                                 Operation *consumer) {
  if (consumer->getBlock() != producer->getBlock())
    return rewriter.notifyMatchFailure(consumer,
                                       "the consumer is in another block");
  FailureOr<ParallelOpInterface> result;
  if (isReshape(consumer))
    result = fuseReshape(rewriter, producer, consumer);
  else if (isCrop(consumer))
    result = fuseCrop(rewriter, producer, consumer);
  else if (isWriteBack(consumer))
    result = fuseWriteBack(rewriter, producer, consumer);
  else
    result = ConsumerFusion(rewriter, producer, consumer).run();
  if (failed(result))
    return failure();
  return eraseDeadResults(rewriter, *result);
}
