#include "Codegen/Schedule/Schedule.h"

#include "Codegen/Distribute/Distribute.h"
#include "Codegen/Schedule/Orders.h"

using namespace mlir;
using namespace mlir::pcf;

LogicalResult pcf::scheduleLoop(RewriterBase &rewriter, scf::ForOp loop,
                                const Target &target) {
  auto stages = loop->getAttrOfType<IntegerAttr>(kStagesAttr);
  if (!stages || stages.getValue().slt(2))
    return failure();
  std::optional<PlainLoop> plain = PlainLoop::match(loop);
  if (!plain)
    return rewriter.notifyMatchFailure(
        loop, "the loop is not plain, or lacks a barrier");

  Resources resources = target.getResources();
  bool isDirect = stages.getValue().sge(3) && resources.hasAsyncCopies() &&
                  llvm::all_of(plain->copies, std::mem_fn(&TileCopy::isDirect));
  int64_t buffers =
      isDirect ? stages.getValue().getLimitedValue(resources.maxStages) - 1 : 1;
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(loop);
  StepBuilder builder(rewriter, *plain, resources.lanes, buffers);
  rewriter.replaceOp(loop, isDirect && !resources.takesTurns
                               ? buildRing(builder)
                               : buildLockstep(builder, resources));
  return success();
}
