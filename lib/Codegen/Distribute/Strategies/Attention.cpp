// In step:
//   hold queries; loop { stage; stage; contract; softmax; contract }; store
// Producers:
//   stage queries; loop { stage keys; stage values }
// Consumers, whose softmax runs under the second product of the step before:
//   contract; softmax; loop { contract; contract; softmax }; contract; store

#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/OnlineSoftmax.h"
#include "Codegen/Distribute/Strategies/Strategies.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::PlanAttr;
using pcf_gpu::PromotionAttr;

static PlanAttr getInnerPlan(const Attention &attention) {
  return attention.product->getAttrOfType<PlanAttr>(pcf_gpu::kInnerAttr);
}

static PromotionAttr getPromotion(PlanAttr plan, unsigned index) {
  return cast<PromotionAttr>(plan.getPromotions()[index]);
}

namespace {
/// The two products, each in its own loops.
struct AttentionBuilder {
  AttentionBuilder(RewriterBase &rewriter, const Attention &attention,
                   ArrayRef<Allocation> allocations)
      : rewriter(rewriter), attention(attention),
        second(rewriter, attention.root, allocations),
        first(second, attention.product, getInnerPlan(attention)) {}

  void describeTiles(Value queryRef, Value keyRef, Value valueRef) {
    queries = describeTile(first, attention.first, 0, queryRef, "q");
    keys = describeTile(first, attention.first, 1, keyRef, "k");
    weights = describeTile(second, attention.second, 0, {}, "p");
    values = describeTile(second, attention.second, 1, valueRef, "v");
  }
  void moveTo(AffineExpr key);
  scf::ForOp buildLoop(KeyRange range, ValueRange carried);

  void buildInStep();
  void buildProducers();
  void buildConsumers();

  RewriterBase &rewriter;
  const Attention &attention;
  LaneBuilder second, first;
  SharedTile queries, keys, weights, values;
  /// Where the step starts in the loops of each product.
  LaneBuilder::Point keyStep, valueStep;
};
} // namespace

void AttentionBuilder::moveTo(AffineExpr key) {
  keyStep = first.getOrigin();
  valueStep = second.getOrigin();
  keyStep[attention.countOuterLoops()] = valueStep.back() = key;
}

scf::ForOp AttentionBuilder::buildLoop(KeyRange range, ValueRange carried) {
  VectorEvaluator &math = second.math;
  AffineExpr zero = range.first * 0;
  Value start = math.buildValue(zero), end = math.buildValue(range.count);
  auto loop =
      scf::ForOp::create(rewriter, second.named("acc"), start, end,
                         math.buildValue(zero + second.tile.back()), carried);
  loop.getInductionVar().setLoc(second.named("k"));
  rewriter.setInsertionPointToStart(loop.getBody());
  moveTo(range.first + math.getExpr(loop.getInductionVar()));
  return loop;
}

void AttentionBuilder::buildInStep() {
  describeTiles({}, second.sharedTiles[0], second.sharedTiles[1]);
  hold(first, queries);
  OnlineSoftmax softmax(second, attention,
                        first.plan.getAccumulator().getValue());
  scf::ForOp loop =
      buildLoop(KeyRange::of(second, attention), softmax.getCarried());
  markSchedule(loop, second.plan);
  softmax.setCarried(loop.getRegionIterArgs());

  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  stage(first, keys, keyStep);
  stage(second, values, valueStep);
  BarrierOp::create(rewriter, second.loc, workgroup);
  SmallVector<Tile> scores = buildZeros(first, 1);
  contract(first, {{&queries, &keys}}, scores);
  Value step = softmax.weigh(scores.front().registers.front(), valueStep.back(),
                             /*areSumsReady=*/true);
  for (SmallVector<Value> &term : softmax.buildTerms(step)) {
    weights.held = term;
    contract(second, {{&weights, &values}}, softmax.sums);
  }
  BarrierOp::create(rewriter, second.loc, workgroup);
  scf::YieldOp::create(rewriter, second.loc, softmax.getCarried());

  rewriter.setInsertionPointAfter(loop);
  softmax.setCarried(loop.getResults());
  softmax.finish();
}

/// Queries, keys and values each have a ring, after all the tiles.
enum Ring : uint8_t { Queries = 3, Keys, Values };

void AttentionBuilder::buildProducers() {
  for (LaneBuilder *lane : {&first, &second})
    lane->takeRole(second.plan.getRoles().getProducers());
  enterBranch(second, arith::CmpIPredicate::eq,
              second.math.buildValue(second.getWave()));
  auto fill = [&](LaneBuilder &lane, SharedTile &tile,
                  const LaneBuilder::Point &step, Ring which) {
    Value ring = second.sharedTiles[which];
    tile.slot = pcf_gpu::AcquireOp::create(rewriter, lane.named("slot"), ring,
                                           /*empty=*/true);
    stage(lane, tile, step, pcf_gpu::Copies::Tile, ring);
    pcf_gpu::ReleaseOp::create(rewriter, lane.loc, ring, tile.slot, 1,
                               /*filled=*/true);
  };
  fill(first, queries, first.getOrigin(), Queries);
  buildLoop(KeyRange::of(second, attention).withSomeStep(second), {});
  fill(first, keys, keyStep, Keys);
  fill(second, values, valueStep, Values);
}

