// Such a loop is a prologue that fetches the first steps, a hot loop whose
// fetches need no mask along K, and a tail for the last few steps. Fetches past
// the end take the last step again, so nothing is read that the plain loop
// would not read.

#include "Codegen/Schedule/Orders.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::MmaOp;

namespace {
/// One K step to build.
struct Step {
  /// The buffers that hold this step and the next.
  OpFoldResult buffer, nextBuffer;
  /// What to fetch meanwhile, if any step is left.
  std::optional<Fetch> fetch;
};

/// An order of one step's work. It starts with the step's tiles filled, and
/// leaves those of the next step filled.
class Order {
public:
  explicit Order(StepBuilder &builder)
      : builder(builder), plain(builder.plain) {}
  virtual ~Order() = default;

  /// Returns what the steps carry besides the plain loop's own values.
  virtual SmallVector<Value> enter() { return {}; }
  virtual SmallVector<Value> build(const Step &step, ValueRange carried);
  virtual void leave() {}

protected:
  IRMapping mapSums(ValueRange carried) const;

  StepBuilder &builder;
  const PlainLoop &plain;
};

/// Two groups of waves share each processor, half a round apart, so that one
/// multiplies while the other accesses memory. A step is four rounds, one for
/// each block of a 2x2 grid. A barrier ends each half of a round, which orders
/// any two accesses of different rounds.
class PingPong final : public Order {
public:
  using Order::Order;

  static bool applies(const PlainLoop &plain, int64_t processors);
  /// The round in which a tile is refilled: after its last read.
  static int64_t getRefillRound(const PlainLoop &plain, const TileCopy &copy);

  SmallVector<Value> enter() override;
  SmallVector<Value> build(const Step &step, ValueRange carried) override;
  void leave() override;

private:
  static constexpr int64_t kRounds = 4;

  /// What is read in each round. The last belongs to the next step.
  static SmallVector<ReadSliceOp> getReads(const PlainLoop &plain);
  static SmallVector<MmaOp> getProducts(const PlainLoop &plain);
  std::optional<int64_t> countInFlight(int64_t round) const;
  void meetIf(arith::CmpIPredicate half);
};
} // namespace

IRMapping Order::mapSums(ValueRange carried) const {
  IRMapping mapping;
  mapping.map(scf::ForOp(plain.loop).getRegionIterArgs(), carried);
  return mapping;
}

SmallVector<Value> Order::build(const Step &step, ValueRange carried) {
  RewriterBase &rewriter = builder.rewriter;
  SmallVector<IRMapping, 3> loaded;
  bool isStaged = step.fetch && !builder.isDirect;
  if (isStaged) {
    for (const TileCopy &copy : plain.copies)
      loaded.push_back(builder.load(copy, *step.fetch));
    pcf_gpu::ScheduleBoundaryOp::create(rewriter, builder.loc);
  }
  IRMapping mapping = mapSums(carried);
  for (Operation *op : plain.compute) {
    if (auto read = dyn_cast<ReadSliceOp>(op))
      mapping.map(read.getResult(), builder.read(read, step.buffer));
    else
      rewriter.clone(*op, mapping);
  }
  if (!step.fetch)
    return builder.getYielded(mapping);

  builder.waitAndMeet(0);
  for (auto [index, copy] : llvm::enumerate(plain.copies)) {
    if (isStaged)
      builder.store(copy, loaded[index], step.buffer);
    else
      builder.fill(copy, *step.fetch, step.buffer);
  }
  if (isStaged)
    builder.waitAndMeet(std::nullopt);
  else
    pcf_gpu::ScheduleBoundaryOp::create(rewriter, builder.loc);
  return builder.getYielded(mapping);
}

//===----------------------------------------------------------------------===//
// Ping-pong
//===----------------------------------------------------------------------===//

SmallVector<MmaOp> PingPong::getProducts(const PlainLoop &plain) {
  return llvm::map_to_vector(
      llvm::make_filter_range(plain.compute, llvm::IsaPred<MmaOp>),
      llvm::CastTo<MmaOp>);
}

SmallVector<ReadSliceOp> PingPong::getReads(const PlainLoop &plain) {
  SmallVector<MmaOp> products = getProducts(plain);
  SmallVector<Value> values{products[0].getRhs(), products[1].getLhs(),
                            products[2].getRhs(), products[0].getLhs()};
  return llvm::map_to_vector(
      values, [](Value value) { return value.getDefiningOp<ReadSliceOp>(); });
}

int64_t PingPong::getRefillRound(const PlainLoop &plain, const TileCopy &copy) {
  // A staged load needs the two rounds before to arrive.
  return getReads(plain)[2].getRef() == copy.tile ? 3 : 2;
}

bool PingPong::applies(const PlainLoop &plain, int64_t processors) {
  SmallVector<MmaOp> products = getProducts(plain);
  if (cast<ParallelOpInterface>(*plain.subgroups).getRequestedWorkers() !=
          2 * processors ||
      products.size() != kRounds || plain.compute.size() != 2 * kRounds)
    return false;
  SmallVector<ReadSliceOp> reads = getReads(plain);
  if (!llvm::all_of(reads, [&](ReadSliceOp read) {
        return llvm::is_contained(plain.compute, read);
      }))
    return false;
  return DenseSet<Operation *>(reads.begin(), reads.end()).size() == kRounds &&
         reads[2].getRef() != reads[3].getRef() &&
         products[1].getRhs() == reads[0].getResult() &&
         products[2].getLhs() == reads[3].getResult() &&
         products[3].getLhs() == reads[1].getResult() &&
         products[3].getRhs() == reads[2].getResult();
}

