// A global access is a buffer instruction wherever 32 bits are known to span
// the lanes' addresses. Its address then splits three ways: what is the same
// for the whole loop goes in the resource, what a step adds in a scalar
// register, and only the rest in a vector register, which a mask sets out of
// range.

#include "Analysis/Buffers.h"
#include "Analysis/ElementTypes.h"
#include "Target/AMDGPU/AMDGPU.h"
#include "Target/LLVM/MemoryConverter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

constexpr unsigned kResource = 8;
/// Every resource claims this size, so that only a masked offset is beyond it.
constexpr int64_t kResourceBytes = (int64_t{1} << 31) - 65536;
constexpr int64_t kMaskedOffset = INT32_MIN;
constexpr int64_t kResourceFlags = 0x27000;
/// The bit of a buffer access's cache policy.
constexpr int64_t kNonTemporal = 2;

namespace {
struct BufferAddress {
  Value resource, laneOffset, stepOffset;
};

class AmdMemoryConverter final : public MemoryConverter {
public:
  AmdMemoryConverter(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                     SymbolTable &symbols);

private:
  bool isRowOffset(Value value);
  std::optional<BufferAddress> buildBufferAddress(Operation *op, Value buffer,
                                                  Value offset,
                                                  Value condition);
  void setAliasScope(Operation *op, size_t scope);

  StringRef getDeviceScope() const override { return "agent"; }
  Value buildPointer(Value buffer, Value offset) override;
  Value convertLoad(pcf_gpu::LoadOp op, Type type) override;
  Value buildRead(pcf_gpu::LoadOp op, Type type, Value pointer) override;
  void convertStore(pcf_gpu::StoreOp op, Value bits) override;
  LogicalResult convertLoadToShared(pcf_gpu::LoadToSharedOp op) override;

  /// Those of asynchronous copies and of reads, if the kernel has such copies.
  SmallVector<Attribute, 2> aliasScopes;
  /// By far buffer and a lane's offset in it.
  DenseMap<std::pair<Value, Value>, Value> farPointers;
};
} // namespace

