#include "Analysis/ElementTypes.h"
#include "Target/AMDGPU/AMDGPU.h"
#include "Target/LLVM/KernelConverter.h"

#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Target/LLVM/ROCDL/Target.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

void amd::registerDialects(DialectRegistry &registry) {
  registry.insert<PCFAMDGPUDialect, ROCDL::ROCDLDialect>();
  registerROCDLDialectTranslation(registry);
  ROCDL::registerROCDLTargetInterfaceExternalModels(registry);
}

/// The operand of `s_waitcnt` that waits for all of shared memory, and for all
/// but `loads` accesses to global memory.
static uint32_t encodeWait(std::optional<uint32_t> loads) {
  constexpr uint32_t kAnyLoads = 63, kAnyExports = 0x70;
  // The counter stops at its largest value, which therefore waits for nothing.
  uint32_t count = loads ? std::min(*loads, kAnyLoads - 1) : kAnyLoads;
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
    // Waits count single copies, so groups need no instruction.
    return isa<pcf_gpu::CommitOp>(op);
  }
  return true;
}

/// LLVM 22 may sink a scaled MFMA into a branch that not all lanes take, if
/// only that uses its result (llvm-project 178627). An empty text is a use
/// before it.
static void keepOutOfBranches(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  using Scaled = ROCDL::mfma_scale_f32_16x16x128_f8f6f4;
  kernel.walk([&](Scaled product) {
    Operation *branch = product;
    while (branch && !isa<scf::IfOp>(branch))
      branch = branch->getNextNode();
    if (!branch || llvm::any_of(product->getUsers(), [&](Operation *user) {
          return isa<Scaled>(user) && user->getBlock() == branch->getBlock() &&
                 user->isBeforeInBlock(branch);
        }))
      return;
    rewriter.setInsertionPoint(branch);
    LLVM::InlineAsmOp::create(
        rewriter, product.getLoc(), TypeRange(), product->getResults(), "", "v",
        /*has_side_effects=*/true, /*is_align_stack=*/false,
        LLVM::TailCallKind::None, nullptr, nullptr);
  });
}

/// What the lane whose id differs in `bits`, below 32, has in `dword`.
static Value exchange(OpBuilder &builder, Location loc, Value dword,
                      int64_t bits) {
  constexpr int64_t kRotateRowBy8 = 0x128, kAll = 0xF;
  // DPP is a modifier of the next instruction. It permutes quads freely, and
  // rotates rows of 16. A swizzle takes a trip through the LDS crossbar.
  int64_t inQuad = 0;
  for (int64_t lane : llvm::seq(4))
    inQuad |= (lane ^ bits) << 2 * lane;
  if (bits < 4 || bits == 8)
    return ROCDL::DPPUpdateOp::create(builder, loc, dword.getType(), dword,
                                      dword, bits == 8 ? kRotateRowBy8 : inQuad,
                                      kAll, kAll, /*boundCtrl=*/true);
  return ROCDL::DsSwizzleOp::create(
      builder, loc, dword.getType(), dword,
      arith::ConstantIntOp::create(builder, loc, bits << 10 | 0x1F, 32));
}

/// Upstream's conversion takes the others, with an address for each lane.
static bool convertShuffle(RewriterBase &rewriter, gpu::ShuffleOp op) {
  int64_t bits = getConstantIntValue(op.getOffset()).value_or(-1);
  Type type = op.getValue().getType();
  if (op.getMode() != gpu::ShuffleMode::XOR || bits < 0 || bits >= 32 ||
      getConstantIntValue(op.getWidth()) != kLanes ||
      !op.getValid().use_empty() || !type.isIntOrFloat() ||
      type.getIntOrFloatBitWidth() != 32)
    return false;
  Location loc = op.getLoc();
  Value dword = rewriter.createOrFold<LLVM::BitcastOp>(
      loc, rewriter.getI32Type(), op.getValue());
  rewriter.replaceAllUsesWith(
      op.getShuffleResult(),
      rewriter.createOrFold<LLVM::BitcastOp>(
          loc, type, exchange(rewriter, loc, dword, bits)));
  return true;
}

