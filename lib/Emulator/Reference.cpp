// What a program means, with none of our passes in the way. Only sequential PCF
// needs two of them, to become loops.

#include "Emulator/Emulator.h"
#include "Emulator/HostCode.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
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
    } else if (auto toTensor = dyn_cast<bufferization::ToTensorOp>(op)) {
      // Only the writes that the program spells out may reach its buffers.
      Value copy = bufferization::AllocTensorOp::create(
          rewriter, op->getLoc(), cast<RankedTensorType>(toTensor.getType()),
          ValueRange(),
          bufferization::ToTensorOp::create(
              rewriter, op->getLoc(), toTensor.getType(), toTensor.getBuffer(),
              /*restrict=*/true));
      rewriter.replaceOp(op, copy);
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

/// Has sums of narrow floats be made in f32, and rounded once.
static void widenSums(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  Type f32 = rewriter.getF32Type();
  module.walk([&](linalg::LinalgOp op) {
    Operation *yield = op.getBlock()->getTerminator();
    if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
        !op.getNumReductionLoops())
      return;
    auto add = yield->getOperand(0).getDefiningOp<arith::AddFOp>();
    BlockArgument sum = op.getRegionOutputArgs().front();
    if (!add || add.getType().getIntOrFloatBitWidth() >= 32 ||
        !sum.hasOneUse() || *sum.user_begin() != add)
      return;
    Location loc = op.getLoc();
    auto convert = [&](Value tensor, Type element) {
      Value empty = tensor::EmptyOp::create(
          rewriter, loc, tensor::getMixedSizes(rewriter, loc, tensor), element);
      // Upstream folds a named copy of a fill, and forgets that it converts.
      auto copy = linalg::CopyOp::create(rewriter, loc, tensor, empty);
      return (*linalg::generalizeNamedOp(rewriter, copy)).getResult(0);
    };
    rewriter.setInsertionPoint(op);
    Value init = convert(op.getDpsInits().front(), f32);
    auto wide = linalg::GenericOp::create(
        rewriter, loc, init.getType(), op.getDpsInputs(), init,
        op.getIndexingMapsArray(), op.getIteratorTypesArray());
    wide.getRegion().takeBody(op->getRegion(0));
    rewriter.replaceOp(op, convert(wide.getResult(0), add.getType()));

    rewriter.setInsertionPoint(add);
    auto extend = [&](Value value) -> Value {
      return arith::ExtFOp::create(rewriter, loc, f32, value);
    };
    Value term = add->getOperand(add.getLhs() == sum);
    auto product = term.getDefiningOp<arith::MulFOp>();
    term = product
               ? arith::MulFOp::create(rewriter, loc, extend(product.getLhs()),
                                       extend(product.getRhs()))
               : extend(term);
    sum.setType(f32);
    rewriter.replaceOpWithNewOp<arith::AddFOp>(add, sum, term);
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
static LogicalResult lower(ModuleOp module, func::FuncOp function, Sums sums) {
  static std::once_flag once;
  // Not all of them: a host may have registered upstream's pipelines, which
  // cannot be done twice.
  std::call_once(once, [] {
    affine::registerAffinePasses();
    arith::registerArithPasses();
    bufferization::registerBufferizationPasses();
    math::registerMathPasses();
    memref::registerMemRefPasses();
    registerConversionPasses();
    registerLinalgPasses();
    registerPCFTransformsPasses();
    registerSCFPasses();
    registerTransformsPasses();
  });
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
  if (sums == Sums::InF32)
    widenSums(module);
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

namespace {
/// An argument as the compiled reference takes it.
struct Argument {
  /// Two pointers, an offset, the sizes and the strides.
  std::vector<int64_t> descriptor;
  std::optional<runtime::Image> image;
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
  auto tensor = isa<RankedTensorType, MemRefType>(type) ? cast<ShapedType>(type)
                                                        : nullptr;
  return findElementType(type) == &array.getType() &&
         (tensor ? succeeded(verifyCompatibleShape(tensor.getShape(),
                                                   array.getShape()))
                 : !isa<ShapedType>(type) && array.getShape().empty());
}

FailureOr<std::vector<Array>>
mlir::pcf::emulator::runReference(ModuleOp program, StringRef name,
                                  std::span<const Array> arguments, Sums sums) {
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
        if (succeeded(
                lower(*module, module->lookupSymbol<func::FuncOp>(name), sums)))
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
  return collectResults(function, results);
}
