// Fusion of the consumers that only move elements: each write of the result is
// made once more, in another place.

#ifndef PCF_DIALECT_PCF_TRANSFORMS_FUSEVIEWS_H
#define PCF_DIALECT_PCF_TRANSFORMS_FUSEVIEWS_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::pcf {

/// On a `bufferization.materialize_in_destination`: its memref may be written
/// while the op that computes its source runs.
constexpr llvm::StringLiteral kInPlaceAttr =
    PCFDialect::InPlaceAttrHelper::getNameStr();

/// Whether `op` keeps the elements of a tensor, and their row-major order.
bool isReshape(Operation *op);
/// Whether `op` takes a box of a tensor, with all of its dimensions.
bool isCrop(Operation *op);
/// Whether `op` has `kInPlaceAttr`.
bool isWriteBack(Operation *op);

/// Gives the writes of the result that is the first operand of `consumer`, and
/// moves what its other operands need above `producer`. Fails, and changes
/// nothing, unless those writes are all that there is to the result.
FailureOr<SmallVector<WriteSliceOp>>
prepareToMirror(RewriterBase &rewriter, ParallelOpInterface producer,
                Operation *consumer);

/// Each gives `producer` one more result, which takes the op's place.
FailureOr<ParallelOpInterface> fuseReshape(RewriterBase &rewriter,
                                           ParallelOpInterface producer,
                                           Operation *reshape);
FailureOr<ParallelOpInterface>
fuseCrop(RewriterBase &rewriter, ParallelOpInterface producer, Operation *crop);
FailureOr<ParallelOpInterface> fuseWriteBack(RewriterBase &rewriter,
                                             ParallelOpInterface producer,
                                             Operation *writeBack);

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_FUSEVIEWS_H
