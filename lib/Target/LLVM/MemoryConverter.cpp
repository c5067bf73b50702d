#include "Target/LLVM/MemoryConverter.h"

#include "Analysis/Buffers.h"
#include "Analysis/ElementTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

Value MemoryConverter::integer(int64_t value, unsigned width) {
  return arith::ConstantIntOp::create(rewriter, loc, value, width);
}

Value MemoryConverter::cast(Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(rewriter, loc, type, value)
                   .getResult(0);
}

Value MemoryConverter::addressOf(StringRef name, unsigned space) {
  return LLVM::AddressOfOp::create(
      rewriter, loc, LLVM::LLVMPointerType::get(context, space), name);
}

bool MemoryConverter::isGlobal(Value buffer) {
  return !isInSharedMemory(buffer) &&
         !buffer.getDefiningOp<memref::AllocaOp>() &&
         !buffer.getDefiningOp<memref::ViewOp>();
}

LinearForm MemoryConverter::getByteOffset(Value buffer, Value offset) {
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
      buildSum(bytes, type.getAddressSpace() == kGlobalSpace ? 64 : 32));
}

LLVM::GlobalOp MemoryConverter::addSharedMemory(int64_t bytes) {
  return addGlobal(symbols, loc, kernel.getName() + ".shared", bytes,
                   kSharedSpace, {});
}

Value MemoryConverter::getZeros() {
  constexpr llvm::StringLiteral kName = "pcf.zeros";
  if (!symbols.lookup(kName))
    addGlobal(symbols, loc, kName, kMaxAccessBytes, kGlobalSpace,
              rewriter.getStringAttr(std::string(kMaxAccessBytes, 0)));
  return addressOf(kName, kGlobalSpace);
}

Value MemoryConverter::getBase(Value buffer) {
  if (Value known = bases.lookup(buffer))
    return known;
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointAfterValue(buffer);
  auto type = llvm::cast<MemRefType>(buffer.getType());
  Value base;
  if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
    base = addressOf(global.getName(), kGlobalSpace);
  else if (buffer.getDefiningOp<memref::AllocaOp>())
    base = LLVM::AllocaOp::create(
        rewriter, loc, LLVM::LLVMPointerType::get(context, kPrivateSpace),
        rewriter.getI8Type(),
        integer(type.getNumElements() * getElementBytes(type)),
        kMaxAccessBytes);
  else if (isInSharedMemory(buffer))
    base = addressOf(addSharedMemory(type.getNumElements()).getName(),
                     kSharedSpace);
  else
    base = cast(buffer, LLVM::LLVMPointerType::get(context, kGlobalSpace));
  return bases[buffer] = base;
}

