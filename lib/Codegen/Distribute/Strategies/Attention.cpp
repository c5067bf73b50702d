// in step:    hold queries; loop { stage; stage; contract; softmax; contract };
// store producers:  stage queries; loop { stage keys; stage values } consumers:
// loop { contract; wait; softmax; contract }; wait; store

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
  scf::ForOp buildLoop(ValueRange carried);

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

scf::ForOp AttentionBuilder::buildLoop(ValueRange carried) {
  KeyRange range = KeyRange::of(second, attention);
  VectorEvaluator &math = second.math;
  AffineExpr zero = range.first * 0;
  Value start = math.buildValue(zero), end = math.buildValue(range.count);
  auto loop =
      scf::ForOp::create(rewriter, second.named("acc"), start, end,
                         math.buildValue(zero + second.tile.back()), carried);
  loop.getInductionVar().setLoc(second.named("k"));
  rewriter.setInsertionPointToStart(loop.getBody());
  keyStep = first.getOrigin();
  valueStep = second.getOrigin();
  keyStep[attention.countOuterLoops()] = valueStep.back() =
      range.first + math.getExpr(loop.getInductionVar());
  return loop;
}

void AttentionBuilder::buildInStep() {
  describeTiles({}, second.sharedTiles[0], second.sharedTiles[1]);
  hold(first, queries);
  OnlineSoftmax softmax(second, attention,
                        first.plan.getAccumulator().getValue());
  scf::ForOp loop = buildLoop(softmax.getCarried());
  markSchedule(loop, second.plan);
  softmax.setCarried(loop.getRegionIterArgs());

  auto workgroup = SubgroupScopeAttr::get(rewriter.getContext());
  stage(first, keys, keyStep);
  stage(second, values, valueStep);
  BarrierOp::create(rewriter, second.loc, workgroup);
  SmallVector<Tile> scores = buildZeros(first, 1);
  contract(first, {{&queries, &keys}}, scores);
  for (SmallVector<Value> &term :
       softmax.addStep(scores.front().registers.front(), valueStep.back())) {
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
  buildLoop({});
  fill(first, keys, keyStep, Keys);
  fill(second, values, valueStep, Values);
}

/// The second product of a step runs on until the first of the next is done.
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
    OpBuilder::InsertionGuard guard(rewriter);
    if (ring == Values)
      enterBranch(second, arith::CmpIPredicate::sge, slot);
    pcf_gpu::ReleaseOp::create(rewriter, loc, second.sharedTiles[ring], slot,
                               consumers);
  };
  OnlineSoftmax softmax(second, attention,
                        first.plan.getAccumulator().getValue());
  Value &sums = softmax.sums.registers.front();
  auto getCarried = [&](Value slot) {
    SmallVector<Value> carried = softmax.getCarried();
    carried.push_back(slot);
    return carried;
  };

  queries.slot = acquire(Queries);
  scf::ForOp loop =
      buildLoop(getCarried(arith::ConstantIndexOp::create(rewriter, loc, -1)));
  loop->setDiscardableAttr(pcf_gpu::kRolesAttr, second.plan.getRoles());
  softmax.setCarried(loop.getRegionIterArgs());
  keys.slot = acquire(Keys);
  SmallVector<Tile> scores = buildZeros(first, 1);
  contractShared(first, {{&queries, &keys}}, scores);
  Value &product = scores.front().registers.front();
  awaitProducts(second, {&product, &sums});
  release(Keys, keys.slot);
  release(Values, loop.getRegionIterArgs().back());
  SmallVector<SmallVector<Value>> terms =
      softmax.addStep(product, valueStep.back());
  values.slot = acquire(Values);
  for (SmallVector<Value> &term : terms) {
    weights.held = term;
    contractShared(second, {{&weights, &values}}, softmax.sums);
  }
  scf::YieldOp::create(rewriter, loc, getCarried(values.slot));

  rewriter.setInsertionPointAfter(loop);
  softmax.setCarried(loop.getResults());
  release(Queries, queries.slot);
  awaitProducts(second, &sums);
  release(Values, loop.getResults().back());
  softmax.finish();
}

LogicalResult pcf::distributeAttention(RewriterBase &rewriter,
                                       linalg::LinalgOp root) {
  std::optional<Attention> attention = Attention::match(root);
  if (!attention || !getInnerPlan(*attention) ||
      attention->product->getBlock() != root->getBlock())
    return root.emitError("this attention has lost its inner product; compile "
                          "the program that it was made from");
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
      {SharedTile::allocateSlots(getPromotion(inner, 0), instruction,
                                 querySlots),
       SharedTile::allocateSlots(getPromotion(inner, 1), instruction, slots),
       SharedTile::allocateSlots(getPromotion(plan, 1), instruction, slots),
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