/// How many copies may stay in flight when `round` has done its memory work:
/// all that are newer than the tile which the next round reads.
std::optional<int64_t> PingPong::countInFlight(int64_t round) const {
  if (round < 2)
    return std::nullopt;
  // In the last round wait for all of the next step, whose rounds then need
  // not.
  Value needed =
      round == 2 ? getReads(plain).back().getRef() : plain.copies.back().tile;
  int64_t count = 0;
  bool isNewer = false;
  for (const TileCopy &copy : plain.copies) {
    count +=
        copy.countWrites() * (isNewer + (getRefillRound(plain, copy) <= round));
    isNewer |= copy.tile == needed;
  }
  return count;
}

void PingPong::meetIf(arith::CmpIPredicate half) {
  RewriterBase &rewriter = builder.rewriter;
  GenericOp subgroups = plain.subgroups;
  int64_t waves =
      cast<ParallelOpInterface>(*subgroups).getRequestedWorkers().value_or(0);
  Value middle =
      arith::ConstantIndexOp::create(rewriter, builder.loc, waves / 2);
  Value isInHalf = arith::CmpIOp::create(rewriter, builder.loc, half,
                                         subgroups.getIds().front(), middle);
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointToStart(
      scf::IfOp::create(rewriter, builder.loc, isInHalf).thenBlock());
  pcf_gpu::RendezvousOp::create(rewriter, builder.loc);
}

SmallVector<Value> PingPong::enter() {
  Value first =
      builder.read(getReads(plain).back(), builder.rewriter.getIndexAttr(0));
  meetIf(arith::CmpIPredicate::uge);
  return {first};
}

void PingPong::leave() { meetIf(arith::CmpIPredicate::ult); }

SmallVector<Value> PingPong::build(const Step &step, ValueRange carried) {
  RewriterBase &rewriter = builder.rewriter;
  SmallVector<ReadSliceOp> reads = getReads(plain);
  IRMapping mapping = mapSums(carried.drop_back());
  Value early = carried.back();
  mapping.map(reads.back().getResult(), early);
  SmallVector<IRMapping, 3> loaded(plain.copies.size());

  for (auto [index, read, product] :
       llvm::enumerate(reads, getProducts(plain))) {
    auto round = static_cast<int64_t>(index);
    if (round < kRounds - 1)
      mapping.map(read.getResult(), builder.read(read, step.buffer));
    else if (step.fetch)
      early = builder.read(read, step.nextBuffer);
    for (auto [copy, values] : llvm::zip_equal(plain.copies, loaded)) {
      int64_t refill = getRefillRound(plain, copy);
      if (step.fetch && round == (builder.isDirect ? refill : refill - 2))
        values = builder.load(copy, *step.fetch);
      if (step.fetch && round == refill)
        builder.store(copy, values, step.buffer);
    }
    builder.waitAndMeet(countInFlight(round));
    pcf_gpu::PriorityOp::create(rewriter, builder.loc, 1);
    rewriter.clone(*product, mapping);
    pcf_gpu::PriorityOp::create(rewriter, builder.loc, 0);
    pcf_gpu::RendezvousOp::create(rewriter, builder.loc);
  }
  SmallVector<Value> results = builder.getYielded(mapping);
  results.push_back(early);
  return results;
}

//===----------------------------------------------------------------------===//
// The loops
//===----------------------------------------------------------------------===//

static SmallVector<Value> buildLoops(StepBuilder &builder, Order &order) {
  RewriterBase &rewriter = builder.rewriter;
  scf::ForOp loop = builder.plain.loop;
  VectorEvaluator &math = builder.math;
  int64_t step = builder.plain.step, ahead = builder.buffers;
  builder.fillFirst(ahead);
  auto carried = llvm::to_vector_of<Value>(loop.getInitArgs());
  carried.append(order.enter());

  // With two buffers an iteration is two steps, so that LDS offsets are
  // constant.
  int64_t stride = ahead * step;
  Value hotEnd = builder.buildAtLeastZero(
      (builder.end - stride).floorDiv(stride) * stride);
  if (!isZeroInteger(hotEnd))
    builder.addLoop(
        loop.getLowerBound(), hotEnd, stride, carried, [&](AffineExpr k) {
          for (int64_t buffer : llvm::seq(ahead))
            carried = order.build(
                {rewriter.getIndexAttr(buffer),
                 rewriter.getIndexAttr(1 - buffer),
                 Fetch{math.buildValue(k + (buffer + ahead) * step), true}},
                carried);
        });
  if (!builder.isDirect && isEqualConstantIntOrValue(hotEnd, builder.last) &&
      getConstantIntValue(loop.getUpperBound()) > 0)
    carried = order.build({}, carried);
  else
    builder.addLoop(
        hotEnd, loop.getUpperBound(), step, carried, [&](AffineExpr k) {
          carried = order.build({math.build(k.floorDiv(step) % 2),
                                 math.build((k.floorDiv(step) + 1) % 2),
                                 builder.fetchOrRepeat(k + stride)},
                                carried);
        });

  return builder.finish(carried, [&] { order.leave(); });
}

SmallVector<Value> pcf::buildLockstep(StepBuilder &builder,
                                      const Resources &resources) {
  if (!resources.takesTurns ||
      !PingPong::applies(builder.plain, resources.processors)) {
    Order order(builder);
    return buildLoops(builder, order);
  }
  llvm::stable_sort(builder.plain.copies,
                    [&](const TileCopy &a, const TileCopy &b) {
                      return PingPong::getRefillRound(builder.plain, a) <
                             PingPong::getRefillRound(builder.plain, b);
                    });
  PingPong order(builder);
  return buildLoops(builder, order);
}
