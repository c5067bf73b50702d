#include "Conversion/Grid.h"

#include "Conversion/StreamK.h"
#include "Conversion/TileOrder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

static SmallVector<AffineExpr> getCounts(AffineBuilder &math, LoopOp loop,
                                         int64_t least) {
  return llvm::map_to_vector(loop.getCounts(), [&](Value count) {
    return math.max(math.getExpr(count), math.getConstant(least));
  });
}

static AffineExpr getTotal(AffineBuilder &math, LoopOp loop) {
  return llvm::product_of(getCounts(math, loop, 0), math.getConstant(1));
}

static pcf_gpu::ShareOp findShare(LoopOp loop) {
  auto shares = loop.getBody().front().getOps<pcf_gpu::ShareOp>();
  return shares.empty() ? nullptr : *shares.begin();
}

std::array<Value, 2> pcf::buildGridSize(OpBuilder &builder,
                                        ParallelOpInterface op) {
  AffineBuilder math(builder, op.getLoc());
  if (!isa<WorkgroupScopeAttr>(op.getScope()))
    return {math.buildValue(1), math.buildValue(1)};
  std::optional<int64_t> workers = op.getRequestedWorkers();
  auto loop = dyn_cast<LoopOp>(*op);
  if (!loop)
    return {math.buildValue(workers.value_or(1)), math.buildValue(1)};
  AffineExpr total = getTotal(math, loop);
  // Each tile may have work for all of Stream-K's workgroups.
  Value all =
      math.buildValue(findShare(loop) ? total * workers.value_or(1) : total);
  Value width = builder.createOrFold<arith::MinSIOp>(
      op.getLoc(), all, math.buildValue(workers.value_or(kMaxGridWidth)));
  return {width, workers ? math.buildValue(1)
                         : math.buildValue(total.ceilDiv(kMaxGridWidth))};
}

void pcf::mapLoopToGrid(RewriterBase &rewriter, LoopOp loop, const Chip &chip) {
  Location loc = loop.getLoc();
  rewriter.setInsertionPoint(loop);
  AffineBuilder math(rewriter, loc);
  Value total = math.buildValue(getTotal(math, loop));
  Value id = gpu::BlockIdOp::create(rewriter, loc, gpu::Dimension::x);
  std::optional<int64_t> workers =
      cast<ParallelOpInterface>(*loop).getRequestedWorkers();
  if (pcf_gpu::ShareOp share = findShare(loop)) {
    id = beginStreamKLoop(rewriter, share, id, workers.value_or(1), total);
  } else if (workers) {
    auto strided =
        scf::ForOp::create(rewriter, loc, id, total, math.buildValue(*workers));
    rewriter.setInsertionPointToStart(strided.getBody());
    id = strided.getInductionVar();
  } else if (getConstantIntValue(total).value_or(INT64_MAX) > kMaxGridWidth) {
    AffineExpr x = math.getExpr(id);
    Value y = gpu::BlockIdOp::create(rewriter, loc, gpu::Dimension::y);
    id = math.buildValue(math.getExpr(y) * kMaxGridWidth + x);
    Value hasWork = arith::CmpIOp::create(rewriter, loc,
                                          arith::CmpIPredicate::slt, id, total);
    rewriter.setInsertionPointToStart(
        scf::IfOp::create(rewriter, loc, hasWork).thenBlock());
  }
  AffineBuilder inside(rewriter, loc);
  SmallVector<AffineExpr> counts = getCounts(inside, loop, 1);
  rewriter.replaceAllUsesWith(
      ValueRange(loop.getIds()),
      buildTileIds(inside, loop, chip, counts, inside.getExpr(id)));

  // One sequential worker runs the body, however many blocks it has.
  auto once = GenericOp::create(
      rewriter, loc, SequentialScopeAttr::get(rewriter.getContext()));
  Block &entry = loop.getBody().front();
  entry.eraseArguments(0, entry.getNumArguments());
  entry.addArguments({rewriter.getIndexType(), rewriter.getIndexType()},
                     {loc, loc});
  once.getBody().takeBody(loop.getBody());
  rewriter.eraseOp(loop);
}
