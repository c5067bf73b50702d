// Follows what each buffer holds through the function, as a tensor. Reads take
// that tensor and writes replace it, so that all that is left of a memref
// argument is one `to_tensor` at the start, and one write at the end.

#include "Analysis/Buffers.h"
#include "Analysis/Functions.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Support/Constants.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/ViewLikeInterfaceUtils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using bufferization::MaterializeInDestinationOp;

namespace {
class Tensorizer {
public:
  Tensorizer(RewriterBase &rewriter, func::FuncOp function)
      : rewriter(rewriter), function(function) {}

  LogicalResult run();

private:
  Value read(Value view);
  void write(Value view, Value tensor);
  Value transpose(Value tensor, AffineMap map);
  LogicalResult convertLinalg(linalg::LinalgOp op);
  LogicalResult convertLoop(scf::ForOp loop);
  LogicalResult convertBranch(scf::IfOp branch);
  LogicalResult convertGlobal(memref::GetGlobalOp op);
  LogicalResult convert(Operation *op);
  LogicalResult convert(Block &block);

  RewriterBase &rewriter;
  func::FuncOp function;
  /// By buffer.
  DenseMap<Value, Value> contents;
};
} // namespace

static bool isMemRef(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

static RankedTensorType getTensorType(Value memref) {
  auto type = cast<ShapedType>(memref.getType());
  return RankedTensorType::get(type.getShape(), type.getElementType());
}

/// The views that `op` writes.
static SmallVector<Value> getWritten(Operation *op) {
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return llvm::filter_to_vector(ValueRange(linalgOp.getDpsInits()), isMemRef);
  if (isa<memref::CopyOp, memref::StoreOp, MaterializeInDestinationOp>(op) &&
      isMemRef(op->getOperand(1)))
    return {op->getOperand(1)};
  return {};
}

/// The buffers from outside `op` that its regions write.
static SetVector<Value> findWrittenInside(Operation *op) {
  SetVector<Value> buffers;
  op->walk([&](Operation *nested) {
    for (Value view : getWritten(nested))
      if (Value buffer = getRootBuffer(view);
          nested != op &&
          !op->isAncestor(buffer.getParentBlock()->getParentOp()))
        buffers.insert(buffer);
  });
  return buffers;
}

Value Tensorizer::transpose(Value tensor, AffineMap map) {
  Location loc = tensor.getLoc();
  auto order =
      llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned i) {
        return static_cast<int64_t>(map.getDimPosition(i));
      });
  Value empty = tensor::EmptyOp::create(
      rewriter, loc, applyPermutation(buildSizes(rewriter, loc, tensor), order),
      getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(rewriter, loc, tensor, empty, order)
      ->getResult(0);
}

Value Tensorizer::read(Value view) {
  if (Value known = contents.lookup(view))
    return known;
  Operation *op = view.getDefiningOp();
  Location loc = view.getLoc();
  Value source = read(op->getOperand(0));
  RankedTensorType type = getTensorType(view);
  if (auto subview = dyn_cast<memref::SubViewOp>(op)) {
    Slice slice = Slice::of(subview);
    IndexProver prover(op->getContext());
    // Look past the writes of other parts, to the last of this one.
    while (auto insert = source.getDefiningOp<tensor::InsertSliceOp>()) {
      if (prover.isEqual(Slice::of(insert), slice) &&
          insert.getSourceType() == type)
        return insert.getSource();
      if (!prover.areApart(Slice::of(insert), slice))
        break;
      source = insert.getDest();
    }
    return tensor::ExtractSliceOp::create(
        rewriter, loc, type, source, slice.offsets, slice.sizes, slice.strides);
  }
  if (auto expand = dyn_cast<memref::ExpandShapeOp>(op))
    return rewriter.createOrFold<tensor::ExpandShapeOp>(
        loc, type, source, expand.getReassociationIndices(),
        expand.getMixedOutputShape());
  if (auto collapse = dyn_cast<memref::CollapseShapeOp>(op))
    return rewriter.createOrFold<tensor::CollapseShapeOp>(
        loc, type, source, collapse.getReassociationIndices());
  if (auto transposed = dyn_cast<memref::TransposeOp>(op))
    source = transpose(source, transposed.getPermutation());
  return castTensor(rewriter, loc, source, type);
}

