// A ring has an mbarrier for each slot that says it is full, and then one for
// each that says it is empty. Copies of tiles are TMA's.

#include "Analysis/ElementTypes.h"
#include "Target/LLVM/Globals.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::nvptx;

/// Has one lane run the text that follows, up to a closing brace. Unlike under
/// a test of the lane, ptxas then knows that the operands are uniform.
constexpr llvm::StringLiteral kElect =
    "{ .reg .pred p; elect.sync _|p, -1; @p ";

namespace {
struct Ring {
  Value memory;
  /// How many waves fill a slot, and how many empty it.
  std::array<int64_t, 2> waves{1, 1};

  int64_t getSlots() const {
    return cast<ShapedType>(memory.getType()).getDimSize(1);
  }
};

class RoleConverter {
public:
  RoleConverter(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                AddressBuilder getAddress, bool copiesByLane)
      : rewriter(rewriter), kernel(kernel), loc(kernel.getLoc()),
        getAddress(getAddress), copiesByLane(copiesByLane) {}

  LogicalResult run();

private:
  Value integer(int64_t value) {
    return arith::ConstantIntOp::create(rewriter, loc, value, 32);
  }
  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(rewriter, loc, value);
  }
  Value getBarrier(Value ring, Value slot, bool isEmpty);
  Value getCursor(Value ring, bool isEmpty);
  SmallVector<Value> getCoordinates(ValueRange indices);
  void syncWave() { NVVM::SyncWarpOp::create(rewriter, loc, integer(-1)); }

  void convertAcquire(pcf_gpu::AcquireOp op);
  void convertRelease(pcf_gpu::ReleaseOp op);
  void convertLoad(pcf_gpu::LoadTileOp op);
  void convertStore(pcf_gpu::StoreTileOp op);
  void convertRoles(pcf_gpu::ProducesOp op);
  bool convert(Operation *op);
  void buildPrologue(Operation *firstOp);

  RewriterBase &rewriter;
  gpu::GPUFuncOp kernel;
  Location loc;
  AddressBuilder getAddress;
  /// By their offset in shared memory, since each role has its own view.
  llvm::MapVector<int64_t, Ring> rings;
  DenseMap<std::pair<int64_t, int>, Value> cursors;
  bool copiesByLane, storesTiles = false;
};
} // namespace

static std::optional<int64_t> getPlace(Value ring) {
  auto view = ring.getDefiningOp<memref::ViewOp>();
  return view ? getConstantIntValue(view.getByteShift()) : std::nullopt;
}

Value RoleConverter::getBarrier(Value ring, Value slot, bool isEmpty) {
  Value first = index(isEmpty ? Ring{ring}.getSlots() : 0);
  return getAddress(ring,
                    rewriter.createOrFold<arith::AddIOp>(loc, slot, first));
}

/// A thread's next slot, and the parity of the phase that it waits for there. A
/// new barrier passes 1.
Value RoleConverter::getCursor(Value ring, bool isEmpty) {
  Value &cursor = cursors[{getPlace(ring).value_or(0), isEmpty}];
  if (cursor)
    return cursor;
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointToStart(&kernel.getBody().front());
  auto type = VectorType::get(2, rewriter.getI32Type());
  cursor = LLVM::AllocaOp::create(
      rewriter, loc,
      LLVM::LLVMPointerType::get(loc.getContext(), kPrivateSpace), type,
      integer(1));
  LLVM::StoreOp::create(
      rewriter, loc,
      arith::ConstantOp::create(rewriter, loc,
                                rewriter.getI32VectorAttr({0, isEmpty})),
      cursor);
  return cursor;
}

void RoleConverter::convertAcquire(pcf_gpu::AcquireOp op) {
  Type word = rewriter.getI32Type();
  Value cursor = getCursor(op.getRing(), op.getEmpty());
  Value second = LLVM::GEPOp::create(rewriter, loc, cursor.getType(), word,
                                     cursor, ArrayRef<LLVM::GEPArg>{1});
  Value slot = LLVM::LoadOp::create(rewriter, loc, word, cursor);
  Value parity = LLVM::LoadOp::create(rewriter, loc, word, second);
  Value result =
      arith::IndexCastUIOp::create(rewriter, loc, op.getType(), slot);
  buildPtx(rewriter, loc,
           "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, "
           "[$0], $1; @!p bra again; }",
           "r,r", {getBarrier(op.getRing(), result, op.getEmpty()), parity});
  Value next = arith::AddIOp::create(rewriter, loc, slot, integer(1));
  Value wraps =
      arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, next,
                            integer(Ring{op.getRing()}.getSlots()));
  next = arith::SelectOp::create(rewriter, loc, wraps, integer(0), next);
  LLVM::StoreOp::create(rewriter, loc, next, cursor);
  parity =
      arith::XOrIOp::create(rewriter, loc, parity,
                            arith::ExtUIOp::create(rewriter, loc, word, wraps));
  LLVM::StoreOp::create(rewriter, loc, parity, second);
  rewriter.replaceAllOpUsesWith(op, result);
}

