#include "Analysis/Functions.h"
#include "Analysis/IndexFacts.h"
#include "Dialect/PCF/Transforms/Tidy.h"
#include "Target/AMDGPU/AMDGPU.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/ROCDL/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

void amd::registerDialects(DialectRegistry &registry) {
  registry.insert<PCFAMDGPUDialect, LLVM::LLVMDialect, ROCDL::ROCDLDialect>();
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
  ROCDL::registerROCDLTargetInterfaceExternalModels(registry);
}

/// The operand of `s_waitcnt` that waits for all of shared memory, and for all
/// but `loads` accesses to global memory.
static uint32_t encodeWait(std::optional<uint32_t> loads) {
  constexpr uint32_t kAnyLoads = 63, kAnyExports = 0x70;
  uint32_t count = std::min(loads.value_or(kAnyLoads), kAnyLoads);
  return (count & 0xF) | (count >> 4 << 14) | kAnyExports;
}

static bool convertSynchronization(OpBuilder &builder, Operation *op) {
  Location loc = op->getLoc();
  auto boundary = [&] { ROCDL::SchedBarrier::create(builder, loc, 0); };
  if (auto wait = dyn_cast<pcf_gpu::WaitOp>(op)) {
    boundary();
    ROCDL::SWaitcntOp::create(builder, loc, encodeWait(wait.getCopies()));
  } else if (isa<pcf_gpu::RendezvousOp>(op)) {
    boundary();
    ROCDL::SBarrierOp::create(builder, loc);
    boundary();
  } else if (auto priority = dyn_cast<pcf_gpu::PriorityOp>(op)) {
    ROCDL::SetPrioOp::create(builder, loc, priority.getLevel());
  } else if (isa<pcf_gpu::ScheduleBoundaryOp>(op)) {
    boundary();
  } else if (auto barrier = dyn_cast<BarrierOp>(op);
             barrier && isa<LaneScopeAttr>(barrier.getScope())) {
    // Lanes run in lockstep, so this only keeps the compiler from reordering.
    LLVM::FenceOp::create(builder, loc, LLVM::AtomicOrdering::release,
                          "wavefront");
    LLVM::CallIntrinsicOp::create(
        builder, loc, builder.getStringAttr("llvm.amdgcn.wave.barrier"),
        ValueRange());
    LLVM::FenceOp::create(builder, loc, LLVM::AtomicOrdering::acquire,
                          "wavefront");
  } else {
    return false;
  }
  return true;
}