void Tensorizer::write(Value view, Value tensor) {
  Location loc = view.getLoc();
  tensor = castTensor(rewriter, loc, tensor, getTensorType(view));
  if (contents.contains(view)) {
    contents[view] = tensor;
    return;
  }
  Operation *op = view.getDefiningOp();
  Value source = op->getOperand(0);
  if (auto subview = dyn_cast<memref::SubViewOp>(op)) {
    Slice slice = Slice::of(subview);
    tensor = tensor::InsertSliceOp::create(rewriter, loc, tensor, read(source),
                                           slice.offsets, slice.sizes,
                                           slice.strides);
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op)) {
    tensor = tensor::CollapseShapeOp::create(rewriter, loc, tensor,
                                             expand.getReassociationIndices());
  } else if (auto collapse = dyn_cast<memref::CollapseShapeOp>(op)) {
    tensor = tensor::ExpandShapeOp::create(
        rewriter, loc, getTensorType(source), tensor,
        collapse.getReassociationIndices(),
        buildSizes(rewriter, loc, read(source)));
  } else if (auto transposed = dyn_cast<memref::TransposeOp>(op)) {
    tensor = transpose(tensor, inversePermutation(transposed.getPermutation()));
  }
  write(source, tensor);
}

/// Whether two views may have an element in common.
static bool mayOverlap(Value first, Value second) {
  if (getRootBuffer(first) != getRootBuffer(second))
    return false;
  for (Value a = first; a != getRootBuffer(a);
       a = a.getDefiningOp()->getOperand(0))
    for (Value b = second; b != getRootBuffer(b);
         b = b.getDefiningOp()->getOperand(0)) {
      auto x = a.getDefiningOp<memref::SubViewOp>(),
           y = b.getDefiningOp<memref::SubViewOp>();
      if (x && y && x.getSource() == y.getSource() &&
          IndexProver(a.getContext()).areApart(Slice::of(x), Slice::of(y)))
        return false;
    }
  return true;
}

static bool isSameView(Value first, Value second) {
  auto x = first.getDefiningOp<memref::SubViewOp>(),
       y = second.getDefiningOp<memref::SubViewOp>();
  return first == second ||
         (x && y && x.getType() == y.getType() &&
          isSameView(x.getSource(), y.getSource()) &&
          IndexProver(x.getContext()).isEqual(Slice::of(x), Slice::of(y)));
}

/// An op on buffers sees its own writes, and one on tensors does not. The two
/// agree if each point reads only the element that it alone writes.
static LogicalResult checkOverlap(linalg::LinalgOp op) {
  for (OpOperand &init : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    WalkResult result = op->walk([&](Operation *nested) {
      for (OpOperand &use : nested->getOpOperands()) {
        if (&use == &init || !isMemRef(use.get()) || isa<memref::DimOp>(nested))
          continue;
        bool readsOwnElement = nested == op && op.isDpsInput(&use) &&
                               map.isPermutation() &&
                               isSameView(use.get(), init.get()) &&
                               op.getMatchingIndexingMap(&use) == map;
        if (!readsOwnElement && mayOverlap(use.get(), init.get()))
          return WalkResult::interrupt();
      }
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return op.emitError(
          "this op may write elements of a buffer that it also reads "
          "elsewhere, so its result depends on the order of its loops; copy "
          "the operand to another buffer first");
  }
  return success();
}

LogicalResult Tensorizer::convertLinalg(linalg::LinalgOp op) {
  SmallVector<Value> written = getWritten(op);
  if (llvm::none_of(op->getOperands(), isMemRef))
    return success();
  if (op->getNumResults() && !written.empty())
    return op.emitError("cannot compile an op that writes both tensors and "
                        "memrefs; use one kind");
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return isMemRef(operand) ? read(operand) : operand;
  });
  Operation *converted = clone(
      rewriter, op.getOperation(),
      ValueRange(operands).take_back(op.getNumDpsInits()).getTypes(), operands);
  for (auto [view, result] : llvm::zip(written, converted->getResults()))
    write(view, result);
  rewriter.replaceOp(op, converted->getResults().drop_front(written.size()));
  return success();
}

