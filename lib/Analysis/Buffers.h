#ifndef PCF_ANALYSIS_BUFFERS_H
#define PCF_ANALYSIS_BUFFERS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::memref {
class SubViewOp;
} // namespace mlir::memref

namespace mlir::pcf {

/// The allocation, argument or global that `memref` is a view of.
Value getRootBuffer(Value memref);

/// The ops that use `memref` or a view of it, other than to make a view.
SmallVector<OpOperand *> getBufferUses(Value memref);

/// Upstream's own answer fails where a dimension of one element has a stride.
llvm::SmallBitVector getDroppedDims(memref::SubViewOp subview);

bool isInSharedMemory(Value memref);

/// Whether the op may write the memref that it uses.
bool mayWrite(OpOperand *use);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_BUFFERS_H
