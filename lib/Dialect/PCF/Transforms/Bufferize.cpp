#include "Dialect/PCF/Transforms/ReadingModel.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Bufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::pcf;

namespace {
template <typename OpType>
struct ParallelModel final
    : BufferizableOpInterface::ExternalModel<ParallelModel<OpType>, OpType> {
  static OpResult getTiedResult(Operation *op, OpOperand &init) {
    return cast<ParallelOpInterface>(op).getTiedResult(init);
  }

  bool bufferizesToAllocation(Operation *op, Value value) const {
    auto result = dyn_cast<OpResult>(value);
    return result && !cast<OpType>(op).getTied()[result.getResultNumber()];
  }
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return true;
  }
  bool resultBufferizesToMemoryWrite(Operation *, OpResult,
                                     const AnalysisState &) const {
    return true;
  }
  AliasingValueList getAliasingValues(Operation *op, OpOperand &init,
                                      const AnalysisState &) const {
    return {{getTiedResult(op, init), BufferRelation::Equivalent}};
  }
  bool isRepetitiveRegion(Operation *op, unsigned index) const {
    return &op->getRegion(index) == &cast<OpType>(op).getBody();
  }
  bool isParallelRegion(Operation *op, unsigned index) const {
    return isRepetitiveRegion(op, index);
  }
  static bool supportsUnstructuredControlFlow() { return true; }

  LogicalResult verifyAnalysis(Operation *op, const AnalysisState &) const {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (llvm::any_of(block.getArgumentTypes(), llvm::IsaPred<TensorType>))
          return op->emitOpError("cannot be bufferized with a tensor as a "
                                 "block argument; use the tensor directly");
    return success();
  }

  FailureOr<BufferLikeType> getBufferType(Operation *op, Value value,
                                          const BufferizationOptions &options,
                                          const BufferizationState &state,
                                          SmallVector<Value> &stack) const {
    unsigned result = cast<OpResult>(value).getResultNumber();
    if (OpOperand *init = cast<ParallelOpInterface>(op).getInit(result))
      return bufferization::getBufferType(init->get(), options, state, stack);
    return cast<BufferLikeType>(getMemRefTypeWithStaticIdentityLayout(
        cast<TensorType>(value.getType())));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    // The refs stay as they are, so the op can change in place.
    for (OpResult result : op->getResults()) {
      auto type = dyn_cast<TensorType>(result.getType());
      if (!type)
        continue;
      Type bufferType = getMemRefTypeWithStaticIdentityLayout(type);
      if (OpOperand *init =
              cast<ParallelOpInterface>(op).getInit(result.getResultNumber())) {
        rewriter.setInsertionPoint(op);
        FailureOr<Value> buffer =
            getBuffer(rewriter, init->get(), options, state);
        if (failed(buffer))
          return failure();
        bufferType = buffer->getType();
        rewriter.modifyOpInPlace(op, [&] { init->set(*buffer); });
      }
      rewriter.modifyOpInPlace(op, [&] { result.setType(bufferType); });
      rewriter.setInsertionPointAfter(op);
      auto tensor = ToTensorOp::create(rewriter, op->getLoc(), type, result);
      rewriter.replaceAllUsesExcept(result, tensor, tensor);
    }
    return success();
  }
};

/// A read is a snapshot, so it copies.
struct ReadModel final
    : BufferizableOpInterface::ExternalModel<ReadModel, ReadSliceOp> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }
  bool resultBufferizesToMemoryWrite(Operation *, OpResult,
                                     const AnalysisState &) const {
    return true;
  }
  FailureOr<BufferLikeType> getBufferType(Operation *, Value value,
                                          const BufferizationOptions &,
                                          const BufferizationState &,
                                          SmallVector<Value> &) const {
    return cast<BufferLikeType>(getMemRefTypeWithStaticIdentityLayout(
        cast<TensorType>(value.getType())));
  }
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &) const {
    auto read = cast<ReadSliceOp>(op);
    auto type = cast<TensorType>(read.getType());
    Value view = GetMemRefOp::create(rewriter, op->getLoc(),
                                     getMemRefTypeWithFullyDynamicLayout(type),
                                     op->getOperands(), op->getAttrs());
    SmallVector<Value> sizes;
    for (auto [size, known] :
         llvm::zip_equal(read.getMixedSizes(), type.getShape()))
      if (ShapedType::isDynamic(known))
        sizes.push_back(
            getValueOrCreateConstantIndexOp(rewriter, op->getLoc(), size));
    FailureOr<Value> copy = options.createAlloc(
        rewriter, op->getLoc(),
        cast<MemRefType>(getMemRefTypeWithStaticIdentityLayout(type)), sizes);
    if (failed(copy) ||
        failed(options.createMemCpy(rewriter, op->getLoc(), view, *copy)))
      return failure();
    replaceOpWithBufferizedValues(rewriter, op, *copy);
    return success();
  }
};
} // namespace

void pcf::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, PCFDialect *) {
    GenericOp::attachInterface<ParallelModel<GenericOp>>(*context);
    LoopOp::attachInterface<ParallelModel<LoopOp>>(*context);
    ReadSliceOp::attachInterface<ReadModel>(*context);
    WriteSliceOp::attachInterface<ReadingModel<WriteSliceOp>>(*context);
  });
}

LogicalResult pcf::bufferize(Operation *function) {
  // Results that start undefined get buffers of their own. Sharing one would
  // end the life of the first before the kernels that read single elements of
  // it.
  function->walk([](ParallelOpInterface op) {
    for (OpOperand &init : op.getInitsMutable())
      if (auto empty = init.get().getDefiningOp<tensor::EmptyOp>())
        init.set(OpBuilder(op).clone(*empty)->getResult(0));
  });
  IRRewriter rewriter(function->getContext());
  eraseDeadOps(rewriter, function);

  OneShotBufferizationOptions options;
  options.allowUnknownOps = true;
  options.allowReturnAllocsFromLoops = true;
  options.bufferAlignment = 0;
  options.opFilter.denyDialect<func::FuncDialect>();
  options.unknownTypeConverterFn = [](TensorType type, Attribute space,
                                      const BufferizationOptions &) {
    return getMemRefTypeWithStaticIdentityLayout(type, space);
  };
  BufferizationState state;
  return runOneShotBufferize(function, options, state);
}
