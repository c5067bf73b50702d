#include "Analysis/Buffers.h"
#include "Analysis/ElementTypes.h"
#include "Analysis/IndexFacts.h"
#include "Conversion/Conversion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kAlignment = 16;
/// Of one thread. Private memory is slow, and a launch must reserve it for all.
constexpr int64_t kMaxPrivateBytes = 64 << 10;

namespace {
/// Numbers the ops of a kernel in program order.
class Timeline {
public:
  explicit Timeline(gpu::GPUFuncOp kernel);

  struct Life {
    Operation *first, *last;
  };
  /// From the first to the last use, with any loop around one taken whole.
  Life findLife(Value buffer) const;
  /// Whether all threads have finished with `before` when `after` begins.
  bool areApart(Life before, Life after) const;

private:
  DenseMap<Operation *, int64_t> starts, ends;
  SmallVector<Operation *> barriers;
};

struct SharedBuffer {
  Operation *alloc;
  int64_t bytes, offset;
  Timeline::Life life;

  bool isLasting() const { return alloc->hasAttr(pcf_gpu::kLastingAttr); }
};
} // namespace

Timeline::Timeline(gpu::GPUFuncOp kernel) {
  int64_t now = 0;
  kernel->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      starts[op] = now++;
    if (stage.isAfterAllRegions())
      ends[op] = now++;
    if (isa<gpu::BarrierOp>(op))
      barriers.push_back(op);
  });
}

Timeline::Life Timeline::findLife(Value buffer) const {
  Life life{nullptr, nullptr};
  for (OpOperand *use : getBufferUses(buffer)) {
    Operation *user = use->getOwner();
    for (Operation *op = user; !isa<gpu::GPUFuncOp>(op->getParentOp());
         op = op->getParentOp())
      if (isa<LoopLikeOpInterface>(op->getParentOp()) ||
          !op->getParentRegion()->hasOneBlock())
        user = op->getParentOp();
    if (!life.first || starts.at(user) < starts.at(life.first))
      life.first = user;
    if (!life.last || ends.at(user) > ends.at(life.last))
      life.last = user;
  }
  return life;
}

bool Timeline::areApart(Life before, Life after) const {
  return !before.last || !after.first ||
         llvm::any_of(barriers, [&](Operation *barrier) {
           // It must not be in a branch that is skipped while both are used.
           Block *block = barrier->getBlock();
           return (block->findAncestorOpInBlock(*before.first) ||
                   block->findAncestorOpInBlock(*after.last)) &&
                  ends.at(before.last) < starts.at(barrier) &&
                  starts.at(barrier) < starts.at(after.first) &&
                  block->findAncestorOpInBlock(*before.last) &&
                  block->findAncestorOpInBlock(*after.first);
         });
}

static FailureOr<int64_t> countElements(IndexFacts &facts, Operation *alloc) {
  auto type = cast<MemRefType>(alloc->getResult(0).getType());
  uint64_t count = 1;
  for (OpFoldResult size : getMixedValues(type.getShape(), alloc->getOperands(),
                                          alloc->getContext()))
    count = llvm::SaturatingMultiply<uint64_t>(
        count, std::max<int64_t>(facts.get(LinearForm::of(size)).max, 0));
  if (count >= static_cast<uint64_t>(Facts::kUnbounded) / kAlignment)
    return emitError(alloc->getLoc(),
                     "a kernel's own memory needs a bound on its size; make "
                     "the size static, or take its affine.min with a constant");
  return static_cast<int64_t>(count);
}

/// Gives each buffer the lowest offset that no buffer of the same time has.
static int64_t place(MutableArrayRef<SharedBuffer> buffers,
                     const Timeline &timeline) {
  int64_t total = 0;
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (const SharedBuffer &other : buffers.take_front(index))
      if (buffer.isLasting() || other.isLasting() ||
          (!timeline.areApart(other.life, buffer.life) &&
           !timeline.areApart(buffer.life, other.life)))
        taken.emplace_back(other.offset, other.offset + other.bytes);
    llvm::sort(taken);
    for (auto [start, end] : taken)
      if (buffer.offset + buffer.bytes > start)
        buffer.offset = static_cast<int64_t>(
            llvm::alignTo(std::max(buffer.offset, end),
                          buffer.isLasting() ? pcf_gpu::kTileAlignment : 1));
    total = std::max(total, buffer.offset + buffer.bytes);
  }
  return total;
}