/// The reshape of `buffer` from outside `loop` through which all of the loop's
/// accesses go, or else the buffer.
static Value findSharedView(Value buffer, Operation *loop) {
  for (;;) {
    auto reaches = [&](Operation *user) {
      return loop->isAncestor(user) ||
             (user->getNumResults() == 1 && isMemRef(user->getResult(0)) &&
              llvm::any_of(getBufferUses(user->getResult(0)),
                           [&](OpOperand *use) {
                             return loop->isAncestor(use->getOwner());
                           }));
    };
    auto users = llvm::filter_to_vector(buffer.getUsers(), reaches);
    if (users.size() != 1 || loop->isAncestor(users.front()) ||
        !isa<memref::CollapseShapeOp, memref::ExpandShapeOp,
             memref::TransposeOp, memref::CastOp>(users.front()))
      return buffer;
    buffer = users.front()->getResult(0);
  }
}

/// The loop carries what the buffers that it writes hold, in the shape that it
/// sees them in.
LogicalResult Tensorizer::convertLoop(scf::ForOp loop) {
  auto buffers = llvm::map_to_vector(findWrittenInside(loop), [&](Value root) {
    return findSharedView(root, loop);
  });
  auto views = llvm::filter_to_vector(
      buffers, [&](Value buffer) { return !contents.contains(buffer); });
  rewriter.setInsertionPoint(loop);
  auto inits =
      llvm::map_to_vector(buffers, [&](Value buffer) { return read(buffer); });
  loop = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
      rewriter, inits, /*replaceInitOperandUsesInLoop=*/false));
  for (auto [buffer, carried] : llvm::zip_equal(
           buffers, loop.getRegionIterArgs().take_back(inits.size())))
    contents[buffer] = carried;
  if (failed(convert(*loop.getBody())))
    return failure();
  for (auto [buffer, yielded, result] : llvm::zip_equal(
           buffers, loop.getYieldedValuesMutable()->take_back(inits.size()),
           loop.getResults().take_back(inits.size())))
    yielded.set(std::exchange(contents[buffer], result));
  rewriter.setInsertionPointAfter(loop);
  for (Value view : views) {
    Value result = contents[view];
    contents.erase(view);
    write(view, result);
  }
  return success();
}

/// A buffer that either side allocates has no other name afterwards, so the
/// branch can yield what it holds.
LogicalResult Tensorizer::convertBranch(scf::IfOp branch) {
  for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()}) {
    Block *block = yield->getBlock();
    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(block->without_terminator())))
      if (failed(convert(op)))
        return failure();
    rewriter.setInsertionPoint(yield);
    DenseSet<Value> yielded;
    for (OpOperand &view : yield->getOpOperands()) {
      if (!isMemRef(view.get()))
        continue;
      Value buffer = getRootBuffer(view.get());
      if (!buffer.getDefiningOp<memref::AllocOp>() ||
          buffer.getParentBlock() != block || !yielded.insert(buffer).second)
        return branch.emitError("cannot compile a choice between buffers; "
                                "choose between their elements instead");
      view.set(read(view.get()));
    }
  }
  rewriter.setInsertionPointAfter(branch);
  for (Value result : llvm::filter_to_vector(branch.getResults(), isMemRef)) {
    Type type = result.getType();
    result.setType(getTensorType(result));
    auto buffer = bufferization::ToBufferOp::create(rewriter, branch.getLoc(),
                                                    type, result);
    rewriter.replaceAllUsesExcept(result, buffer, buffer);
    contents[buffer] = result;
  }
  return success();
}

LogicalResult Tensorizer::convertGlobal(memref::GetGlobalOp op) {
  ElementsAttr value = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
                           op, op.getNameAttr())
                           .getConstantInitValue();
  if (!value)
    return op.emitError("cannot compile a global that is not a constant; pass "
                        "it as an argument");
  auto constant = arith::ConstantOp::create(rewriter, op.getLoc(), value);
  contents[op] = constant;
  return spellOutConstants(constant);
}

static bool isSupportedView(Operation *op) {
  return isa<memref::SubViewOp, memref::ExpandShapeOp, memref::CollapseShapeOp,
             memref::TransposeOp, memref::CastOp, memref::MemorySpaceCastOp,
             memref::AssumeAlignmentOp>(op);
}

