#include "Target/LLVM/KernelConverter.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/IndexFacts.h"
#include "Dialect/PCF/Transforms/Tidy.h"
#include "Target/LLVM/Globals.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pcf;

void KernelConverter::convertDot(vector::ContractionOp op) {
  VectorType type = op.getLhsType();
  Value sum = op.getAcc();
  if (type != op.getRhsType() || type.getRank() != 1 ||
      !sum.getType().isIntOrFloat() || !type.getElementType().isIntOrFloat() ||
      isSmallFloat(type) || op.getKind() != vector::CombiningKind::ADD)
    return;
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  bool hasInstruction = hasDotProduct(type.getElementType(), sum.getType());
  int64_t width = 32 / type.getElementTypeBitWidth(), next = 0;
  for (; hasInstruction && next + width <= type.getNumElements();
       next += width) {
    auto getDword = [&](Value vector) -> Value {
      Value part = vector::ExtractStridedSliceOp::create(rewriter, loc, vector,
                                                         next, width, 1);
      return sum.getType().isInteger()
                 ? LLVM::BitcastOp::create(rewriter, loc, sum.getType(), part)
                 : part;
    };
    Value lhs = getDword(op.getLhs());
    sum = buildDotProduct(loc, lhs, getDword(op.getRhs()), sum);
  }
  for (; next < type.getNumElements(); ++next) {
    auto getFactor = [&](Value vector) {
      return convertScalarToDtype(
          rewriter, loc, vector::ExtractOp::create(rewriter, loc, vector, next),
          sum.getType(), /*isUnsignedCast=*/false);
    };
    Value lhs = getFactor(op.getLhs()), rhs = getFactor(op.getRhs());
    if (sum.getType().isInteger())
      sum = arith::AddIOp::create(
          rewriter, loc, sum, arith::MulIOp::create(rewriter, loc, lhs, rhs));
    else
      sum = math::FmaOp::create(rewriter, loc, lhs, rhs, sum);
  }
  rewriter.replaceOp(op, sum);
}

void KernelConverter::convertEstimate(pcf_gpu::EstimateOp op) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  auto call = [&](Value scalar) {
    return LLVM::CallIntrinsicOp::create(
               rewriter, loc, scalar.getType(),
               rewriter.getStringAttr(getIntrinsic(op.getFunction())), scalar,
               LLVM::FastmathFlagsAttr::get(context, LLVM::FastmathFlags::afn))
        .getResult(0);
  };
  rewriter.replaceOp(op, mapElements(op.getOperand(), call));
}

Value KernelConverter::mapElements(Value value,
                                   function_ref<Value(Value)> build) {
  if (!isa<VectorType>(value.getType()))
    return build(value);
  auto elements = vector::ToElementsOp::create(rewriter, value.getLoc(), value);
  return vector::FromElementsOp::create(
      rewriter, value.getLoc(), value.getType(),
      llvm::map_to_vector(elements.getResults(), build));
}

