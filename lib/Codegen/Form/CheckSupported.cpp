#include "Analysis/ElementTypes.h"
#include "Analysis/Kernels.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::pcf;

/// No GPU can address more.
constexpr int64_t kMaxTensorBytes = int64_t{1} << 47;

static bool isSupportedElement(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 4U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type,
             Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType,
             Float8E5M2FNUZType, Float8E8M0FNUType, Float4E2M1FNType>(type);
}

static LogicalResult checkType(Location loc, Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (shaped && !shaped.hasRank())
    return emitError(loc)
           << "cannot compile " << type
           << ", whose rank is unknown; cast it to a ranked type";
  if (auto tensor = dyn_cast<RankedTensorType>(type);
      tensor && tensor.getEncoding())
    return emitError(loc) << "cannot compile a tensor with an encoding, such "
                             "as a sparse one; make it dense first";
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.isScalable())
    return emitError(loc) << "cannot compile " << type
                          << "; give it a fixed size";
  // Odd widths are fine in registers, but have no form in memory.
  bool isInMemory = shaped && !isa<VectorType>(type);
  Type element = getElementTypeOrSelf(type);
  if (!isSupportedElement(element) &&
      (isInMemory || !element.isSignlessInteger()))
    return emitError(loc)
           << "cannot compile elements of type " << element
           << "; use f64, f32, f16, bf16, an E4M3, E5M2 or E8M0 fp8, fp4, "
              "index, or a signless integer of 1, 4, 8, 16, 32 or 64 bits"
           << (element.isFloat(6) ? ". fp6 has no form in memory here; "
                                    "f8E4M3FN holds each of its values"
                                  : "");
  if (!shaped)
    return success();
  std::optional<int64_t> bytes = getElementBytes(element);
  for (int64_t size : shaped.getShape())
    if (bytes && size > 0)
      bytes = llvm::checkedMul(*bytes, size);
  if (!bytes || *bytes > kMaxTensorBytes)
    return emitError(loc) << type << " is too large: the limit is "
                          << kMaxTensorBytes << " bytes; split the problem";
  return success();
}

static bool isGlobalSpace(Attribute space) {
  auto named = dyn_cast<gpu::AddressSpaceAttr>(space);
  return named ? named.getValue() == gpu::AddressSpace::Global
               : getConstantIntValue(space) == 1;
}

static LogicalResult checkOp(Operation *op) {
  static constexpr llvm::StringLiteral kDialects[] = {
      "affine",  "arith",  "bufferization", "cf",     "func",
      "gpu",     "linalg", "math",          "memref", "pcf",
      "pcf_gpu", "scf",    "tensor",        "ub",     "vector"};
  StringRef dialect = op->getName().getDialectNamespace();
  if (!llvm::is_contained(kDialects, dialect))
    return op->emitError()
           << "cannot compile '" << op->getName() << "'; lower the " << dialect
           << " dialect to linalg, tensor, arith and math first, or keep the "
              "op outside the functions that you mark with pcf.kernel";
  for (Type type : op->getResultTypes())
    if (failed(checkType(op->getLoc(), type)))
      return failure();
  return success();
}

LogicalResult pcf::checkSupported(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("cannot compile a function with branches; a "
                              "kernel's function is one block");
  for (Value argument : function.getArguments()) {
    Type type = argument.getType();
    if (failed(checkType(argument.getLoc(), type)))
      return failure();
    auto memref = dyn_cast<MemRefType>(type);
    bool isBuffer = memref && memref.isStrided() &&
                    (!isPacked(type) || memref.getLayout().isIdentity());
    if (!isa<TensorType>(type) && !isBuffer &&
        (!isSupportedElement(type) || isPacked(type)))
      return emitError(argument.getLoc())
             << "cannot pass an argument of type " << type
             << "; pass a tensor, a strided memref (dense for 4 bits), or a "
                "scalar of more bits";
    if (Attribute space = memref ? memref.getMemorySpace() : Attribute();
        space && !isGlobalSpace(space))
      return emitError(argument.getLoc())
             << "cannot pass a memref in memory space " << space
             << "; pass one in global memory";
  }
  for (Type type : function.getResultTypes())
    if (!isa<TensorType>(type))
      return function.emitError()
             << "cannot return a value of type " << type
             << "; return a tensor, of rank 0 for a scalar";
  return failure(
      function.getBody()
          .walk([](Operation *op) { return WalkResult(checkOp(op)); })
          .wasInterrupted());
}

LogicalResult pcf::checkCompilable(Operation *op) {
  if (!isa<scf::ForallOp, ParallelOpInterface>(op) &&
      op->walk([&](Operation *nested) -> WalkResult {
          if (nested == op ||
              !isa<linalg::LinalgOp, ParallelOpInterface>(nested))
            return WalkResult::advance();
          return nested->emitError()
                 << "cannot compile '" << nested->getName() << "' inside '"
                 << op->getName()
                 << "'; compute it outside, and choose between the results";
        }).wasInterrupted())
    return failure();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    if (linalgOp.hasPureTensorSemantics() &&
        (isMemoryEffectFree(op) || isCheck(op)))
      return success();
    return op->emitError("cannot compile a linalg op on memrefs or with side "
                         "effects; write it on tensors");
  }
  if (isa<func::FuncOp>(op->getParentOp()) &&
      isa<scf::ForallOp, ParallelOpInterface, bufferization::ToTensorOp,
          bufferization::MaterializeInDestinationOp, memref::AllocOp>(op))
    return success();
  for (Value result : op->getResults())
    if (isa<TensorType>(result.getType()) && !isComputedOnRead(result) &&
        !isReshape(op) && !isa<arith::ConstantOp, tensor::ExtractSliceOp>(op))
      return op->emitError()
             << "cannot compile '" << op->getName()
             << "' on tensors here; use linalg ops, reshapes, slices with "
                "constant strides, pads and concatenations";
  if (!isMemoryEffectFree(op) && !isa<AllocOp, cf::AssertOp>(op))
    return op->emitError() << "cannot compile '" << op->getName()
                           << "', which has side effects; compute on tensors, "
                              "or write the kernel in PCF";
  return success();
}
