// A transfer becomes one flat access for each run of adjacent elements:
//
//   vector.transfer_read %m[%i, %j] : vector<2x8xf16>
//   =>  2 x pcf_gpu.load %m[%offset] if %inside : vector<8xf16>

#include "Analysis/Buffers.h"
#include "Analysis/ElementTypes.h"
#include "Conversion/Conversion.h"
#include "Conversion/Packed.h"
#include "Dialect/PCF/Transforms/Tidy.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
class AccessLowering {
public:
  AccessLowering(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                 const Resources &resources)
      : rewriter(rewriter), resources(resources),
        builder(rewriter, kernel, resources.lanes), runs(builder, kernel) {}

  /// Builds what replaces `op`, but leaves it for the caller to erase.
  LogicalResult lower(Operation *op);

private:
  FailureOr<Access> describe(Operation *op);
  Value buildCondition(Operation *op, const Run &run);
  LogicalResult lowerRead(Operation *op);
  LogicalResult lowerWrite(Operation *op);
  LogicalResult lowerAtomic(memref::AtomicRMWOp op);
  LogicalResult lowerAsyncCopy(Operation *write, pcf_gpu::CopyAsyncOp copy);

  RewriterBase &rewriter;
  Resources resources;
  IndexBuilder builder;
  RunBuilder runs;
};
} // namespace

static bool isWrite(Operation *op) {
  return isa<memref::StoreOp, vector::StoreOp, vector::TransferWriteOp>(op);
}

static bool isRead(Operation *op) {
  return isa<memref::LoadOp, vector::LoadOp, vector::TransferReadOp>(op);
}

FailureOr<Access> AccessLowering::describe(Operation *op) {
  OperandRange operands = op->getOperands().drop_front(isRead(op) ? 0 : 1);
  FailureOr<FlatView> view = FlatView::of(builder, operands.front());
  if (failed(view))
    return failure();
  Access access{*view};
  size_t rank = view->sizes.size();
  for (Value index : operands.slice(1, rank))
    access.indices.push_back(LinearForm::of(index));

  auto type = dyn_cast<VectorType>(
      (isWrite(op) ? op->getOperand(0) : op->getResult(0)).getType());
  if (!type)
    return access;
  access.shape.assign(type.getShape());
  auto transfer = dyn_cast<VectorTransferOpInterface>(op);
  AffineMap map = transfer ? transfer.getPermutationMap()
                           : AffineMap::getMinorIdentityMap(
                                 rank, type.getRank(), op->getContext());
  for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
    auto walked = dyn_cast<AffineDimExpr>(expr);
    access.walked.push_back(walked ? std::optional(walked.getPosition())
                                   : std::nullopt);
    // Upstream's folding takes a negative constant to be in bounds.
    access.inBounds.push_back(
        !walked ||
        ((!transfer || transfer.isDimInBounds(dim)) &&
         builder.facts.get(access.indices[walked.getPosition()]).max >= 0));
  }
  access.isElementwise = transfer && transfer.getMask();
  if (access.isElementwise && !map.isMinorIdentity())
    return op->emitError(
        "cannot lower a mask on a transfer that permutes; mask by sizes");
  return access;
}

Value AccessLowering::buildCondition(Operation *op, const Run &run) {
  auto transfer = dyn_cast<VectorTransferOpInterface>(op);
  if (!transfer || !transfer.getMask())
    return run.condition;
  Value bit = vector::ExtractOp::create(
      rewriter, op->getLoc(), transfer.getMask(),
      delinearize(run.elements.front(),
                  computeStrides(transfer.getVectorType().getShape())));
  return run.condition
             ? arith::AndIOp::create(rewriter, op->getLoc(), run.condition, bit)
             : bit;
}