/// A GPU has 32-bit registers, so indices are counted, compared and divided in
/// 32 bits where they can be. LLVM then narrows the sums that feed those ops.
void KernelConverter::narrowIndices(gpu::GPUFuncOp kernel) {
  IndexFacts facts(kernel, lanes);
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    bool divides = isa<arith::DivUIOp, arith::RemUIOp>(op);
    if ((divides || isa<arith::CmpIOp>(op)) &&
        llvm::all_of(op->getOperands(), [&](Value operand) {
          return operand.getType().isIndex() &&
                 facts.get(operand).min >= (divides ? 0 : INT32_MIN) &&
                 facts.get(operand).max <= INT32_MAX;
        }))
      ops.push_back(op);
  });
  SmallVector<scf::ForOp> loops;
  kernel.walk([&](scf::ForOp loop) {
    if (llvm::all_of(loop->getOperands().take_front(3), [&](Value bound) {
          return bound.getType().isIndex() && facts.get(bound).min >= 0 &&
                 facts.get(bound).max < 1 << 30;
        }))
      loops.push_back(loop);
  });
  for (Operation *op : ops) {
    rewriter.setInsertionPoint(op);
    for (OpOperand &operand : op->getOpOperands())
      operand.set(rewriter.createOrFold<arith::IndexCastOp>(
          op->getLoc(), rewriter.getI32Type(), operand.get()));
    if (isa<arith::CmpIOp>(op))
      continue;
    Value result = op->getResult(0);
    result.setType(rewriter.getI32Type());
    rewriter.setInsertionPointAfter(op);
    auto index = arith::IndexCastUIOp::create(rewriter, op->getLoc(),
                                              rewriter.getIndexType(), result);
    rewriter.replaceAllUsesExcept(result, index, index);
  }
  for (scf::ForOp loop : loops) {
    rewriter.setInsertionPoint(loop);
    for (OpOperand &bound : loop->getOpOperands().take_front(3))
      bound.set(rewriter.createOrFold<arith::IndexCastOp>(
          loop.getLoc(), rewriter.getI32Type(), bound.get()));
    Value counter = loop.getInductionVar();
    counter.setType(rewriter.getI32Type());
    rewriter.setInsertionPointToStart(loop.getBody());
    auto index = arith::IndexCastUIOp::create(rewriter, loop.getLoc(),
                                              rewriter.getIndexType(), counter);
    rewriter.replaceAllUsesExcept(counter, index, index);
  }
}

/// Gives each id one definition, at the start, and each known size its value.
/// The vendor gets the other ops.
void KernelConverter::convertIdsAndVendorOps(gpu::GPUFuncOp kernel) {
  Location loc = kernel.getLoc();
  int32_t threads = kernel.getKnownBlockSizeAttr()[0];
  rewriter.setInsertionPointToStart(&kernel.getBody().front());
  auto toIndex = [&](Value value) -> Value {
    return arith::IndexCastUIOp::create(rewriter, loc, rewriter.getIndexType(),
                                        value);
  };
  Value thread =
      buildThreadId(loc, LLVM::ConstantRangeAttr::get(context, 32, 0, threads));
  Value width = arith::ConstantIntOp::create(rewriter, loc, lanes, 32);
  Value lane = toIndex(arith::RemUIOp::create(rewriter, loc, thread, width));
  Value wave = toIndex(
      arith::DivUIOp::create(rewriter, loc, takeFromAnyLane(thread), width));
  thread = toIndex(thread);

  kernel.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    auto constant = [&](int64_t value) -> Value {
      return arith::ConstantIndexOp::create(rewriter, loc, value);
    };
    auto isX = [](auto id) { return id.getDimension() == gpu::Dimension::x; };
    Value value =
        TypeSwitch<Operation *, Value>(op)
            .Case([&](gpu::LaneIdOp) { return lane; })
            .Case([&](gpu::SubgroupIdOp) { return wave; })
            .Case([&](gpu::SubgroupSizeOp) { return constant(lanes); })
            .Case([&](gpu::NumSubgroupsOp) {
              return constant(llvm::divideCeilSigned(threads, lanes));
            })
            .Case([&](gpu::ThreadIdOp id) {
              return isX(id) ? thread : constant(0);
            })
            .Case([&](gpu::BlockDimOp size) {
              return constant(isX(size) ? threads : 1);
            })
            .Case([&](gpu::BlockIdOp id) {
              return id.getDimension() == gpu::Dimension::z ? constant(0)
                                                            : Value();
            })
            .Case([&](gpu::GridDimOp size) {
              DenseI32ArrayAttr grid = kernel.getKnownGridSizeAttr();
              return grid ? constant(
                                grid[static_cast<size_t>(size.getDimension())])
                          : Value();
            })
            .Default(Value());
    if (value)
      rewriter.replaceOp(op, value);
    else if (convertOp(op))
      rewriter.eraseOp(op);
  });
}

