// After the rounds of whole tiles, the steps of the left-over ones lie in a
// row. Each workgroup takes a run of them, which is no longer than a tile:
//
//   tiles   |0      |1      |2      |
//   runs    |0   |1   |2   |3   |4  |
//   slots   |0   |1|2 |3   |5   |6  |     the run's number plus the tile's

#include "Conversion/StreamK.h"

#include "Support/AffineBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

Value pcf::beginStreamKLoop(RewriterBase &rewriter, pcf_gpu::ShareOp share,
                            Value id, int64_t workers, Value total) {
  Location loc = share.getLoc();
  AffineBuilder math(rewriter, loc);
  AffineExpr zero = math.getConstant(0), one = zero + 1;
  AffineExpr worker = math.getExpr(id), tiles = math.getExpr(total);
  // A tile with no steps still needs a workgroup to store it.
  AffineExpr given = math.getExpr(share.getSteps()),
             steps = math.max(given, one);
  AffineExpr rounds = tiles.floorDiv(workers), left = tiles % workers;
  AffineExpr run = math.max((left * steps).ceilDiv(workers), one);
  run = math.max(run, steps.ceilDiv(pcf_gpu::kMaxLeftOverParts) *
                          math.min(rounds, one));
  // Where there are workgroups to spare, no run needs to cross into a second
  // tile.
  AffineExpr pitch = steps;
  if (auto needed = dyn_cast<AffineConstantExpr>(left * steps.ceilDiv(run));
      needed && needed.getValue() <= workers)
    pitch = steps.ceilDiv(run) * run;

  AffineExpr firstTile = math.max((worker * run).floorDiv(pitch), zero);
  AffineExpr endTile = math.min(((worker + 1) * run).ceilDiv(pitch), left);
  Value from = math.buildValue(zero),
        to = math.buildValue(rounds + math.max(endTile - firstTile, zero));
  auto loop = scf::ForOp::create(rewriter, loc, from, to, math.buildValue(one));
  rewriter.setInsertionPointToStart(loop.getBody());
  AffineExpr round = math.getExpr(loop.getInductionVar());
  Value isWhole =
      arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::slt,
                            loop.getInductionVar(), math.buildValue(rounds));
  auto choose = [&](AffineExpr whole, AffineExpr part) {
    Value first = math.buildValue(whole);
    return math.getExpr(rewriter.createOrFold<arith::SelectOp>(
        loc, isWhole, first, math.buildValue(part)));
  };

  // The clamps that change nothing tell range analysis what it cannot work out.
  auto clamp = [&](AffineExpr value, AffineExpr most) {
    return math.min(math.max(value, zero), most);
  };
  AffineExpr tile = clamp(firstTile + round - rounds, zero + workers - 1);
  AffineExpr start = clamp(worker * run - tile * pitch, steps - 1);
  AffineExpr end = math.min((worker + 1) * run - tile * pitch, steps);
  AffineExpr firstRun = clamp((tile * pitch).floorDiv(run), zero + workers - 1);
  AffineExpr lastRun =
      clamp((tile * pitch + steps - 1).floorDiv(run), zero + workers - 1);
  auto results = llvm::map_to_vector(
      std::array{choose(zero, start), choose(given, clamp(end - start, given)),
                 choose(one, lastRun - firstRun + 1), firstRun + tile,
                 worker + tile},
      [&](AffineExpr result) { return math.buildValue(result); });
  rewriter.replaceOp(share, results);
  return math.buildValue(
      choose(round * workers + worker, rounds * workers + tile));
}
