#ifndef PCF_DIALECT_PCF_TRANSFORMS_READINGMODEL_H
#define PCF_DIALECT_PCF_TRANSFORMS_READINGMODEL_H

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"

namespace mlir::pcf {

/// Puts buffers in the place of the tensors that `op` takes.
inline LogicalResult
bufferizeOperands(Operation *op, RewriterBase &rewriter,
                  const bufferization::BufferizationOptions &options,
                  bufferization::BufferizationState &state) {
  for (OpOperand &value : op->getOpOperands()) {
    if (!isa<TensorType>(value.get().getType()))
      continue;
    FailureOr<Value> buffer =
        bufferization::getBuffer(rewriter, value.get(), options, state);
    if (failed(buffer))
      return failure();
    rewriter.modifyOpInPlace(op, [&] { value.set(*buffer); });
  }
  return success();
}

/// Bufferizes an op that only reads its tensors, and takes memrefs as well.
template <typename OpType>
struct ReadingModel final
    : bufferization::BufferizableOpInterface::ExternalModel<
          ReadingModel<OpType>, OpType> {
  using State = bufferization::AnalysisState;

  bool bufferizesToMemoryRead(Operation *, OpOperand &, const State &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &, const State &) const {
    return false;
  }
  bufferization::AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                                     const State &) const {
    return {};
  }
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &options,
                          bufferization::BufferizationState &state) const {
    return bufferizeOperands(op, rewriter, options, state);
  }
};

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_READINGMODEL_H
