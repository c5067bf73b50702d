#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::pcf;

#include "pcf/Dialect/PCF/IR/PCFDialect.cpp.inc"

#include "pcf/Dialect/PCF/IR/PCFAttrInterfaces.cpp.inc"
#include "pcf/Dialect/PCF/IR/PCFOpInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "pcf/Dialect/PCF/IR/PCFOps.cpp.inc"

namespace {
struct Inliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void PCFDialect::initialize() {
  registerAttributes();
  registerTypes();
  addOperations<
#define GET_OP_LIST
#include "pcf/Dialect/PCF/IR/PCFOps.cpp.inc"
      >();
  addInterfaces<Inliner>();
}

LogicalResult PCFDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  if (attribute.getName() == getInPlaceAttrHelper().getName() &&
      !isa<UnitAttr>(attribute.getValue()))
    return op->emitError("'pcf.in_place' takes no value");
  if (attribute.getName() != getWorkersAttrHelper().getName())
    return success();
  auto workers = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!isa<ParallelOpInterface>(op) || !workers ||
      !workers.getType().isSignlessInteger() ||
      workers.getValue().trySExtValue().value_or(0) < 1)
    return op->emitError("'pcf.workers' must be a positive integer on a "
                         "pcf.generic or pcf.loop");
  return success();
}
