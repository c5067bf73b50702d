#include "Conversion/Grid.h"

#include "Conversion/StreamK.h"
#include "Support/AffineBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

static SmallVector<AffineExpr>
getCounts(OpBuilder &builder, AffineBuilder &math, LoopOp loop, int64_t least) {
  Value bound = math.buildValue(builder.getAffineConstantExpr(least));
  return llvm::map_to_vector(loop.getCounts(), [&](Value count) {
    return math.getExpr(
        builder.createOrFold<arith::MaxSIOp>(loop.getLoc(), count, bound));
  });
}

static AffineExpr getTotal(OpBuilder &builder, AffineBuilder &math,
                           LoopOp loop) {
  return llvm::product_of(getCounts(builder, math, loop, 0),
                          builder.getAffineConstantExpr(1));
}

static pcf_gpu::ShareOp findShare(LoopOp loop) {
  auto shares = loop.getBody().front().getOps<pcf_gpu::ShareOp>();
  return shares.empty() ? nullptr : *shares.begin();
}

std::array<Value, 2> pcf::buildGridSize(OpBuilder &builder,
                                        ParallelOpInterface op) {
  AffineBuilder math(builder, op.getLoc());
  auto constant = [&](int64_t value) {
    return math.buildValue(builder.getAffineConstantExpr(value));
  };
  if (!isa<WorkgroupScopeAttr>(op.getScope()))
    return {constant(1), constant(1)};
  std::optional<int64_t> workers = op.getRequestedWorkers();
  auto loop = dyn_cast<LoopOp>(*op);
  if (!loop)
    return {constant(workers.value_or(1)), constant(1)};
  AffineExpr total = getTotal(builder, math, loop);
  // Each tile may have work for all of Stream-K's workgroups.
  Value all =
      math.buildValue(findShare(loop) ? total * workers.value_or(1) : total);
  Value width = builder.createOrFold<arith::MinSIOp>(
      op.getLoc(), all, constant(workers.value_or(kMaxGridWidth)));
  return {width, workers ? constant(1)
                         : math.buildValue(total.ceilDiv(kMaxGridWidth))};
}

