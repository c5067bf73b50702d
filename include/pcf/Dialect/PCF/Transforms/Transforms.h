// Transforms on any PCF. One that would change the program's meaning fails,
// leaves the IR as it was, and gives its reason to the rewriter's listener.

#ifndef PCF_DIALECT_PCF_TRANSFORMS_TRANSFORMS_H
#define PCF_DIALECT_PCF_TRANSFORMS_TRANSFORMS_H

#include "pcf/Dialect/PCF/IR/PCF.h"

namespace mlir::scf {
class ForallOp;
} // namespace mlir::scf

namespace mlir::pcf {

/// Replaces `forall` with a loop of `scope`. The loop's dimensions run from the
/// slowest to the fastest, as the mapping orders them.
FailureOr<LoopOp> convertForallToLoop(RewriterBase &rewriter,
                                      scf::ForallOp forall,
                                      ScopeAttrInterface scope);

/// Replaces `forall` with a `pcf.generic` for each of `scopes`, outermost
/// first, whose workers together stride over the iterations.
FailureOr<GenericOp> convertForallToNest(RewriterBase &rewriter,
                                         scf::ForallOp forall,
                                         ArrayRef<ScopeAttrInterface> scopes);

/// Moves `consumer`, a user of results of `producer`, to where they are
/// written. Returns the op that replaces both.
FailureOr<ParallelOpInterface> fuseConsumer(RewriterBase &rewriter,
                                            ParallelOpInterface producer,
                                            Operation *consumer);

/// Computes the init of a result where the workers read it, not before `op`.
LogicalResult fuseInitProducer(RewriterBase &rewriter, ParallelOpInterface op,
                               unsigned result);

/// Makes the parallel op whose result `write` writes put its pieces straight
/// into the destination. Returns that op.
FailureOr<ParallelOpInterface> foldNestedWrite(RewriterBase &rewriter,
                                               WriteSliceOp write);

/// Adds the barriers that the accesses to shared memory inside `op` need.
LogicalResult placeBarriers(RewriterBase &rewriter, ParallelOpInterface op);

/// Erases the barriers inside `op` that separate no conflicting accesses, its
/// own or those of the ops around it.
void removeNeedlessBarriers(RewriterBase &rewriter, ParallelOpInterface op);

/// Adds the `transform.pcf` ops, one for each function here.
void registerTransformOps(DialectRegistry &registry);

/// Lets upstream's one-shot bufferization handle PCF.
void registerBufferizationModels(DialectRegistry &registry);

/// Bufferizes the body of `function`. Its signature stays, and its tensor
/// arguments are never written. Reports a failure as an error.
LogicalResult bufferize(Operation *function);

/// Replaces the refs inside `root` with memrefs, and with them the results and
/// initializers of parallel ops. Reports a failure as an error.
LogicalResult lowerRefs(RewriterBase &rewriter, Operation *root);

/// Replaces the parallel ops and barriers inside `root`, which must have no
/// refs, with what their scopes build. Reports a failure as an error.
LogicalResult lowerStructure(RewriterBase &rewriter, Operation *root);

} // namespace mlir::pcf

#endif // PCF_DIALECT_PCF_TRANSFORMS_TRANSFORMS_H