void AttentionBuilder::buildConsumers() {
  Location loc = second.loc;
  int64_t consumers = llvm::product_of(second.plan.getWaves().asArrayRef());
  for (LaneBuilder *lane : {&first, &second})
    lane->takeRole(consumers);
  auto acquire = [&](Ring ring) -> Value {
    return pcf_gpu::AcquireOp::create(rewriter, second.named("slot"),
                                      second.sharedTiles[ring],
                                      /*empty=*/false);
  };
  auto release = [&](Ring ring, Value slot) {
    pcf_gpu::ReleaseOp::create(rewriter, loc, second.sharedTiles[ring], slot,
                               consumers);
  };
  OnlineSoftmax softmax(second, attention,
                        first.plan.getAccumulator().getValue());
  Value &sums = softmax.sums.registers.front();
  SmallVector<SmallVector<Value>> terms;
  auto getCarried = [&] {
    SmallVector<Value> carried = softmax.getCarried();
    for (ArrayRef<Value> term : terms)
      llvm::append_range(carried, term);
    return carried;
  };
  auto setCarried = [&](ValueRange carried) {
    softmax.setCarried(carried);
    auto next = carried.begin() + std::ssize(softmax.getCarried());
    for (SmallVector<Value> &term : terms)
      for (Value &round : term)
        round = *next++;
  };
  auto startScores = [&] {
    keys.slot = acquire(Keys);
    SmallVector<Tile> scores = buildZeros(first, 1);
    contractShared(first, {{&queries, &keys}}, scores);
    return scores.front().registers.front();
  };
  auto startSums = [&] {
    values.slot = acquire(Values);
    for (SmallVector<Value> &term : terms) {
      weights.held = term;
      contractShared(second, {{&weights, &values}}, softmax.sums);
    }
  };
  auto weigh = [&](Value scores, int64_t inFlight) {
    awaitProducts(second, &scores, inFlight);
    release(Keys, keys.slot);
    return softmax.weigh(scores, valueStep.back(), /*areSumsReady=*/false);
  };

  KeyRange range = KeyRange::of(second, attention).withSomeStep(second);
  queries.slot = acquire(Queries);
  moveTo(range.first);
  terms = softmax.buildTerms(weigh(startScores(), /*inFlight=*/0));

  int64_t length = second.tile.back();
  scf::ForOp loop =
      buildLoop({range.first + length, range.count - length}, getCarried());
  loop->setDiscardableAttr(pcf_gpu::kRolesAttr, second.plan.getRoles());
  setCarried(loop.getRegionIterArgs());
  Value scores = startScores();
  awaitProducts(second, {}, /*inFlight=*/1);
  startSums();
  Value step = weigh(scores, /*inFlight=*/1);
  // The new weights must not take the registers of the old before this.
  awaitProducts(second, {&sums, &step});
  release(Values, values.slot);
  softmax.rescale();
  terms = softmax.buildTerms(step);
  scf::YieldOp::create(rewriter, loc, getCarried());

  rewriter.setInsertionPointAfter(loop);
  setCarried(loop.getResults());
  release(Queries, queries.slot);
  startSums();
  awaitProducts(second, &sums);
  release(Values, values.slot);
  softmax.finish();
}

LogicalResult pcf::distributeAttention(RewriterBase &rewriter,
                                       linalg::LinalgOp root) {
  std::optional<Attention> attention = Attention::match(root);
  if (!attention || !getInnerPlan(*attention) ||
      attention->product->getBlock() != root->getBlock())
    return root.emitError("this attention has lost its inner product; compile "
                          "the program that it was made from");
  SmallVector<int64_t> bounds = getLoopBounds(root);
  for (unsigned loop : llvm::seq(attention->countOuterLoops() + 1))
    if (ShapedType::isDynamic(bounds[loop]) ||
        bounds[loop] > pcf_gpu::getPlan(root).getTile()[loop])
      return root.emitError("this attention is larger than its plan's tile; "
                            "leave its tiling to --pcf-tile");
  PlanAttr plan = pcf_gpu::getPlan(root), inner = getInnerPlan(*attention);
  pcf_gpu::Instruction instruction = plan.getInstruction().describe();
  if (!plan.getRoles()) {
    AttentionBuilder builder(
        rewriter, *attention,
        {SharedTile::allocate(getPromotion(inner, 1), instruction,
                              /*isRhs=*/false),
         SharedTile::allocate(getPromotion(plan, 1), instruction,
                              /*isRhs=*/false)});
    builder.buildInStep();
    builder.second.finish();
    return success();
  }

  int64_t querySlots = inner.getStages().value_or(2) - 1,
          slots = plan.getStages().value_or(2) - 1;
  MLIRContext *context = rewriter.getContext();
  AttentionBuilder builder(
      rewriter, *attention,
      {SharedTile::allocateSlots(getPromotion(inner, 0), instruction.lhs.type,
                                 querySlots),
       SharedTile::allocateSlots(getPromotion(inner, 1), instruction.lhs.type,
                                 slots),
       SharedTile::allocateSlots(getPromotion(plan, 1), instruction.lhs.type,
                                 slots),
       allocateRing(context, querySlots), allocateRing(context, slots),
       allocateRing(context, slots)});
  ArrayRef<Value> refs = builder.second.sharedTiles;
  builder.describeTiles(refs[0], refs[1], refs[2]);
  buildRoles(
      builder.second, [&] { builder.buildProducers(); },
      [&] { builder.buildConsumers(); });
  builder.second.finish();
  return success();
}