/// Whether the static strides of `type` put two of its elements in one place.
static bool overlapsItself(MemRefType type) {
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  for (auto [dim, stride, size] : llvm::enumerate(strides, type.getShape())) {
    if (stride == 0 && size != 1 && !llvm::is_contained(type.getShape(), 0))
      return true;
    for (auto [otherStride, otherSize] :
         llvm::zip(ArrayRef(strides).take_front(dim), type.getShape())) {
      if (stride <= 0 || otherStride <= 0)
        continue;
      int64_t common = std::gcd(stride, otherStride);
      if (otherStride / common < size && stride / common < otherSize)
        return true;
    }
  }
  return false;
}

LogicalResult Tensorizer::convert(Operation *op) {
  for (OpOperand &use : op->getOpOperands())
    if (auto type = dyn_cast<MemRefType>(use.get().getType());
        type && isa<MemoryEffectOpInterface>(op) &&
        !type.getLayout().isIdentity() && type.isStrided() && mayWrite(&use) &&
        overlapsItself(type))
      return op->emitError() << "cannot write to " << type
                             << ", whose elements share their places; write to "
                                "a view that has each place once";
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
      linalgOp && failed(checkOverlap(linalgOp)))
    return failure();
  if (op->getNumRegions() && !findWrittenInside(op).empty()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop && llvm::none_of(loop.getResults(), isMemRef))
      return convertLoop(loop);
    return op->emitError() << "cannot compile a write to a buffer inside '"
                           << op->getName() << "'; compute a tensor here, and "
                           << "write it afterwards";
  }
  if (isa<scf::IfOp>(op) && llvm::any_of(op->getResults(), isMemRef))
    return convertBranch(cast<scf::IfOp>(op));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (llvm::none_of(block.getArguments(), isMemRef) &&
          failed(convert(block)))
        return failure();

  Location loc = op->getLoc();
  rewriter.setInsertionPoint(op);
  auto replace = [&](ValueRange values) {
    rewriter.replaceOp(op, values);
    return success();
  };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](linalg::LinalgOp linalgOp) { return convertLinalg(linalgOp); })
      .Case([&](memref::GetGlobalOp global) { return convertGlobal(global); })
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto alloc) {
        contents[alloc] = tensor::EmptyOp::create(
            rewriter, loc, getTensorType(alloc), alloc.getDynamicSizes());
        return success();
      })
      .Case([&](bufferization::AllocTensorOp alloc) {
        return replace(alloc.getCopy() ? Value(alloc.getCopy())
                                       : tensor::EmptyOp::create(
                                             rewriter, loc, alloc.getType(),
                                             alloc.getDynamicSizes()));
      })
      .Case([&](bufferization::ToBufferOp toBuffer) {
        contents[toBuffer] = toBuffer.getTensor();
        return success();
      })
      .Case([&](bufferization::ToTensorOp toTensor) {
        return replace(read(toTensor.getBuffer()));
      })
      .Case([&](MaterializeInDestinationOp materialize) {
        if (!isMemRef(materialize.getDest()))
          return replace(castTensor(rewriter, loc, materialize.getSource(),
                                    materialize.getDest().getType()));
        write(materialize.getDest(), materialize.getSource());
        return replace({});
      })
      .Case([&](memref::CopyOp copy) {
        write(copy.getTarget(), read(copy.getSource()));
        return replace({});
      })
      .Case([&](memref::StoreOp store) {
        write(store.getMemRef(),
              tensor::InsertOp::create(rewriter, loc, store.getValue(),
                                       read(store.getMemRef()),
                                       store.getIndices()));
        return replace({});
      })
      .Case([&](memref::LoadOp load) {
        // Views and sizes are taken outside any linalg body.
        if (auto user = op->getParentOfType<linalg::LinalgOp>();
            user &&
            !user->isAncestor(load.getMemRef().getParentBlock()->getParentOp()))
          rewriter.setInsertionPoint(user);
        Value tensor = read(load.getMemRef());
        rewriter.setInsertionPoint(op);
        return replace(
            tensor::ExtractOp::create(rewriter, loc, tensor, load.getIndices())
                .getResult());
      })
      .Case([&](memref::DimOp dim) {
        return replace(tensor::DimOp::create(
                           rewriter, loc, read(dim.getSource()), dim.getIndex())
                           .getResult());
      })
      .Case([&](memref::DeallocOp) { return replace({}); })
      .Default([&](Operation *) -> LogicalResult {
        if (isSupportedView(op) ||
            (llvm::none_of(op->getOperands(), isMemRef) &&
             llvm::none_of(op->getResults(), isMemRef)))
          return success();
        return op->emitError() << "cannot compile '" << op->getName()
                               << "' on a memref; use linalg ops, copies, "
                                  "subviews and reshapes";
      });
}

