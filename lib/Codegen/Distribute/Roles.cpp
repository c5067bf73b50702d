// What all kernels whose waves have roles are made of.

#include "Codegen/Distribute/Tile.h"

using namespace mlir;
using namespace mlir::pcf;

static NamedAttribute getLasting(MLIRContext *context) {
  return {pcf_gpu::kLastingAttr, UnitAttr::get(context)};
}

Allocation SharedTile::allocateSlots(pcf_gpu::PromotionAttr promotion,
                                     Type element, int64_t slots) {
  MLIRContext *context = promotion.getContext();
  SmallVector<int64_t> shape{slots};
  shape.append(promotion.getShared().getValue().domain);
  return {RefType::get(shape, element, SubgroupScopeAttr::get(context)),
          {getLasting(context),
           {pcf_gpu::PCFGPUDialect::LayoutAttrHelper::getNameStr(),
            promotion.getShared()}}};
}

Allocation pcf::allocateRing(MLIRContext *context, int64_t slots) {
  return {RefType::get({2, slots}, IntegerType::get(context, 64),
                       SubgroupScopeAttr::get(context)),
          {getLasting(context)}};
}

void pcf::buildRoles(LaneBuilder &lane, function_ref<void()> producers,
                     function_ref<void()> consumers) {
  RewriterBase &rewriter = lane.rewriter;
  pcf_gpu::RolesAttr roles = lane.plan.getRoles();
  Value produces =
      pcf_gpu::ProducesOp::create(rewriter, lane.named("produces"),
                                  roles.getProducers(), roles.getRegisters());
  auto branch =
      scf::IfOp::create(rewriter, lane.loc, produces, /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  producers();
  lane.math.forgetReads();
  rewriter.setInsertionPointToStart(branch.elseBlock());
  consumers();
}

scf::IfOp pcf::enterBranch(LaneBuilder &lane, arith::CmpIPredicate predicate,
                           Value index) {
  RewriterBase &rewriter = lane.rewriter;
  Value holds = rewriter.createOrFold<arith::CmpIOp>(lane.loc, predicate, index,
                                                     lane.math.buildValue(0));
  auto branch = scf::IfOp::create(rewriter, lane.loc, holds);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  return branch;
}

void pcf::awaitProducts(LaneBuilder &lane, ArrayRef<Value *> sums,
                        int64_t inFlight) {
  auto pending = llvm::to_vector(llvm::make_pointee_range(sums));
  auto wait = pcf_gpu::MmaWaitOp::create(lane.rewriter, lane.loc,
                                         ValueRange(pending).getTypes(),
                                         inFlight, pending);
  for (auto [sum, result] : llvm::zip_equal(sums, wait.getResults()))
    *sum = result;
}
