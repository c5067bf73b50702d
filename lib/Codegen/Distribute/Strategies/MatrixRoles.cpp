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

void RoleBuilder::buildProducers() {
  lane.takeRole(roles.getProducers());
  // One wave starts the copies of whole tiles.
  Value wave = lane.math.buildValue(lane.getWave());
  if (hasOnlyTiles)
    enterBranch(lane, arith::CmpIPredicate::eq, wave);
  LaneBuilder::Point step = lane.getOrigin();
  buildSteps(lane, contraction.depth, {}, step);
  Value slot = acquire(/*empty=*/true);
  for (Copies copies : {Copies::Tile, Copies::Async, Copies::Registers})
    for (auto [tile, fill] : llvm::zip_equal(tiles, roles.getFills())) {
      if (fill != copies)
        continue;
      OpBuilder::InsertionGuard guard(rewriter);
      if (copies == Copies::Tile && !hasOnlyTiles)
        enterBranch(lane, arith::CmpIPredicate::eq, wave);
      stage(lane, tile, step, copies, ring);
    }
  pcf_gpu::ReleaseOp::create(rewriter, lane.loc, ring, slot,
                             hasOnlyTiles ? 1 : roles.getProducers(),
                             /*filled=*/true);
}

void RoleBuilder::buildConsumers() {
  lane.takeRole(consumers);
  SmallVector<Tile> sums =
      buildZeros(lane, contraction.products.size(),
                 contraction.hasScales() ? rewriter.getF32Type() : Type());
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
    SmallVector<Value *> pending;
    for (Tile &tile : sums)
      llvm::append_range(pending, llvm::make_pointer_range(tile.registers));
    awaitProducts(lane, pending);
  };
  auto release = [&](Value slot) {
    OpBuilder::InsertionGuard guard(rewriter);
    if (roles.getInFlight())
      enterBranch(lane, arith::CmpIPredicate::sge, slot);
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
  auto factors = pairTiles(contraction, tiles);
  if (contraction.hasScales() ||
      lane.plan.getInstruction().describe().maxSumDepth) {
    contractInStretches(lane, factors, sums, step, [&] { release(slot); });
  } else if (roles.getInFlight()) {
    contractShared(lane, factors, sums);
    pcf_gpu::MmaWaitOp::create(rewriter, lane.loc, TypeRange(), 1,
                               ValueRange());
    release(loop.getRegionIterArgs().back());
  } else {
    contractShared(lane, factors, sums);
    finishProducts();
    release(slot);
  }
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
  buildStreamKFixup(lane, sums);
  store(lane, contraction, sums);
}

void pcf::distributeMatrixRoles(RewriterBase &rewriter, linalg::LinalgOp root) {
  pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
  Contraction contraction = Contraction::match(root).value_or(Contraction());
  int64_t slots = plan.getStages().value_or(2) - 1;
  pcf_gpu::Instruction instruction = plan.getInstruction().describe();
  SmallVector<Allocation> allocations;
  for (auto promotion :
       plan.getPromotions().getAsRange<pcf_gpu::PromotionAttr>())
    allocations.push_back(SharedTile::allocateSlots(
        promotion,
        (contraction.isRowInput(promotion.getInput()) ? instruction.rhs
                                                      : instruction.lhs)
            .type,
        slots));
  allocations.push_back(allocateRing(rewriter.getContext(), slots));
  LaneBuilder lane(rewriter, root, allocations);
  lane.sharedTiles.back().setLoc(lane.named("ring"));
  RoleBuilder builder(lane, contraction);
  buildRoles(
      lane, [&] { builder.buildProducers(); },
      [&] { builder.buildConsumers(); });
  lane.finish();
}