static ArrayAttr getFunctionAttributes(LLVM::LLVMFuncOp kernel) {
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

namespace {
class AmdConverter final : public KernelConverter {
public:
  AmdConverter(gpu::GPUModuleOp module, StringRef target, Generation generation)
      : KernelConverter(module, kLanes), target(target),
        generation(generation) {}

private:
  LogicalResult convertMemory(gpu::GPUFuncOp kernel) override {
    LogicalResult result = amd::convertMemory(rewriter, kernel, symbols);
    keepOutOfBranches(rewriter, kernel);
    return result;
  }

  bool convertOp(Operation *op) override {
    auto shuffle = dyn_cast<gpu::ShuffleOp>(op);
    return shuffle ? convertShuffle(rewriter, shuffle)
                   : convertSynchronization(rewriter, op);
  }

  StringRef findDotProduct(Type factor, Type sum) const {
    // That of gfx90a flushes subnormals.
    if (factor.isF16() && sum.isF32() && generation != Generation::Gfx90a)
      return "llvm.amdgcn.fdot2";
    if (factor.isBF16() && sum.isF32() && generation == Generation::Gfx950)
      return "llvm.amdgcn.fdot2.f32.bf16";
    return factor.isInteger(8) && sum.isInteger(32) ? "llvm.amdgcn.sdot4" : "";
  }
  bool hasDotProduct(Type factor, Type sum) const override {
    return !findDotProduct(factor, sum).empty();
  }
  Value buildDotProduct(Location loc, Value lhs, Value rhs,
                        Value sum) override {
    Type factor = sum.getType().isInteger() ? rewriter.getI8Type()
                                            : getElementTypeOrSelf(lhs);
    Value noClamp = arith::ConstantIntOp::create(rewriter, loc, 0, 1);
    return callIntrinsic(loc, sum.getType(),
                         findDotProduct(factor, sum.getType()),
                         {lhs, rhs, sum, noClamp});
  }

  static StringRef getFormat(Type fp8) {
    return isa<Float8E5M2Type, Float8E5M2FNUZType>(fp8) ? "bf8" : "fp8";
  }
  Value widenPair(Location loc, Value word, int64_t pair, Type small) override {
    auto floats = VectorType::get(2, rewriter.getF32Type());
    if (isPacked(small))
      return callIntrinsic(
          loc, floats, "llvm.amdgcn.cvt.scalef32.pk.f32.fp4",
          {word,
           arith::ConstantOp::create(rewriter, loc,
                                     rewriter.getF32FloatAttr(1)),
           arith::ConstantIntOp::create(rewriter, loc, pair, 32)});
    return callIntrinsic(
        loc, floats, "llvm.amdgcn.cvt.pk.f32." + getFormat(small),
        {word, arith::ConstantIntOp::create(rewriter, loc, pair, 1)});
  }
  Value narrowPair(Location loc, ArrayRef<Value> numbers, Value word,
                   int64_t pair, Type small) override {
    return callIntrinsic(
        loc, word.getType(), "llvm.amdgcn.cvt.pk." + getFormat(small) + ".f32",
        {numbers[0], numbers[1], word,
         arith::ConstantIntOp::create(rewriter, loc, pair, 1)});
  }

  StringRef getIntrinsic(pcf_gpu::Estimate function) const override {
    switch (function) {
    case pcf_gpu::Estimate::Exp2:
      return "llvm.amdgcn.exp2";
    case pcf_gpu::Estimate::Log2:
      return "llvm.amdgcn.log";
    case pcf_gpu::Estimate::Reciprocal:
      return "llvm.amdgcn.rcp";
    case pcf_gpu::Estimate::Rsqrt:
      return "llvm.amdgcn.rsq";
    case pcf_gpu::Estimate::Sqrt:
      return "llvm.amdgcn.sqrt";
    case pcf_gpu::Estimate::Tanh:
      break;
    }
    llvm_unreachable("legalizing leaves only those that the chip has");
  }

  Value buildThreadId(Location loc, LLVM::ConstantRangeAttr range) override {
    return ROCDL::ThreadIdXOp::create(rewriter, loc, rewriter.getI32Type(),
                                      range);
  }
  /// This keeps all that derives from the wave's id in scalar registers.
  Value takeFromAnyLane(Value value) override {
    return ROCDL::ReadfirstlaneOp::create(rewriter, value.getLoc(),
                                          value.getType(), value);
  }

  void annotate(LLVM::LLVMFuncOp function, int32_t threads) override {
    auto *rocdl = context->getLoadedDialect<ROCDL::ROCDLDialect>();
    rocdl->getKernelAttrHelper().setAttr(function, rewriter.getUnitAttr());
    rocdl->getFlatWorkGroupSizeAttrHelper().setAttr(
        function,
        rewriter.getStringAttr(Twine(threads) + "," + Twine(threads)));
    function.setPassthroughAttr(getFunctionAttributes(function));
  }

  void addPatterns(RewritePatternSet &patterns) override {
    populateGpuToROCDLConversionPatterns(
        types, patterns, gpu::amd::Runtime::HIP,
        amdgpu::Chipset::parse(target).value_or(amdgpu::Chipset()));
  }

  StringRef target;
  Generation generation;
};
} // namespace

LogicalResult amd::convertModule(gpu::GPUModuleOp module, StringRef target,
                                 Generation generation) {
  return AmdConverter(module, target, generation)
      .run(ROCDL::ROCDLTargetAttr::get(module.getContext(), /*optLevel=*/3,
                                       "amdgcn-amd-amdhsa", target, "",
                                       /*abiVersion=*/"500"));
}