void RoleConverter::convertRelease(pcf_gpu::ReleaseOp op) {
  Value barrier = getBarrier(op.getRing(), op.getSlot(), !op.getFilled());
  // This holds the phase open until the lane's copies have landed.
  if (op.getFilled() && copiesByLane)
    buildPtx(rewriter, loc, "cp.async.mbarrier.arrive.shared::cta.b64 [$0];",
             "r", barrier);
  syncWave();
  buildPtx(rewriter, loc, kElect + "mbarrier.arrive.shared::cta.b64 _, [$0]; }",
           "r", barrier);
}

/// The innermost comes first.
SmallVector<Value> RoleConverter::getCoordinates(ValueRange indices) {
  return llvm::map_to_vector(llvm::reverse(indices), [&](Value value) -> Value {
    return arith::IndexCastOp::create(rewriter, loc, rewriter.getI32Type(),
                                      value);
  });
}

/// The text of `count` operands from `first` on, and their constraints.
static std::array<std::string, 2> listCoordinates(size_t first, size_t count) {
  std::array<std::string, 2> lists;
  for (size_t index : llvm::seq(first, first + count)) {
    lists[0] += (index == first ? "$" : ", $") + std::to_string(index);
    lists[1] += ",r";
  }
  return lists;
}

static Value getMapAddress(OpBuilder &builder, Value map) {
  Type pointer = LLVM::LLVMPointerType::get(builder.getContext());
  return UnrealizedConversionCastOp::create(builder, map.getLoc(), pointer, map)
      .getResult(0);
}

void RoleConverter::convertLoad(pcf_gpu::LoadTileOp op) {
  SmallVector<Value> operands{
      getAddress(op.getShared(), op.getOffset()),
      getMapAddress(rewriter, op.getSource()),
      getBarrier(op.getRing(), op.getSlot(), /*isEmpty=*/false),
      integer(llvm::product_of(op.getBox()) *
              getElementBytes(op.getShared().getType()))};
  auto [names, constraints] =
      listCoordinates(operands.size(), op.getBox().size());
  operands.append(getCoordinates(op.getIndices()));
  buildPtx(
      rewriter, loc,
      kElect + "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$2], $3; " +
          "@p cp.async.bulk.tensor." + Twine(op.getBox().size()) +
          "d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {" +
          names + "}], [$2]; }",
      "r,l,r,n" + constraints, operands);
}

void RoleConverter::convertStore(pcf_gpu::StoreTileOp op) {
  SmallVector<Value> operands{getAddress(op.getShared(), op.getOffset()),
                              getMapAddress(rewriter, op.getDest())};
  auto [names, constraints] =
      listCoordinates(operands.size(), op.getBox().size());
  operands.append(getCoordinates(op.getIndices()));
  buildPtx(rewriter, loc,
           kElect + "cp.async.bulk.tensor." + Twine(op.getBox().size()) +
               "d.global.shared::cta.bulk_group [$1, {" + names + "}], [$0]; }",
           "r,l" + constraints, operands);
  buildPtx(rewriter, loc, "cp.async.bulk.commit_group;");
}

void RoleConverter::convertRoles(pcf_gpu::ProducesOp op) {
  auto producers = static_cast<int64_t>(op.getWaves()),
       kept = static_cast<int64_t>(op.getRegisters());
  int64_t consumers = kernel.getKnownBlockSizeAttr()[0] / kLanes - producers;
  Value produces = arith::CmpIOp::create(
      rewriter, loc, arith::CmpIPredicate::uge,
      gpu::SubgroupIdOp::create(rewriter, loc, IntegerAttr()),
      index(consumers));
  auto branch = cast<scf::IfOp>(*op->user_begin());
  rewriter.replaceAllOpUsesWith(op, produces);
  Resources resources = getTargets().front()->getResources();
  constexpr int64_t kGroup = 4, kLeast = 24;
  kept = std::max(kLeast, static_cast<int64_t>(
                              llvm::alignTo(kept, resources.registerGranule)));
  int64_t even = resources.shareRegisters(consumers, producers, INT32_MAX),
          more = resources.shareRegisters(consumers, producers, kept);
  if (more <= even || producers % kGroup || consumers % kGroup)
    return;
  rewriter.setInsertionPointToStart(branch.thenBlock());
  buildPtx(rewriter, loc, "setmaxnreg.dec.sync.aligned.u32 $0;", "n",
           integer(kept));
  rewriter.setInsertionPointToStart(branch.elseBlock());
  buildPtx(rewriter, loc, "setmaxnreg.inc.sync.aligned.u32 $0;", "n",
           integer(more - more % resources.registerGranule));
}