LogicalResult Tensorizer::convert(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    if (failed(convert(op)))
      return failure();
  return success();
}

LogicalResult Tensorizer::run() {
  auto ops = llvm::to_vector(llvm::make_pointer_range(function.front()));
  auto buffers = llvm::filter_to_vector(function.getArguments(), isMemRef);
  rewriter.setInsertionPointToStart(&function.front());
  for (Value buffer : buffers)
    contents[buffer] = bufferization::ToTensorOp::create(
        rewriter, buffer.getLoc(), getTensorType(buffer), buffer,
        /*restrict=*/true);
  DenseMap<Value, Value> initial = contents;
  for (Operation *op : ops) {
    if (auto promise = dyn_cast<memref::AssumeAlignmentOp>(op))
      if (auto argument = dyn_cast<BlockArgument>(promise.getMemref()))
        function.setArgAttr(argument.getArgNumber(), kAlignmentAttr,
                            rewriter.getI64IntegerAttr(promise.getAlignment()));
    if (failed(convert(op)))
      return failure();
  }
  rewriter.setInsertionPoint(function.front().getTerminator());
  for (Value buffer : buffers)
    if (contents[buffer] != initial[buffer])
      MaterializeInDestinationOp::create(rewriter, buffer.getLoc(), Type(),
                                         contents[buffer], buffer,
                                         /*restrict=*/false, /*writable=*/true);
  foldSlices(rewriter, function);
  return success();
}

static void composeViews(RewriterBase &rewriter, memref::SubViewOp inner) {
  auto outer = inner.getSource().getDefiningOp<memref::SubViewOp>();
  Slice slice;
  rewriter.setInsertionPoint(inner);
  if (outer &&
      succeeded(affine::mergeOffsetsSizesAndStrides(
          rewriter, inner.getLoc(), outer, inner, getDroppedDims(outer),
          slice.offsets, slice.sizes, slice.strides))) {
    MemRefType type = memref::SubViewOp::inferRankReducedResultType(
        inner.getType().getShape(), outer.getSourceType(), slice.offsets,
        slice.sizes, slice.strides);
    Value view = memref::SubViewOp::create(rewriter, inner.getLoc(), type,
                                           outer.getSource(), slice.offsets,
                                           slice.sizes, slice.strides);
    rewriter.replaceOp(inner, view);
  }
}

LogicalResult pcf::tensorize(RewriterBase &rewriter, func::FuncOp function) {
  // Hand-written kernels, and writes that have been placed, use memrefs as
  // such.
  bool hasBuffers = llvm::any_of(function.getArguments(), isMemRef);
  WalkResult formed = function.walk([&](Operation *op) {
    hasBuffers |=
        isa<memref::MemRefDialect, bufferization::BufferizationDialect>(
            op->getDialect());
    return isa<ParallelOpInterface>(op) || isWriteBack(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (formed.wasInterrupted() || !hasBuffers)
    return success();
  // Running in order is one way to run in parallel. The proof comes later.
  function.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto forall = dyn_cast<scf::ForallOp>(op);
        forall && !op->getNumResults())
      (void)scf::forallToForLoop(rewriter, forall);
    else if (auto parallel = dyn_cast<scf::ParallelOp>(op))
      (void)scf::parallelForToNestedFors(rewriter, parallel);
  });
  // Bufferization leaves loops that carry a buffer unchanged.
  RewritePatternSet patterns(function.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, function.getContext());
  SmallVector<Operation *> carrying;
  function.walk([&](scf::ForOp loop) {
    if (llvm::any_of(loop.getResults(), isMemRef))
      carrying.push_back(loop);
  });
  if (!carrying.empty())
    (void)applyOpPatternsGreedily(
        carrying, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
  // Equal views must be seen to be equal.
  function.walk([&](memref::SubViewOp view) { composeViews(rewriter, view); });
  foldSlices(rewriter, function);
  return Tensorizer(rewriter, function).run();
}
