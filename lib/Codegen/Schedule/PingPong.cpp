#include "Codegen/Schedule/Lockstep.h"
#include "Codegen/Schedule/Orders.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::MmaOp;

namespace {
/// Two groups of waves share each processor, half a round apart, so that one
/// multiplies while the other accesses memory. A step is four rounds, one for
/// each block of a 2x2 grid. A barrier ends each half of a round, which orders
/// any two accesses of different rounds.
class PingPong final : public Order {
public:
  using Order::Order;

  static bool isGrid(const KLoop &plain);
  /// The round in which a tile is refilled: after its last read.
  static int64_t getRefillRound(const KLoop &plain, const TileCopy &copy);

  SmallVector<Value> enter() override;
  SmallVector<Value> build(const Step &step, ValueRange carried) override;
  void leave() override;

private:
  static constexpr int64_t kRounds = 4;

  /// What is read in each round. The last belongs to the next step.
  static SmallVector<ReadSliceOp> getReads(const KLoop &plain);
  static SmallVector<MmaOp> getProducts(const KLoop &plain);
  std::optional<int64_t> countInFlight(int64_t round) const;
  void meetIf(arith::CmpIPredicate half);
};
} // namespace

SmallVector<MmaOp> PingPong::getProducts(const KLoop &plain) {
  return llvm::map_to_vector(
      llvm::make_filter_range(plain.compute, llvm::IsaPred<MmaOp>),
      llvm::CastTo<MmaOp>);
}

SmallVector<ReadSliceOp> PingPong::getReads(const KLoop &plain) {
  SmallVector<MmaOp> products = getProducts(plain);
  SmallVector<Value> values{products[0].getRhs(), products[1].getLhs(),
                            products[2].getRhs(), products[0].getLhs()};
  return llvm::map_to_vector(
      values, [](Value value) { return value.getDefiningOp<ReadSliceOp>(); });
}

int64_t PingPong::getRefillRound(const KLoop &plain, const TileCopy &copy) {
  // A staged load needs the two rounds before to arrive.
  return getReads(plain)[2].getRef() == copy.tile ? 3 : 2;
}

bool PingPong::isGrid(const KLoop &plain) {
  SmallVector<MmaOp> products = getProducts(plain);
  if (products.size() != kRounds || plain.compute.size() != 2 * kRounds)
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

bool pcf::canPingPong(const KLoop &plain, const Resources &resources) {
  return cast<ParallelOpInterface>(*GenericOp(plain.subgroups))
                 .getRequestedWorkers() == 2 * resources.processors &&
         PingPong::isGrid(plain);
}

SmallVector<Value> pcf::buildPingPong(StepBuilder &builder) {
  llvm::stable_sort(builder.plain.copies,
                    [&](const TileCopy &a, const TileCopy &b) {
                      return PingPong::getRefillRound(builder.plain, a) <
                             PingPong::getRefillRound(builder.plain, b);
                    });
  PingPong order(builder);
  return buildLoops(builder, order);
}
