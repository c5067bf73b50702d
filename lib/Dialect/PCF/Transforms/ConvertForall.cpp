// Shared outputs become refs, and their inserts become writes:
//
//   scf.forall (%i) shared_outs(%o = %t) { insert %v into %o[%i] }
//   =>  pcf.loop execute(%ref = %t)[%i] { write %v into %ref[%i] }

#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/AffineBuilder.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/DeviceMappingInterface.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult checkConvertible(RewriterBase &rewriter,
                                      scf::ForallOp forall,
                                      ArrayRef<ScopeAttrInterface> scopes) {
  if (forall.getDeviceMaskingAttr().value_or(nullptr))
    return rewriter.notifyMatchFailure(forall, "its mapping masks workers out");
  for (Operation &op : forall.getTerminator().getYieldingOps())
    if (!isa<tensor::ParallelInsertSliceOp>(op))
      return rewriter.notifyMatchFailure(
          &op, "only tensor.parallel_insert_slice can become a write");

  auto isOutside = [](ScopeAttrInterface outer, ScopeAttrInterface inner) {
    return !outer.getDepth() || !inner.getDepth() ||
           outer.getDepth() < inner.getDepth();
  };
  bool nests = true;
  for (auto [index, scope] : llvm::enumerate(scopes)) {
    for (ScopeAttrInterface inner : scopes.drop_front(index + 1))
      nests &= isOutside(scope, inner);
    for (auto outer = forall->getParentOfType<ParallelOpInterface>(); outer;
         outer = outer->getParentOfType<ParallelOpInterface>())
      nests &= isOutside(outer.getScope(), scope);
    forall->walk([&, scope = scope](ParallelOpInterface inner) {
      nests &= isOutside(scope, inner.getScope());
    });
  }
  if (!nests || scopes.empty())
    return rewriter.notifyMatchFailure(
        forall, "its scope would not nest with those around and inside it");
  return success();
}

/// The loop's dimensions from the slowest to the fastest.
static SmallVector<int64_t> getDimensionOrder(scf::ForallOp forall) {
  auto order = llvm::to_vector(llvm::seq(forall.getRank()));
  SmallVector<DeviceMappingAttrInterface> mapping =
      forall.getDeviceMappingAttrs();
  if (mapping.size() == order.size())
    llvm::stable_sort(order, [&](int64_t a, int64_t b) {
      return mapping[a].getMappingId() > mapping[b].getMappingId();
    });
  return order;
}

/// The number of iterations in each dimension, in `getDimensionOrder`.
static SmallVector<Value> buildCounts(RewriterBase &rewriter,
                                      scf::ForallOp forall) {
  AffineBuilder math(rewriter, forall.getLoc());
  auto counts =
      llvm::map_to_vector(getDimensionOrder(forall), [&](int64_t dim) {
        AffineExpr lower = math.getExpr(forall.getMixedLowerBound()[dim]);
        AffineExpr upper = math.getExpr(forall.getMixedUpperBound()[dim]);
        return math.buildValue(
            (upper - lower).ceilDiv(math.getExpr(forall.getMixedStep()[dim])));
      });
  if (counts.empty())
    counts.push_back(
        arith::ConstantIndexOp::create(rewriter, forall.getLoc(), 1));
  return counts;
}

static SmallVector<ResultSpec> getResults(scf::ForallOp forall) {
  return llvm::map_to_vector(forall.getOutputs(), [](Value init) {
    return ResultSpec{init.getType(), init};
  });
}

/// The source of `insert`, with the unit dimensions that it lacks.
static Value restoreRank(RewriterBase &rewriter,
                         tensor::ParallelInsertSliceOp insert) {
  llvm::SmallBitVector dropped = insert.getDroppedDims();
  if (dropped.none())
    return insert.getSource();
  RankedTensorType source = insert.getSourceType();
  SmallVector<int64_t> shape;
  SmallVector<ReassociationIndices> groups(source.getRank());
  int64_t next = 0;
  for (int64_t dim : llvm::seq<int64_t>(dropped.size())) {
    if (!groups.empty())
      groups[std::min(next, source.getRank() - 1)].push_back(dim);
    shape.push_back(dropped[dim] ? 1 : source.getDimSize(next++));
  }
  return tensor::ExpandShapeOp::create(rewriter, insert.getLoc(),
                                       source.clone(shape), insert.getSource(),
                                       groups);
}