LogicalResult pcf::allocateMemory(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                                  const Target &target) {
  Resources resources = target.getResources();
  IndexFacts facts(kernel, resources.lanes);
  Timeline timeline(kernel);
  SmallVector<SharedBuffer> shared;
  SmallVector<std::pair<Operation *, int64_t>> privates;
  int64_t privateBytes = 0;
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (!isa<memref::AllocOp, memref::AllocaOp>(op))
      return WalkResult::advance();
    FailureOr<int64_t> elements = countElements(facts, op);
    if (failed(elements))
      return failure();
    Value buffer = op->getResult(0);
    auto bytes = static_cast<int64_t>(llvm::alignTo(
        *elements * getElementBytes(buffer.getType()), kAlignment));
    if (isInSharedMemory(buffer)) {
      shared.push_back({op, bytes, 0, timeline.findLife(buffer)});
      return WalkResult::advance();
    }
    privates.emplace_back(op, *elements);
    privateBytes += bytes;
    if (privateBytes > kMaxPrivateBytes)
      return emitError(op->getLoc())
             << "a thread needs " << privateBytes
             << " bytes of private memory but may have " << kMaxPrivateBytes
             << "; work on smaller slices, or on vectors";
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();

  int64_t total = place(shared, timeline);
  if (total > resources.sharedBytes) {
    InFlightDiagnostic error =
        emitError(kernel.getLoc())
        << "the kernel needs " << total << " bytes of LDS but "
        << target.getChip().target << " has " << resources.sharedBytes
        << "; use smaller tiles, or put a barrier between buffers that could "
           "share memory";
    for (const SharedBuffer &buffer : shared)
      error.attachNote(buffer.alloc->getLoc())
          << buffer.bytes << " bytes at offset " << buffer.offset;
    return error;
  }

  for (auto [alloc, elements] : privates) {
    rewriter.setInsertionPointToStart(&kernel.getBody().front());
    rewriter.replaceOpWithNewOp<memref::AllocaOp>(
        alloc,
        MemRefType::get(elements, getElementTypeOrSelf(alloc->getResult(0))));
  }
  if (shared.empty())
    return success();
  auto space = gpu::AddressSpaceAttr::get(kernel.getContext(),
                                          gpu::AddressSpace::Workgroup);
  Value all = kernel.addWorkgroupAttribution(
      MemRefType::get(total, rewriter.getI8Type(), AffineMap(), space),
      kernel.getLoc());
  for (const SharedBuffer &buffer : shared) {
    rewriter.setInsertionPoint(buffer.alloc);
    Value offset = arith::ConstantIndexOp::create(
        rewriter, buffer.alloc->getLoc(), buffer.offset);
    rewriter.replaceOpWithNewOp<memref::ViewOp>(
        buffer.alloc, buffer.alloc->getResult(0).getType(), all, offset,
        buffer.alloc->getOperands());
  }
  return success();
}

/// Workgroups that start early crowd onto the units that the kernel before has
/// left first. With so many bytes, no unit has room for more than its share.
static int64_t findOccupancyLimitingBytes(gpu::LaunchFuncOp launch,
                                          const Target &target) {
  Resources resources = target.getResources();
  std::optional<int64_t> width = getConstantIntValue(launch.getGridSizeX());
  if (!resources.hasDependentLaunch || !width ||
      !isOneInteger(launch.getGridSizeY()))
    return 0;
  int64_t share = llvm::divideCeilSigned(*width, target.getChip().computeUnits);
  return share
             ? (resources.sharedBytes / resources.sharedGranule / (share + 1) +
                1) *
                   resources.sharedGranule
             : 0;
}

void pcf::requestSharedMemory(RewriterBase &rewriter, gpu::GPUModuleOp kernels,
                              const Target &target) {
  SymbolTable symbols(kernels);
  for (auto function : kernels->getBlock()->getOps<func::FuncOp>())
    for (auto launch : function.getOps<gpu::LaunchFuncOp>()) {
      auto kernel = symbols.lookup<gpu::GPUFuncOp>(launch.getKernelName());
      if (launch.getKernelModuleName() != kernels.getName() || !kernel ||
          !kernel.getNumWorkgroupAttributions())
        continue;
      int64_t bytes =
          cast<MemRefType>(kernel.getWorkgroupAttributions().front().getType())
              .getNumElements();
      rewriter.setInsertionPoint(launch);
      if (bytes > target.getResources().staticSharedBytes)
        launch.getDynamicSharedMemorySizeMutable().assign(
            arith::ConstantIntOp::create(
                rewriter, launch.getLoc(),
                std::max(bytes, findOccupancyLimitingBytes(launch, target)),
                32));
    }
}
