#include "Analysis/Buffers.h"

#include "Support/TensorSizes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::pcf;

static bool isBufferView(Operation *op) {
  return isa_and_present<ViewLikeOpInterface, memref::TransposeOp>(op) &&
         isa<MemRefType>(op->getOperand(0).getType());
}

Value pcf::getRootBuffer(Value memref) {
  while (isBufferView(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

SmallVector<OpOperand *> pcf::getBufferUses(Value memref) {
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : memref.getUses()) {
    if (isBufferView(use.getOwner()))
      uses.append(getBufferUses(use.getOwner()->getResult(0)));
    else
      uses.push_back(&use);
  }
  return uses;
}

bool pcf::isInSharedMemory(Value memref) {
  return gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(
      cast<MemRefType>(memref.getType()));
}

bool pcf::mayWrite(OpOperand *use) {
  auto effects = dyn_cast<MemoryEffectOpInterface>(use->getOwner());
  return !effects || effects.getEffectOnValue<MemoryEffects::Write>(use->get());
}

llvm::SmallBitVector pcf::getDroppedDims(memref::SubViewOp subview) {
  return getDroppedDims(subview.getMixedSizes(), subview.getType().getShape());
}
