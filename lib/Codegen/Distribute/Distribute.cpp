#include "Codegen/Distribute/Distribute.h"

#include "Analysis/Attention.h"
#include "Analysis/Kernels.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/Problem.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

using namespace mlir;
using namespace mlir::pcf;

/// Under a mask like the causal one, later rows see more keys.
static void markLongestLast(LoopOp loop, linalg::LinalgOp root) {
  std::optional<Attention> attention = Attention::match(root);
  if (!attention || attention->attribute.getLower() ||
      attention->getLimits().empty())
    return;
  // The loop ends with the root's outer loops and its features.
  unsigned rows =
      getSpannedLoops(attention->second.rows, pcf_gpu::getPlan(root).getTile())
          .back();
  pcf_gpu::setNumber(loop, pcf_gpu::kLongestLastAttr,
                     std::ssize(loop.getIds()) - attention->countOuterLoops() +
                         rows);
}

static LogicalResult distributeLoop(RewriterBase &rewriter,
                                    scf::ForallOp forall) {
  auto roots = llvm::filter_to_vector(forall.getOps<linalg::LinalgOp>(),
                                      pcf_gpu::getPlan);
  Location loc = forall.getLoc();
  RefusalListener refusal(rewriter.getListener());
  IRRewriter converter(rewriter.getContext(), &refusal);
  FailureOr<LoopOp> loop = convertForallToLoop(
      converter, forall, WorkgroupScopeAttr::get(rewriter.getContext()));
  if (failed(loop))
    return emitError(loc) << "cannot run this loop on workgroups: "
                          << refusal.reason;

  OpBuilder::InsertionGuard guard(rewriter);
  for (linalg::LinalgOp root : roots) {
    pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(root);
    if (int64_t workgroups =
            plan.getStreamK().value_or(plan.getWorkgroups().value_or(0)))
      PCFDialect::WorkersAttrHelper(rewriter.getContext())
          .setAttr(*loop, rewriter.getI64IntegerAttr(workgroups));
    if (std::optional<int64_t> band = plan.getBand())
      pcf_gpu::setNumber(*loop, pcf_gpu::kBandAttr, *band);
    if (plan.getStreamK())
      root = sliceForStreamK(rewriter, *loop, root);
    if (plan.getStrategy() == pcf_gpu::Strategy::Attention) {
      markLongestLast(*loop, root);
      return distributeAttention(rewriter, root);
    }
    if (plan.getStrategy() == pcf_gpu::Strategy::Rows)
      return distributeRows(rewriter, root);
    if (plan.getRoles())
      distributeMatrixRoles(rewriter, root);
    else if (plan.getStrategy() == pcf_gpu::Strategy::Matrix)
      distributeMatrix(rewriter, root);
    else if (plan.getStrategy() == pcf_gpu::Strategy::Reduce)
      distributeReduce(rewriter, root);
    else
      distributeParallel(rewriter, root);
  }
  return success();
}

LogicalResult pcf::distributeAndPromote(RewriterBase &rewriter,
                                        pcf_gpu::KernelOp kernel) {
  auto forall = dyn_cast<scf::ForallOp>(getMainOp(kernel));
  return forall ? distributeLoop(rewriter, forall) : success();
}
