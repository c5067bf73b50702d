#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult checkLowerable(Operation *op) {
  auto isRef = llvm::IsaPred<RefType>;
  auto isTensor = llvm::IsaPred<TensorType>;
  if (isa_and_present<PCFDialect>(op->getDialect())) {
    if (llvm::any_of(op->getOperandTypes(), isTensor) ||
        llvm::any_of(op->getResultTypes(), isTensor))
      return op->emitOpError("still uses tensors; bufferize first");
    return success();
  }
  bool hasRefs = llvm::any_of(op->getOperandTypes(), isRef) ||
                 llvm::any_of(op->getResultTypes(), isRef);
  for (Region &region : op->getRegions())
    hasRefs |= llvm::any_of(region.getArgumentTypes(), isRef);
  if (hasRefs && !op->hasTrait<TakesBuffers>())
    return op->emitOpError("passes a ref on, so its memory cannot be traced; "
                           "use the ref directly where it is read or written");
  return success();
}

/// `buffer` as a `type` that differs only in what it says of layout and space.
static Value castBuffer(OpBuilder &builder, Location loc, Value buffer,
                        Type type) {
  auto from = cast<MemRefType>(buffer.getType());
  Attribute space = cast<MemRefType>(type).getMemorySpace();
  if (from.getMemorySpace() != space)
    buffer = memref::MemorySpaceCastOp::create(
        builder, loc,
        MemRefType(MemRefType::Builder(from).setMemorySpace(space)), buffer);
  if (buffer.getType() == type)
    return buffer;
  return memref::CastOp::create(builder, loc, type, buffer);
}

static void lowerSliceOp(RewriterBase &rewriter, Operation *op, Value buffer) {
  rewriter.setInsertionPoint(op);
  Location loc = op->getLoc();
  Slice slice = Slice::of(cast<OffsetSizeAndStrideOpInterface>(op));
  // A subview must start inside its source even if it is empty.
  for (auto [offset, size] : llvm::zip_equal(slice.offsets, slice.sizes))
    if (!getConstantIntValue(size) && getConstantIntValue(offset))
      offset = getValueOrCreateConstantIndexOp(rewriter, loc, offset);
    else if (isZeroInteger(size))
      offset = arith::ConstantIndexOp::create(rewriter, loc, 0).getResult();
  Value view = memref::SubViewOp::create(rewriter, loc, buffer, slice.offsets,
                                         slice.sizes, slice.strides);
  if (auto get = dyn_cast<GetMemRefOp>(op))
    return rewriter.replaceOp(op,
                              castBuffer(rewriter, loc, view, get.getType()));

  auto write = dyn_cast<WriteSliceOp>(op);
  Value value = write ? write.getValue() : op->getResult(0);
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type) {
    rewriter.replaceOpWithNewOp<memref::CopyOp>(op, value, view);
    return;
  }
  SmallVector<bool> inBounds;
  for (auto [size, length] : llvm::zip_equal(slice.sizes, type.getShape()))
    inBounds.push_back(isConstantIntValue(size, length));
  SmallVector<Value> origin(type.getRank(),
                            arith::ConstantIndexOp::create(rewriter, loc, 0));
  if (write) {
    vector::TransferWriteOp::create(rewriter, loc, value, view, origin,
                                    ArrayRef(inBounds));
    rewriter.eraseOp(op);
    return;
  }
  Value zero = arith::ConstantOp::create(
      rewriter, loc, rewriter.getZeroAttr(type.getElementType()));
  rewriter.replaceOpWithNewOp<vector::TransferReadOp>(op, type, view, origin,
                                                      zero, ArrayRef(inBounds));
}

static void lowerUsers(RewriterBase &rewriter, Value ref, Value buffer) {
  rewriter.replaceUsesWithIf(ref, buffer, [](OpOperand &use) {
    return use.getOwner()->hasTrait<TakesBuffers>();
  });
  for (Operation *user : llvm::make_early_inc_range(ref.getUsers()))
    lowerSliceOp(rewriter, user, buffer);
}

/// The code around an op runs once for all of its workers, as an initializer
/// does.
static void inlineInitializer(RewriterBase &rewriter, GenericOp op) {
  if (op.getInitializer().empty())
    return;
  Block &initializer = op.getInitializer().front();
  rewriter.replaceAllUsesWith(ValueRange(op.getInitializedArgs()),
                              op.getInitialValues());
  op.getBody().front().eraseArguments(0, op.getInitialValues().size());
  rewriter.eraseOp(initializer.getTerminator());
  rewriter.inlineBlockBefore(&initializer, op);
}

static void lowerResults(RewriterBase &rewriter, ParallelOpInterface op) {
  if (!op->getNumResults())
    return;
  Location loc = op.getLoc();
  // The results of an outermost op outlive its workers, whoever they are.
  ScopeAttrInterface owner = op->getParentOfType<ParallelOpInterface>()
                                 ? op.getScope()
                                 : WorkgroupScopeAttr::get(op.getContext());
  // Any subgroup may read what lanes make outside of them all.
  if (auto subgroups = SubgroupScopeAttr::get(op.getContext());
      isa<LaneScopeAttr>(owner) && !getEnclosingOp(op, subgroups))
    owner = subgroups;
  for (auto [index, result, ref] :
       llvm::enumerate(op->getResults(), op.getRefs())) {
    rewriter.setInsertionPoint(op);
    auto type = cast<MemRefType>(result.getType());
    OpOperand *init = op.getInit(index);
    Value buffer = init ? init->get()
                        : owner.buildAlloc(rewriter, loc, type,
                                           op.getResultSizes(index), {});
    rewriter.replaceAllUsesWith(result,
                                castBuffer(rewriter, loc, buffer, type));
    lowerUsers(rewriter, ref, buffer);
  }
  op.setSync(true);
  eraseResults(rewriter, op, BitVector(op->getNumResults(), true));
}

LogicalResult pcf::lowerRefs(RewriterBase &rewriter, Operation *root) {
  root->walk([&](Operation *op) {
    if (op->hasTrait<GroupsOps>()) {
      rewriter.inlineBlockBefore(&op->getRegion(0).front(), op);
      rewriter.eraseOp(op);
    }
  });
  if (root->walk([](Operation *op) { return WalkResult(checkLowerable(op)); })
          .wasInterrupted())
    return failure();

  OpBuilder::InsertionGuard guard(rewriter);
  root->walk([&](GenericOp op) { inlineInitializer(rewriter, op); });
  SmallVector<Operation *> definitions;
  root->walk([&](Operation *op) {
    if (isa<AllocOp, ParallelOpInterface>(op))
      definitions.push_back(op);
  });
  for (Operation *op : definitions) {
    auto alloc = dyn_cast<AllocOp>(op);
    if (!alloc) {
      lowerResults(rewriter, cast<ParallelOpInterface>(op));
      continue;
    }
    rewriter.setInsertionPoint(alloc);
    RefType type = alloc.getType();
    lowerUsers(rewriter, alloc,
               type.getScope().buildAlloc(
                   rewriter, alloc.getLoc(), cast<ShapedType>(type),
                   alloc.getDynamicSizes(),
                   alloc->getDiscardableAttrDictionary()));
    rewriter.eraseOp(alloc);
  }
  return success();
}
