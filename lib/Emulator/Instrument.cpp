#include "Emulator/Instrument.h"

#include "Emulator/Handlers.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace llvm;
namespace emulator = mlir::pcf::emulator;
using emulator::Frame;

constexpr unsigned kSharedSpace = 3, kPrivateSpace = 5;

namespace {
class Instrumenter {
public:
  Instrumenter(Function &function, emulator::Machine &machine)
      : machine(machine), function(function), builder(function.getContext()),
        frame(allocate(sizeof(Frame))) {}

  /// Returns the name of the first intrinsic that the machine lacks, if any.
  std::optional<std::string> run();

private:
  Value *allocate(size_t bytes);
  size_t getBytes(Type *type) const {
    return function.getDataLayout().getTypeStoreSize(type);
  }
  bool callSite(emulator::Site site, ArrayRef<Value *> operands);
  void instrumentAccess(Instruction &access);
  bool replaceIntrinsic(CallInst &call, StringRef name);
  void replaceMath(CallInst &call, StringRef name);
  bool replaceInlinePtx(CallInst &call);
  void replaceFence(FenceInst &fence);
  void guardSums();

  emulator::Machine &machine;
  Function &function;
  IRBuilder<> builder;
  Value *frame;
};
} // namespace

Value *Instrumenter::allocate(size_t bytes) {
  IRBuilder<> entry(&function.getEntryBlock().front());
  AllocaInst *memory =
      entry.CreateAlloca(entry.getInt8Ty(), 0, entry.getInt64(bytes));
  memory->setAlignment(Align(Frame::kSlotBytes));
  return memory;
}

bool Instrumenter::callSite(emulator::Site site, ArrayRef<Value *> operands) {
  site.location = "<unknown>";
  if (DebugLoc place = builder.getCurrentDebugLocation();
      place && place.getLine()) {
    SmallString<128> path(place->getDirectory());
    sys::path::append(path, place->getFilename());
    site.location =
        formatv("{0}:{1}:{2}", path, place.getLine(), place.getCol());
  }
  bool isKnown =
      bindAccess(site) ||
      (machine.isNvidia() ? bindNvidiaIntrinsic(site) : bindAmdIntrinsic(site));
  if (!isKnown || operands.size() >= Frame::kSlots)
    return false;
  for (auto [index, operand] : enumerate(operands)) {
    site.zeros[index] =
        isa<ConstantInt>(operand) && cast<ConstantInt>(operand)->isZero();
    builder.CreateStore(
        operand, builder.CreateConstGEP1_64(builder.getInt8Ty(), frame,
                                            (index + 1) * Frame::kSlotBytes));
  }
  auto getAddress = [&](auto *object) {
    return builder.CreateIntToPtr(
        builder.getInt64(reinterpret_cast<uintptr_t>(object)),
        builder.getPtrTy());
  };
  builder.CreateCall(FunctionType::get(builder.getVoidTy(),
                                       {builder.getPtrTy(), builder.getPtrTy()},
                                       false),
                     getAddress(&emulator::Machine::enter),
                     {getAddress(&machine.addSite(std::move(site))), frame});
  return true;
}

void Instrumenter::instrumentAccess(Instruction &access) {
  Value *address = getLoadStorePointerOperand(&access);
  unsigned space = getLoadStoreAddressSpace(&access);
  emulator::Site site{
      .name =
          std::string(isa<LoadInst>(access) ? "load" : "store") +
          (space == kSharedSpace || machine.isNvidia() ? ".shared" : ".global"),
      .bytes = getBytes(getLoadStoreType(&access)),
      .alignment = getLoadStoreAlignment(&access).value()};
  if (space != kPrivateSpace) {
    callSite(site, address);
  } else if (auto *memory = dyn_cast<AllocaInst>(
                 getUnderlyingObject(address, /*MaxLookup=*/0))) {
    site.name = "private";
    TypeSize bytes = memory->getAllocationSize(function.getDataLayout())
                         .value_or(TypeSize::getZero());
    callSite(site, {address, memory, builder.getInt64(bytes)});
  }
}

