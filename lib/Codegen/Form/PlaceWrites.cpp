#include "Analysis/Buffers.h"
#include "Analysis/InPlace.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::pcf;
using bufferization::MaterializeInDestinationOp;
using pcf_gpu::KernelOp;

namespace {
/// The tensor of a write, as the kernel that computes it has it.
struct Origin {
  KernelOp kernel;
  /// What the kernel yields, and that after the reshapes on the way to the
  /// write.
  OpResult yielded;
  Value tensor;
};

class WritePlacer {
public:
  WritePlacer(RewriterBase &rewriter, Block &block)
      : rewriter(rewriter), block(block) {}

  LogicalResult place(MaterializeInDestinationOp write);

  bool hasCopies = false;

private:
  Origin findOrigin(Value tensor);
  bool canWrite(const Origin &origin, Value view);
  bool moveIn(MaterializeInDestinationOp write, const Origin &origin);

  RewriterBase &rewriter;
  Block &block;
  /// The earlier writes to each buffer, with their kernels.
  DenseMap<Value, SmallVector<std::pair<Value, KernelOp>>> earlier;
};
} // namespace

Origin WritePlacer::findOrigin(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto kernel = dyn_cast_if_present<KernelOp>(op)) {
    auto yielded = cast<OpResult>(
        kernel.getYielded()[cast<OpResult>(tensor).getResultNumber()]);
    return {kernel, yielded, yielded};
  }
  Origin origin = isReshape(op) ? findOrigin(op->getOperand(0)) : Origin();
  if (!origin.kernel)
    return {};
  rewriter.setInsertionPoint(origin.kernel.getBody()->getTerminator());
  Operation *copy = rewriter.clone(*op);
  copy->setOperand(0, std::exchange(origin.tensor, copy->getResult(0)));
  return origin;
}

bool WritePlacer::canWrite(const Origin &origin, Value view) {
  Operation *source = origin.yielded.getOwner();
  bool isHeld = isa<scf::ForallOp>(source)
                    ? findSoleInsert(origin.yielded) != nullptr
                    : !isa<ParallelOpInterface>(source);
  return isHeld && canWriteInPlace(origin.kernel, origin.tensor, view) &&
         llvm::all_of(earlier[getRootBuffer(view)], [&](auto other) {
           return other.second->isBeforeInBlock(origin.kernel) ||
                  areViewsApart(other.first, view);
         });
}

/// Fails if the view or a size is not ready before the kernel.
bool WritePlacer::moveIn(MaterializeInDestinationOp write,
                         const Origin &origin) {
  KernelOp kernel = origin.kernel;
  SmallVector<Value> needed{write.getDest()};
  for (Value value = origin.tensor; value != origin.yielded;
       value = value.getDefiningOp()->getOperand(0))
    llvm::append_range(needed,
                       value.getDefiningOp()->getOperands().drop_front());
  FailureOr<SmallVector<Operation *>> hoisted = findOpsToHoist(needed, kernel);
  if (failed(hoisted) || llvm::any_of(*hoisted, llvm::IsaPred<KernelOp>))
    return false;
  for (Operation *op : *hoisted)
    rewriter.moveOpBefore(op, kernel);
  rewriter.moveOpBefore(write, kernel.getBody()->getTerminator());
  write.getSourceMutable().set(origin.tensor);
  write->setDiscardableAttr(kInPlaceAttr, rewriter.getUnitAttr());
  earlier[getRootBuffer(write.getDest())].emplace_back(write.getDest(), kernel);
  return true;
}

LogicalResult WritePlacer::place(MaterializeInDestinationOp write) {
  Value view = write.getDest();
  Origin origin = findOrigin(write.getSource());
  Operation *source = origin.kernel ? origin.yielded.getOwner() : nullptr;
  // A loop that runs in place needs no init, since what it leaves out is there.
  auto forall = dyn_cast_if_present<scf::ForallOp>(source);
  OpOperand *init = forall ? forall.getTiedOpOperand(origin.yielded) : nullptr;
  Value oldContent =
      init && isOldContent(init->get(), view) ? init->get() : Value();
  if (oldContent) {
    rewriter.setInsertionPoint(forall);
    init->set(buildEmptyLike(rewriter, forall.getLoc(), oldContent));
  }
  // PCF cannot be looked into, so an earlier run's word for it stands.
  bool isSettled =
      isWriteBack(write) && isa_and_present<ParallelOpInterface>(source);
  if (source && (isSettled || canWrite(origin, view)) && moveIn(write, origin))
    return success();
  if (isWriteBack(write) && forall)
    return write.emitError("this loop can no longer write the buffer in place; "
                           "compile the program that this IR was made from");

  if (oldContent) {
    rewriter.setInsertionPoint(forall);
    linalg::LinalgOp copy = buildCopy(rewriter, oldContent);
    init->set(copy->getResult(0));
    markRoot(copy);
    extractKernel(rewriter, copy);
  }
  hasCopies = true;
  rewriter.moveOpBefore(write, block.getTerminator());
  rewriter.setInsertionPoint(write);
  linalg::LinalgOp copy = buildCopy(rewriter, write.getSource());
  write.getSourceMutable().set(copy->getResult(0));
  markRoot(copy);
  extractKernel(rewriter, copy);
  return success(moveIn(write, findOrigin(write.getSource())));
}

LogicalResult pcf::placeWrites(RewriterBase &rewriter, func::FuncOp function) {
  Block &block = function.front();
  WritePlacer placer(rewriter, block);
  for (auto write : llvm::to_vector(block.getOps<MaterializeInDestinationOp>()))
    if (failed(placer.place(write)))
      return failure();
  for (auto returned :
       llvm::to_vector(block.getOps<bufferization::ToTensorOp>()))
    if (placer.hasCopies &&
        returned.getBuffer().getDefiningOp<memref::AllocOp>())
      rewriter.moveOpBefore(returned, block.getTerminator());
  pruneKernels(rewriter, function);
  return success();
}
