#ifndef PCF_TARGET_LLVM_KERNELCONVERTER_H
#define PCF_TARGET_LLVM_KERNELCONVERTER_H

#include "Target/Target.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::pcf {

/// Takes a module of kernels to the LLVM dialect. A vendor fills in the rest.
class KernelConverter {
public:
  KernelConverter(gpu::GPUModuleOp module, int64_t lanes)
      : module(module), context(module.getContext()), rewriter(context),
        symbols(module), types(context), lanes(lanes) {}
  virtual ~KernelConverter() = default;

  /// `target` is the vendor's attribute for the `gpu.module`.
  LogicalResult run(Attribute target);

protected:
  /// Replaces the flat accesses of `kernel`, and the buffers that they access.
  virtual LogicalResult convertMemory(gpu::GPUFuncOp kernel) = 0;
  /// Builds what replaces `op` and gives true, if upstream's conversion would
  /// not do.
  virtual bool convertOp(Operation *op) = 0;
  /// Adds the products of a dword of each operand to `sum`, if `hasDotProduct`.
  virtual Value buildDotProduct(Location loc, Value lhs, Value rhs,
                                Value sum) = 0;
  virtual bool hasDotProduct(Type factor, Type sum) const = 0;
  /// For a target's `hasConversion`: one pair of the `small` floats in `word`
  /// as two f32, and the reverse.
  virtual Value widenPair(Location loc, Value word, int64_t pair,
                          Type small) = 0;
  virtual Value narrowPair(Location loc, ArrayRef<Value> numbers, Value word,
                           int64_t pair, Type small) {
    llvm_unreachable("the target has no such conversion");
  }
  /// The intrinsic that takes and gives one f32.
  virtual StringRef getIntrinsic(pcf_gpu::Estimate function) const = 0;
  virtual Value buildThreadId(Location loc, LLVM::ConstantRangeAttr range) = 0;
  /// Tells the back end that it may take `value` from any lane of the wave.
  virtual Value takeFromAnyLane(Value value) { return value; }
  /// Marks `function`, which has its body by now, as a kernel.
  virtual void annotate(LLVM::LLVMFuncOp function, int32_t threads) = 0;
  /// Makes a pointer argument the address of a tile map that is passed by
  /// value.
  virtual void markGridConstant(LLVM::LLVMFuncOp function, unsigned argument) {}
  /// The patterns for the `gpu` and `math` dialects.
  virtual void addPatterns(RewritePatternSet &patterns) = 0;

  Value callIntrinsic(Location loc, Type type, const Twine &name,
                      ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(rewriter, loc, type,
                                         rewriter.getStringAttr(name), operands)
        .getResult(0);
  }
  /// Applies `build` to a scalar, or to each element of a vector.
  Value mapElements(Value value, function_ref<Value(Value)> build);

  gpu::GPUModuleOp module;
  MLIRContext *context;
  IRRewriter rewriter;
  SymbolTable symbols;
  LLVMTypeConverter types;

private:
  void convertDot(vector::ContractionOp op);
  void convertEstimate(pcf_gpu::EstimateOp op);
  void convertSmallFloats(gpu::GPUFuncOp kernel);
  void narrowIndices(gpu::GPUFuncOp kernel);
  void convertIdsAndVendorOps(gpu::GPUFuncOp kernel);
  void convertSignature(gpu::GPUFuncOp kernel);
  LogicalResult checkConverted(Operation *op) const;
  LogicalResult convertKernel(gpu::GPUFuncOp kernel);

  int64_t lanes;
  Dialect *vendor = nullptr;
};

FrozenRewritePatternSet getExpansions(MLIRContext *context, int64_t lanes);

} // namespace mlir::pcf

#endif // PCF_TARGET_LLVM_KERNELCONVERTER_H
