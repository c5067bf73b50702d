// Half of the waves pass one barrier more, and so stay half a round behind:
//
//   if (wave >= waves / 2) sync
//   for k, round { read; refill; sync; multiply; sync }
//   if (wave < waves / 2) sync

#include "Codegen/Schedule/Lockstep.h"
#include "Codegen/Schedule/Orders.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::MmaOp;

namespace {
/// Two groups of waves share each SIMD, half a round apart, so that one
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

  /// The fragments of each round, and then their scales if they have any. The
  /// last belong to the next step.
  using Reads = SmallVector<ReadSliceOp, 2>;
  static SmallVector<Reads> getReads(const KLoop &plain);
  SmallVector<Value> read(const Reads &reads, OpFoldResult buffer);
  static SmallVector<MmaOp> getProducts(const KLoop &plain);
  std::optional<int64_t> countInFlight(int64_t round) const;
  void syncIf(arith::CmpIPredicate half);
};
} // namespace

SmallVector<MmaOp> PingPong::getProducts(const KLoop &plain) {
  return llvm::map_to_vector(
      llvm::make_filter_range(plain.compute, llvm::IsaPred<MmaOp>),
      llvm::CastTo<MmaOp>);
}

SmallVector<PingPong::Reads> PingPong::getReads(const KLoop &plain) {
  SmallVector<MmaOp> products = getProducts(plain);
  auto getSide = [&](size_t product, bool isRhs) {
    MmaOp op = products[product];
    Reads reads{
        (isRhs ? op.getRhs() : op.getLhs()).getDefiningOp<ReadSliceOp>()};
    if (Value scales = isRhs ? op.getRhsScales() : op.getLhsScales())
      reads.push_back(scales.getDefiningOp<ReadSliceOp>());
    return reads;
  };
  return {getSide(0, true), getSide(1, false), getSide(2, true),
          getSide(0, false)};
}

SmallVector<Value> PingPong::read(const Reads &reads, OpFoldResult buffer) {
  return llvm::map_to_vector(
      reads, [&](ReadSliceOp op) { return builder.read(op, buffer); });
}

int64_t PingPong::getRefillRound(const KLoop &plain, const TileCopy &copy) {
  // A staged load needs the two rounds before to arrive.
  return llvm::any_of(
             getReads(plain)[2],
             [&](ReadSliceOp read) { return read.getRef() == copy.tile; })
             ? 3
             : 2;
}

bool PingPong::isGrid(const KLoop &plain) {
  SmallVector<MmaOp> products = getProducts(plain);
  if (products.size() != kRounds)
    return false;
  SmallVector<Reads> rounds = getReads(plain);
  DenseSet<Operation *> all;
  for (const Reads &reads : rounds)
    for (ReadSliceOp read : reads)
      if (!llvm::is_contained(plain.compute, read) || !all.insert(read).second)
        return false;
  auto takes = [&](size_t product, bool isRhs, Reads reads) {
    MmaOp op = products[product];
    return (isRhs ? op.getRhs() : op.getLhs()) == reads.front().getResult() &&
           (isRhs ? op.getRhsScales() : op.getLhsScales()) ==
               (reads.size() > 1 ? reads.back().getResult() : Value());
  };
  return plain.compute.size() == kRounds + all.size() &&
         rounds[2].front().getRef() != rounds[3].front().getRef() &&
         takes(1, true, rounds[0]) && takes(2, false, rounds[3]) &&
         takes(3, false, rounds[1]) && takes(3, true, rounds[2]);
}

/// How many copies may stay in flight when `round` has done its memory work:
/// all that are newer than the tile which the next round reads.
std::optional<int64_t> PingPong::countInFlight(int64_t round) const {
  if (round < 2)
    return std::nullopt;
  // In the last round wait for all of the next step, whose rounds then need
  // not.
  Value needed = round == 2 ? getReads(plain).back().front().getRef()
                            : plain.copies.back().tile;
  int64_t count = 0;
  bool isNewer = false;
  for (const TileCopy &copy : plain.copies) {
    if (!builder.goesThroughRegisters(copy))
      count += copy.countWrites() *
               (isNewer + (getRefillRound(plain, copy) <= round));
    isNewer |= copy.tile == needed;
  }
  return count;
}

void PingPong::syncIf(arith::CmpIPredicate half) {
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
  SmallVector<Value> first =
      read(getReads(plain).back(), builder.rewriter.getIndexAttr(0));
  syncIf(arith::CmpIPredicate::uge);
  return first;
}

void PingPong::leave() { syncIf(arith::CmpIPredicate::ult); }

SmallVector<Value> PingPong::build(const Step &step, ValueRange carried) {
  RewriterBase &rewriter = builder.rewriter;
  SmallVector<Reads> rounds = getReads(plain);
  IRMapping mapping = mapSums(carried);
  auto map = [&](const Reads &reads, ValueRange values) {
    for (auto [op, value] : llvm::zip_equal(reads, values))
      mapping.map(op->getResult(0), value);
  };
  SmallVector<Value> early = carried.take_back(rounds.back().size());
  map(rounds.back(), early);
  SmallVector<IRMapping, 3> loaded(plain.copies.size());

  for (auto [index, reads, product] :
       llvm::enumerate(rounds, getProducts(plain))) {
    auto round = static_cast<int64_t>(index);
    if (round < kRounds - 1)
      map(reads, read(reads, step.buffer));
    else if (step.fetch)
      early = read(reads, step.nextBuffer);
    for (auto [copy, values] : llvm::zip_equal(plain.copies, loaded)) {
      int64_t refill = getRefillRound(plain, copy);
      if (step.fetch &&
          round == (builder.goesThroughRegisters(copy) ? refill - 2 : refill))
        values = builder.load(copy, *step.fetch);
      if (step.fetch && round == refill)
        builder.store(copy, values, step.buffer);
    }
    builder.waitAndSync(countInFlight(round));
    pcf_gpu::PriorityOp::create(rewriter, builder.loc, 1);
    rewriter.clone(*product, mapping);
    pcf_gpu::PriorityOp::create(rewriter, builder.loc, 0);
    pcf_gpu::RendezvousOp::create(rewriter, builder.loc);
  }
  SmallVector<Value> results = builder.getYielded(mapping);
  results.append(early);
  return results;
}

bool pcf::canPingPong(const KLoop &plain, const Resources &resources) {
  return cast<ParallelOpInterface>(*GenericOp(plain.subgroups))
                 .getRequestedWorkers() == 2 * resources.simds &&
         PingPong::isGrid(plain);
}

SmallVector<Value> pcf::buildPingPong(StepBuilder &builder) {
  llvm::stable_sort(
      builder.plain.copies, [&](const TileCopy &a, const TileCopy &b) {
        return std::pair(PingPong::getRefillRound(builder.plain, a),
                         !builder.goesThroughRegisters(a)) <
               std::pair(PingPong::getRefillRound(builder.plain, b),
                         !builder.goesThroughRegisters(b));
      });
  PingPong order(builder);
  return buildLoops(builder, order);
}
