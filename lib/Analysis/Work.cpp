#include "Analysis/Work.h"

#include "Analysis/Attention.h"
#include "Analysis/ElementTypes.h"
#include "Analysis/Reduction.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorViews.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct ReadCounter {
  void addRead(Value tensor, double elements);
  void addInputs(Operation *op);

  pcf_gpu::KernelOp kernel;
  SizeEvaluator &sizes;
  DenseSet<Operation *> visited;
  /// How many elements of each tensor in memory are read.
  llvm::MapVector<Value, double> reads;
};
} // namespace

/// Records that up to `elements` of `tensor` are read.
void ReadCounter::addRead(Value tensor, double elements) {
  Operation *op = tensor.getDefiningOp();
  if (!isa<TensorType>(tensor.getType()) || getSplat(tensor))
    return;
  if (!op || !kernel->isAncestor(op))
    reads[tensor] += elements;
  else if (!isTensorView(op))
    addInputs(op);
  else if (visited.insert(op).second)
    addRead(op->getOperand(0), std::min(elements, sizes.countElements(tensor)));
}

void ReadCounter::addInputs(Operation *op) {
  if (isa<scf::ForallOp>(op) || !visited.insert(op).second)
    return;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!linalgOp || linalgOp.payloadUsesValueFromOperand(&operand))
      addRead(operand.get(), INFINITY);
  if (linalgOp)
    op->walk([&](tensor::ExtractOp gather) {
      addRead(gather.getTensor(), sizes.countPoints(linalgOp));
    });
}

/// Whether `tensor` holds the parts of a split reduction.
static bool isPartial(Value tensor) {
  auto kernel = tensor.getDefiningOp<pcf_gpu::KernelOp>();
  return kernel && llvm::any_of(getRoots(kernel), [](Operation *root) {
           return root->hasAttr(pcf_gpu::kPartOfAttr);
         });
}

static void addAttention(Flops &flops, const Attention &attention,
                         SizeEvaluator &sizes) {
  // For each score: a maximum, a difference, a power, a sum and a scale.
  constexpr double kSoftmaxOps = 5;
  linalg::LinalgOp root = attention.root;
  SmallVector<int64_t> perScore(root.getNumLoops(), 1);
  perScore[attention.countOuterLoops()] = 0;
  flops.matrix[attention.second.products.front().column.type] +=
      2 * sizes.countPoints(root);
  flops.vector[Float32Type::get(root.getContext())] +=
      kSoftmaxOps * sizes.countPoints(root, perScore);
}

Work pcf::countWork(pcf_gpu::KernelOp kernel, SizeEvaluator &sizes) {
  Work work;
  ReadCounter counter{kernel, sizes};
  kernel.walk([&](linalg::LinalgOp op) {
    counter.addInputs(op);
    if (std::optional<Attention> attention = Attention::match(op))
      addAttention(work.flops, *attention, sizes);
    else if (!op->hasAttr(pcf_gpu::kJoinsAttr) &&
             !op->hasAttr(pcf_gpu::kRecomputedAttr))
      work.flops.add(countFlopsPerPoint(op), sizes.countPoints(op));
  });

  auto addBytes = [&](Value tensor, double elements) {
    (isPartial(tensor) ? work.partialBytes : work.bytes) +=
        std::min(elements, sizes.countElements(tensor)) *
        getElementSize(tensor.getType());
  };
  for (auto [tensor, elements] : counter.reads)
    addBytes(tensor, elements);
  for (Value result : kernel.getResults())
    addBytes(result, INFINITY);
  for (Operation &op : kernel.getOps())
    if (isWriteBack(&op))
      addBytes(op.getOperand(0), INFINITY);
  return work;
}