LogicalResult AccessLowering::lowerRead(Operation *op) {
  FailureOr<Access> access = describe(op);
  if (failed(access))
    return failure();
  Location loc = op->getLoc();
  Type elementType = getElementTypeOrSelf(op->getResult(0));
  auto transfer = dyn_cast<vector::TransferReadOp>(op);
  APFloat padding(0.0);
  bool padsWithZero =
      !transfer || matchPattern(transfer.getPadding(), m_Zero()) ||
      (matchPattern(transfer.getPadding(), m_ConstantFloat(&padding)) &&
       padding.bitcastToAPInt().isZero());
  DenseMap<int64_t, Element> loaded;
  SharedReads reads = resources.reads;
  if (Operation *alloc = access->view.buffer.getDefiningOp())
    reads.pairedRow =
        pcf_gpu::getNumber(alloc, pcf_gpu::kPairedRowsAttr).value_or(0);
  for (const Run &run : runs.split(*access, reads)) {
    auto type = VectorType::get(std::ssize(run.elements), elementType);
    Value condition = buildCondition(op, run);
    Value value =
        isPacked(type)
            ? loadPacked(builder, access->view.buffer, run, condition,
                         isOnlyPacked(op))
            : pcf_gpu::LoadOp::create(rewriter, loc, type, access->view.buffer,
                                      run.offset, condition, run.alignment,
                                      run.transposed, run.spread);
    if (condition && !padsWithZero)
      value = arith::SelectOp::create(
          rewriter, loc, condition, value,
          vector::BroadcastOp::create(rewriter, loc, type,
                                      transfer.getPadding()));
    for (auto [index, element] : llvm::enumerate(run.elements))
      loaded[element] = {value, static_cast<int64_t>(index)};
  }

  auto type = dyn_cast<VectorType>(op->getResult(0).getType());
  if (!type) {
    rewriter.replaceAllOpUsesWith(
        op, vector::ExtractOp::create(rewriter, loc, loaded[0].vector, 0));
    return success();
  }
  SmallVector<int64_t> strides = computeStrides(access->shape);
  auto elements = llvm::map_to_vector(
      llvm::seq(type.getNumElements()), [&](int64_t element) {
        int64_t source = 0;
        for (auto [index, size, walked] : llvm::zip_equal(
                 delinearize(element, strides), access->shape, access->walked))
          source = walked ? source * size + index : source;
        return loaded[source];
      });
  rewriter.replaceAllOpUsesWith(op, buildVector(rewriter, loc, type, elements));
  return success();
}

LogicalResult AccessLowering::lowerWrite(Operation *op) {
  Value value = op->getOperand(0);
  if (auto copy = value.getDefiningOp<pcf_gpu::CopyAsyncOp>())
    return lowerAsyncCopy(op, copy);
  FailureOr<Access> access = describe(op);
  if (failed(access))
    return failure();
  Location loc = op->getLoc();
  if (!isa<VectorType>(value.getType()))
    value = vector::BroadcastOp::create(
        rewriter, loc, VectorType::get(1, value.getType()), value);
  SmallVector<Element> elements = traceElements(value);
  for (const Run &run : runs.split(*access)) {
    auto taken = llvm::map_to_vector(run.elements,
                                     [&](int64_t i) { return elements[i]; });
    LinearForm offset = LinearForm::of(run.offset);
    if (!isPacked(value.getType()))
      pcf_gpu::StoreOp::create(rewriter, loc, buildVector(rewriter, loc, taken),
                               access->view.buffer, run.offset,
                               buildCondition(op, run), run.alignment);
    else if (taken.size() % 2 == 0 && builder.facts.get(offset).isMultipleOf(2))
      pcf_gpu::StoreOp::create(rewriter, loc, packNibbles(rewriter, loc, taken),
                               access->view.buffer, halve(builder, offset),
                               buildCondition(op, run), run.alignment);
    else
      return op->emitError("cannot store these 4-bit elements, since two lanes "
                           "would share a byte; make their last dimension even "
                           "and static, or extend them to 8 bits");
  }
  return success();
}

