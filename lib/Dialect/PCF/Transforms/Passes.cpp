#include "pcf/Dialect/PCF/Transforms/Passes.h"

#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::pcf {
#define GEN_PASS_DEF_BUFFERIZEPASS
#define GEN_PASS_DEF_CONVERTFORALLPASS
#define GEN_PASS_DEF_FOLDWRITESPASS
#define GEN_PASS_DEF_FUSECONSUMERSPASS
#define GEN_PASS_DEF_FUSEPRODUCERSPASS
#define GEN_PASS_DEF_LOWERREFSPASS
#define GEN_PASS_DEF_LOWERSTRUCTUREPASS
#define GEN_PASS_DEF_PLACEBARRIERSPASS
#define GEN_PASS_DEF_REMOVEBARRIERSPASS
#include "pcf/Dialect/PCF/Transforms/Passes.h.inc"
} // namespace mlir::pcf

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A rewriter that can tell why a transform refused.
class ExplainingRewriter final : public IRRewriter {
public:
  explicit ExplainingRewriter(MLIRContext *context) : IRRewriter(context) {
    setListener(&refusal);
  }

  void remark(StringRef prefix) {
    emitRemark(refusal.location.value_or(getUnknownLoc()))
        << prefix << refusal.reason;
  }
  void error(StringRef prefix) {
    emitError(refusal.location.value_or(getUnknownLoc()))
        << prefix << refusal.reason;
  }

private:
  RefusalListener refusal{nullptr};
};
} // namespace

template <typename OpType>
static SmallVector<OpType> collect(Operation *root) {
  SmallVector<OpType> ops;
  root->walk([&](OpType op) { ops.push_back(op); });
  return ops;
}

/// The functions at or inside `root` that hold PCF. Others are left untouched.
static SetVector<Operation *> findFunctions(Operation *root) {
  SetVector<Operation *> functions;
  root->walk([&](ParallelOpInterface op) {
    if (auto function = op->getParentOfType<FunctionOpInterface>())
      functions.insert(function);
  });
  return functions;
}

static SmallVector<ParallelOpInterface> findOutermost(Operation *root) {
  return llvm::filter_to_vector(
      collect<ParallelOpInterface>(root), [](Operation *op) {
        return !op->getParentOfType<ParallelOpInterface>();
      });
}

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

/// Whether fusing `op` moves computation, and not only changes a shape.
static bool isWorthFusing(Operation *op) {
  if (isReshape(op) || isCrop(op))
    return llvm::any_of(op->getUsers(), [&](Operation *user) {
      return user->getBlock() == op->getBlock() && isWorthFusing(user);
    });
  return isa<TilingInterface, WriteSliceOp>(op) || isWriteBack(op);
}

