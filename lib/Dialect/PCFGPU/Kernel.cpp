#include "Dialect/PCF/Transforms/ReadingModel.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::pcf_gpu;

static size_t countSizes(TypeRange types) {
  size_t count = 0;
  for (Type type : types)
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      count += tensor.getNumDynamicDims();
  return count;
}

OperandRange KernelOp::getResultSizes(unsigned result) {
  TypeRange types = getResultTypes();
  return getSizes().slice(countSizes(types.take_front(result)),
                          countSizes(types[result]));
}

LogicalResult KernelOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  for (OpResult result : getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type)
      return failure();
    shapes.push_back(getMixedValues(
        type.getShape(), getResultSizes(result.getResultNumber()), builder));
  }
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if ((*this)->getParentOfType<KernelOp>() ||
      (*this)->getParentOfType<pcf::ParallelOpInterface>())
    return emitOpError("cannot be inside another kernel");
  if (!llvm::equal(getYielded().getTypes(), getResultTypes()))
    return emitOpError("must yield the types of its results");
  if (size_t count = countSizes(getResultTypes()); count != getSizes().size())
    return emitOpError() << "needs " << count
                         << " dynamic sizes for its results";
  if ((getWhen() != nullptr) != getVariant().has_value() ||
      (!getOthers().empty() &&
       (!getWhen() || !llvm::equal(getOthers().getTypes(), getResultTypes()))))
    return emitOpError("needs 'when' and a variant together, and only then "
                       "others, of the types of its results");
  return success();
}

void pcf_gpu::inlineKernel(RewriterBase &rewriter, KernelOp kernel) {
  Operation *yield = kernel.getBody()->getTerminator();
  rewriter.inlineBlockBefore(kernel.getBody(), kernel);
  rewriter.replaceOp(kernel, yield->getOperands());
  rewriter.eraseOp(yield);
}

//===----------------------------------------------------------------------===//
// Bufferization: a result is the very buffer that is yielded
//===----------------------------------------------------------------------===//

namespace {
struct KernelModel final
    : BufferizableOpInterface::ExternalModel<KernelModel, KernelOp> {
  AliasingOpOperandList getAliasingOpOperands(Operation *op, Value result,
                                              const AnalysisState &) const {
    Operation *yield = cast<KernelOp>(op).getBody()->getTerminator();
    return {{&yield->getOpOperand(cast<OpResult>(result).getResultNumber()),
             BufferRelation::Equivalent}};
  }

  /// The body is bufferized first, so only the types are left to change.
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &,
                          BufferizationState &) const {
    auto kernel = cast<KernelOp>(op);
    if (kernel.getWhen())
      return op->emitOpError("is a variant; run --pcf-chain-variants first");
    rewriter.modifyOpInPlace(op, [&] { kernel.getSizesMutable().clear(); });
    rewriter.setInsertionPointAfter(op);
    for (auto [result, buffer] :
         llvm::zip_equal(op->getResults(), kernel.getYielded())) {
      auto type = dyn_cast<TensorType>(result.getType());
      if (!type)
        continue;
      result.setType(buffer.getType());
      auto tensor = ToTensorOp::create(rewriter, op->getLoc(), type, result);
      rewriter.replaceAllUsesExcept(result, tensor, tensor);
    }
    return success();
  }
};

struct YieldModel final
    : BufferizableOpInterface::ExternalModel<YieldModel, YieldOp> {
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }
  bool mustBufferizeInPlace(Operation *, OpOperand &,
                            const AnalysisState &) const {
    return true;
  }
  AliasingValueList getAliasingValues(Operation *op, OpOperand &value,
                                      const AnalysisState &) const {
    return {{op->getParentOp()->getResult(value.getOperandNumber()),
             BufferRelation::Equivalent}};
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    return pcf::bufferizeOperands(op, rewriter, options, state);
  }
};
} // namespace

void pcf_gpu::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, PCFGPUDialect *) {
    KernelOp::attachInterface<KernelModel>(*context);
    LoadTileOp::attachInterface<pcf::ReadingModel<LoadTileOp>>(*context);
    YieldOp::attachInterface<YieldModel>(*context);
  });
}
