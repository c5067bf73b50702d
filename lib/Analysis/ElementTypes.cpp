#include "Analysis/ElementTypes.h"

#include "Layout/SharedAccess.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;

int64_t pcf::getElementBytes(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 8 : llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

double pcf::getElementSize(Type type) {
  return isPacked(type) ? 0.5 : static_cast<double>(getElementBytes(type));
}

int64_t pcf::getElementsPerAccess(Type type) {
  return kMaxAccessBytes * (isPacked(type) ? 2 : 1) / getElementBytes(type);
}

bool pcf::isPacked(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isInteger(4) || type.isFloat(4);
}

bool pcf::isSmallFloat(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isFloat(8) || type.isFloat(4);
}
