// A tensor that is put together from pieces need not be, if it is only wanted
// in memory: the kernel of each piece can write its own part of the buffer.

#include "Analysis/InPlace.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/AffineBuilder.h"
#include "Support/Coverage.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;
using bufferization::MaterializeInDestinationOp;

/// More would be more kernels than they save.
constexpr size_t kMaxPieces = 64;

static bool isJoin(Operation *op) {
  auto pad = dyn_cast_if_present<tensor::PadOp>(op);
  return isa_and_present<tensor::InsertSliceOp, tensor::ConcatOp>(op) ||
         (pad && pad.getConstantPaddingValue());
}

namespace {
class JoinSplitter {
public:
  JoinSplitter(RewriterBase &rewriter, Block &block);

  bool needsKernel(Value value) const {
    return afterKernel.contains(value.getDefiningOp());
  }
  /// Moves what `op` needs, and then `op`, above all kernels if it can.
  bool hoist(Operation *op);
  /// Builds the writes of `tensor` to `view`, before the block's end.
  void write(Value tensor, Value view);

  /// How many writes to the current buffer have been built.
  size_t writes = 0;

private:
  void writePart(Value part, Value view, const Slice &slice);

  RewriterBase &rewriter;
  Block &block;
  DenseSet<Operation *> afterKernel;
  Operation *firstKernel;
};
} // namespace

JoinSplitter::JoinSplitter(RewriterBase &rewriter, Block &block)
    : rewriter(rewriter), block(block), firstKernel(block.getTerminator()) {
  for (Operation &op : block) {
    auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
    if ((linalgOp && linalgOp.getNumReductionLoops()) ||
        isa<scf::ForallOp, ParallelOpInterface>(op) ||
        (!isa<tensor::DimOp>(op) && llvm::any_of(getInputs(&op), [&](Value v) {
          return needsKernel(v);
        }))) {
      firstKernel = afterKernel.empty() ? &op : firstKernel;
      afterKernel.insert(&op);
    }
  }
}

bool JoinSplitter::hoist(Operation *op) {
  if (!op)
    return true;
  Operation *first = &*llvm::find_if(block, [](Operation &other) {
    return isa<linalg::LinalgOp, scf::ForallOp, ParallelOpInterface>(other) ||
           other.hasTrait<OpTrait::IsTerminator>();
  });
  // An allocation must precede all that may become a kernel.
  Operation *anchor = isa<memref::AllocOp>(op) ? first : firstKernel;
  if (op->isBeforeInBlock(anchor))
    return true;
  FailureOr<SmallVector<Operation *>> needed =
      findOpsToHoist(getInputs(op).getArrayRef(), anchor);
  if (failed(needed) || llvm::any_of(*needed, [&](Operation *other) {
        return other->getNumRegions() && afterKernel.contains(other);
      }))
    return false;
  needed->push_back(op);
  for (Operation *moved : *needed)
    rewriter.moveOpBefore(moved, anchor);
  return true;
}

void JoinSplitter::writePart(Value part, Value view, const Slice &slice) {
  Location loc = part.getLoc();
  auto type = cast<RankedTensorType>(part.getType());
  auto whole = cast<MemRefType>(view.getType());
  // A subview's type knows just the sizes that are attributes.
  if (type.getRank() == whole.getRank())
    type = type.clone(decomposeMixedValues(slice.sizes).first);
  write(castTensor(rewriter, loc, part, type),
        memref::SubViewOp::create(rewriter, loc,
                                  memref::SubViewOp::inferRankReducedResultType(
                                      type.getShape(), whole, slice.offsets,
                                      slice.sizes, slice.strides),
                                  view, slice.offsets, slice.sizes,
                                  slice.strides));
}