/// The scalar unit cannot order 64-bit numbers, so loops count in 32 where they
/// can.
static void narrowLoops(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  IndexFacts facts(kernel, kLanes);
  SmallVector<scf::ForOp> loops;
  kernel.walk([&](scf::ForOp loop) {
    if (llvm::all_of(loop->getOperands().take_front(3), [&](Value bound) {
          return bound.getType().isIndex() && facts.get(bound).min >= 0 &&
                 facts.get(bound).max < 1 << 30;
        }))
      loops.push_back(loop);
  });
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
static void convertIds(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  Location loc = kernel.getLoc();
  int32_t threads = kernel.getKnownBlockSizeAttr()[0];
  rewriter.setInsertionPointToStart(&kernel.getBody().front());
  Type i32 = rewriter.getI32Type();
  auto toIndex = [&](Value value) -> Value {
    return arith::IndexCastUIOp::create(rewriter, loc, rewriter.getIndexType(),
                                        value);
  };
  Value thread = ROCDL::ThreadIdXOp::create(
      rewriter, loc, i32,
      LLVM::ConstantRangeAttr::get(kernel.getContext(), 32, 0, threads));
  Value lanes = arith::ConstantIntOp::create(rewriter, loc, kLanes, 32);
  Value lane = toIndex(arith::RemUIOp::create(rewriter, loc, thread, lanes));
  // Reading the first lane keeps all that derives from the wave's id scalar.
  Value first = ROCDL::ReadfirstlaneOp::create(rewriter, loc, i32, thread);
  Value wave = toIndex(arith::DivUIOp::create(rewriter, loc, first, lanes));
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
            .Case([&](gpu::SubgroupSizeOp) { return constant(kLanes); })
            .Case([&](gpu::NumSubgroupsOp) {
              return constant(llvm::divideCeilSigned(threads, kLanes));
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
    else if (convertSynchronization(rewriter, op))
      rewriter.eraseOp(op);
  });
}

static ArrayAttr getFunctionAttributes(gpu::GPUFuncOp kernel) {
  constexpr int64_t kMaxCarriedRegisters = 176;
  Builder builder(kernel.getContext());
  SmallVector<Attribute> attributes;
  // Saying so up front saves running LLVM's attributor.
  for (StringRef unused :
       {"completion-action", "default-queue", "dispatch-id", "dispatch-ptr",
        "flat-scratch-init", "heap-ptr", "hostcall-ptr", "implicitarg-ptr",
        "lds-kernel-id", "multigrid-sync-arg", "queue-ptr", "workgroup-id-z",
        "workitem-id-y", "workitem-id-z"})
    attributes.push_back(builder.getStringAttr("amdgpu-no-" + unused));
  // Accumulators stay in ordinary registers unless they would crowd out the
  // rest.
  int64_t carried = 0;
  kernel.walk([&](scf::ForOp loop) {
    int64_t bytes = 0;
    for (auto type : llvm::make_filter_range(loop.getResultTypes(),
                                             llvm::IsaPred<VectorType>))
      bytes += cast<VectorType>(type).getNumElements() * getElementBytes(type);
    carried = std::max(carried, bytes / 4);
  });
  attributes.push_back(builder.getStrArrayAttr(
      {"amdgpu-agpr-alloc", carried > kMaxCarriedRegisters ? "256" : "0"}));
  return builder.getArrayAttr(attributes);
}

/// Each buffer becomes one pointer, so no descriptor is ever built.
static void convertSignature(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                             const LLVMTypeConverter &types) {
  MLIRContext *context = kernel.getContext();
  Block &entry = kernel.getBody().front();
  entry.eraseArguments(kernel.getNumArguments(),
                       kernel.getNumWorkgroupAttributions());
  rewriter.setInsertionPointToStart(&entry);
  for (Value argument : entry.getArguments()) {
    Type type = argument.getType();
    argument.setType(isa<MemRefType>(type)
                         ? LLVM::LLVMPointerType::get(context, 1)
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
  int32_t threads = kernel.getKnownBlockSizeAttr()[0];
  auto *rocdl = context->getLoadedDialect<ROCDL::ROCDLDialect>();
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    rewriter.getUnitAttr());
  rocdl->getKernelAttrHelper().setAttr(function, rewriter.getUnitAttr());
  rocdl->getFlatWorkGroupSizeAttrHelper().setAttr(
      function, rewriter.getStringAttr(Twine(threads) + "," + Twine(threads)));
  function.setPassthroughAttr(getFunctionAttributes(kernel));
  function.getBody().takeBody(kernel.getBody());
  rewriter.eraseOp(kernel);
  function.walk([&](gpu::ReturnOp op) {
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<LLVM::ReturnOp>(op, ValueRange());
  });
}

static LogicalResult checkConverted(Operation *op) {
  if (isa<LLVM::LLVMDialect, ROCDL::ROCDLDialect>(op->getDialect()) ||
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

LogicalResult amd::convertModule(gpu::GPUModuleOp module, StringRef target,
                                 Generation generation) {
  MLIRContext *context = module.getContext();
  IRRewriter rewriter(context);
  LowerToLLVMOptions options(context);
  LLVMTypeConverter types(context, options);
  SymbolTable symbols(module);
  for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    if (!kernel.getKnownBlockSize())
      return kernel.emitOpError("needs a known block size");
    if (failed(convertMemory(rewriter, kernel, symbols)))
      return failure();
    convertReductions(rewriter, kernel, generation);
    narrowLoops(rewriter, kernel);
    convertIds(rewriter, kernel);
    tidy(rewriter, kernel);
    // These would need the runtime's hidden arguments.
    WalkResult result = kernel.walk([&](Operation *op) {
      bool usesShared = llvm::any_of(op->getOperands(), [&](Value value) {
        return llvm::is_contained(kernel.getWorkgroupAttributions(), value);
      });
      return WalkResult(usesShared || isa<gpu::PrintfOp, gpu::GridDimOp,
                                          gpu::DynamicSharedMemoryOp>(op)
                            ? checkConverted(op)
                            : success());
    });
    if (result.wasInterrupted())
      return failure();
    convertSignature(rewriter, kernel, types);
  }
  (void)applyPatternsGreedily(
      module, getExpansions(context),
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));

  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  // The device libraries come first, and LLVM's intrinsics take what they lack.
  populateGpuToROCDLConversionPatterns(
      types, patterns, gpu::amd::Runtime::HIP,
      amdgpu::Chipset::parse(target).value_or(amdgpu::Chipset()));
  populateMathToLLVMConversionPatterns(
      types, patterns, /*approximateLog1p=*/true, /*benefit=*/0);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget legal(*context);
  legal.addLegalDialect<ROCDL::ROCDLDialect>();
  // The back end cannot expand every remainder, but the device libraries can.
  legal.addIllegalOp<LLVM::FRemOp>();
  if (failed(applyPartialConversion(module, legal, std::move(patterns))))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);

  module.setTargetsAttr(rewriter.getArrayAttr(
      ROCDL::ROCDLTargetAttr::get(context, /*optLevel=*/3, "amdgcn-amd-amdhsa",
                                  target, "", /*abiVersion=*/"500")));
  return failure(
      module->walk([](Operation *op) { return WalkResult(checkConverted(op)); })
          .wasInterrupted());
}
