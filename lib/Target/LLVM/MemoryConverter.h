#ifndef PCF_TARGET_LLVM_MEMORYCONVERTER_H
#define PCF_TARGET_LLVM_MEMORYCONVERTER_H

#include "Analysis/IndexFacts.h"
#include "Target/LLVM/Globals.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::pcf {

/// Replaces the flat accesses of a kernel with accesses through pointers, but
/// for those that a vendor has a better instruction for.
class MemoryConverter {
public:
  MemoryConverter(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                  SymbolTable &symbols, int64_t lanes)
      : rewriter(rewriter), context(rewriter.getContext()),
        loc(kernel.getLoc()), kernel(kernel), symbols(symbols),
        facts(kernel, lanes), types(context) {}
  virtual ~MemoryConverter() = default;

  LogicalResult run();

protected:
  /// Gives the bits that `op` loads, as `type`.
  virtual Value convertLoad(pcf_gpu::LoadOp op, Type type);
  virtual void convertStore(pcf_gpu::StoreOp op, Value bits);
  virtual LogicalResult convertLoadToShared(pcf_gpu::LoadToSharedOp op) = 0;
  /// The one instruction of a load whose condition holds.
  virtual Value buildRead(pcf_gpu::LoadOp op, Type type, Value pointer) = 0;
  /// LLVM's name for the scope of all workgroups on the device.
  virtual StringRef getDeviceScope() const = 0;
  virtual Value buildPointer(Value buffer, Value offset);
  virtual LLVM::GlobalOp addSharedMemory(int64_t bytes);

  Value integer(int64_t value, unsigned width = 32);
  Value buildSum(const LinearForm &form, unsigned width);
  Value advance(Value pointer, const LinearForm &bytes);
  Value getBase(Value buffer);
  static LinearForm getByteOffset(Value buffer, Value offset);
  static bool isGlobal(Value buffer);

  RewriterBase &rewriter;
  MLIRContext *context;
  Location loc;
  gpu::GPUFuncOp kernel;
  SymbolTable &symbols;
  IndexFacts facts;

private:
  Value cast(Value value, Type type);
  Value addressOf(StringRef name, unsigned space);
  Value getZeros();
  LogicalResult convertArrive(pcf_gpu::ArriveOp op);
  LogicalResult convertAtomic(pcf_gpu::AtomicOp op);
  LogicalResult convert(Operation *op);
  Type getBitsType(VectorType type);
  Value toBits(Value value);
  Value fromBits(Value bits, VectorType type);

  LLVMTypeConverter types;
  DenseMap<Value, Value> bases;
};

} // namespace mlir::pcf

#endif // PCF_TARGET_LLVM_MEMORYCONVERTER_H
