// A kernel gets a copy of all that lies between memory and what it stores:
//
//   %p = transpose %b          %y = pcf_gpu.kernel {
//   %r = matmul %a, %p    =>     %p = transpose %b
//   %y = relu %r                 %r = matmul %a, %p
//                                pcf_gpu.yield (relu %r) }

#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::KernelOp;

namespace {
/// What becomes one kernel.
struct Group {
  Operation *root;
  SmallVector<Value> outputs;
  /// An op that only keeps the dynamic sizes of the outputs, while those are
  /// resolved.
  Operation *sizes = nullptr;
};
} // namespace

static void holdSizes(RewriterBase &rewriter, Group &group) {
  SmallVector<Value> sizes;
  rewriter.setInsertionPoint(group.root->getBlock()->getTerminator());
  for (Value output : group.outputs)
    if (isa<RankedTensorType>(output.getType()))
      sizes.append(
          getUntiedResult(rewriter, output.getLoc(), output.getType(),
                          buildSizes(rewriter, output.getLoc(), output))
              .dynamicSizes);
  group.sizes = UnrealizedConversionCastOp::create(
      rewriter, group.root->getLoc(), rewriter.getIndexType(), sizes);
}

/// Whether a kernel that reads the results of `op` has its own copy of it.
static bool isCopied(Operation *op) {
  return op && llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
         !isa<KernelOp, arith::ConstantOp, bufferization::ToTensorOp>(op);
}

/// All earlier roots must be kernels. `copied` has the ops that those hold.
static KernelOp wrap(RewriterBase &rewriter, const Group &group,
                     DenseSet<Operation *> &copied) {
  SetVector<Operation *> members;
  members.insert(group.root);
  for (Value output : group.outputs)
    members.insert(output.getDefiningOp());
  auto outside = llvm::to_vector(group.sizes->getOperands());
  for (size_t next = 0; next < members.size(); ++next)
    for (Value input : getInputs(members[next])) {
      if (isCopied(input.getDefiningOp()))
        members.insert(input.getDefiningOp());
      else
        outside.push_back(input);
    }
  FailureOr<SmallVector<Operation *>> hoisted =
      findOpsToHoist(outside, group.root);
  assert(succeeded(hoisted) &&
         "an epilogue needs only what is ready before its root");
  for (Operation *op : *hoisted)
    rewriter.moveOpBefore(op, group.root);

  rewriter.setInsertionPoint(group.root);
  Location loc = group.root->getLoc();
  auto kernel =
      KernelOp::create(rewriter, loc, ValueRange(group.outputs).getTypes(), "",
                       group.sizes->getOperands(), nullptr);
  rewriter.createBlock(&kernel.getRegion());
  SmallVector<Operation *> ordered = members.takeVector();
  llvm::sort(ordered,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  IRMapping mapping;
  for (Operation *op : ordered) {
    Operation *copy = rewriter.clone(*op, mapping);
    if (op != group.root && isa<linalg::LinalgOp>(op) &&
        !isa<linalg::FillOp>(op) && !copied.insert(op).second)
      copy->setDiscardableAttr(pcf_gpu::kRecomputedAttr,
                               rewriter.getUnitAttr());
  }
  pcf_gpu::YieldOp::create(
      rewriter, loc, llvm::map_to_vector(group.outputs, [&](Value output) {
        return mapping.lookup(output);
      }));
  rewriter.replaceAllUsesWith(group.outputs, kernel.getResults());
  rewriter.eraseOp(group.sizes);
  rewriter.eraseOp(group.root);
  return kernel;
}

void pcf::wrapKernels(RewriterBase &rewriter, func::FuncOp function,
                      const Fusion &fusion) {
  Holders holders = findHolders(function.front(), fusion.inMemory);
  llvm::for_each(holders.roots, markRoot);
  // A later kernel may compute from a root's own results what is not stored.
  llvm::MapVector<Operation *, Group> groups;
  DenseMap<Operation *, SmallVector<Attribute>> reasons;
  for (Operation &op : function.front()) {
    Operation *root = holders.roots.contains(&op) ? &op : nullptr;
    if (root)
      groups[root] = {root, op.getResults()};
    else
      for (Value result : op.getResults())
        if (fusion.inMemory.contains(result) && isa<linalg::LinalgOp>(op))
          groups[root = holders.getHolder(result)].outputs.push_back(result);
    for (const std::string &reason : fusion.reasons.lookup(&op))
      reasons[root].push_back(rewriter.getStringAttr(reason));
  }

  for (auto &[root, group] : groups)
    holdSizes(rewriter, group);
  resolveSizes(rewriter, function);
  DenseSet<Operation *> copied;
  for (auto &[root, group] : groups) {
    SmallVector<Attribute> given = reasons.lookup(root);
    KernelOp kernel = wrap(rewriter, group, copied);
    if (!given.empty())
      kernel.setReasonsAttr(rewriter.getArrayAttr(given));
  }
  pruneKernels(rewriter, function);
}

void pcf::extractKernel(RewriterBase &rewriter, Operation *root) {
  Operation *parent = root->getParentOp();
  Group group{root, root->getResults()};
  holdSizes(rewriter, group);
  resolveSizes(rewriter, parent);
  DenseSet<Operation *> copied;
  KernelOp kernel = wrap(rewriter, group, copied);
  if (!isa<KernelOp>(parent))
    return;
  // The sizes and indices that it needs leave with it.
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           kernel->getBlock()->begin(), kernel->getIterator())))
    if (!isCopied(&op) && llvm::none_of(getInputs(&op), [&](Value input) {
          return input.getParentBlock() == kernel->getBlock();
        }))
      rewriter.moveOpBefore(&op, parent);
  rewriter.moveOpBefore(kernel, parent);
  eraseDeadOps(rewriter, parent);
}

static void dropUnusedResults(RewriterBase &rewriter, KernelOp kernel) {
  SmallVector<Value> kept, yielded, sizes;
  for (auto [result, value] :
       llvm::zip_equal(kernel.getResults(), kernel.getYielded()))
    if (!result.use_empty()) {
      kept.push_back(result);
      yielded.push_back(value);
      llvm::append_range(sizes,
                         kernel.getResultSizes(result.getResultNumber()));
    }
  if (kept.size() == kernel.getNumResults())
    return eraseDeadOps(rewriter, kernel);
  rewriter.setInsertionPoint(kernel);
  auto pruned =
      KernelOp::create(rewriter, kernel.getLoc(), ValueRange(kept).getTypes(),
                       kernel.getName(), sizes, kernel.getReasonsAttr());
  pruned.getRegion().takeBody(kernel.getRegion());
  pruned.getBody()->getTerminator()->setOperands(yielded);
  rewriter.replaceAllUsesWith(kept, pruned.getResults());
  rewriter.eraseOp(kernel);
  eraseDeadOps(rewriter, pruned);
}

void pcf::pruneKernels(RewriterBase &rewriter, func::FuncOp function) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front()))) {
    if (isOpTriviallyDead(&op))
      rewriter.eraseOp(&op);
    else if (auto kernel = dyn_cast<KernelOp>(op))
      dropUnusedResults(rewriter, kernel);
  }
}
