// What a program means, with none of our passes in the way. Only sequential PCF
// needs two of them, to become loops.

#include "Emulator/Emulator.h"
#include "Emulator/HostCode.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <deque>
#include <mutex>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using runtime::Array;

constexpr llvm::StringLiteral kEntryName = "pcf_reference";

constexpr llvm::StringLiteral kToBuffers =
    "inline,symbol-dce,convert-elementwise-to-linalg,convert-tensor-to-linalg,"
    "one-shot-bufferize{bufferize-function-boundaries "
    "allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map},"
    "convert-bufferization-to-memref,";
/// Only for a program with sequential PCF in it.
constexpr llvm::StringLiteral kFromPcf =
    "pcf-lower-refs,pcf-lower-structure,convert-vector-to-scf{full-unroll},";
constexpr llvm::StringLiteral kToLoops =
    "math-expand-ops{ops=clampf},"
    "scf-forall-to-for,convert-linalg-to-loops,expand-strided-metadata,"
    "affine-expand-index-ops,lower-affine,convert-scf-to-cf,math-extend-to-"
    "supported-types,"
    "convert-math-to-llvm{approximate-log1p=false},convert-math-to-libm,";
constexpr llvm::StringLiteral kToLLVM =
    "arith-expand,convert-to-llvm,reconcile-unrealized-casts";

/// Takes apart the ops that upstream cannot bufferize or turn into loops.
static void decompose(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto pack = dyn_cast<linalg::PackOp>(op)) {
      (void)linalg::lowerPack(rewriter, pack);
    } else if (auto unpack = dyn_cast<linalg::UnPackOp>(op)) {
      (void)linalg::lowerUnPack(rewriter, unpack);
    } else if (auto test = dyn_cast<math::IsInfOp>(op)) {
      Value finite =
          math::IsFiniteOp::create(rewriter, op->getLoc(), test.getOperand());
      Value number = arith::CmpFOp::create(
          rewriter, op->getLoc(), arith::CmpFPredicate::ORD, test.getOperand(),
          test.getOperand());
      rewriter.replaceOpWithNewOp<arith::XOrIOp>(op, finite, number);
    } else if (auto aggregate = dyn_cast<linalg::AggregatedOpInterface>(op)) {
      if (FailureOr<SmallVector<Value>> parts =
              aggregate.decomposeOperation(rewriter);
          succeeded(parts))
        rewriter.replaceOp(op, *parts);
    }
  });
}

static bool usesFp8(ModuleOp module) {
  auto isFp8 = [](Type type) { return getElementTypeOrSelf(type).isFloat(8); };
  return module
      .walk([&](Operation *op) {
        return llvm::any_of(op->getOperandTypes(), isFp8) ||
                       llvm::any_of(op->getResultTypes(), isFp8)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Leaves `function`, under the name `kEntryName`, and what it calls.
static LogicalResult lower(ModuleOp module, func::FuncOp function) {
  static std::once_flag once;
  std::call_once(once, registerAllPasses);
  for (auto other : module.getOps<func::FuncOp>())
    other.setPrivate();
  auto entry = function.clone();
  entry.setName(kEntryName);
  entry.setPublic();
  entry->setAttr("llvm.emit_c_interface", UnitAttr::get(module.getContext()));
  for (unsigned index : llvm::seq(entry.getNumArguments()))
    if (isa<TensorType>(entry.getArgumentTypes()[index]))
      entry.setArgAttr(index, "bufferization.writable",
                       BoolAttr::get(module.getContext(), false));
  module.push_back(entry);
  decompose(module);
  PassManager passes(module.getContext());
  bool hasPcf = module
                    .walk([](Operation *op) {
                      return op->getName().getDialectNamespace() == "pcf"
                                 ? WalkResult::interrupt()
                                 : WalkResult::advance();
                    })
                    .wasInterrupted();
  std::string pipeline =
      (kToBuffers + (hasPcf ? kFromPcf.data() : "") + kToLoops +
       (usesFp8(module) ? "convert-arith-to-apfloat," : "") +
       (hasPcf ? "convert-vector-to-llvm," : "") + kToLLVM)
          .str();
  return failure(failed(parsePassPipeline(pipeline, passes)) ||
                 failed(passes.run(module)));
}

static const runtime::ElementType *findElementType(Type type) {
  std::string name;
  llvm::raw_string_ostream(name) << getElementTypeOrSelf(type);
  return runtime::ElementType::find(name);
}

/// A memref descriptor: two pointers, an offset, the sizes and the strides.
static std::vector<int64_t> describe(const Array &array) {
  auto address = reinterpret_cast<int64_t>(array.at(0));
  std::vector<int64_t> words{address, address, 0};
  llvm::append_range(words, array.getShape());
  llvm::append_range(words, computeStrides(array.getShape()));
  return words;
}

static FailureOr<std::vector<Array>> collectResults(func::FuncOp function,
                                                    ArrayRef<int64_t> words) {
  std::vector<Array> results;
  for (Type type : function.getResultTypes()) {
    size_t rank = cast<ShapedType>(type).getRank();
    auto array =
        Array::allocate(*findElementType(type), words.slice(3, rank).vec());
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

static bool accepts(Type type, const Array &array) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return findElementType(type) == &array.getType() &&
         (tensor ? succeeded(verifyCompatibleShape(tensor.getShape(),
                                                   array.getShape()))
                 : !isa<ShapedType>(type) && array.getShape().empty());
}

FailureOr<std::vector<Array>>
mlir::pcf::emulator::runReference(ModuleOp program, StringRef name,
                                  std::span<const Array> arguments) {
  auto function = program.lookupSymbol<func::FuncOp>(name);
  if (!function || function.isExternal())
    return emitError(program.getLoc())
           << "the reference has no function @" << name;
  auto isResult = [](Type type) {
    return isa<RankedTensorType>(type) && findElementType(type);
  };
  if (!llvm::equal(function.getArgumentTypes(), arguments, accepts) ||
      !llvm::all_of(function.getResultTypes(), isResult))
    return function.emitError("the reference must take the same arguments as "
                              "the program, and return tensors");

  OwningOpRef<ModuleOp> module = program.clone();
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> code;
  // Upstream's passes crash on some valid programs, and leave the IR broken.
  if (!survives([&] {
        if (succeeded(lower(*module, module->lookupSymbol<func::FuncOp>(name))))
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
  llvm::Expected<llvm::orc::ExecutorAddr> entry = (*jit)->lookup("entry");
  if (!entry)
    return function.emitError(toString(entry.takeError()));

  std::deque<std::vector<int64_t>> descriptors(1);
  std::deque<const void *> pointers;
  std::vector<const void *> packed;
  for (Type type : function.getResultTypes())
    descriptors.front().resize(descriptors.front().size() + 3 +
                               2 * cast<ShapedType>(type).getRank());
  if (function.getNumResults())
    packed.push_back(static_cast<const void *>(
        &pointers.emplace_back(descriptors.front().data())));
  for (auto [type, array] :
       llvm::zip_equal(function.getArgumentTypes(), arguments)) {
    const void *argument = array.at(0);
    if (isa<TensorType>(type))
      argument = static_cast<const void *>(&pointers.emplace_back(
          descriptors.emplace_back(describe(array)).data()));
    packed.push_back(argument);
  }
  if (!survives([&] { entry->toPtr<void(const void **)>()(packed.data()); }))
    return function.emitError("the reference failed an assertion or accessed "
                              "memory out of bounds; check the inputs");
  return collectResults(function, descriptors.front());
}
