#include "pcf/Dialect/PCFGPU/PCFGPU.h"

using namespace mlir;
using namespace mlir::pcf_gpu;

LogicalResult ShareOp::verify() {
  auto loop = dyn_cast<pcf::LoopOp>((*this)->getParentOp());
  if (!loop || !isa<pcf::WorkgroupScopeAttr>(loop.getScope()) ||
      !cast<pcf::ParallelOpInterface>(*loop).getRequestedWorkers() ||
      (*this)->getBlock() != &loop.getBody().front())
    return emitOpError("must be in the first block of a pcf.loop over "
                       "workgroups that has pcf.workers");
  if (!llvm::hasSingleElement(loop.getBody().front().getOps<ShareOp>()))
    return emitOpError("must be the only one in its loop");
  if (getSteps().getParentRegion() == &loop.getBody())
    return emitOpError("needs steps that are the same in all iterations; "
                       "compute them before the loop");
  return success();
}

LogicalResult ArriveOp::verify() {
  auto type = cast<ShapedType>(getCounters().getType());
  if (type.hasStaticShape() && type.getRank() == 1 &&
      type.getElementType().isInteger(32))
    return success();
  return emitOpError("needs counters of Nxi32");
}