LogicalResult AccessLowering::lowerAtomic(memref::AtomicRMWOp op) {
  FailureOr<Access> access = describe(op);
  if (failed(access))
    return failure();
  Run run = runs.split(*access).front();
  rewriter.replaceAllOpUsesWith(
      op, pcf_gpu::AtomicOp::create(rewriter, op.getLoc(), op.getKind(),
                                    op.getValue(), access->view.buffer,
                                    run.offset));
  return success();
}

/// The lanes of an asynchronous copy land side by side. So a swizzle cannot
/// move where a lane writes; each lane loads for the one whose place it has
/// instead.
LogicalResult AccessLowering::lowerAsyncCopy(Operation *write,
                                             pcf_gpu::CopyAsyncOp copy) {
  auto refuse = [&](const Twine &reason) {
    return copy.emitOpError() << reason << "; copy through registers instead";
  };
  FailureOr<Access> access = describe(write);
  if (failed(access))
    return failure();
  SmallVector<Run> targets = runs.split(*access);
  SmallVector<Element> elements = traceElements(copy.getValue());
  auto load = elements.front().vector.getDefiningOp<pcf_gpu::LoadOp>();
  int64_t width = std::ssize(elements);
  if (!resources.asyncCopies || !load || isInSharedMemory(load.getBuffer()) ||
      !copy->hasOneUse() || !isInSharedMemory(access->view.buffer))
    return refuse("needs a target with such copies, a read of global memory "
                  "and one write to shared memory");
  if (targets.size() != 1 || targets.front().condition ||
      width * getElementBytes(copy.getType()) != 16 ||
      !llvm::all_of(llvm::seq(width), [&](int64_t i) {
        Element element = elements[targets.front().elements[i]];
        return element.vector == load && element.index == i;
      }))
    return refuse("needs each lane to move 16 adjacent bytes");

  LinearForm target = LinearForm::of(targets.front().offset), varying;
  for (auto [value, factor] : target.terms)
    if (!builder.facts.get(value).isUniform)
      varying.terms[value] = factor;
  target.add(varying, -1);
  ThreadTable table = builder.facts.get(varying).table;
  int64_t lanes = resources.lanes,
          least = table.empty() ? 0 : *llvm::min_element(table);
  auto getSlot = [&](int64_t thread) {
    return (table[thread] - least) / width % lanes;
  };
  if (table.empty() ||
      !llvm::all_of(llvm::seq<int64_t>(std::ssize(table)), [&](int64_t thread) {
        int64_t first = thread - thread % lanes;
        return getSlot(first + getSlot(thread)) == thread % lanes &&
               table[thread] - getSlot(thread) * width ==
                   table[first] - getSlot(first) * width;
      }))
    return refuse("needs each wave to fill one stretch of shared memory");

  varying.constant = -least;
  Value own = builder.build(varying);
  AffineExpr slot = rewriter.getAffineDimExpr(0).floorDiv(width);
  Value partner = builder.build(slot % lanes, own);
  Value offset = builder.buildForLane(load.getOffset(), partner);
  Value condition = load.getCondition()
                        ? builder.buildForLane(load.getCondition(), partner)
                        : Value();
  if (!offset || (load.getCondition() && !condition))
    return refuse("needs addresses that come from index arithmetic alone");
  target.constant += least;
  target.add(LinearForm::of(
                 builder.build(slot.floorDiv(lanes),
                               builder.buildForLane(own, builder.constant(0)))),
             lanes * width);
  pcf_gpu::LoadToSharedOp::create(rewriter, write->getLoc(), load.getBuffer(),
                                  offset, condition, access->view.buffer,
                                  builder.build(target), load.getStreaming());
  return success();
}

