#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf_gpu;

SmallVector<int64_t> pcf_gpu::getLineSwizzle(int64_t lineBytes,
                                             int64_t elementBytes) {
  constexpr int64_t kChunkBytes = 16;
  SmallVector<int64_t> swizzle(llvm::Log2_64(kLineBytes / elementBytes), 0);
  for (int64_t flipped = kChunkBytes; flipped < lineBytes; flipped *= 2)
    swizzle.push_back(flipped / elementBytes);
  return swizzle;
}

static LogicalResult verifyRing(Operation *op, Value ring) {
  auto type = cast<ShapedType>(ring.getType());
  if (type.hasStaticShape() && type.getRank() == 2 && type.getDimSize(0) == 2 &&
      type.getDimSize(1) > 0 && type.getElementType().isInteger(64))
    return success();
  return op->emitOpError("needs a ring of 2xNxi64, for N slots");
}

LogicalResult AcquireOp::verify() { return verifyRing(*this, getRing()); }
LogicalResult ReleaseOp::verify() { return verifyRing(*this, getRing()); }

static LogicalResult verifyBox(Operation *op, Value global, Value shared,
                               ValueRange indices, ArrayRef<int64_t> box) {
  auto type = cast<ShapedType>(global.getType());
  Type element = getElementTypeOrSelf(shared);
  // Outlining puts a map in the place of the global view.
  bool isView = !isa<VectorType>(type);
  if (box.empty() || indices.size() != box.size() || !element.isIntOrFloat() ||
      (isView && (!type.hasRank() || type.getRank() != std::ssize(box) ||
                  type.getElementType() != element)))
    return op->emitOpError("needs one type of element, and an index and a side "
                           "of the box for each dimension");
  if (*llvm::min_element(box) < 1 ||
      !llvm::is_contained({32, 64, 128},
                          box.back() * element.getIntOrFloatBitWidth() / 8))
    return op->emitOpError("needs a box with lines of 32, 64 or 128 bytes");
  return success();
}

LogicalResult LoadTileOp::verify() {
  return failure(failed(verifyRing(*this, getRing())) ||
                 failed(verifyBox(*this, getSource(), getShared(), getIndices(),
                                  getBox())));
}

LogicalResult StoreTileOp::verify() {
  return verifyBox(*this, getDest(), getShared(), getIndices(), getBox());
}

LogicalResult MmaSharedOp::verify() {
  Instruction instruction = getInstruction().describe();
  if (!instruction.readsShared())
    return emitOpError("instruction takes registers; use pcf_gpu.mma");
  if (getElementTypeOrSelf(getLhs()) != instruction.lhs.type ||
      getElementTypeOrSelf(getRhs()) != instruction.rhs.type)
    return emitOpError() << "instruction multiplies " << instruction.lhs.type
                         << " by " << instruction.rhs.type;
  if (getRhsOffset()
          ? isa<VectorType, TensorType>(getRhs().getType())
          : getRhsPanel() ||
                getRhs().getType() !=
                    VectorType::get({instruction.rhsFragments,
                                     instruction.getOperandElements()},
                                    instruction.rhs.type))
    return emitOpError()
           << "rhs must be shared memory with an offset, or a vector of "
           << instruction.rhsFragments << 'x'
           << instruction.getOperandElements();
  int64_t fragments = getType().getDimSize(0);
  if (fragments % instruction.lhsGranule ||
      fragments > instruction.maxLhsFragments ||
      getType() != VectorType::get({fragments, instruction.rhsFragments,
                                    instruction.getResultElements()},
                                   instruction.accType))
    return emitOpError() << "accumulator must be Nx" << instruction.rhsFragments
                         << 'x' << instruction.getResultElements() << " of "
                         << instruction.accType << ", with N a multiple of "
                         << instruction.lhsGranule << " up to "
                         << instruction.maxLhsFragments;
  if ((getLhsPanel() || getRhsPanel()) && !instruction.lhs.type.isFloat(16))
    return emitOpError("only 16-bit floats can lie in panels");
  if ((getLhsUnsigned() || getRhsUnsigned()) &&
      !instruction.accType.isInteger())
    return emitOpError("only integers can be unsigned");
  return success();
}