/// The constant comes last, where it can become the instruction's immediate.
Value MemoryConverter::buildPointer(Value buffer, Value offset) {
  LinearForm bytes = getByteOffset(buffer, offset);
  int64_t constant = std::exchange(bytes.constant, 0);
  while (auto view = buffer.getDefiningOp<memref::ViewOp>()) {
    bytes.add(LinearForm::of(view.getByteShift()));
    buffer = view.getSource();
  }
  return advance(advance(getBase(buffer), bytes), {constant});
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

Value MemoryConverter::convertLoad(pcf_gpu::LoadOp op, Type type) {
  Value condition = op.getCondition();
  Value pointer = buildPointer(op.getBuffer(), op.getOffset());
  // A branch would make each load wait for the one before.
  if (condition &&
      llvm::cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
          kGlobalSpace)
    pointer = arith::SelectOp::create(
        rewriter, loc, std::exchange(condition, nullptr), pointer, getZeros());
  auto load = [&] {
    return rewriter.createOrFold<LLVM::BitcastOp>(loc, type,
                                                  buildRead(op, type, pointer));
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

void MemoryConverter::convertStore(pcf_gpu::StoreOp op, Value bits) {
  Value pointer = buildPointer(op.getBuffer(), op.getOffset());
  if (op.getCondition())
    rewriter.setInsertionPointToStart(
        scf::IfOp::create(rewriter, loc, op.getCondition()).thenBlock());
  LLVM::StoreOp::create(rewriter, loc, bits, pointer, op.getAlignment());
}

LogicalResult MemoryConverter::convertArrive(pcf_gpu::ArriveOp op) {
  if (!isa<BlockArgument>(op.getCounters()) || !isGlobal(op.getCounters()))
    return op.emitOpError("needs a whole, dense buffer in global memory; "
                          "allocate it with scope #pcf.workgroup");
  Value pointer = buildPointer(op.getCounters(), op.getIndex()),
        one = integer(1);
  LLVM::FenceOp::create(rewriter, loc, LLVM::AtomicOrdering::release,
                        getDeviceScope());
  Value before = LLVM::AtomicRMWOp::create(
      rewriter, loc, LLVM::AtomicBinOp::add, pointer, one,
      LLVM::AtomicOrdering::monotonic, getDeviceScope());
  LLVM::FenceOp::create(rewriter, loc, LLVM::AtomicOrdering::acquire,
                        getDeviceScope());
  rewriter.replaceAllUsesWith(op, before);
  return success();
}

static std::optional<LLVM::AtomicBinOp> translate(arith::AtomicRMWKind kind) {
  using Kind = arith::AtomicRMWKind;
  using Update = LLVM::AtomicBinOp;
  constexpr std::pair<Kind, Update> kUpdates[] = {
      {Kind::addf, Update::fadd},         {Kind::addi, Update::add},
      {Kind::andi, Update::_and},         {Kind::assign, Update::xchg},
      {Kind::maximumf, Update::fmaximum}, {Kind::maxnumf, Update::fmax},
      {Kind::maxs, Update::max},          {Kind::maxu, Update::umax},
      {Kind::minimumf, Update::fminimum}, {Kind::minnumf, Update::fmin},
      {Kind::mins, Update::min},          {Kind::minu, Update::umin},
      {Kind::ori, Update::_or},           {Kind::xori, Update::_xor}};
  for (auto [known, update] : kUpdates)
    if (known == kind)
      return update;
  return std::nullopt;
}

LogicalResult MemoryConverter::convertAtomic(pcf_gpu::AtomicOp op) {
  std::optional<LLVM::AtomicBinOp> update = translate(op.getKind());
  if (!update || op.getType().getIntOrFloatBitWidth() < 32 ||
      !(isGlobal(op.getBuffer()) || isInSharedMemory(op.getBuffer())))
    return op.emitError() << "cannot lower an atomic "
                          << stringifyEnum(op.getKind()) << " of "
                          << op.getType()
                          << " here; use elements of 32 or 64 bits in global "
                             "or shared memory, and no product";
  Value pointer = buildPointer(op.getBuffer(), op.getOffset());
  rewriter.replaceAllUsesWith(
      op, LLVM::AtomicRMWOp::create(
              rewriter, loc, *update, pointer, op.getValue(),
              LLVM::AtomicOrdering::monotonic, getDeviceScope()));
  return success();
}

LogicalResult MemoryConverter::convert(Operation *op) {
  rewriter.setInsertionPoint(op);
  loc = op->getLoc();
  if (auto arrive = dyn_cast<pcf_gpu::ArriveOp>(op))
    return convertArrive(arrive);
  if (auto atomic = dyn_cast<pcf_gpu::AtomicOp>(op))
    return convertAtomic(atomic);
  if (auto copy = dyn_cast<pcf_gpu::LoadToSharedOp>(op))
    return convertLoadToShared(copy);
  if (auto store = dyn_cast<pcf_gpu::StoreOp>(op))
    convertStore(store, toBits(store.getValue()));
  else if (auto load = dyn_cast<pcf_gpu::LoadOp>(op))
    rewriter.replaceAllUsesWith(
        load, fromBits(convertLoad(load, getBitsType(load.getType())),
                       load.getType()));
  return success();
}

LogicalResult MemoryConverter::run() {
  SmallVector<Operation *> accesses;
  kernel.walk([&](Operation *op) {
    if (isa<pcf_gpu::LoadOp, pcf_gpu::StoreOp, pcf_gpu::LoadToSharedOp,
            pcf_gpu::ArriveOp, pcf_gpu::AtomicOp>(op))
      accesses.push_back(op);
  });
  for (Operation *op : accesses)
    if (failed(convert(op)))
      return failure();
  for (Operation *op : accesses)
    rewriter.eraseOp(op);
  return success();
}