bool Instrumenter::replaceIntrinsic(CallInst &call, StringRef name) {
  Type *type = call.getType();
  if (name == emulator::kNvidiaBarrier)
    callSite({.name = "release"}, {});
  if (name == "make.buffer.rsrc") {
    // A resource becomes a pointer to its base and its size.
    Value *resource = allocate(2 * sizeof(uint64_t));
    builder.CreateStore(call.getArgOperand(0), resource);
    builder.CreateStore(
        call.getArgOperand(2),
        builder.CreateConstGEP1_64(builder.getInt64Ty(), resource, 1));
    call.replaceAllUsesWith(builder.CreateAddrSpaceCast(resource, type));
  } else if (!name.starts_with("sched.") && name != "s.setprio") {
    Type *moved = type->isVoidTy() && !call.arg_empty()
                      ? call.getArgOperand(0)->getType()
                      : type;
    if (!callSite({.name = name.str(),
                   .bytes = moved->isVoidTy() ? 0 : getBytes(moved)},
                  SmallVector<Value *>(call.args())))
      return false;
    if (!type->isVoidTy())
      call.replaceAllUsesWith(builder.CreateLoad(type, frame));
  }
  call.eraseFromParent();
  return true;
}

/// `name` is as in `erf_f32`, or in `erff`.
void Instrumenter::replaceMath(CallInst &call, StringRef name) {
  StringRef operation = name.rsplit('_').first;
  SmallVector<Value *> operands(call.args());
  Type *type = operands.front()->getType();
  if (machine.isNvidia() && type->isFloatTy())
    operation = operation.drop_back();
  bool isReciprocal = operation.consume_front("rsqrt");
  if (operation == "pown" || operation == "powi") {
    operation = "pow";
    operands[1] = builder.CreateSIToFP(operands[1], type);
  }
  std::string host = (Twine(isReciprocal ? "sqrt" : operation) +
                      (type->isFloatTy() ? "f" : ""))
                         .str();
  FunctionCallee callee = function.getParent()->getOrInsertFunction(
      host,
      FunctionType::get(call.getType(),
                        SmallVector<Type *>(operands.size(), type), false));
  Value *result = builder.CreateCall(callee, operands);
  call.replaceAllUsesWith(
      isReciprocal ? builder.CreateFDiv(ConstantFP::get(type, 1), result)
                   : result);
  call.eraseFromParent();
}

static std::optional<StringRef> getInlinePtx(const User *user) {
  const auto *call = dyn_cast<CallInst>(user);
  if (!call || !call->isInlineAsm())
    return std::nullopt;
  return cast<InlineAsm>(call->getCalledOperand())->getAsmString();
}

/// Inline PTX is known by its last instruction that is no branch. Without any,
/// it only passes its operands on.
bool Instrumenter::replaceInlinePtx(CallInst &call) {
  StringRef text = *getInlinePtx(&call), name;
  for (StringRef rest = text; !rest.empty();) {
    auto [word, next] = getToken(rest, " ;");
    name = word.contains('.') && isAlpha(word.front()) ? word : name;
    rest = next;
  }
  SmallVector<Value *> operands(call.args());
  auto *sums = dyn_cast<StructType>(call.getType());
  Value *memory = sums ? allocate(getBytes(sums)) : nullptr;
  // Sums that start anew are no operands.
  if (sums && !cast<InlineAsm>(call.getCalledOperand())
                   ->ParseConstraints()
                   .front()
                   .hasMatchingInput())
    operands.insert(operands.begin(), sums->getNumElements(),
                    Constant::getNullValue(sums->getElementType(0)));
  if (sums) {
    for (unsigned index : seq(sums->getNumElements()))
      builder.CreateStore(operands[index],
                          builder.CreateStructGEP(sums, memory, index));
    operands.erase(operands.begin() + 1,
                   operands.begin() + sums->getNumElements());
    operands.front() = memory;
  }
  if ((sums || !text.empty()) &&
      !callSite({.name = text.empty() ? "take sums" : name.str(),
                 .message = text.str()},
                operands))
    return false;
  if (sums)
    for (User *user : to_vector(call.users())) {
      auto *part = cast<ExtractValueInst>(user);
      part->replaceAllUsesWith(builder.CreateLoad(
          part->getType(),
          builder.CreateStructGEP(sums, memory, part->getIndices()[0])));
    }
  if (!call.getType()->isVoidTy())
    call.replaceAllUsesWith(sums ? PoisonValue::get(sums) : operands.front());
  call.eraseFromParent();
  return true;
}