/// Each buffer becomes one pointer, so no descriptor is ever built.
void KernelConverter::convertSignature(gpu::GPUFuncOp kernel) {
  Block &entry = kernel.getBody().front();
  entry.eraseArguments(kernel.getNumArguments(),
                       kernel.getNumWorkgroupAttributions());
  rewriter.setInsertionPointToStart(&entry);
  SmallVector<unsigned> maps;
  for (Value argument : entry.getArguments()) {
    Type type = argument.getType();
    // A vector is a tile map, which stays where the launch has put it.
    if (isa<VectorType>(type))
      maps.push_back(cast<BlockArgument>(argument).getArgNumber());
    argument.setType(
        isa<ShapedType>(type)
            ? LLVM::LLVMPointerType::get(
                  context, isa<MemRefType>(type) ? kGlobalSpace : 0)
            : types.convertType(type));
    auto cast = UnrealizedConversionCastOp::create(rewriter, kernel.getLoc(),
                                                   type, argument);
    rewriter.replaceAllUsesExcept(argument, cast.getResult(0), cast);
  }
  rewriter.setInsertionPoint(kernel);
  auto function = LLVM::LLVMFuncOp::create(
      rewriter, kernel.getLoc(), kernel.getName(),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context),
                                  llvm::to_vector(entry.getArgumentTypes())));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    rewriter.getUnitAttr());
  for (unsigned map : maps)
    markGridConstant(function, map);
  function.getBody().takeBody(kernel.getBody());
  annotate(function, kernel.getKnownBlockSizeAttr()[0]);
  rewriter.eraseOp(kernel);
  function.walk([&](gpu::ReturnOp op) {
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<LLVM::ReturnOp>(op, ValueRange());
  });
}

LogicalResult KernelConverter::checkConverted(Operation *op) const {
  if (isa<LLVM::LLVMDialect>(op->getDialect()) || op->getDialect() == vendor ||
      isa<gpu::GPUModuleOp>(op))
    return success();
  // A cast that is left over only stands next to the op that is to blame.
  if (isa<UnrealizedConversionCastOp>(op) && !op->use_empty() &&
      !isa<LLVM::LLVMDialect>(op->user_begin()->getDialect()))
    return success();
  return emitError(op->getLoc())
         << "cannot lower '" << op->getName()
         << "' for a GPU; write it with other arith, math or vector ops";
}

LogicalResult KernelConverter::convertKernel(gpu::GPUFuncOp kernel) {
  if (!kernel.getKnownBlockSize())
    return kernel.emitOpError("needs a known block size");
  if (failed(convertMemory(kernel)))
    return failure();
  kernel.walk([&](vector::ContractionOp op) { convertDot(op); });
  kernel.walk([&](pcf_gpu::EstimateOp op) { convertEstimate(op); });
  convertSmallFloats(kernel);
  narrowIndices(kernel);
  convertIdsAndVendorOps(kernel);
  tidy(rewriter, kernel);
  // These would need the runtime's hidden arguments.
  WalkResult result = kernel.walk([&](Operation *op) {
    bool usesShared = llvm::any_of(op->getOperands(), [&](Value value) {
      return llvm::is_contained(kernel.getWorkgroupAttributions(), value);
    });
    return WalkResult(
        usesShared ||
                isa<gpu::PrintfOp, gpu::GridDimOp, gpu::DynamicSharedMemoryOp>(
                    op)
            ? checkConverted(op)
            : success());
  });
  if (result.wasInterrupted())
    return failure();
  convertSignature(kernel);
  return success();
}

LogicalResult KernelConverter::run(Attribute target) {
  vendor = &target.getDialect();
  if (failed(convertConstants(module, symbols)))
    return failure();
  for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>()))
    if (failed(convertKernel(kernel)))
      return failure();
  (void)applyPatternsGreedily(
      module, getExpansions(context, lanes),
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));

  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  // The device libraries come first, and LLVM's intrinsics take what they lack.
  addPatterns(patterns);
  populateMathToLLVMConversionPatterns(
      types, patterns, /*approximateLog1p=*/true, /*benefit=*/0);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget legal(*context);
  legal.addLegalDialect(vendor->getNamespace());
  // A back end cannot expand every remainder, but the device libraries can.
  legal.addIllegalOp<LLVM::FRemOp>();
  if (failed(applyPartialConversion(module, legal, std::move(patterns))))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);

  module.setTargetsAttr(rewriter.getArrayAttr(target));
  return failure(
      module
          ->walk([&](Operation *op) { return WalkResult(checkConverted(op)); })
          .wasInterrupted());
}
