// Runs a program on the CPU, with arrays for its arguments and results.

#include "Emulator/Reference.h"

#include "Analysis/ElementTypes.h"
#include "Emulator/HostCode.h"
#include "Runtime/Image.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <deque>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using runtime::Array;

static const runtime::ElementType *findElementType(Type type,
                                                   Arithmetic arithmetic) {
  std::string name;
  llvm::raw_string_ostream(name) << getElementTypeOrSelf(type);
  const runtime::ElementType *found = runtime::ElementType::find(name);
  return found && arithmetic >= Arithmetic::Wide ? &found->getWide() : found;
}

namespace {
/// An argument as the compiled reference takes it.
struct Argument {
  /// Two pointers, an offset, the sizes and the strides.
  std::vector<int64_t> descriptor;
  std::optional<runtime::Image> image;
};

/// Owns what the reference allocates on this thread. It frees little itself,
/// and returns its results in such memory.
class Arena {
public:
  Arena() { current = this; }
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena() { llvm::for_each(blocks, std::free); }

  static void *allocate(size_t bytes) {
    return *current->blocks.insert(std::malloc(bytes)).first;
  }
  static void release(void *block) {
    current->blocks.erase(block);
    std::free(block);
  }

private:
  static inline thread_local Arena *current = nullptr;
  DenseSet<void *> blocks;
};
} // namespace

static runtime::Result<Argument> describe(const Array &array, Type type) {
  Argument argument;
  std::vector<int64_t> strides =
      ArrayRef(computeStrides(array.getShape())).vec();
  int64_t offset = 0;
  std::byte *first = array.at(0);
  if (auto memref = dyn_cast<MemRefType>(type);
      memref && !memref.getLayout().isIdentity()) {
    auto [known, knownOffset] = memref.getStridesAndOffset();
    std::vector<std::optional<int64_t>> given;
    for (int64_t stride : known)
      given.push_back(ShapedType::isStatic(stride) ? std::optional(stride)
                                                   : std::nullopt);
    strides = runtime::chooseStrides(array.getShape(), given);
    offset = ShapedType::isStatic(knownOffset) ? knownOffset : 0;
    runtime::Result<runtime::Image> image = runtime::Image::of(array, strides);
    if (!image)
      return image.error();
    first = argument.image.emplace(std::move(*image)).getBytes().data();
  }
  // LLVM takes the upper bits of such a byte to be zero.
  for (size_t index = 0; array.getType().isPacked() && index < array.getCount();
       ++index)
    *array.at(index) &= std::byte{15};
  int64_t base = reinterpret_cast<int64_t>(first) -
                 offset * static_cast<int64_t>(array.getType().bytes);
  argument.descriptor = {base, base, offset};
  llvm::append_range(argument.descriptor, array.getShape());
  llvm::append_range(argument.descriptor, strides);
  return argument;
}

static FailureOr<std::vector<Array>> collectResults(func::FuncOp function,
                                                    ArrayRef<int64_t> words,
                                                    Arithmetic arithmetic) {
  std::vector<Array> results;
  for (Type type : function.getResultTypes()) {
    size_t rank = cast<ShapedType>(type).getRank();
    auto array = Array::allocate(*findElementType(type, arithmetic),
                                 words.slice(3, rank).vec());
    if (!array)
      return function.emitError(array.error().message);
    std::copy_n(llvm::bit_cast<const std::byte *>(words[1]),
                array->getBytes().size(), array->at(0));
    results.push_back(std::move(*array));
    words = words.drop_front(3 + 2 * rank);
  }
  return results;
}

static bool survives(function_ref<void()> run) {
  llvm::CrashRecoveryContext::Enable();
  bool survived = llvm::CrashRecoveryContext().RunSafely(run);
  llvm::CrashRecoveryContext::Disable();
  return survived;
}