/// The coordinates of iteration `id`. Where tiles share operands,
/// each die gets a compact block of them for its cache.
static SmallVector<Value> buildIds(RewriterBase &rewriter, LoopOp loop,
                                   const Chip &chip, Value id) {
  Location loc = loop.getLoc();
  AffineBuilder math(rewriter, loc);
  auto name = [&](AffineExpr expr) { return math.getExpr(math.build(expr)); };
  auto min = [&](AffineExpr a, AffineExpr b) {
    Value first = math.buildValue(a);
    return math.getExpr(
        rewriter.createOrFold<arith::MinSIOp>(loc, first, math.buildValue(b)));
  };
  SmallVector<AffineExpr> counts = getCounts(rewriter, math, loop, 1);
  SmallVector<AffineExpr> ids(counts.size(), rewriter.getAffineConstantExpr(0));
  auto dims = llvm::filter_to_vector(
      llvm::seq(counts.size()), [&](size_t dim) { return counts[dim] != 1; });
  AffineExpr index = math.getExpr(id);

  if (auto *longest = llvm::find(
          dims,
          pcf_gpu::getNumber(loop, pcf_gpu::kLongestLastAttr).value_or(0) - 1);
      longest != dims.end()) {
    size_t dim = *longest;
    dims.erase(longest);
    AffineExpr total =
        llvm::product_of(counts, rewriter.getAffineConstantExpr(1));
    // Every other round is dealt backwards, which evens out the workers' sums.
    if (int64_t workers =
            cast<ParallelOpInterface>(*loop).getRequestedWorkers().value_or(
                0)) {
      AffineExpr round = name(index.floorDiv(workers)),
                 place = name(index % workers);
      AffineExpr width = min(total - round * workers, round * 0 + workers);
      index = name(index + round % 2 * (width - 1 - 2 * place));
    }
    // Few enough others go along at once that several tiles share what they
    // read.
    constexpr int64_t kSharing = 4;
    int64_t section = static_cast<int64_t>(
        llvm::bit_floor<uint64_t>(chip.computeUnits / kSharing));
    AffineExpr others = rewriter.getAffineConstantExpr(1);
    for (size_t other : dims)
      others = others * counts[other];
    AffineExpr first = name(index.floorDiv(counts[dim] * section) * section);
    AffineExpr inSection = name(index % (counts[dim] * section));
    AffineExpr height = others.isMultipleOf(section)
                            ? first * 0 + section
                            : min(others - first, first * 0 + section);
    height = math.getExpr(rewriter.createOrFold<arith::MaxSIOp>(
        loc, math.buildValue(height), math.buildValue(height * 0 + 1)));
    ids[dim] =
        counts[dim] - 1 - min(inSection.floorDiv(height), counts[dim] - 1);
    index = first + inSection % height;
  } else if (int64_t bandHeight =
                 pcf_gpu::getNumber(loop, pcf_gpu::kBandAttr).value_or(0);
             bandHeight && dims.size() >= 2) {
    AffineExpr total =
        llvm::product_of(counts, rewriter.getAffineConstantExpr(1));
    AffineExpr die = index % chip.dies, extra = total % chip.dies;
    index = name(die * total.floorDiv(chip.dies) +
                 (extra == 0 ? extra : min(die, extra)) +
                 index.floorDiv(chip.dies));
    size_t column = dims.pop_back_val(), row = dims.pop_back_val();
    AffineExpr plane = name(counts[row] * counts[column]),
               band = name(counts[column] * bandHeight);
    AffineExpr inPlane = dims.empty() ? index : name(index % plane);
    AffineExpr firstRow = name(inPlane.floorDiv(band) * bandHeight),
               inBand = name(inPlane % band);
    AffineExpr height = rewriter.getAffineConstantExpr(bandHeight);
    if (!counts[row].isMultipleOf(bandHeight)) {
      Value left = math.buildValue(min(counts[row] - firstRow, height));
      height = math.getExpr(rewriter.createOrFold<arith::MaxSIOp>(
          loc, left, math.buildValue(height * 0 + 1)));
    }
    ids[row] = firstRow + inBand % height;
    ids[column] = inBand.floorDiv(height);
    index = index.floorDiv(plane);
  }
  for (size_t dim : llvm::reverse(dims)) {
    ids[dim] = dim == dims.front() ? index : index % counts[dim];
    index = index.floorDiv(counts[dim]);
  }
  // The clamp costs two scalar instructions, and lets range analysis drop
  // masks.
  return llvm::map_to_vector(llvm::seq(ids.size()), [&](size_t dim) {
    return math.buildValue(isa<AffineConstantExpr>(counts[dim])
                               ? min(ids[dim], counts[dim] - 1)
                               : ids[dim]);
  });
}

void pcf::mapLoopToGrid(RewriterBase &rewriter, LoopOp loop, const Chip &chip) {
  Location loc = loop.getLoc();
  rewriter.setInsertionPoint(loop);
  AffineBuilder math(rewriter, loc);
  Value total = math.buildValue(getTotal(rewriter, math, loop));
  Value id = gpu::BlockIdOp::create(rewriter, loc, gpu::Dimension::x);
  std::optional<int64_t> workers =
      cast<ParallelOpInterface>(*loop).getRequestedWorkers();
  if (pcf_gpu::ShareOp share = findShare(loop)) {
    id = beginStreamKLoop(rewriter, share, id, workers.value_or(1), total);
  } else if (workers) {
    auto strided = scf::ForOp::create(
        rewriter, loc, id, total,
        math.buildValue(rewriter.getAffineConstantExpr(*workers)));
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
  rewriter.replaceAllUsesWith(ValueRange(loop.getIds()),
                              buildIds(rewriter, loop, chip, id));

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
