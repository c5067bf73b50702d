// What a program means, by upstream's passes. Sequential PCF needs two of ours
// to become loops. Spelling out constants, and the helpers for sizes and
// dropped dimensions, are shared with the compiler too, so tests check those
// against literals.

#include "Emulator/Reference.h"

#include "Support/Constants.h"
#include "Support/TensorSizes.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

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
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include <mutex>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;

constexpr llvm::StringLiteral kToBuffers =
    "inline,symbol-dce,convert-elementwise-to-linalg,convert-tensor-to-linalg,"
    "one-shot-bufferize{bufferize-function-boundaries "
    "allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map},"
    "convert-bufferization-to-memref";
/// Only for a program with sequential PCF in it.
constexpr llvm::StringLiteral kFromPcf =
    ",pcf-lower-refs,pcf-lower-structure,convert-vector-to-scf{full-unroll}";
constexpr llvm::StringLiteral kToLoops =
    "scf-forall-to-for,convert-linalg-to-loops,memref-expand,"
    "expand-strided-metadata,"
    "affine-expand-index-ops,lower-affine,convert-scf-to-cf,math-extend-to-"
    "supported-types";
constexpr llvm::StringLiteral kFromMath =
    "convert-math-to-llvm{approximate-log1p=false},convert-math-to-libm,";
constexpr llvm::StringLiteral kToLLVM =
    "arith-expand,convert-to-llvm,reconcile-unrealized-casts";

/// Upstream cannot tell which dimensions a view drops if those have strides.
static void dropIdleStrides(RewriterBase &rewriter, Operation *op) {
  auto slice = cast<OffsetSizeAndStrideOpInterface>(op);
  SmallVector<OpFoldResult> strides = slice.getMixedStrides();
  for (auto [size, stride] : llvm::zip_equal(slice.getStaticSizes(), strides))
    if (size == 1)
      stride = rewriter.getIndexAttr(1);
  auto [known, values] = decomposeMixedValues(strides);
  TypeSwitch<Operation *>(op)
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp,
            tensor::ParallelInsertSliceOp>([&](auto typed) {
        typed.setStaticStrides(known);
        typed.getStridesMutable().assign(values);
      });
}

/// Upstream refuses a slice without elements that starts at the end.
static void dropEmptyParts(RewriterBase &rewriter, Operation *op) {
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    auto parts = llvm::filter_to_vector(concat.getInputs(), [&](Value part) {
      return cast<ShapedType>(part.getType()).getDimSize(concat.getDim()) != 0;
    });
    if (!parts.empty())
      op->setOperands(parts);
  } else if (auto pad = cast<tensor::PadOp>(op);
             hasNoElements(pad.getSource())) {
    ResultSpec shape = getUntiedResult(rewriter, op->getLoc(), pad.getType(),
                                       buildSizes(rewriter, op->getLoc(), pad));
    auto padding = tensor::GenerateOp::create(rewriter, op->getLoc(),
                                              shape.type, shape.dynamicSizes);
    padding.getBody().takeBody(pad.getRegion());
    rewriter.replaceOp(op, padding);
  }
}

/// LLVM takes only exponents of 32 bits, unless they are constant.
static void widenPower(RewriterBase &rewriter, math::FPowIOp op) {
  if (getElementTypeOrSelf(op.getRhs()).isInteger(32) ||
      matchPattern(op.getRhs(), m_Constant()))
    return;
  auto convert = [&](Value value, Type element) {
    auto shaped = dyn_cast<ShapedType>(value.getType());
    Type from = getElementTypeOrSelf(value),
         to = shaped ? shaped.clone(element) : element;
    StringRef cast = from.isIndex()     ? "arith.index_cast"
                     : from.isInteger() ? "arith.sitofp"
                     : element.isF64()  ? "arith.extf"
                                        : "arith.truncf";
    return from == element
               ? value
               : rewriter
                     .create(op.getLoc(), rewriter.getStringAttr(cast), value,
                             to)
                     ->getResult(0);
  };
  Value exponent = op.getRhs();
  if (getElementTypeOrSelf(exponent).isIndex())
    exponent = convert(exponent, rewriter.getI64Type());
  exponent = convert(exponent, rewriter.getF64Type());
  Value power = math::PowFOp::create(
      rewriter, op.getLoc(), convert(op.getLhs(), rewriter.getF64Type()),
      exponent);
  rewriter.replaceOp(op, convert(power, getElementTypeOrSelf(op.getType())));
}

