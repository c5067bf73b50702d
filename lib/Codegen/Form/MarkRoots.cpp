// Only reductions become roots, and what computes a value that is to be in
// memory but can be no epilogue.

#include "Codegen/Form/Form.h"
#include "Codegen/Plan/PlanFields.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

using namespace mlir;
using namespace mlir::pcf;

/// The most ops that may be computed again for each read of a value.
constexpr int64_t kMaxRecomputedOps = 64;

Holders pcf::findHolders(Block &block, const DenseSet<Value> &inMemory) {
  Holders holders;
  for (Operation &op : block) {
    bool isNeeded = llvm::any_of(op.getResults(), [&](Value result) {
      return inMemory.contains(result);
    });
    auto isFused = [&] {
      return pcf_gpu::isInner(&op) ||
             (isElementwise(&op) &&
              (holders.isEpilogue(&op) ||
               (!isNeeded &&
                holders.countRecomputedOps(&op) <= kMaxRecomputedOps)));
    };
    holders.add(&op,
                isMarkedRoot(&op) || (isa<linalg::LinalgOp>(op) && !isFused()));
  }
  return holders;
}

void pcf::markRoot(Operation *op) {
  if (!isMarkedRoot(op))
    pcf_gpu::setPlan(op, PlanFields().toAttr(op->getContext()));
}
