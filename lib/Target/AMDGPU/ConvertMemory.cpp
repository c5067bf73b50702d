// A global access is a buffer instruction wherever 32 bits are known to span
// the lanes' addresses. Its address then splits three ways: what is the same
// for the whole loop goes in the resource, what a step adds in a scalar
// register, and only the rest in a vector register, which a mask sets out of
// range.

#include "Analysis/Buffers.h"
#include "Analysis/Functions.h"
#include "Analysis/IndexFacts.h"
#include "Target/AMDGPU/AMDGPU.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

constexpr unsigned kGlobal = 1, kShared = 3, kPrivate = 5, kResource = 8;
/// Every resource claims this size, so that only a masked offset is beyond it.
constexpr int64_t kResourceBytes = (int64_t{1} << 31) - 65536;
constexpr int64_t kMaskedOffset = INT32_MIN;
constexpr int64_t kResourceFlags = 0x27000;
/// The bit of a buffer access's cache policy.
constexpr int64_t kNonTemporal = 2;
constexpr int64_t kMaxAccessBytes = 16;

namespace {
struct BufferAddress {
  Value resource, laneOffset, stepOffset;
};

class MemoryConverter {
public:
  MemoryConverter(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                  SymbolTable &symbols)
      : rewriter(rewriter), context(rewriter.getContext()),
        loc(kernel.getLoc()), kernel(kernel), symbols(symbols),
        facts(kernel, kLanes), types(context) {}

  LogicalResult run();

private:
  Value integer(int64_t value, unsigned width = 32) {
    return arith::ConstantIntOp::create(rewriter, loc, value, width);
  }
  Value cast(Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(rewriter, loc, type, value)
                     .getResult(0);
  }
  Value addressOf(StringRef name, unsigned space) {
    return LLVM::AddressOfOp::create(
        rewriter, loc, LLVM::LLVMPointerType::get(context, space), name);
  }
  Value buildSum(const LinearForm &form, unsigned width);
  Value advance(Value pointer, const LinearForm &bytes);
  Value getBase(Value buffer);
  Value getZeros();
  Value buildPointer(Value buffer, Value offset);
  bool isRowOffset(Value value);
  std::optional<BufferAddress> buildBufferAddress(Operation *op, Value buffer,
                                                  Value offset,
                                                  Value condition);
  Type getBitsType(VectorType type);
  Value toBits(Value value);
  Value fromBits(Value bits, VectorType type);
  void markAsApart(Operation *op, size_t scope);

  Value convertLoad(pcf_gpu::LoadOp op);
  void convertStore(pcf_gpu::StoreOp op);
  LogicalResult convertLoadToShared(pcf_gpu::LoadToSharedOp op);

  RewriterBase &rewriter;
  MLIRContext *context;
  Location loc;
  gpu::GPUFuncOp kernel;
  SymbolTable &symbols;
  IndexFacts facts;
  LLVMTypeConverter types;
  DenseMap<Value, Value> bases;
  /// Those of asynchronous copies and of reads, if the kernel has such copies.
  SmallVector<Attribute, 2> aliasScopes;
};
} // namespace

static LinearForm getByteOffset(Value buffer, Value offset) {
  LinearForm bytes;
  bytes.add(LinearForm::of(offset), getElementBytes(buffer.getType()));
  return bytes;
}

Value MemoryConverter::buildSum(const LinearForm &form, unsigned width) {
  Value sum;
  for (auto [value, factor] : form.terms) {
    Value term = arith::IndexCastOp::create(
        rewriter, loc, rewriter.getIntegerType(width), value);
    term = rewriter.createOrFold<arith::MulIOp>(
        loc, term, integer(llvm::SignExtend64(factor, width), width));
    sum = sum ? arith::AddIOp::create(rewriter, loc, sum, term) : term;
  }
  Value constant = integer(llvm::SignExtend64(form.constant, width), width);
  return sum ? rewriter.createOrFold<arith::AddIOp>(loc, sum, constant)
             : constant;
}