/// Takes apart the ops that upstream cannot bufferize or turn into loops.
static void decompose(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto kernel = dyn_cast<pcf_gpu::KernelOp>(op)) {
      pcf_gpu::inlineKernel(rewriter, kernel);
    } else if (isa<OffsetSizeAndStrideOpInterface>(op)) {
      dropIdleStrides(rewriter, op);
    } else if (isa<tensor::ConcatOp, tensor::PadOp>(op)) {
      dropEmptyParts(rewriter, op);
    } else if (auto pack = dyn_cast<linalg::PackOp>(op)) {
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
    } else if (auto clamp = dyn_cast<math::ClampFOp>(op)) {
      // Upstream's expansion swaps the bounds.
      Value atMost = arith::MinimumFOp::create(
          rewriter, op->getLoc(), clamp.getValue(), clamp.getMax());
      rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, atMost,
                                                     clamp.getMin());
    } else if (auto power = dyn_cast<math::FPowIOp>(op)) {
      widenPower(rewriter, power);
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

/// Upstream crashes on some views that drop one of several unit dimensions.
static void dropDimensionsByCasts(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](memref::SubViewOp op) {
    llvm::SmallBitVector dropped =
        getDroppedDims(op.getMixedSizes(), op.getType().getShape());
    if (dropped.none())
      return;
    rewriter.setInsertionPoint(op);
    auto whole = memref::ExtractStridedMetadataOp::create(
        rewriter, op.getLoc(),
        memref::SubViewOp::create(rewriter, op.getLoc(), op.getSource(),
                                  op.getMixedOffsets(), op.getMixedSizes(),
                                  op.getMixedStrides()));
    auto [known, offset] = op.getType().getStridesAndOffset();
    auto choose = [&](int64_t number, Value value) {
      return ShapedType::isStatic(number) ? rewriter.getIndexAttr(number)
                                          : OpFoldResult(value);
    };
    SmallVector<OpFoldResult> sizes, strides;
    for (unsigned dim : dropped.flip().set_bits()) {
      sizes.push_back(op.getMixedSizes()[dim]);
      strides.push_back(choose(known[strides.size()], whole.getStrides()[dim]));
    }
    rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
        op, op.getType(), whole.getBaseBuffer(),
        choose(offset, whole.getOffset()), sizes, strides);
  });
}

static LogicalResult runPasses(ModuleOp module, const Twine &pipeline) {
  PassManager passes(module.getContext());
  return failure(failed(parsePassPipeline(pipeline.str(), passes)) ||
                 failed(passes.run(module)));
}

LogicalResult emulator::lowerReference(ModuleOp module, func::FuncOp function,
                                       Arithmetic arithmetic) {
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
  // A transform script is no part of the program.
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (isa<ModuleOp>(op) || op.getName().getDialectNamespace() == "transform")
      op.erase();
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
  if (failed(spellOutConstants(module)))
    return failure();
  unpackResources(module);
  decompose(module);
  defineScaling(module);
  setArithmetic(module, arithmetic);
  bool hasPcf = module
                    .walk([](Operation *op) {
                      return op->getName().getDialectNamespace() == "pcf"
                                 ? WalkResult::interrupt()
                                 : WalkResult::advance();
                    })
                    .wasInterrupted();
  if (failed(runPasses(module, kToBuffers + (hasPcf ? kFromPcf.data() : ""))))
    return failure();
  dropDimensionsByCasts(module);
  if (failed(runPasses(module, kToLoops)))
    return failure();
  defineSmallFloats(module);
  return runPasses(
      module, kFromMath + (hasPcf ? "convert-vector-to-llvm," : "") + kToLLVM);
}