bool RoleConverter::convert(Operation *op) {
  rewriter.setInsertionPoint(op);
  loc = op->getLoc();
  if (auto acquire = dyn_cast<pcf_gpu::AcquireOp>(op)) {
    convertAcquire(acquire);
  } else if (auto release = dyn_cast<pcf_gpu::ReleaseOp>(op)) {
    convertRelease(release);
  } else if (auto load = dyn_cast<pcf_gpu::LoadTileOp>(op)) {
    convertLoad(load);
  } else if (auto store = dyn_cast<pcf_gpu::StoreTileOp>(op)) {
    convertStore(store);
  } else if (auto produces = dyn_cast<pcf_gpu::ProducesOp>(op)) {
    convertRoles(produces);
  } else if (auto drain = dyn_cast<pcf_gpu::DrainOp>(op)) {
    if (storesTiles)
      buildPtx(rewriter, loc, "cp.async.bulk.wait_group.read $0;", "n",
               integer(static_cast<int64_t>(drain.getInFlight())));
    syncWave();
  } else if (isa<pcf_gpu::FenceOp>(op)) {
    buildPtx(rewriter, loc, "fence.proxy.async.shared::cta;");
    syncWave();
  } else {
    return false;
  }
  return true;
}

/// All of this but its end may overlap the kernel before.
void RoleConverter::buildPrologue(Operation *firstOp) {
  loc = kernel.getLoc();
  rewriter.setInsertionPoint(firstOp);
  if (!rings.empty()) {
    Value isFirst = arith::CmpIOp::create(
        rewriter, loc, arith::CmpIPredicate::eq,
        gpu::ThreadIdOp::create(rewriter, loc, gpu::Dimension::x), index(0));
    auto branch = scf::IfOp::create(rewriter, loc, isFirst);
    rewriter.setInsertionPointToStart(branch.thenBlock());
    for (auto &[place, ring] : rings) {
      Operation *view = ring.memory.getDefiningOp();
      IRMapping mapping;
      mapping.map(view->getOperand(1), index(place));
      Value memory = rewriter.clone(*view, mapping)->getResult(0);
      for (int64_t barrier : llvm::seq(2 * ring.getSlots()))
        buildPtx(rewriter, loc, "mbarrier.init.shared::cta.b64 [$0], $1;",
                 "r,n",
                 {getAddress(memory, index(barrier)),
                  integer(ring.waves[barrier / ring.getSlots()])});
    }
    buildPtx(rewriter, loc, "fence.mbarrier_init.release.cluster;");
    for (Value map : kernel.getArguments())
      if (isa<VectorType>(map.getType()))
        buildPtx(rewriter, loc, "prefetch.tensormap [$0];", "l",
                 getMapAddress(rewriter, map));
    rewriter.setInsertionPointAfter(branch);
    gpu::BarrierOp::create(rewriter, loc);
  }
  awaitEarlierKernel(rewriter, kernel);
}

LogicalResult RoleConverter::run() {
  SmallVector<Operation *> ops;
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    storesTiles |= isa<pcf_gpu::StoreTileOp>(op);
    if (op->hasTrait<TakesBuffers>() || isa<pcf_gpu::ProducesOp>(op))
      ops.push_back(op);
    if (!isa<pcf_gpu::AcquireOp, pcf_gpu::ReleaseOp>(op))
      return WalkResult::advance();
    std::optional<int64_t> place = getPlace(op->getOperand(0));
    if (!place)
      return op->emitOpError(
          "needs a ring that is a whole allocation of shared memory");
    Ring &ring =
        rings.try_emplace(*place, Ring{op->getOperand(0)}).first->second;
    if (auto release = dyn_cast<pcf_gpu::ReleaseOp>(op))
      ring.waves[!release.getFilled()] =
          static_cast<int64_t>(release.getWaves());
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  // The cursors come before it, where LLVM makes registers of them.
  Operation *firstOp = &kernel.getBody().front().front();
  llvm::erase_if(ops, [&](Operation *op) { return !convert(op); });
  buildPrologue(firstOp);
  // Shared memory must outlive the copies out of it.
  if (storesTiles)
    kernel.walk([&](gpu::ReturnOp end) {
      rewriter.setInsertionPoint(end);
      buildPtx(rewriter, loc, "cp.async.bulk.wait_group.read $0;", "n",
               integer(0));
    });
  for (Operation *op : ops)
    rewriter.eraseOp(op);
  return success();
}

LogicalResult nvptx::convertRoles(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                                  AddressBuilder getAddress,
                                  bool copiesByLane) {
  return RoleConverter(rewriter, kernel, getAddress, copiesByLane).run();
}
