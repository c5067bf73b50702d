#include "Analysis/Buffers.h"
#include "Target/LLVM/MemoryConverter.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::nvptx;

namespace {
class NvptxMemoryConverter final : public MemoryConverter {
public:
  NvptxMemoryConverter(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                       SymbolTable &symbols)
      : MemoryConverter(rewriter, kernel, symbols, kLanes) {
    kernel.walk([&](Operation *op) {
      hasTiles |= op->hasTrait<TakesBuffers>();
      for (OpOperand &operand : op->getOpOperands())
        if (isa<MemRefType>(operand.get().getType()) && mayWrite(&operand))
          written.insert(getRootBuffer(operand.get()));
    });
  }

  Value buildAddress(Value buffer, Value offset) {
    return LLVM::PtrToIntOp::create(rewriter, loc, rewriter.getI32Type(),
                                    buildPointer(buffer, offset));
  }

private:
  Value buildPointer(Value buffer, Value offset) override;
  StringRef getDeviceScope() const override { return "device"; }
  Value buildRead(pcf_gpu::LoadOp op, Type type, Value pointer) override;
  LogicalResult convertLoadToShared(pcf_gpu::LoadToSharedOp op) override;
  LLVM::GlobalOp addSharedMemory(int64_t bytes) override;

  DenseSet<Value> written;
  bool hasTiles = false;
  /// The threads' own parts of addresses, by how they vary between threads.
  std::map<ThreadTable, LinearForm> threadOffsets;
};
} // namespace

/// An address takes two registers, so those that differ by a constant share
/// them, and what a loop adds comes last but for that constant.
Value NvptxMemoryConverter::buildPointer(Value buffer, Value offset) {
  if (!isGlobal(buffer))
    return MemoryConverter::buildPointer(buffer, offset);
  Operation *access = &*rewriter.getInsertionPoint();
  auto loop = access->getParentOfType<scf::ForOp>();
  LinearForm bytes = getByteOffset(buffer, offset), fixed, own, step;
  for (auto [value, factor] : bytes.terms)
    if (!facts.get(value).table.empty())
      own.terms[value] = factor;
    else
      (loop && !loop.isDefinedOutsideOfLoop(value) ? step : fixed)
          .terms[value] = factor;

  ThreadTable table = facts.get(own).table;
  if (!own.terms.empty() && !table.empty()) {
    int64_t first = table.front();
    for (int64_t &entry : table)
      entry -= first;
    LinearForm &known = threadOffsets[table];
    bool isInReach =
        !known.terms.empty() && llvm::all_of(known.terms, [&](auto term) {
          return term.first.getParentBlock()->findAncestorOpInBlock(*access);
        });
    if (!isInReach)
      known = {-first, own.terms};
    own.terms = known.terms;
    bytes.constant += first + known.constant;
  }
  Value pointer = getBase(buffer);
  for (const LinearForm &part : {fixed, own, step, LinearForm{bytes.constant}})
    pointer = advance(pointer, part);
  return pointer;
}

Value NvptxMemoryConverter::buildRead(pcf_gpu::LoadOp op, Type type,
                                      Value pointer) {
  if (!op.getSpread()) {
    auto load =
        LLVM::LoadOp::create(rewriter, loc, type, pointer, op.getAlignment());
    // Such a load may pass the kernel's stores.
    load.setInvariant(isGlobal(op.getBuffer()) &&
                      !written.contains(getRootBuffer(op.getBuffer())));
    return load;
  }
  auto vector = dyn_cast<VectorType>(type);
  int64_t count = vector ? vector.getNumElements() : 1;
  Type words =
      vector ? LLVM::LLVMStructType::getLiteral(
                   context, SmallVector<Type>(count, rewriter.getI32Type()))
             : type;
  Value loaded = NVVM::LdMatrixOp::create(
      rewriter, loc, words, pointer, count,
      op.getTransposed() ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(context, 8, 8),
      NVVM::LdStMatrixEltType::B16);
  if (!vector)
    return loaded;
  return vector::FromElementsOp::create(
      rewriter, loc, type,
      llvm::map_to_vector(llvm::seq(count), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(rewriter, loc, loaded, index);
      }));
}