Value MemoryConverter::advance(Value pointer, const LinearForm &bytes) {
  if (bytes.terms.empty() && !bytes.constant)
    return pointer;
  auto type = llvm::cast<LLVM::LLVMPointerType>(pointer.getType());
  return LLVM::GEPOp::create(
      rewriter, loc, type, rewriter.getI8Type(), pointer,
      buildSum(bytes, type.getAddressSpace() == kGlobal ? 64 : 32));
}

static LLVM::GlobalOp addGlobal(SymbolTable &symbols, Location loc,
                                const Twine &name, int64_t bytes,
                                unsigned space, Attribute value) {
  OpBuilder builder(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes),
      /*isConstant=*/value != nullptr, LLVM::Linkage::Internal, name.str(),
      value, space == kGlobal ? 256 : kMaxAccessBytes, space);
  symbols.insert(global, symbols.getOp()->getRegion(0).front().begin());
  return global;
}

Value MemoryConverter::getZeros() {
  constexpr llvm::StringLiteral kName = "pcf.zeros";
  if (!symbols.lookup(kName))
    addGlobal(symbols, loc, kName, kMaxAccessBytes, kGlobal,
              rewriter.getStringAttr(std::string(kMaxAccessBytes, 0)));
  return addressOf(kName, kGlobal);
}

Value MemoryConverter::getBase(Value buffer) {
  if (Value known = bases.lookup(buffer))
    return known;
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointAfterValue(buffer);
  auto type = llvm::cast<MemRefType>(buffer.getType());
  Value base;
  if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
    base = addressOf(global.getName(), kGlobal);
  else if (buffer.getDefiningOp<memref::AllocaOp>())
    base = LLVM::AllocaOp::create(
        rewriter, loc, LLVM::LLVMPointerType::get(context, kPrivate),
        rewriter.getI8Type(),
        integer(type.getNumElements() * getElementBytes(type)),
        kMaxAccessBytes);
  else if (isInSharedMemory(buffer))
    base = addressOf(addGlobal(symbols, loc, kernel.getName() + ".shared",
                               type.getNumElements(), kShared, {})
                         .getName(),
                     kShared);
  else
    base = cast(buffer, LLVM::LLVMPointerType::get(context, kGlobal));
  return bases[buffer] = base;
}

/// The constant comes last, where it can become the instruction's immediate.
Value MemoryConverter::buildPointer(Value buffer, Value offset) {
  LinearForm bytes = getByteOffset(buffer, offset);
  int64_t constant = std::exchange(bytes.constant, 0);
  for (; auto view = buffer.getDefiningOp<memref::ViewOp>();
       buffer = view.getSource())
    bytes.add(LinearForm::of(view.getByteShift()));
  return advance(advance(getBase(buffer), bytes), {constant});
}

/// Whether `value` is a bounded stride, or that times a number which depends on
/// the thread alone. It then stands where a constant would for a static stride.
bool MemoryConverter::isRowOffset(Value value) {
  if (auto product = value.getDefiningOp<arith::MulIOp>())
    return (!facts.get(product.getLhs()).table.empty() &&
            isRowOffset(product.getRhs())) ||
           (!facts.get(product.getRhs()).table.empty() &&
            isRowOffset(product.getLhs()));
  auto limited = value.getDefiningOp<arith::MinSIOp>();
  auto positive =
      limited ? limited.getLhs().getDefiningOp<arith::MaxSIOp>() : nullptr;
  return positive && isa<BlockArgument>(positive.getLhs()) &&
         facts.get(value).max < kResourceBytes / 128;
}

