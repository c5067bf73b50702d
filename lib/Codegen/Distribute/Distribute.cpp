#include "Codegen/Distribute/Distribute.h"

#include "Analysis/Kernels.h"
#include "Codegen/Distribute/Strategies/Strategies.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult distributeLoop(RewriterBase &rewriter,
                                    scf::ForallOp forall,
                                    const DenseSet<Value> &stored) {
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
    if (int64_t workgroups = plan.getWorkgroups().value_or(0))
      PCFDialect::WorkersAttrHelper(rewriter.getContext())
          .setAttr(*loop, rewriter.getI64IntegerAttr(workgroups));
    if (std::optional<int64_t> band = plan.getBand())
      pcf_gpu::setNumber(*loop, pcf_gpu::kBandAttr, *band);
    if (plan.getStrategy() == pcf_gpu::Strategy::Matrix)
      distributeMatrix(rewriter, root, stored);
    else if (plan.getStrategy() == pcf_gpu::Strategy::Reduce)
      distributeReduce(rewriter, root, stored);
    else
      distributeParallel(rewriter, root, stored);
  }
  return success();
}

LogicalResult pcf::distributeAndPromote(RewriterBase &rewriter, Block &block) {
  // Fusion will have the kernels store their epilogues. To compute one again
  // would be slower, and wrong once a buffer that it reads has been written.
  DenseSet<Value> stored;
  for (const Kernel &kernel : findKernels(block))
    for (Operation *op : kernel.epilogue)
      if (isElementwise(op))
        stored.insert_range(op->getResults());
  for (auto forall : llvm::to_vector(block.getOps<scf::ForallOp>()))
    if (failed(distributeLoop(rewriter, forall, stored)))
      return failure();
  return success();
}