static bool accepts(Type type, const Array &array, Arithmetic arithmetic) {
  auto tensor = isa<RankedTensorType, MemRefType>(type) ? cast<ShapedType>(type)
                                                        : nullptr;
  return findElementType(type, arithmetic) == &array.getType() &&
         (tensor ? succeeded(verifyCompatibleShape(tensor.getShape(),
                                                   array.getShape()))
                 : !isa<ShapedType>(type) && array.getShape().empty());
}

FailureOr<std::vector<Array>>
mlir::pcf::emulator::runReference(ModuleOp program, StringRef name,
                                  std::span<const Array> arguments,
                                  Arithmetic arithmetic) {
  auto function = program.lookupSymbol<func::FuncOp>(name);
  if (!function || function.isExternal())
    return emitError(program.getLoc())
           << "the reference has no function @" << name;
  auto isArgument = [&](Type type, const Array &array) {
    return accepts(type, array, arithmetic);
  };
  auto isResult = [&](Type type) {
    return isa<RankedTensorType>(type) && findElementType(type, arithmetic);
  };
  if (!llvm::equal(function.getArgumentTypes(), arguments, isArgument) ||
      !llvm::all_of(function.getResultTypes(), isResult))
    return function.emitError("the reference must take the same arguments as "
                              "the program, and return tensors");

  OwningOpRef<ModuleOp> module = program.clone();
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> code;
  // Upstream's passes crash on some valid programs, and leave the IR broken.
  if (!survives([&] {
        if (succeeded(lowerReference(
                *module, module->lookupSymbol<func::FuncOp>(name), arithmetic)))
          code = translateModuleToLLVMIR(*module, *context);
      }))
    module.release();
  if (!code)
    return function.emitError("upstream cannot lower this function for the "
                              "CPU, so there is nothing to check against");
  addPackedEntry(*code->getFunction(("_mlir_ciface_" + kEntryName).str()),
                 "entry");
  auto jit = compileForHost({std::move(code), std::move(context)},
                            llvm::CodeGenOptLevel::Less);
  if (!jit)
    return function.emitError(jit.error().message);
  Arena arena;
  auto define = [&](StringRef symbol, auto *callee) {
    llvm::cantFail((*jit)->getMainJITDylib().define(llvm::orc::absoluteSymbols(
        {{(*jit)->mangleAndIntern(symbol),
          llvm::orc::ExecutorSymbolDef::fromPtr(callee)}})));
  };
  define("malloc", Arena::allocate);
  define("free", Arena::release);
  llvm::Expected<llvm::orc::ExecutorAddr> entry = (*jit)->lookup("entry");
  if (!entry)
    return function.emitError(toString(entry.takeError()));

  std::vector<int64_t> results;
  std::deque<Argument> described;
  std::deque<const void *> pointers;
  std::vector<const void *> packed;
  auto passPointer = [&](const void *pointer) {
    packed.push_back(
        static_cast<const void *>(&pointers.emplace_back(pointer)));
  };
  for (Type type : function.getResultTypes())
    results.resize(results.size() + 3 + 2 * cast<ShapedType>(type).getRank());
  if (function.getNumResults())
    passPointer(results.data());
  for (auto [type, array] :
       llvm::zip_equal(function.getArgumentTypes(), arguments)) {
    runtime::Result<Argument> argument = describe(array, type);
    if (!argument)
      return function.emitError(argument.error().message);
    described.push_back(std::move(*argument));
    if (isa<ShapedType>(type))
      passPointer(described.back().descriptor.data());
    else
      packed.push_back(array.at(0));
  }
  if (!survives([&] { entry->toPtr<void(const void **)>()(packed.data()); }))
    return function.emitError("the reference failed an assertion or accessed "
                              "memory out of bounds; check the inputs");
  for (auto [argument, array] : llvm::zip_equal(described, arguments))
    if (argument.image)
      argument.image->copyTo(array);
  return collectResults(function, results, arithmetic);
}
