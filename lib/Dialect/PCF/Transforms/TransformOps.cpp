#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

// With assertions, this header calls functions that a release of MLIR lacks.
#ifndef NDEBUG
#define NDEBUG
#endif
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

#define GET_OP_CLASSES
#include "Dialect/PCF/Transforms/TransformOps.h.inc"
#define GET_OP_CLASSES
#include "Dialect/PCF/Transforms/TransformOps.cpp.inc"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::transform_ops;

using Outcome = DiagnosedSilenceableFailure;
using Results = transform::ApplyToEachResultList;
using Rewriter = transform::TransformRewriter;
using State = transform::TransformState;

/// Runs a transform that returns null when it refuses.
static Outcome attempt(Operation *op, Rewriter &rewriter, Results &results,
                       function_ref<Operation *()> transform) {
  OpBuilder::Listener *tracker = rewriter.getListener();
  RefusalListener refusal(tracker);
  rewriter.setListener(&refusal);
  Operation *result = transform();
  rewriter.setListener(tracker);
  // An op that gains or loses results has no one-to-one replacement.
  rewriter.silenceTrackingFailure();
  if (result) {
    results.push_back(result);
    return Outcome::success();
  }
  if (!refusal.location)
    return Outcome::definiteFailure();
  DiagnosedSilenceableFailure failure = emitSilenceableFailure(op)
                                        << "refused: " << refusal.reason;
  failure.attachNote(refusal.location) << "at this op";
  return failure;
}

template <typename OpType>
static Operation *orNull(FailureOr<OpType> op) {
  return failed(op) ? nullptr : op->getOperation();
}

static Operation *ifSucceeded(LogicalResult result, Operation *op) {
  return succeeded(result) ? op : nullptr;
}

Outcome ForallToLoopOp::applyToOne(Rewriter &rewriter, scf::ForallOp target,
                                   Results &results, State &) {
  return attempt(*this, rewriter, results, [&] {
    return orNull(convertForallToLoop(rewriter, target, getScope()));
  });
}

Outcome ForallToNestOp::applyToOne(Rewriter &rewriter, scf::ForallOp target,
                                   Results &results, State &) {
  auto scopes = llvm::to_vector(getScopes().getAsRange<ScopeAttrInterface>());
  return attempt(*this, rewriter, results, [&] {
    return orNull(convertForallToNest(rewriter, target, scopes));
  });
}

Outcome FuseConsumerOp::applyToOne(Rewriter &rewriter, Operation *target,
                                   Results &results, State &) {
  ParallelOpInterface last;
  for (Value operand : target->getOperands())
    if (auto producer = operand.getDefiningOp<ParallelOpInterface>();
        producer && producer->getBlock() == target->getBlock() &&
        (!last || last->isBeforeInBlock(producer)))
      last = producer;
  if (!last)
    return emitSilenceableError()
           << "the target uses no result of a parallel op in its block";
  return attempt(*this, rewriter, results, [&] {
    resolveSizes(rewriter, last->getParentOp());
    return orNull(fuseConsumer(rewriter, last, target));
  });
}

Outcome FuseInitProducerOp::applyToOne(Rewriter &rewriter,
                                       ParallelOpInterface target,
                                       Results &results, State &) {
  if (getResultNumber() >= target->getNumResults())
    return emitSilenceableError()
           << "the target has no result #" << getResultNumber();
  return attempt(*this, rewriter, results, [&] {
    return ifSucceeded(fuseInitProducer(rewriter, target, getResultNumber()),
                       target);
  });
}

Outcome FoldWriteOp::applyToOne(Rewriter &rewriter, WriteSliceOp target,
                                Results &results, State &) {
  return attempt(*this, rewriter, results,
                 [&] { return orNull(foldNestedWrite(rewriter, target)); });
}

Outcome PlaceBarriersOp::applyToOne(Rewriter &rewriter,
                                    ParallelOpInterface target,
                                    Results &results, State &) {
  return attempt(*this, rewriter, results, [&] {
    return ifSucceeded(placeBarriers(rewriter, target), target);
  });
}

Outcome RemoveBarriersOp::applyToOne(Rewriter &rewriter,
                                     ParallelOpInterface target,
                                     Results &results, State &) {
  if (target->getParentOfType<ParallelOpInterface>())
    return emitSilenceableError() << "the target's barriers may order accesses "
                                     "around it; use the outermost parallel op";
  removeNeedlessBarriers(rewriter, target);
  results.push_back(target);
  return Outcome::success();
}

Outcome BufferizeOp::applyToOne(Rewriter &rewriter, FunctionOpInterface target,
                                Results &results, State &) {
  return attempt(*this, rewriter, results,
                 [&] { return ifSucceeded(pcf::bufferize(target), target); });
}

Outcome LowerRefsOp::applyToOne(Rewriter &rewriter, FunctionOpInterface target,
                                Results &results, State &) {
  return attempt(*this, rewriter, results, [&] {
    return ifSucceeded(lowerRefs(rewriter, target), target);
  });
}

Outcome LowerStructureOp::applyToOne(Rewriter &rewriter,
                                     FunctionOpInterface target,
                                     Results &results, State &) {
  return attempt(*this, rewriter, results, [&] {
    return ifSucceeded(lowerStructure(rewriter, target), target);
  });
}

namespace {
struct Extension final : transform::TransformDialectExtension<Extension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)

  void init() {
    declareDependentDialect<PCFDialect>();
    declareGeneratedDialect<affine::AffineDialect>();
    declareGeneratedDialect<bufferization::BufferizationDialect>();
    declareGeneratedDialect<cf::ControlFlowDialect>();
    declareGeneratedDialect<scf::SCFDialect>();
    declareGeneratedDialect<tensor::TensorDialect>();
    declareGeneratedDialect<vector::VectorDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "Dialect/PCF/Transforms/TransformOps.cpp.inc"
        >();
  }
};
} // namespace

void pcf::registerTransformOps(DialectRegistry &registry) {
  registry.addExtensions<Extension>();
}
