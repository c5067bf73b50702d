// producers:  loop { acquire; stage; stage; release }
// consumers:  loop { acquire; contract; release }; store
//
// The two share no code, so there is no plain loop for Schedule to reorder.

#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Copies;

/// A slot for each tile, and then the ring.
static SmallVector<Allocation> allocateRing(pcf_gpu::PlanAttr plan) {
  Builder builder(plan.getContext());
  auto scope = SubgroupScopeAttr::get(plan.getContext());
  NamedAttribute lasting(pcf_gpu::kLastingAttr, builder.getUnitAttr());
  int64_t slots = plan.getStages().value_or(2) - 1;
  SmallVector<Allocation> allocations;
  for (auto promotion :
       plan.getPromotions().getAsRange<pcf_gpu::PromotionAttr>()) {
    SmallVector<int64_t> shape{slots};
    shape.append(promotion.getShared().getValue().domain);
    allocations.push_back(
        {RefType::get(shape, plan.getInstruction().describe().lhs.type, scope),
         {lasting,
          {pcf_gpu::PCFGPUDialect::LayoutAttrHelper::getNameStr(),
           promotion.getShared()}}});
  }
  allocations.push_back(
      {RefType::get({2, slots}, builder.getI64Type(), scope), {lasting}});
  return allocations;
}

namespace {
class RoleBuilder {
public:
  RoleBuilder(LaneBuilder &lane, const Contraction &contraction)
      : lane(lane), rewriter(lane.rewriter), contraction(contraction),
        roles(lane.plan.getRoles()), tiles(describeTiles(lane, contraction)),
        ring(lane.sharedTiles.back()),
        consumers(llvm::product_of(lane.plan.getWaves().asArrayRef())),
        hasOnlyTiles(lane.plan.getCopies() == Copies::Tile) {}

  void buildProducers();
  void buildConsumers();

private:
  Value acquire(bool empty);
  /// Goes on inside a branch that is taken if `index` is as `predicate` says.
  void enterBranch(arith::CmpIPredicate predicate, Value index);

  LaneBuilder &lane;
  RewriterBase &rewriter;
  const Contraction &contraction;
  pcf_gpu::RolesAttr roles;
  SmallVector<SharedTile, 3> tiles;
  Value ring;
  int64_t consumers;
  bool hasOnlyTiles;
};
} // namespace

Value RoleBuilder::acquire(bool empty) {
  Value slot =
      pcf_gpu::AcquireOp::create(rewriter, lane.named("slot"), ring, empty);
  for (SharedTile &tile : tiles)
    tile.slot = slot;
  return slot;
}

void RoleBuilder::enterBranch(arith::CmpIPredicate predicate, Value index) {
  Value holds = arith::CmpIOp::create(
      rewriter, lane.loc, predicate, index,
      arith::ConstantIndexOp::create(rewriter, lane.loc, 0));
  rewriter.setInsertionPointToStart(
      scf::IfOp::create(rewriter, lane.loc, holds).thenBlock());
}

void RoleBuilder::buildProducers() {
  lane.takeRole(roles.getProducers());
  // One wave starts the copies of whole tiles.
  Value wave = lane.math.buildValue(lane.getWave());
  if (hasOnlyTiles)
    enterBranch(arith::CmpIPredicate::eq, wave);
  LaneBuilder::Point step = lane.getOrigin();
  buildSteps(lane, contraction.depth, {}, step);
  Value slot = acquire(/*empty=*/true);
  for (Copies copies : {Copies::Tile, Copies::Async, Copies::Registers})
    for (auto [tile, fill] : llvm::zip_equal(tiles, roles.getFills())) {
      if (fill != copies)
        continue;
      OpBuilder::InsertionGuard guard(rewriter);
      if (copies == Copies::Tile && !hasOnlyTiles)
        enterBranch(arith::CmpIPredicate::eq, wave);
      stage(lane, tile, step, copies, ring);
    }
  pcf_gpu::ReleaseOp::create(rewriter, lane.loc, ring, slot,
                             hasOnlyTiles ? 1 : roles.getProducers(),
                             /*filled=*/true);
}

void RoleBuilder::buildConsumers() {
  lane.takeRole(consumers);
  SmallVector<Tile> sums = buildZeros(lane, contraction.products.size());
  auto getSums = [&] {
    SmallVector<Value> all;
    for (const Tile &tile : sums)
      all.append(tile.registers);
    return all;
  };
  auto setSums = [&](ValueRange values) {
    auto next = values.begin();
    for (Tile &tile : sums)
      for (Value &block : tile.registers)
        block = *next++;
  };
  auto finishProducts = [&] {
    SmallVector<Value> pending = getSums();
    setSums(pcf_gpu::MmaWaitOp::create(
                rewriter, lane.loc, ValueRange(pending).getTypes(), 0, pending)
                .getResults());
  };
  auto release = [&](Value slot) {
    OpBuilder::InsertionGuard guard(rewriter);
    if (roles.getInFlight())
      enterBranch(arith::CmpIPredicate::sge, slot);
    pcf_gpu::ReleaseOp::create(rewriter, lane.loc, ring, slot, consumers);
  };

  // With a step in flight, the loop carries its slot too.
  SmallVector<Value> carried = getSums();
  if (roles.getInFlight())
    carried.push_back(arith::ConstantIndexOp::create(rewriter, lane.loc, -1));
  LaneBuilder::Point step = lane.getOrigin();
  scf::ForOp loop = buildSteps(lane, contraction.depth, carried, step);
  loop->setDiscardableAttr(pcf_gpu::kRolesAttr, roles);
  setSums(loop.getRegionIterArgs());
  Value slot = acquire(/*empty=*/false);
  if (!hasOnlyTiles)
    pcf_gpu::FenceOp::create(rewriter, lane.loc);
  contractShared(lane, pairTiles(contraction, tiles), sums);
  if (roles.getInFlight())
    pcf_gpu::MmaWaitOp::create(rewriter, lane.loc, TypeRange(), 1,
                               ValueRange());
  else
    finishProducts();
  release(roles.getInFlight() ? loop.getRegionIterArgs().back() : slot);
  carried = getSums();
  if (roles.getInFlight())
    carried.push_back(slot);
  scf::YieldOp::create(rewriter, lane.loc, carried);

  rewriter.setInsertionPointAfter(loop);
  setSums(loop.getResults());
  if (roles.getInFlight()) {
    finishProducts();
    release(loop.getResults().back());
  }
  store(lane, contraction, sums);
}

void pcf::distributeMatrixRoles(RewriterBase &rewriter, linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  Contraction contraction = Contraction::match(root).value_or(Contraction());
  LaneBuilder lane(rewriter, root, allocateRing(plan));
  lane.sharedTiles.back().setLoc(lane.named("ring"));
  RoleBuilder builder(lane, contraction);
  Value produces = pcf_gpu::ProducesOp::create(rewriter, lane.named("produces"),
                                               plan.getRoles().getProducers(),
                                               plan.getRoles().getRegisters());
  auto branch =
      scf::IfOp::create(rewriter, lane.loc, produces, /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  builder.buildProducers();
  rewriter.setInsertionPointToStart(branch.elseBlock());
  builder.buildConsumers();
  lane.finish();
}