/// A producer may read scales too, which are fewer and are read again.
static void markStreamingLoads(RewriterBase &rewriter, pcf_gpu::StreamedOp op) {
  SetVector<Operation *> sources;
  sources.insert(op);
  llvm::MapVector<Value, SmallVector<pcf_gpu::LoadOp>> loads;
  DenseMap<Value, int64_t> elements;
  for (size_t next = 0; next < sources.size(); ++next) {
    if (auto load = dyn_cast<pcf_gpu::LoadOp>(sources[next])) {
      loads[load.getBuffer()].push_back(load);
      elements[load.getBuffer()] +=
          load.getType().getNumElements() *
          (isPacked(load.getBuffer().getType()) ? 2 : 1);
      continue;
    }
    for (Value operand : sources[next]->getOperands())
      if (isa<VectorType>(operand.getType()) && operand.getDefiningOp())
        sources.insert(operand.getDefiningOp());
  }
  for (auto &[buffer, ops] : loads)
    if (elements[buffer] >= op.getType().getNumElements())
      for (pcf_gpu::LoadOp load : ops)
        rewriter.modifyOpInPlace(load, [&] { load.setStreaming(true); });
  rewriter.replaceAllOpUsesWith(op, op.getValue());
}

LogicalResult AccessLowering::lower(Operation *op) {
  builder.moveTo(op);
  if (auto dim = dyn_cast<memref::DimOp>(op)) {
    FailureOr<FlatView> view = FlatView::of(builder, dim.getSource());
    if (failed(view))
      return failure();
    int64_t index = dim.getConstantIndex().value_or(-1);
    if (index < 0 || index >= std::ssize(view->sizes))
      return op->emitError("cannot lower the size of a dimension that is not a "
                           "constant below the rank");
    rewriter.replaceAllOpUsesWith(op, builder.build(view->sizes[index]));
  }
  if (isa<pcf_gpu::CopyAsyncOp>(op) && !llvm::all_of(op->getUsers(), isWrite))
    return op->emitOpError(
        "must be written to shared memory, and not used otherwise");
  if (isPacking(op))
    rewriter.replaceAllOpUsesWith(
        op, findBytes(rewriter, op->getLoc(), op->getOperand(0),
                      cast<VectorType>(op->getResult(0).getType())));
  if (auto streamed = dyn_cast<pcf_gpu::StreamedOp>(op))
    markStreamingLoads(rewriter, streamed);
  if (auto atomic = dyn_cast<memref::AtomicRMWOp>(op))
    return lowerAtomic(atomic);
  if (isRead(op))
    return lowerRead(op);
  return isWrite(op) ? lowerWrite(op) : success();
}

/// Lowers the ops that `select` picks, in their order.
static LogicalResult lowerAll(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                              const Resources &resources,
                              function_ref<bool(Operation *)> select) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (select(op))
      ops.push_back(op);
  });
  AccessLowering lowering(rewriter, kernel, resources);
  for (Operation *op : ops)
    if (failed(lowering.lower(op)))
      return failure();
  for (Operation *op : llvm::reverse(ops))
    rewriter.eraseOp(op);
  return success();
}

LogicalResult pcf::lowerAccesses(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                                 const Target &target) {
  Resources resources = target.getResources();
  // Sizes first, since the facts about all other indices rest on them.
  if (failed(
          lowerAll(rewriter, kernel, resources, llvm::IsaPred<memref::DimOp>)))
    return failure();
  simplifyIndices(rewriter, kernel, resources.lanes);
  if (failed(lowerAll(rewriter, kernel, resources, [](Operation *op) {
        return isRead(op) || isWrite(op) || isPacking(op) ||
               isa<pcf_gpu::CopyAsyncOp, pcf_gpu::StreamedOp,
                   memref::AtomicRMWOp>(op);
      })))
    return failure();
  splitCarriedVectors(rewriter, kernel);
  lowerDecodes(rewriter, kernel, target);
  lowerMatrixOps(rewriter, kernel);

  // Nothing uses the memrefs that loops carry any more.
  RewritePatternSet patterns(kernel.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, kernel.getContext());
  SmallVector<Operation *> loops;
  kernel.walk([&](scf::ForOp loop) {
    if (llvm::any_of(loop.getResultTypes(), llvm::IsaPred<MemRefType>))
      loops.push_back(loop);
  });
  if (!loops.empty())
    (void)applyOpPatternsGreedily(loops, std::move(patterns));
  tidy(rewriter, kernel);
  return success();
}
