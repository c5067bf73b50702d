#include "Analysis/Buffers.h"
#include "Analysis/Functions.h"
#include "Conversion/Conversion.h"
#include "Conversion/Elements.h"
#include "Conversion/Runs.h"
#include "Dialect/PCF/Transforms/Tidy.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numeric>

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
  Value halve(const LinearForm &offset);
  Value loadPacked(Value buffer, const Run &run, Value condition,
                   bool keepsBytes);
  LogicalResult lowerRead(Operation *op);
  LogicalResult lowerWrite(Operation *op);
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
  OperandRange operands = op->getOperands().drop_front(isWrite(op) ? 1 : 0);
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

/// Term by term where that is exact, so that the lanes' part of an address
/// stays apart from the rest.
Value AccessLowering::halve(const LinearForm &offset) {
  LinearForm half{offset.constant >> 1}, odd{offset.constant & 1};
  for (auto [value, factor] : offset.terms)
    if (factor % 2 == 0)
      half.add(LinearForm::of(value), factor / 2);
    else if (builder.facts.get(value).isMultipleOf(2))
      half.add(LinearForm::of(
                   builder.build<arith::ShRSIOp>(value, builder.constant(1))),
               factor);
    else
      odd.terms[value] = factor;
  half.add(LinearForm::of(
      builder.build<arith::ShRSIOp>(builder.build(odd), builder.constant(1))));
  return builder.build(half);
}

/// Loads the bytes that a run of 4-bit elements lies in.
Value AccessLowering::loadPacked(Value buffer, const Run &run, Value condition,
                                 bool keepsBytes) {
  Location loc = builder.loc;
  auto getType = [&](int64_t count, unsigned bits) {
    return VectorType::get(count, rewriter.getIntegerType(bits));
  };
  auto load = [&](const LinearForm &offset, int64_t bytes) {
    return pcf_gpu::LoadOp::create(rewriter, loc, getType(bytes, 8), buffer,
                                   halve(offset), condition,
                                   std::gcd(run.alignment, bytes));
  };
  int64_t count = std::ssize(run.elements);
  LinearForm offset = LinearForm::of(run.offset);
  bool isWhole = count % 2 == 0 && builder.facts.get(offset).isMultipleOf(2);
  Value bytes = isWhole ? load(offset, count / 2) : Value();
  auto type = VectorType::get(count, getElementTypeOrSelf(buffer));
  // Floats are converted by the word.
  if (isWhole && (isSmallFloat(type) || keepsBytes) && count % 8 == 0)
    return vector::BitCastOp::create(rewriter, loc, type, bytes);
  SmallVector<Value> elements;
  for (int64_t index = 0; index < count; ++index, ++offset.constant) {
    Value byte = vector::ExtractOp::create(rewriter, loc,
                                           isWhole ? bytes : load(offset, 1),
                                           isWhole ? index / 2 : 0);
    Value shift = builder.build(rewriter.getAffineDimExpr(0) % 2 * 4,
                                isWhole ? builder.constant(index)
                                        : builder.build(offset));
    shift =
        rewriter.createOrFold<arith::IndexCastOp>(loc, byte.getType(), shift);
    elements.push_back(arith::TruncIOp::create(
        rewriter, loc, rewriter.getI4Type(),
        rewriter.createOrFold<arith::ShRUIOp>(loc, byte, shift)));
  }
  return rewriter.createOrFold<arith::BitcastOp>(
      loc, type,
      vector::FromElementsOp::create(rewriter, loc, getType(count, 4),
                                     elements));
}

/// Two to a byte, the first in its low bits.
static Value packNibbles(OpBuilder &builder, Location loc,
                         ArrayRef<Element> elements) {
  std::array<SmallVector<Element>, 2> halves;
  for (auto [index, element] : llvm::enumerate(elements))
    halves[index % 2].push_back(element);
  auto bytes = VectorType::get(std::ssize(elements) / 2, builder.getI8Type());
  auto widen = [&](ArrayRef<Element> half) {
    return arith::ExtUIOp::create(builder, loc, bytes,
                                  builder.createOrFold<arith::BitcastOp>(
                                      loc, bytes.clone(builder.getI4Type()),
                                      buildVector(builder, loc, half)));
  };
  Value low = widen(halves[0]), high = widen(halves[1]);
  return arith::OrIOp::create(
      builder, loc, low,
      arith::ShLIOp::create(
          builder, loc, high,
          createScalarOrSplatConstant(builder, loc, bytes, int64_t{4})));
}

/// The bytes that the elements of `packed` were loaded as, or else new ones.
static Value findBytes(OpBuilder &builder, Location loc, Value packed,
                       VectorType type) {
  SmallVector<Element> nibbles = traceElements(packed), bytes;
  for (size_t first = 0; first < nibbles.size(); first += 2) {
    auto [vector, index] = nibbles[first];
    auto loaded = vector.getDefiningOp<vector::BitCastOp>();
    if (!loaded ||
        !loaded.getSourceVectorType().getElementType().isInteger(8) ||
        index % 2 || nibbles[first + 1].vector != vector ||
        nibbles[first + 1].index != index + 1)
      return buildVector(builder, loc, type,
                         traceElements(packNibbles(builder, loc, nibbles)));
    bytes.push_back({loaded.getSource(), index / 2});
  }
  return buildVector(builder, loc, type, bytes);
}

/// Whether `op` makes bytes of 4-bit elements.
static bool isPacking(Operation *op) {
  auto cast = dyn_cast<vector::BitCastOp>(op);
  return cast && isPacked(cast.getSourceVectorType()) &&
         cast.getType().getElementType().isInteger(8);
}

static bool isOnlyPacked(Operation *op) {
  return llvm::all_of(op->getUsers(), [](Operation *user) {
    return isPacking(user) ||
           (isa<vector::ShapeCastOp>(user) && isOnlyPacked(user));
  });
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
            ? loadPacked(access->view.buffer, run, condition, isOnlyPacked(op))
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
                               access->view.buffer, halve(offset),
                               buildCondition(op, run), run.alignment);
    else
      return op->emitError("cannot store these 4-bit elements, since two lanes "
                           "would share a byte; make their last dimension even "
                           "and static, or extend them to 8 bits");
  }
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
                                  builder.build(target));
  return success();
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
  rewriter.replaceOp(op, op.getValue());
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
               isa<pcf_gpu::CopyAsyncOp>(op);
      })))
    return failure();
  kernel.walk(
      [&](pcf_gpu::StreamedOp op) { markStreamingLoads(rewriter, op); });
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
