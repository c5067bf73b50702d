#include "Analysis/Buffers.h"
#include "Conversion/Conversion.h"
#include "Support/IndexProver.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct Workspace {
  memref::AllocOp alloc;
  /// The first and last ops of the function that use it.
  Operation *first, *last;
};
} // namespace

/// Nothing if `alloc` is a result, lives in a kernel's own memory, or is
/// cleared before the call.
static std::optional<Workspace> findLife(memref::AllocOp alloc) {
  if (alloc.getType().getMemorySpace() || alloc.use_empty() ||
      alloc->hasAttr(pcf_gpu::kZeroedAttr))
    return std::nullopt;
  Workspace life{alloc, nullptr, nullptr};
  for (OpOperand *use : getBufferUses(alloc)) {
    Operation *user =
        alloc->getBlock()->findAncestorOpInBlock(*use->getOwner());
    if (isa<bufferization::ToTensorOp>(user))
      return std::nullopt;
    // A load outside a kernel will move into the kernels that use its value.
    if (!isa<ParallelOpInterface>(user))
      user = alloc->getBlock()->getTerminator();
    if (!life.first || user->isBeforeInBlock(life.first))
      life.first = user;
    if (!life.last || life.last->isBeforeInBlock(user))
      life.last = user;
  }
  if (!life.first)
    return std::nullopt;
  return life;
}

static bool canHold(memref::AllocOp slot, memref::AllocOp alloc) {
  MemRefType have = slot.getType(), need = alloc.getType();
  if (have.hasStaticShape() && need.hasStaticShape())
    return have.getElementType() == need.getElementType() &&
           have.getNumElements() >= need.getNumElements();
  IndexProver prover(slot.getContext());
  return have == need &&
         llvm::equal(slot.getDynamicSizes(), alloc.getDynamicSizes(),
                     [&](Value a, Value b) {
                       return prover.expand(a) == prover.expand(b);
                     });
}

void pcf::reuseWorkspaces(RewriterBase &rewriter, func::FuncOp function) {
  SmallVector<Workspace> slots;
  for (auto alloc : llvm::to_vector(function.getOps<memref::AllocOp>())) {
    std::optional<Workspace> life = findLife(alloc);
    if (!life)
      continue;
    auto *slot = llvm::find_if(slots, [&](const Workspace &other) {
      return other.last->isBeforeInBlock(life->first) &&
             canHold(other.alloc, alloc) && !pcf_gpu::getLayout(alloc) &&
             !pcf_gpu::getLayout(other.alloc);
    });
    if (slot == slots.end()) {
      slots.push_back(*life);
      continue;
    }
    slot->last = life->last;
    MemRefType type = alloc.getType();
    rewriter.setInsertionPoint(alloc);
    if (type == slot->alloc.getType())
      rewriter.replaceOp(alloc, slot->alloc);
    else
      rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
          alloc, type, slot->alloc, 0, type.getShape(),
          computeStrides(type.getShape()));
  }
}