std::optional<BufferAddress>
MemoryConverter::buildBufferAddress(Operation *op, Value buffer, Value offset,
                                    Value condition) {
  if (isInSharedMemory(buffer) || buffer.getDefiningOp<memref::AllocaOp>() ||
      buffer.getDefiningOp<memref::ViewOp>())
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

/// Memory moves integers, whatever they stand for.
Type MemoryConverter::getBitsType(VectorType type) {
  int64_t bytes = type.getNumElements() * getElementBytes(type);
  return bytes <= 4 ? Type(rewriter.getIntegerType(8 * bytes))
                    : VectorType::get(bytes / 4, rewriter.getI32Type());
}

Value MemoryConverter::toBits(Value value) {
  auto type = llvm::cast<VectorType>(value.getType());
  if (type.getElementType().isInteger(1))
    value = arith::ExtUIOp::create(rewriter, loc,
                                   type.clone(rewriter.getI8Type()), value);
  return rewriter.createOrFold<LLVM::BitcastOp>(
      loc, getBitsType(type), cast(value, types.convertType(value.getType())));
}

Value MemoryConverter::fromBits(Value bits, VectorType type) {
  bool isBoolean = type.getElementType().isInteger(1);
  VectorType stored = isBoolean ? type.clone(rewriter.getI8Type()) : type;
  Value value = cast(rewriter.createOrFold<LLVM::BitcastOp>(
                         loc, types.convertType(stored), bits),
                     stored);
  return isBoolean ? arith::TruncIOp::create(rewriter, loc, type, value)
                   : value;
}

/// Without this, LLVM drains every asynchronous copy before each read. The
/// schedule's own waits order the two.
void MemoryConverter::markAsApart(Operation *op, size_t scope) {
  if (aliasScopes.empty())
    return;
  auto access = llvm::cast<LLVM::AliasAnalysisOpInterface>(op);
  access.setAliasScopes(rewriter.getArrayAttr(aliasScopes[scope]));
  access.setNoAliasScopes(rewriter.getArrayAttr(aliasScopes[1 - scope]));
}

Value MemoryConverter::convertLoad(pcf_gpu::LoadOp op) {
  Type type = getBitsType(op.getType());
  Value condition = op.getCondition();
  if (auto address =
          buildBufferAddress(op, op.getBuffer(), op.getOffset(), condition))
    return ROCDL::RawPtrBufferLoadOp::create(
        rewriter, loc, type, address->resource, address->laneOffset,
        address->stepOffset, integer(op.getStreaming() ? kNonTemporal : 0),
        nullptr, nullptr, nullptr);
  Value pointer = buildPointer(op.getBuffer(), op.getOffset());
  bool isGlobal =
      llvm::cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
      kGlobal;
  // A branch would make each load wait for the one before.
  if (condition && isGlobal)
    pointer = arith::SelectOp::create(
        rewriter, loc, std::exchange(condition, nullptr), pointer, getZeros());
  auto load = [&]() -> Value {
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
      markAsApart(access, 1);
    return rewriter.createOrFold<LLVM::BitcastOp>(loc, type,
                                                  access->getResult(0));
  };
  if (!condition)
    return load();
  return scf::IfOp::create(
             rewriter, loc, condition,
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(rewriter, loc, load());
             },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(
                   rewriter, loc,
                   LLVM::ZeroOp::create(rewriter, loc, type).getResult());
             })
      .getResult(0);
}

void MemoryConverter::convertStore(pcf_gpu::StoreOp op) {
  Value bits = toBits(op.getValue());
  if (auto address = buildBufferAddress(op, op.getBuffer(), op.getOffset(),
                                        op.getCondition())) {
    ROCDL::RawPtrBufferStoreOp::create(rewriter, loc, bits, address->resource,
                                       address->laneOffset, address->stepOffset,
                                       integer(0), nullptr, nullptr, nullptr);
    return;
  }
  Value pointer = buildPointer(op.getBuffer(), op.getOffset());
  if (op.getCondition())
    rewriter.setInsertionPointToStart(
        scf::IfOp::create(rewriter, loc, op.getCondition()).thenBlock());
  LLVM::StoreOp::create(rewriter, loc, bits, pointer, op.getAlignment());
}