void Instrumenter::replaceFence(FenceInst &fence) {
  StringRef scope = function.getContext()
                        .getSyncScopeName(fence.getSyncScopeID())
                        .value_or("");
  bool isForDevice = scope == (machine.isNvidia() ? "device" : "agent");
  if (isReleaseOrStronger(fence.getOrdering()) && scope != "wavefront")
    callSite({.name = isForDevice ? "release.device" : "release"}, {});
  if (isAcquireOrStronger(fence.getOrdering()) && isForDevice)
    callSite({.name = "acquire.device"}, {});
  fence.eraseFromParent();
}

/// What `wgmma` gives may only be moved about, until a text takes it again.
void Instrumenter::guardSums() {
  SetVector<Instruction *> pending;
  for (Instruction &instruction : instructions(function))
    if (getInlinePtx(&instruction).value_or("").starts_with("wgmma.mma_async"))
      pending.insert(&instruction);
  SetVector<Instruction *> touching;
  for (size_t next = 0; next < pending.size(); ++next)
    for (User *user : pending[next]->users())
      if (isa<ExtractValueInst, InsertValueInst, ExtractElementInst,
              InsertElementInst, ShuffleVectorInst, PHINode>(user))
        pending.insert(cast<Instruction>(user));
      else if (!getInlinePtx(user))
        touching.insert(cast<Instruction>(user));
  for (Instruction *instruction : touching) {
    builder.SetInsertPoint(instruction);
    callSite({.name = "touch sums"}, {});
  }
}

std::optional<std::string> Instrumenter::run() {
  auto original = to_vector(make_pointer_range(instructions(function)));
  guardSums();
  for (Instruction *instruction : original) {
    builder.SetInsertPoint(instruction);
    if (isa<LoadInst, StoreInst>(instruction)) {
      instrumentAccess(*instruction);
    } else if (std::optional<StringRef> text = getInlinePtx(instruction)) {
      if (!replaceInlinePtx(*cast<CallInst>(instruction)))
        return text->str();
    } else if (auto *fence = dyn_cast<FenceInst>(instruction)) {
      replaceFence(*fence);
    } else if (auto *update = dyn_cast<AtomicRMWInst>(instruction)) {
      callSite({.name = "update", .bytes = getBytes(update->getType())},
               update->getPointerOperand());
      update->setSyncScopeID(SyncScope::System);
    } else if (auto *call = dyn_cast<CallInst>(instruction);
               call && call->getCalledFunction()) {
      Function *callee = call->getCalledFunction();
      StringRef name = callee->isIntrinsic()
                           ? Intrinsic::getBaseName(callee->getIntrinsicID())
                           : callee->getName();
      if (name.consume_front(emulator::kTrapPrefix)) {
        callSite({.name = "trap", .message = fromHex(name)}, {});
        call->eraseFromParent();
      } else if (name.consume_front("__ocml_") ||
                 name.consume_front("__nv_fast_") ||
                 name.consume_front("__nv_")) {
        replaceMath(*call, name);
      } else if (name == "llvm.tanh" && machine.isNvidia()) {
        replaceIntrinsic(*call, "tanh.approx");
      } else if ((name.consume_front("llvm.amdgcn.") ||
                  name.consume_front("llvm.nvvm.")) &&
                 !replaceIntrinsic(*call, name)) {
        return name.str();
      }
    }
  }
  return std::nullopt;
}

std::optional<mlir::pcf::runtime::Error>
emulator::instrument(Module &module, Machine &machine) {
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (function->isDeclaration())
      continue;
    function->setCallingConv(CallingConv::C);
    function->setAttributes({});
    if (std::optional<std::string> unknown =
            Instrumenter(*function, machine).run())
      return runtime::Error{"the emulator does not know the intrinsic " +
                            *unknown};
  }
  StripDebugInfo(module);
  return std::nullopt;
}
