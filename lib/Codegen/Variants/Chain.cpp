// A loop without iterations leaves its init as it is, so plain PCF can say what
// variants do:
//
//   %r1 = pcf.loop count(select %when, %tiles, 0) execute(%ref = %r0) { ... }

#include "Analysis/Kernels.h"
#include "Codegen/Variants/Variants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult chain(RewriterBase &rewriter, pcf_gpu::KernelOp kernel) {
  auto loop = dyn_cast<LoopOp>(getMainOp(kernel));
  if (!loop || !llvm::all_of(kernel.getYielded(), [&](Value result) {
        return result.getDefiningOp() == loop;
      }))
    return kernel.emitOpError("is a variant whose results are not those of one "
                              "loop; run the Distribute and Fuse stages first");
  Location loc = kernel.getLoc();
  rewriter.setInsertionPoint(loop);
  Value count = arith::SelectOp::create(
      rewriter, loc, kernel.getWhen(), loop.getCounts().front(),
      arith::ConstantIndexOp::create(rewriter, loc, 0));
  rewriter.modifyOpInPlace(loop,
                           [&] { loop.getCountsMutable()[0].set(count); });

  if (size_t tied = kernel.getOthers().size()) {
    ParallelOpInterface chained =
        appendResults(rewriter, cast<ParallelOpInterface>(*loop),
                      llvm::map_to_vector(kernel.getOthers(), [](Value init) {
                        return ResultSpec{init.getType(), init};
                      }));
    BitVector replaced(chained->getNumResults());
    for (auto [old, result, ref] :
         llvm::zip_equal(llvm::to_vector(kernel.getYielded()),
                         chained->getResults().take_back(tied),
                         chained.getRefs().take_back(tied))) {
      unsigned number = cast<OpResult>(old).getResultNumber();
      rewriter.replaceAllUsesWith(chained.getRefs()[number], ref);
      rewriter.replaceAllUsesWith(old, result);
      replaced.set(number);
    }
    eraseResults(rewriter, chained, replaced);
  }
  rewriter.modifyOpInPlace(kernel, [&] {
    kernel.getWhenMutable().clear();
    kernel.getOthersMutable().clear();
    kernel.removeVariantAttr();
  });
  return success();
}

LogicalResult pcf::chainVariants(RewriterBase &rewriter,
                                 func::FuncOp function) {
  return success(llvm::all_of(
      function.getOps<pcf_gpu::KernelOp>(), [&](pcf_gpu::KernelOp kernel) {
        return !kernel.getWhen() || succeeded(chain(rewriter, kernel));
      }));
}
