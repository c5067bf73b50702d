#include "Analysis/Work.h"

#include "Analysis/Functions.h"
#include "Analysis/Reduction.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

/// Records that up to `elements` of `tensor` are read.
void WorkCounter::addRead(Value tensor, double elements) {
  Operation *op = tensor.getDefiningOp();
  if (!isa<TensorType>(tensor.getType()) || members.contains(op) ||
      getSplat(tensor))
    return;
  bool isFused = !stored.contains(op);
  if (isFused &&
      (isa_and_present<tensor::ExtractSliceOp>(op) || isReshape(op))) {
    if (visited.insert(op).second)
      addRead(op->getOperand(0),
              std::min(elements, sizes.countElements(tensor)));
  } else if (isFused && isComputedOnRead(tensor) && !pcf_gpu::getPlan(op)) {
    addOp(op);
  } else {
    reads[tensor] += elements;
  }
}

void WorkCounter::addOp(Operation *op) {
  if (!visited.insert(op).second)
    return;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!linalgOp || linalgOp.payloadUsesValueFromOperand(&operand))
      addRead(operand.get(), INFINITY);
  if (!linalgOp)
    return;
  double points = sizes.countPoints(linalgOp);
  op->walk(
      [&](tensor::ExtractOp gather) { addRead(gather.getTensor(), points); });
  if (!op->hasAttr(pcf_gpu::kJoinsAttr) && counted.insert(op).second)
    work.flops.add(countFlopsPerPoint(linalgOp), points);
}

/// Whether `tensor` holds the parts of a split reduction.
static bool isPartial(Value tensor) {
  auto forall = tensor.getDefiningOp<scf::ForallOp>();
  return forall && llvm::any_of(forall.getOps(), [](Operation &op) {
           return op.hasAttr(pcf_gpu::kPartOfAttr);
         });
}

Work WorkCounter::count(const Kernel &kernel) {
  work = {};
  reads.clear();
  visited.clear();
  SmallVector<Operation *> outer{kernel.op};
  outer.append(kernel.epilogue);
  SmallVector<Operation *> all = outer;
  if (auto forall = dyn_cast<scf::ForallOp>(kernel.op)) {
    all.erase(all.begin());
    for (linalg::LinalgOp op : forall.getOps<linalg::LinalgOp>())
      all.push_back(op);
  }
  members = {all.begin(), all.end()};
  members.insert(kernel.op);
  for (Operation *op : all)
    addOp(op);

  auto addBytes = [&](Value tensor, double elements) {
    (isPartial(tensor) ? work.partialBytes : work.bytes) +=
        std::min(elements, sizes.countElements(tensor)) *
        (isPacked(tensor.getType())
             ? 0.5
             : static_cast<double>(getElementBytes(tensor.getType())));
  };
  for (auto [tensor, elements] : reads)
    addBytes(tensor, elements);
  for (Operation *op : outer)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !members.contains(user) && !isa<tensor::DimOp>(user);
          }))
        addBytes(result, INFINITY);
  stored.insert_range(outer);
  return work;
}