LogicalResult
NvptxMemoryConverter::convertLoadToShared(pcf_gpu::LoadToSharedOp op) {
  Value source = buildPointer(op.getBuffer(), op.getOffset());
  // With no bytes to read, the copy writes zeros.
  Value bytes;
  if (op.getCondition()) {
    Value all = integer(kMaxAccessBytes);
    bytes = arith::SelectOp::create(rewriter, loc, op.getCondition(), all,
                                    integer(0));
  }
  LinearForm lane;
  lane.terms[gpu::LaneIdOp::create(rewriter, loc, IntegerAttr())] =
      kMaxAccessBytes;
  Value target =
      advance(buildPointer(op.getShared(), op.getSharedOffset()), lane);
  if (op.getStreaming())
    nvptx::buildPtx(
        rewriter, loc,
        "{ .reg .b64 once; createpolicy.fractional.L2::evict_first.b64 once, "
        "1.0; "
        "cp.async.cg.shared.global.L2::cache_hint [$0], [$1], 16, $2, once; }",
        "r,l,r", {target, source, bytes ? bytes : integer(kMaxAccessBytes)});
  else
    NVVM::CpAsyncOp::create(rewriter, loc, target, source, kMaxAccessBytes,
                            NVVM::LoadCacheModifierKind::CG, bytes);
  return success();
}

LLVM::GlobalOp NvptxMemoryConverter::addSharedMemory(int64_t bytes) {
  bool isStatic = bytes <= kStaticSharedBytes;
  LLVM::GlobalOp global =
      MemoryConverter::addSharedMemory(isStatic ? bytes : 0);
  // Their swizzle is a function of the address.
  if (hasTiles)
    global.setAlignment(pcf_gpu::kTileAlignment);
  if (isStatic)
    return global;
  global.setLinkage(LLVM::Linkage::External);
  // The back end spells only the names of internal globals as PTX needs them.
  (void)symbols.rename(global, (kernel.getName() + "$shared").str());
  return global;
}

/// A wait counts groups of copies. Unless the kernel makes them, each copy is
/// one.
static void convertGroups(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  bool hasGroups = false;
  kernel.walk([&](Operation *op) {
    hasGroups |= isa<pcf_gpu::CommitOp, pcf_gpu::ReleaseOp>(op);
  });
  kernel.walk([&](Operation *op) {
    rewriter.setInsertionPointAfter(op);
    if (hasGroups ? isa<pcf_gpu::CommitOp>(op)
                  : isa<pcf_gpu::LoadToSharedOp>(op))
      NVVM::CpAsyncCommitGroupOp::create(rewriter, op->getLoc());
    auto wait = dyn_cast<pcf_gpu::WaitOp>(op);
    if (!wait || !wait.getCopies())
      return;
    // Without a count of groups, the newest copies may be in none.
    if (hasGroups && !wait.getGroups())
      NVVM::CpAsyncCommitGroupOp::create(rewriter, op->getLoc());
    NVVM::CpAsyncWaitGroupOp::create(rewriter, op->getLoc(),
                                     hasGroups ? wait.getGroups().value_or(0)
                                               : *wait.getCopies());
  });
}

LogicalResult nvptx::convertMemory(RewriterBase &rewriter,
                                   gpu::GPUFuncOp kernel,
                                   SymbolTable &symbols) {
  bool copiesByLane =
      kernel
          .walk([](pcf_gpu::LoadToSharedOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  convertGroups(rewriter, kernel);
  NvptxMemoryConverter memory(rewriter, kernel, symbols);
  auto getAddress = [&](Value buffer, Value offset) {
    return memory.buildAddress(buffer, offset);
  };
  if (failed(memory.run()))
    return failure();
  convertWgmma(rewriter, kernel, getAddress);
  return convertRoles(rewriter, kernel, getAddress, copiesByLane);
}