/// Moves the body of `forall` to the rewriter's position.
static void moveBody(RewriterBase &rewriter, scf::ForallOp forall,
                     ValueRange ids, ValueRange refs) {
  Operation *end = &*rewriter.getInsertionPoint();
  AffineBuilder math(rewriter, forall.getLoc());
  SmallVector<Value> arguments(forall.getRank());
  for (auto [dim, id] : llvm::zip(getDimensionOrder(forall), ids)) {
    AffineExpr lower = math.getExpr(forall.getMixedLowerBound()[dim]);
    AffineExpr step = math.getExpr(forall.getMixedStep()[dim]);
    arguments[dim] = math.buildValue(lower + math.getExpr(id) * step);
  }
  // The loop's writes only show when it ends, so its reads see the inits.
  llvm::append_range(arguments, forall.getOutputs());

  scf::InParallelOp terminator = forall.getTerminator();
  rewriter.setInsertionPoint(terminator);
  for (Operation &op : terminator.getYieldingOps()) {
    auto insert = cast<tensor::ParallelInsertSliceOp>(op);
    auto shared = cast<BlockArgument>(insert.getDest());
    WriteSliceOp::create(
        rewriter, insert.getLoc(), restoreRank(rewriter, insert),
        refs[shared.getArgNumber() - forall.getRank()], Slice::of(insert));
  }
  rewriter.eraseOp(terminator);
  rewriter.inlineBlockBefore(forall.getBody(), end, arguments);
}

/// What a loop does to memory is visible after it. Workgroups meet where
/// their kernel ends.
static bool needsSync(scf::ForallOp forall, ScopeAttrInterface scope) {
  auto isMemory = [](Value value) {
    return isa<RefType, MemRefType>(value.getType());
  };
  return !isa<WorkgroupScopeAttr>(scope) &&
         (!forall.getNumResults() || llvm::any_of(getInputs(forall), isMemory));
}

FailureOr<LoopOp> pcf::convertForallToLoop(RewriterBase &rewriter,
                                           scf::ForallOp forall,
                                           ScopeAttrInterface scope) {
  if (failed(checkConvertible(rewriter, forall, scope)))
    return failure();
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(forall);
  auto loop = LoopOp::create(rewriter, forall.getLoc(), scope,
                             buildCounts(rewriter, forall), getResults(forall));
  loop.setSync(needsSync(forall, scope));
  rewriter.setInsertionPointToStart(&loop.getBody().front());
  moveBody(rewriter, forall, loop.getIds(), loop.getRefs());
  rewriter.replaceOp(forall, loop);
  return loop;
}

FailureOr<GenericOp>
pcf::convertForallToNest(RewriterBase &rewriter, scf::ForallOp forall,
                         ArrayRef<ScopeAttrInterface> scopes) {
  if (failed(checkConvertible(rewriter, forall, scopes)))
    return failure();
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(forall);
  Location loc = forall.getLoc();
  AffineBuilder math(rewriter, loc);
  SmallVector<Value> counts = buildCounts(rewriter, forall);
  AffineExpr total = rewriter.getAffineConstantExpr(1);
  Value zero = math.buildValue(total - 1);
  for (Value &count : counts) {
    count = rewriter.createOrFold<arith::MaxSIOp>(loc, count, zero);
    total = total * math.getExpr(count);
  }

  GenericOp outermost;
  AffineExpr id = rewriter.getAffineConstantExpr(0), workers = id + 1;
  for (ScopeAttrInterface scope : scopes) {
    auto level = GenericOp::create(rewriter, loc, scope,
                                   outermost ? SmallVector<ResultSpec>()
                                             : getResults(forall));
    outermost = outermost ? outermost : level;
    rewriter.setInsertionPointToStart(&level.getBody().front());
    AffineExpr count = math.getExpr(level.getWorkerCounts().front());
    id = id * count + math.getExpr(level.getIds().front());
    workers = workers * count;
  }
  outermost.setSync(needsSync(forall, scopes.front()));
  Value first = math.buildValue(id), end = math.buildValue(total);
  auto loop =
      scf::ForOp::create(rewriter, loc, first, end, math.buildValue(workers));
  rewriter.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> ids(counts.size(), zero);
  if (total != 0)
    ids = affine::AffineDelinearizeIndexOp::create(
              rewriter, loc, loop.getInductionVar(), getAsOpFoldResult(counts))
              .getResults();
  moveBody(rewriter, forall, ids, outermost.getRefs());
  rewriter.replaceOp(forall, outermost);
  return outermost;
}