LogicalResult MemoryConverter::convertLoadToShared(pcf_gpu::LoadToSharedOp op) {
  auto address =
      buildBufferAddress(op, op.getBuffer(), op.getOffset(), op.getCondition());
  if (!address)
    return op.emitError("the lanes of this asynchronous copy may lie more than "
                        "2 GiB apart; plan with 2 stages");
  Value pointer = buildPointer(op.getShared(), op.getSharedOffset());
  markAsApart(ROCDL::RawPtrBufferLoadLdsOp::create(
                  rewriter, loc, address->resource, pointer,
                  integer(kMaxAccessBytes), address->laneOffset,
                  address->stepOffset, integer(0), integer(0), nullptr, nullptr,
                  nullptr),
              0);
  return success();
}

LogicalResult MemoryConverter::run() {
  SmallVector<Operation *> accesses;
  kernel.walk([&](Operation *op) {
    if (isa<pcf_gpu::LoadOp, pcf_gpu::StoreOp, pcf_gpu::LoadToSharedOp>(op))
      accesses.push_back(op);
  });
  if (llvm::any_of(accesses, llvm::IsaPred<pcf_gpu::LoadToSharedOp>)) {
    auto domain =
        LLVM::AliasScopeDomainAttr::get(context, kernel.getNameAttr(), nullptr);
    for (StringRef name : {"copies", "reads"})
      aliasScopes.push_back(LLVM::AliasScopeAttr::get(
          context, rewriter.getStringAttr(kernel.getName() + "." + name),
          domain, nullptr));
  }
  for (Operation *op : accesses) {
    rewriter.setInsertionPoint(op);
    loc = op->getLoc();
    if (auto load = dyn_cast<pcf_gpu::LoadOp>(op))
      rewriter.replaceAllUsesWith(load,
                                  fromBits(convertLoad(load), load.getType()));
    else if (auto store = dyn_cast<pcf_gpu::StoreOp>(op))
      convertStore(store);
    else if (failed(
                 convertLoadToShared(llvm::cast<pcf_gpu::LoadToSharedOp>(op))))
      return failure();
  }
  for (Operation *op : accesses)
    rewriter.eraseOp(op);
  return success();
}

/// The bytes of a constant as they lie in memory.
static FailureOr<std::string> getBytes(memref::GlobalOp global) {
  Attribute value = global.getConstantInitValue();
  int64_t size = getElementBytes(global.getType()),
          count = global.getType().getNumElements();
  std::string bytes;
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(value)) {
    if (dense.getElementType().isInteger(1))
      llvm::append_range(bytes, dense.getValues<bool>());
    else
      for (int64_t copies = dense.isSplat() ? count : 1; copies > 0; --copies)
        llvm::append_range(bytes, dense.getRawData());
  } else if (auto resource =
                 dyn_cast_if_present<DenseResourceElementsAttr>(value)) {
    llvm::append_range(bytes, resource.getData());
  }
  if (std::ssize(bytes) != size * count)
    return emitError(global.getLoc())
           << "a constant of type " << global.getType() << " needs "
           << size * count << " bytes of dense data, but has " << bytes.size()
           << "; print the program without eliding its constants";
  if (isPacked(global.getType())) {
    bytes.push_back(0);
    for (int64_t pair = 0; 2 * pair < count; ++pair)
      bytes[pair] =
          static_cast<char>((bytes[2 * pair] & 15) | bytes[2 * pair + 1] << 4);
    bytes.resize((count + 1) / 2);
  }
  return bytes;
}

LogicalResult amd::convertMemory(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                                 SymbolTable &symbols) {
  WalkResult result = kernel.walk([&](memref::GetGlobalOp use) -> WalkResult {
    auto global = symbols.lookup<memref::GlobalOp>(use.getName());
    if (!global)
      return WalkResult::advance();
    FailureOr<std::string> bytes = getBytes(global);
    if (failed(bytes))
      return failure();
    Location loc = global.getLoc();
    symbols.erase(global);
    addGlobal(symbols, loc, use.getName(), std::ssize(*bytes), kGlobal,
              rewriter.getStringAttr(*bytes));
    return WalkResult::advance();
  });
  return result.wasInterrupted()
             ? failure()
             : MemoryConverter(rewriter, kernel, symbols).run();
}