/// The users of `op` in its block, in order.
static SmallVector<Operation *> findConsumers(Operation *op) {
  SetVector<Operation *> users;
  for (Operation *user : op->getUsers())
    if (user->getBlock() == op->getBlock() && !isa<WriteSliceOp>(user) &&
        isWorthFusing(user))
      users.insert(user);
  auto sorted = llvm::to_vector(users);
  llvm::sort(sorted,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return sorted;
}

static void foldWrites(ExplainingRewriter &rewriter, Operation *root,
                       bool explain) {
  auto isNested = [](WriteSliceOp write) {
    return write.getValue().getDefiningOp<ParallelOpInterface>() != nullptr;
  };
  // Folding erases writes and adds others, which may fold in their turn.
  for (bool changed = true; changed;)
    changed =
        llvm::any_of(collect<WriteSliceOp>(root), [&](WriteSliceOp write) {
          return isNested(write) && succeeded(foldNestedWrite(rewriter, write));
        });
  if (explain)
    for (WriteSliceOp write : collect<WriteSliceOp>(root))
      if (isNested(write) && failed(foldNestedWrite(rewriter, write)))
        rewriter.remark("not folded: ");
}

/// Fuses all that can be fused into `op`, and then into the ops inside it.
static void fuseConsumers(ExplainingRewriter &rewriter, ParallelOpInterface op,
                          bool explain) {
  auto fuseInside = [&](bool explainInside) {
    SmallVector<ParallelOpInterface> children;
    op.getBody().walk([&](ParallelOpInterface child) {
      if (child->getParentOfType<ParallelOpInterface>() == op)
        children.push_back(child);
    });
    for (ParallelOpInterface child : children)
      fuseConsumers(rewriter, child, explainInside);
  };
  if (!findConsumers(op).empty()) {
    // Consumers should meet the innermost writes, which know the most.
    fuseInside(false);
    foldWrites(rewriter, op, false);
  }
  for (bool changed = true; changed;)
    changed = llvm::any_of(findConsumers(op), [&](Operation *consumer) {
      FailureOr<ParallelOpInterface> fused =
          fuseConsumer(rewriter, op, consumer);
      if (succeeded(fused))
        op = *fused;
      return succeeded(fused);
    });
  if (explain)
    for (Operation *consumer : findConsumers(op))
      if (failed(fuseConsumer(rewriter, op, consumer)))
        rewriter.remark("not fused: ");
  fuseInside(explain);
}

namespace {
struct FuseConsumersPass final
    : pcf::impl::FuseConsumersPassBase<FuseConsumersPass> {
  using Base::Base;
  void runOnOperation() override {
    ExplainingRewriter rewriter(&getContext());
    for (Operation *function : findFunctions(getOperation())) {
      resolveSizes(rewriter, function);
      for (ParallelOpInterface op : findOutermost(function))
        fuseConsumers(rewriter, op, explain);
      eraseDeadOps(rewriter, function);
    }
  }
};

struct FuseProducersPass final
    : pcf::impl::FuseProducersPassBase<FuseProducersPass> {
  using Base::Base;
  void runOnOperation() override {
    ExplainingRewriter rewriter(&getContext());
    for (Operation *function : findFunctions(getOperation())) {
      for (ParallelOpInterface op : collect<ParallelOpInterface>(function))
        for (unsigned result : llvm::seq(op->getNumResults()))
          if (OpOperand *init = op.getInit(result);
              init && init->get().getDefiningOp<TilingInterface>() &&
              failed(fuseInitProducer(rewriter, op, result)) && explain)
            rewriter.remark("not fused: ");
      for (auto read : collect<vector::TransferReadOp>(function))
        if (read->getParentOfType<ParallelOpInterface>() &&
            isComputedOnRead(read.getBase()) &&
            failed(fuseProducerIntoRead(rewriter, read)) && explain)
          rewriter.remark("not fused: ");
      resolveSizes(rewriter, function);
      eraseDeadOps(rewriter, function);
    }
  }
};

struct FoldWritesPass final : pcf::impl::FoldWritesPassBase<FoldWritesPass> {
  using Base::Base;
  void runOnOperation() override {
    ExplainingRewriter rewriter(&getContext());
    for (Operation *function : findFunctions(getOperation())) {
      // Each fold starts the search again, so the kernels go one by one first.
      for (ParallelOpInterface kernel : findOutermost(function))
        foldWrites(rewriter, kernel, /*explain=*/false);
      foldWrites(rewriter, function, explain);
      eraseDeadOps(rewriter, function);
    }
  }
};

//===----------------------------------------------------------------------===//
// Conversion, barriers and lowering
//===----------------------------------------------------------------------===//

struct ConvertForallPass final
    : pcf::impl::ConvertForallPassBase<ConvertForallPass> {
  using Base::Base;

  LogicalResult convert(RewriterBase &rewriter, scf::ForallOp forall) {
    MLIRContext *context = &getContext();
    ScopeAttrInterface subgroup = SubgroupScopeAttr::get(context);
    ScopeAttrInterface lane = LaneScopeAttr::get(context);
    auto mappings = forall.getDeviceMappingAttrs();
    Attribute mapping = mappings.empty() ? Attribute() : mappings.front();
    if (nest || isa_and_present<gpu::GPUThreadMappingAttr>(mapping))
      return convertForallToNest(rewriter, forall, {subgroup, lane});
    ScopeAttrInterface scope = WorkgroupScopeAttr::get(context);
    if (!mapping)
      scope = SequentialScopeAttr::get(context);
    else if (isa<gpu::GPUWarpMappingAttr, gpu::GPUWarpgroupMappingAttr>(
                 mapping))
      scope = subgroup;
    else if (isa<gpu::GPULaneMappingAttr>(mapping))
      scope = lane;
    return convertForallToLoop(rewriter, forall, scope);
  }

  void runOnOperation() override {
    ExplainingRewriter rewriter(&getContext());
    for (scf::ForallOp forall : collect<scf::ForallOp>(getOperation()))
      if (failed(convert(rewriter, forall))) {
        rewriter.error("cannot convert the loop: ");
        return signalPassFailure();
      }
  }
};

struct PlaceBarriersPass final
    : pcf::impl::PlaceBarriersPassBase<PlaceBarriersPass> {
  void runOnOperation() override {
    ExplainingRewriter rewriter(&getContext());
    for (ParallelOpInterface op : findOutermost(getOperation()))
      if (failed(placeBarriers(rewriter, op))) {
        rewriter.error("cannot place barriers: ");
        signalPassFailure();
      }
  }
};

struct RemoveBarriersPass final
    : pcf::impl::RemoveBarriersPassBase<RemoveBarriersPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (ParallelOpInterface op : findOutermost(getOperation()))
      removeNeedlessBarriers(rewriter, op);
  }
};

struct BufferizePass final : pcf::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    for (Operation *function : findFunctions(getOperation()))
      if (failed(pcf::bufferize(function)))
        return signalPassFailure();
  }
};

struct LowerRefsPass final : pcf::impl::LowerRefsPassBase<LowerRefsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (failed(lowerRefs(rewriter, getOperation())))
      signalPassFailure();
  }
};

struct LowerStructurePass final
    : pcf::impl::LowerStructurePassBase<LowerStructurePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (failed(lowerStructure(rewriter, getOperation())))
      signalPassFailure();
  }
};
} // namespace