AmdMemoryConverter::AmdMemoryConverter(RewriterBase &rewriter,
                                       gpu::GPUFuncOp kernel,
                                       SymbolTable &symbols)
    : MemoryConverter(rewriter, kernel, symbols, kLanes) {
  if (!kernel
           .walk(
               [](pcf_gpu::LoadToSharedOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return;
  auto domain =
      LLVM::AliasScopeDomainAttr::get(context, kernel.getNameAttr(), nullptr);
  for (StringRef name : {"copies", "reads"})
    aliasScopes.push_back(LLVM::AliasScopeAttr::get(
        context, rewriter.getStringAttr(kernel.getName() + "." + name), domain,
        nullptr));
}

/// Whether `value` is a multiple or a part of an argument that is held between
/// two limits.
static bool isLimitedArgument(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumOperands() != 2 ||
      !getConstantIntValue(op->getOperand(1)))
    return false;
  return (isa<arith::MaxSIOp>(op) && isa<BlockArgument>(op->getOperand(0))) ||
         isLimitedArgument(op->getOperand(0));
}

/// Whether `value` is a bounded stride, or that times a number which depends on
/// the thread alone. It then stands where a constant would for a static stride.
bool AmdMemoryConverter::isRowOffset(Value value) {
  if (auto product = value.getDefiningOp<arith::MulIOp>())
    return (!facts.get(product.getLhs()).table.empty() &&
            isRowOffset(product.getRhs())) ||
           (!facts.get(product.getRhs()).table.empty() &&
            isRowOffset(product.getLhs()));
  return isLimitedArgument(value) &&
         facts.get(value).max < kResourceBytes / 128;
}

std::optional<BufferAddress>
AmdMemoryConverter::buildBufferAddress(Operation *op, Value buffer,
                                       Value offset, Value condition) {
  if (!isGlobal(buffer))
    return std::nullopt;
  LinearForm bytes = getByteOffset(buffer, offset), fixed, step,
             lane{bytes.constant};
  auto loop = op->getParentOfType<scf::ForOp>();
  for (auto [value, factor] : bytes.terms) {
    const Facts &term = facts.get(value);
    if (!term.isUniform || !term.table.empty() || isRowOffset(value))
      lane.terms[value] = factor;
    else
      (loop && !loop.isDefinedOutsideOfLoop(value) ? step : fixed)
          .terms[value] = factor;
  }
  Facts range = facts.get(lane), stepRange = facts.get(step);
  if (range.min <= -Facts::kUnbounded || range.max >= Facts::kUnbounded)
    return std::nullopt;
  if (range.min < 0 || range.max >= kResourceBytes / 2) {
    fixed.constant = range.min;
    lane.constant -= range.min;
    range.max -= range.min;
  }
  int64_t room = kResourceBytes - kMaxAccessBytes - range.max;
  if (room < 0)
    return std::nullopt;
  if (stepRange.min < 0 || stepRange.max > room)
    fixed.add(std::exchange(step, {}));

  Value base = advance(getBase(buffer), fixed);
  BufferAddress address{
      ROCDL::MakeBufferRsrcOp::create(
          rewriter, loc, LLVM::LLVMPointerType::get(context, kResource), base,
          integer(0, 16), integer(kResourceBytes, 64), integer(kResourceFlags)),
      buildSum(lane, 32), buildSum(step, 32)};
  if (condition)
    address.laneOffset = arith::SelectOp::create(
        rewriter, loc, condition, address.laneOffset, integer(kMaskedOffset));
  return address;
}

/// Without this, LLVM drains every asynchronous copy before each read. The
/// schedule's own waits order the two.
void AmdMemoryConverter::setAliasScope(Operation *op, size_t scope) {
  if (aliasScopes.empty())
    return;
  auto access = llvm::cast<LLVM::AliasAnalysisOpInterface>(op);
  access.setAliasScopes(rewriter.getArrayAttr(aliasScopes[scope]));
  access.setNoAliasScopes(rewriter.getArrayAttr(aliasScopes[1 - scope]));
}

/// An instruction adds less than 64 KiB to its address. LLVM would move the
/// start of a buffer past that into each constant, and then needs a register
/// for each access. So it must not see how a lane's first address is made.
Value AmdMemoryConverter::buildPointer(Value buffer, Value offset) {
  constexpr int64_t kReach = 1 << 16;
  auto view = buffer.getDefiningOp<memref::ViewOp>();
  LinearForm bytes = getByteOffset(buffer, offset);
  auto *own = llvm::find_if(bytes.terms, [&](auto term) {
    return !facts.get(term.first).table.empty() &&
           !facts.get(term.first).isUniform;
  });
  if (!view || !isInSharedMemory(buffer) || own == bytes.terms.end() ||
      own->second != getElementBytes(buffer.getType()) ||
      getConstantIntValue(view.getByteShift()).value_or(0) < kReach)
    return MemoryConverter::buildPointer(buffer, offset);
  Value &first = farPointers[{buffer, own->first}];
  if (!first) {
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.setInsertionPointAfterValue(
        DominanceInfo().properlyDominates(own->first, view) ? buffer
                                                            : own->first);
    first = MemoryConverter::buildPointer(buffer, own->first);
    first =
        LLVM::InlineAsmOp::create(rewriter, loc, first.getType(), first, "",
                                  "=v,0", /*has_side_effects=*/false,
                                  /*is_align_stack=*/false,
                                  LLVM::TailCallKind::None, nullptr, nullptr)
            .getRes();
  }
  bytes.terms.erase(own);
  int64_t constant = std::exchange(bytes.constant, 0);
  return advance(advance(first, bytes), {constant});
}

Value AmdMemoryConverter::convertLoad(pcf_gpu::LoadOp op, Type type) {
  auto address =
      buildBufferAddress(op, op.getBuffer(), op.getOffset(), op.getCondition());
  if (!address)
    return MemoryConverter::convertLoad(op, type);
  return ROCDL::RawPtrBufferLoadOp::create(
      rewriter, loc, type, address->resource, address->laneOffset,
      address->stepOffset, integer(op.getStreaming() ? kNonTemporal : 0),
      nullptr, nullptr, nullptr);
}

Value AmdMemoryConverter::buildRead(pcf_gpu::LoadOp op, Type type,
                                    Value pointer) {
  Operation *access =
      op.getTransposed()
          ? ROCDL::ds_read_tr16_b64::create(
                rewriter, loc, VectorType::get(4, rewriter.getI16Type()),
                pointer)
                .getOperation()
          : LLVM::LoadOp::create(rewriter, loc, type, pointer,
                                 op.getAlignment(), /*isVolatile=*/false,
                                 op.getStreaming());
  if (isInSharedMemory(op.getBuffer()))
    setAliasScope(access, 1);
  return access->getResult(0);
}

void AmdMemoryConverter::convertStore(pcf_gpu::StoreOp op, Value bits) {
  auto address =
      buildBufferAddress(op, op.getBuffer(), op.getOffset(), op.getCondition());
  if (!address)
    return MemoryConverter::convertStore(op, bits);
  ROCDL::RawPtrBufferStoreOp::create(rewriter, loc, bits, address->resource,
                                     address->laneOffset, address->stepOffset,
                                     integer(0), nullptr, nullptr, nullptr);
}

LogicalResult
AmdMemoryConverter::convertLoadToShared(pcf_gpu::LoadToSharedOp op) {
  auto address =
      buildBufferAddress(op, op.getBuffer(), op.getOffset(), op.getCondition());
  if (!address)
    return op.emitError("the lanes of this asynchronous copy may lie more than "
                        "2 GiB apart; plan with 2 stages");
  Value pointer = buildPointer(op.getShared(), op.getSharedOffset());
  setAliasScope(ROCDL::RawPtrBufferLoadLdsOp::create(
                    rewriter, loc, address->resource, pointer,
                    integer(kMaxAccessBytes), address->laneOffset,
                    address->stepOffset, integer(0),
                    integer(op.getStreaming() ? kNonTemporal : 0), nullptr,
                    nullptr, nullptr),
                0);
  return success();
}

LogicalResult amd::convertMemory(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                                 SymbolTable &symbols) {
  return AmdMemoryConverter(rewriter, kernel, symbols).run();
}
