// Of the ops that are neither kernels nor on rings.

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

LogicalResult StageOp::verifyRegions() {
  for (Operation &op : *getBody())
    if (auto write = dyn_cast<pcf::WriteSliceOp>(op);
        write ? write.getRef() != getTile()
              : !isMemoryEffectFree(&op) &&
                    !hasSingleEffect<MemoryEffects::Read>(&op))
      return op.emitOpError(
          "may not be in a pcf_gpu.stage, which only writes its own tile");
  return success();
}

Type Instruction::Operand::getHeldType() const {
  return type.isInteger(4) || type.isFloat(4)
             ? IntegerType::get(type.getContext(), 8)
             : type;
}

LogicalResult DecodeOp::verify() {
  Type code = getCode(), element = getType().getElementType();
  int64_t bits = code.isIntOrFloat() ? code.getIntOrFloatBitWidth() : 0;
  if (bits != 4 && bits != 8)
    return emitOpError("codes must have 4 or 8 bits");
  auto shape = llvm::to_vector(getBytes().getType().getShape());
  if (Type byte = getBytes().getType().getElementType();
      shape.back() % 4 || !(byte.isInteger(8) || byte.isFloat(8)))
    return emitOpError("rows must be whole words of bytes");
  shape.back() *= 8 / bits;
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError("result must have an element for each code");
  auto zero = static_cast<int64_t>(getZero());
  bool holds =
      (element.isFloat(16) || (element.isFloat(8) && bits == 4)) && !zero;
  if (code.isInteger())
    holds = std::abs(zero - (getIsUnsigned() ? 1 << (bits - 1) : 0)) <=
                1 << (bits - 1) &&
            (element.isFloat(16) || (element.isInteger(8) && bits == 4));
  if (!holds)
    return emitOpError(
        "result must be a wider float of at most 16 bits, or i8 for i4, and a "
        "zero point within the range of integer codes");
  return success();
}

LogicalResult MmaOp::verify() {
  Instruction instruction = getInstruction().describe();
  if (instruction.readsShared())
    return emitOpError(
        "instruction reads shared memory; use pcf_gpu.mma_shared");
  VectorType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (lhs.getElementType() != instruction.lhs.getHeldType() ||
      rhs.getElementType() != instruction.rhs.getHeldType())
    return emitOpError() << "instruction multiplies "
                         << instruction.lhs.getHeldType() << " by "
                         << instruction.rhs.getHeldType();
  int64_t depth = instruction.getOperandElements();
  if (rhs.getDimSize(0) % instruction.rhsFragments)
    return emitOpError() << "instruction takes " << instruction.rhsFragments
                         << " fragments of rhs at once";
  auto countElements = [](VectorType held,
                          const Instruction::Operand &operand) {
    return llvm::product_of(held.getShape().drop_front()) *
           (operand.type == held.getElementType() ? 1 : 2);
  };
  int64_t elements = countElements(lhs, instruction.lhs);
  if (elements != countElements(rhs, instruction.rhs) || elements % depth)
    return emitOpError() << "operands need the same depth, a multiple of "
                         << depth;
  for (auto [scales, operand] :
       {std::pair(getLhsScales(), lhs), std::pair(getRhsScales(), rhs)})
    if (scales && (!instruction.scaledDepth ||
                   scales.getType().getShape() !=
                       ArrayRef{operand.getDimSize(0), elements / depth}))
      return emitOpError("scales need an instruction that takes them, and a "
                         "byte for each fragment and instruction");
  auto expected = VectorType::get(
      {lhs.getDimSize(0), rhs.getDimSize(0), instruction.getResultElements()},
      instruction.accType);
  if (getAcc().getType() != expected)
    return emitOpError() << "accumulator must be " << expected;
  if ((getLhsUnsigned() || getRhsUnsigned()) &&
      !instruction.accType.isInteger())
    return emitOpError("only integers can be unsigned");
  return success();
}

static LogicalResult verifyAccess(Operation *op, MemRefType buffer,
                                  VectorType moved, uint32_t alignment) {
  Type element = moved.getElementType();
  if (element != Instruction::Operand{buffer.getElementType()}.getHeldType())
    return op->emitOpError(
        "must move the buffer's elements, or i8 for those of 4 bits");
  int64_t bytes = moved.getNumElements() *
                  (element.isIndex()
                       ? 8
                       : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
  if (bytes > 4 && bytes % 4)
    return op->emitOpError()
           << "moves " << bytes << " bytes; move up to 4, or a multiple of 4";
  if (!llvm::isPowerOf2_32(alignment))
    return op->emitOpError("needs an alignment that is a power of two");
  return success();
}

LogicalResult LoadOp::verify() {
  if ((getTransposed() || getSpread()) &&
      !getBuffer().getType().getMemorySpace())
    return emitOpError("can be transposed or spread only from shared memory");
  return verifyAccess(*this, getBuffer().getType(), getType(), getAlignment());
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getBuffer().getType(), getValue().getType(),
                      getAlignment());
}