void JoinSplitter::write(Value tensor, Value view) {
  if (isUndefined(tensor) || hasNoElements(tensor) ||
      (!writes && isOldContent(tensor, view)))
    return;
  Operation *op = tensor.getDefiningOp();
  Location loc = tensor.getLoc();
  // A change to what is there is always made in place. Any other join is best
  // made by one kernel, unless some piece has a kernel anyway.
  Value base = tensor;
  while (auto insert = base.getDefiningOp<tensor::InsertSliceOp>())
    base = insert.getDest();
  if (!isJoin(op) || writes >= kMaxPieces ||
      !(needsKernel(tensor) || isOldContent(base, view))) {
    // What is written first should be ready first.
    if (!needsKernel(tensor))
      hoist(op);
    MaterializeInDestinationOp::create(rewriter, loc, Type(), tensor, view,
                                       /*restrict=*/false, /*writable=*/true);
    ++writes;
    return;
  }
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
    write(insert.getDest(), view);
    return writePart(insert.getSource(), view, Slice::of(insert));
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value padding = pad.getConstantPaddingValue();
    if (op->isAncestor(padding.getParentBlock()->getParentOp()))
      padding = rewriter.clone(*padding.getDefiningOp())->getResult(0);
    auto fill = linalg::FillOp::create(rewriter, loc, padding,
                                       buildEmptyLike(rewriter, loc, tensor));
    resolveSizes(rewriter, block.getParentOp());
    write(fill.getResult(0), view);
    return writePart(pad.getSource(), view,
                     Slice::dense(op->getContext(), pad.getMixedLowPad(),
                                  buildSizes(rewriter, loc, pad.getSource())));
  }
  auto concat = cast<tensor::ConcatOp>(op);
  SmallVector<OpFoldResult> offsets(concat.getRank(), rewriter.getIndexAttr(0));
  AffineBuilder math(rewriter, loc);
  for (Value part : concat.getInputs()) {
    SmallVector<OpFoldResult> sizes = buildSizes(rewriter, loc, part);
    writePart(part, view, Slice::dense(op->getContext(), offsets, sizes));
    AffineExpr start = math.getExpr(offsets[concat.getDim()]);
    offsets[concat.getDim()] =
        math.build(start + math.getExpr(sizes[concat.getDim()]));
  }
}

void pcf::splitJoins(RewriterBase &rewriter, func::FuncOp function) {
  Operation *end = function.front().getTerminator();
  JoinSplitter splitter(rewriter, function.front());
  rewriter.setInsertionPoint(end);
  auto writes = llvm::filter_to_vector(
      function.getOps<MaterializeInDestinationOp>(),
      [](MaterializeInDestinationOp write) {
        return !isWriteBack(write) && isa<BlockArgument>(write.getDest());
      });
  for (MaterializeInDestinationOp write : writes) {
    splitter.writes = 0;
    splitter.write(write.getSource(), write.getDest());
  }
  for (OpOperand &result : end->getOpOperands()) {
    Value tensor = result.get();
    auto type = cast<RankedTensorType>(tensor.getType());
    if (!isJoin(tensor.getDefiningOp()) || !splitter.needsKernel(tensor) ||
        llvm::is_contained(type.getShape(), 0))
      continue;
    Location loc = tensor.getLoc();
    auto alloc = memref::AllocOp::create(
        rewriter, loc, MemRefType::get(type.getShape(), type.getElementType()),
        getUntiedResult(rewriter, loc, type, buildSizes(rewriter, loc, tensor))
            .dynamicSizes);
    resolveSizes(rewriter, function);
    if (!splitter.hoist(alloc))
      continue;
    splitter.writes = 0;
    splitter.write(tensor, alloc);
    result.set(bufferization::ToTensorOp::create(rewriter, loc, type, alloc,
                                                 /*restrict=*/true));
  }
  for (MaterializeInDestinationOp write : writes)
    rewriter.eraseOp(write);
  resolveSizes(rewriter, function);
  eraseDeadOps(rewriter, function);
}

void pcf::cutJoinChains(RewriterBase &rewriter, Block &block) {
  constexpr int64_t kMaxReads = 8;
  // How many reads of memory or of other ops one element takes.
  DenseMap<Value, int64_t> reads;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumResults() != 1 || isa<linalg::LinalgOp>(op) ||
        !isComputedOnRead(op.getResult(0)))
      continue;
    Value result = op.getResult(0);
    int64_t count = 0;
    for (Value operand : op.getOperands())
      if (isa<TensorType>(operand.getType()))
        count += reads.lookup_or(operand, 1);
    int64_t uses = llvm::count_if(result.getUsers(), [](Operation *user) {
      return !isa<tensor::DimOp>(user);
    });
    if (count < kMaxReads || uses < 2) {
      reads[result] = count;
      continue;
    }
    rewriter.setInsertionPointAfter(&op);
    linalg::LinalgOp copy = buildCopy(rewriter, result);
    rewriter.replaceAllUsesExcept(result, copy->getResult(0), copy);
    markRoot(copy);
  }
}
