// A step has one barrier, before its last round. By then a wave has read all of
// the step, so the barrier both frees that buffer and shows the next:
//
//   for k { copy k; sync; for round { read; multiply } }
//   =>  copy the first steps; sync; read round 0
//       for k { for round { copy a share of a later step
//                           if (last round) { wait; sync }
//                           read the next round; multiply this one } }

#include "Codegen/Schedule/Orders.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Some reads, and the products up to the next read.
struct Round {
  SmallVector<ReadSliceOp> reads;
  SmallVector<Operation *> products;
};

class Ring {
public:
  explicit Ring(StepBuilder &builder);

  SmallVector<Value> build();

private:
  OpFoldResult getBuffer(AffineExpr k);
  SmallVector<Value> read(const Round &round, OpFoldResult buffer);
  void buildStep(AffineExpr k, bool fetches, SmallVector<Value> &carried);

  StepBuilder &builder;
  scf::ForOp loop;
  SmallVector<Round, 4> rounds;
  /// How far the copies are ahead, in steps.
  int64_t ahead;
};
} // namespace

Ring::Ring(StepBuilder &builder)
    : builder(builder), loop(builder.plain.loop), rounds(1),
      ahead(builder.buffers - 1) {
  for (Operation *op : builder.plain.compute) {
    auto read = dyn_cast<ReadSliceOp>(op);
    if (read && !rounds.back().products.empty())
      rounds.emplace_back();
    if (read)
      rounds.back().reads.push_back(read);
    else
      rounds.back().products.push_back(op);
  }
}

OpFoldResult Ring::getBuffer(AffineExpr k) {
  return builder.math.build(k.floorDiv(builder.plain.step) % builder.buffers);
}

SmallVector<Value> Ring::read(const Round &round, OpFoldResult buffer) {
  return llvm::map_to_vector(
      round.reads, [&](ReadSliceOp op) { return builder.read(op, buffer); });
}

/// `carried` has the plain loop's values, and then the first round's fragments.
void Ring::buildStep(AffineExpr k, bool fetches, SmallVector<Value> &carried) {
  RewriterBase &rewriter = builder.rewriter;
  int64_t step = builder.plain.step;
  IRMapping mapping;
  mapping.map(loop.getRegionIterArgs(), carried);
  auto fragments =
      llvm::to_vector(llvm::drop_begin(carried, loop.getNumResults()));
  OpFoldResult buffer = getBuffer(k);
  // After the last step, nothing may be in the next buffer.
  OpFoldResult nextBuffer = getBuffer(
      fetches ? k + step
              : builder.math.getExpr(builder.fetchOrRepeat(k + step).k));
  SmallVector<WriteSliceOp> writes;
  SmallVector<std::pair<const TileCopy *, IRMapping>, 2> staged;
  for (const TileCopy &copy :
       fetches ? builder.plain.copies : ArrayRef<TileCopy>()) {
    Fetch fetch{builder.math.buildValue(k + ahead * step)};
    if (copy.goesThroughRegisters)
      staged.emplace_back(&copy, builder.load(copy, fetch));
    else
      writes.append(builder.fill(copy, fetch, getBuffer(k + ahead * step)));
  }

  // A burst of copies would hold up the reads, so the rounds before the barrier
  // share them.
  ArrayRef<WriteSliceOp> waiting = writes;
  auto startCopies = [&](size_t roundsLeft) {
    size_t count =
        llvm::divideCeil(waiting.size(), std::max<size_t>(roundsLeft, 1));
    for (WriteSliceOp write : waiting.take_front(count))
      for (Operation *op :
           {write.getValue().getDefiningOp(), write.getOperation()})
        rewriter.moveOpBefore(op, rewriter.getInsertionBlock(),
                              rewriter.getInsertionPoint());
    waiting = waiting.drop_front(count);
    if (count && waiting.empty())
      builder.commit();
  };
  for (auto [index, round] : llvm::enumerate(rounds)) {
    for (auto [op, fragment] : llvm::zip_equal(round.reads, fragments))
      mapping.map(op.getResult(), fragment);
    size_t roundsLeft = rounds.size() - 1 - index;
    if (roundsLeft)
      fragments = read(rounds[index + 1], buffer);
    startCopies(roundsLeft);
    if (!roundsLeft) {
      for (auto &[copy, values] : staged)
        builder.store(*copy, values, getBuffer(k + ahead * step));
      builder.waitAndSync((ahead - 1) * std::ssize(writes));
      fragments = read(rounds.front(), nextBuffer);
    }
    for (Operation *product : round.products)
      rewriter.clone(*product, mapping);
  }
  carried = builder.getYielded(mapping);
  carried.append(fragments);
}

SmallVector<Value> Ring::build() {
  int64_t step = builder.plain.step;
  builder.fillFirst(ahead);
  auto carried = llvm::to_vector_of<Value>(loop.getInitArgs());
  carried.append(read(rounds.front(), builder.rewriter.getIndexAttr(0)));
  Value hotEnd =
      builder.buildAtLeastZero((builder.end.ceilDiv(step) - ahead) * step);
  if (!isZeroInteger(hotEnd))
    builder.addLoop(
        loop.getLowerBound(), hotEnd, step, carried,
        [&](AffineExpr k) { buildStep(k, /*fetches=*/true, carried); });
  builder.addLoop(
      hotEnd, loop.getUpperBound(), step, carried,
      [&](AffineExpr k) { buildStep(k, /*fetches=*/false, carried); });
  return builder.finish(carried);
}

SmallVector<Value> pcf::buildRing(StepBuilder &builder) {
  return Ring(builder).build();
}
