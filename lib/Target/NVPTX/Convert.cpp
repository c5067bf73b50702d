#include "Analysis/IndexFacts.h"
#include "Target/LLVM/KernelConverter.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::nvptx;

void nvptx::registerDialects(DialectRegistry &registry) {
  registry.insert<PCFNVPTXDialect, NVVM::NVVMDialect>();
  registerNVVMDialectTranslation(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}

namespace {
class NvptxConverter final : public KernelConverter {
public:
  explicit NvptxConverter(gpu::GPUModuleOp module)
      : KernelConverter(module, kLanes) {}

private:
  LogicalResult convertMemory(gpu::GPUFuncOp kernel) override {
    hasRoles = !kernel.getOps<pcf_gpu::ProducesOp>().empty();
    return nvptx::convertMemory(rewriter, kernel, symbols);
  }

  /// ptxas then keeps the descriptors of `wgmma` in uniform registers.
  Value takeFromAnyLane(Value value) override {
    if (!hasRoles)
      return value;
    auto integer = [&](int64_t number) {
      return arith::ConstantIntOp::create(rewriter, value.getLoc(), number, 32);
    };
    return NVVM::ShflOp::create(
        rewriter, value.getLoc(), value.getType(), integer(-1), value,
        integer(0), integer(kLanes - 1), NVVM::ShflKind::idx, nullptr);
  }

  void markGridConstant(LLVM::LLVMFuncOp function, unsigned argument) override {
    constexpr int64_t kBytes = 128, kAlignment = 64;
    using LLVM::LLVMDialect;
    function.setArgAttr(
        argument, LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(rewriter.getI8Type(), kBytes)));
    function.setArgAttr(argument, LLVMDialect::getAlignAttrName(),
                        rewriter.getI64IntegerAttr(kAlignment));
    function.setArgAttr(argument, NVVM::NVVMDialect::getGridConstantAttrName(),
                        rewriter.getUnitAttr());
  }

  /// Upstream's conversion takes only words.
  bool splitShuffle(gpu::ShuffleOp op) {
    Type type = op.getValue().getType(), word = rewriter.getI32Type();
    if (type == word || type.isF32())
      return false;
    Location loc = op.getLoc();
    auto cast = [&](Type to, Value value) {
      return UnrealizedConversionCastOp::create(rewriter, loc, to, value)
          .getResult(0);
    };
    Type bits = types.convertType(type);
    SmallVector<Value> words =
        LLVM::decomposeValue(rewriter, loc, cast(bits, op.getValue()), word);
    gpu::ShuffleOp part;
    for (Value &value : words) {
      part = gpu::ShuffleOp::create(rewriter, loc, value, op.getOffset(),
                                    op.getWidth(), op.getMode());
      value = part.getShuffleResult();
    }
    rewriter.replaceAllOpUsesWith(
        op, {cast(type, LLVM::composeValue(rewriter, loc, words, bits)),
             part.getValid()});
    return true;
  }

  /// Rounding one number takes the slow unit. Rounding it as the upper one of a
  /// pair does not, and leaves an f32.
  bool roundInPlace(arith::ExtFOp op) {
    auto narrow = op.getIn().getDefiningOp<arith::TruncFOp>();
    if (!narrow || !getElementTypeOrSelf(narrow).isBF16() ||
        narrow.getIn().getType() != op.getType() ||
        !getElementTypeOrSelf(op).isF32())
      return false;
    Location loc = op.getLoc();
    Value zero =
        arith::ConstantOp::create(rewriter, loc, rewriter.getF32FloatAttr(0));
    rewriter.replaceAllOpUsesWith(
        op, mapElements(narrow.getIn(), [&](Value number) {
          auto pair = LLVM::CallIntrinsicOp::create(
              rewriter, loc, VectorType::get(2, rewriter.getBF16Type()),
              rewriter.getStringAttr("llvm.nvvm.ff2bf16x2.rn"), {number, zero});
          return LLVM::BitcastOp::create(rewriter, loc, zero.getType(),
                                         pair.getResult(0));
        }));
    return true;
  }

  bool convertOp(Operation *op) override {
    if (auto extend = dyn_cast<arith::ExtFOp>(op))
      return roundInPlace(extend);
    if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op))
      return splitShuffle(shuffle);
    Location loc = op->getLoc();
    auto barrier = dyn_cast<BarrierOp>(op);
    if (isa<pcf_gpu::RendezvousOp>(op))
      gpu::BarrierOp::create(rewriter, loc);
    else if (barrier && isa<LaneScopeAttr>(barrier.getScope()))
      NVVM::SyncWarpOp::create(
          rewriter, loc, arith::ConstantIntOp::create(rewriter, loc, -1, 32));
    else
      // A barrier completes all but the copies, whose waits are in place by
      // now. The driver schedules as it sees fit.
      return isa<pcf_gpu::CommitOp, pcf_gpu::WaitOp, pcf_gpu::PriorityOp,
                 pcf_gpu::ScheduleBoundaryOp>(op);
    return true;
  }

  Value widenPair(Location loc, Value word, int64_t pair, Type small) override {
    Value codes = arith::TruncIOp::create(
        rewriter, loc, rewriter.getI16Type(),
        rewriter.createOrFold<arith::ShRUIOp>(
            loc, word,
            arith::ConstantIntOp::create(rewriter, loc, 16 * pair, 32)));
    return arith::ExtFOp::create(
        rewriter, loc, VectorType::get(2, rewriter.getF32Type()),
        callIntrinsic(loc, VectorType::get(2, rewriter.getF16Type()),
                      isa<Float8E5M2Type>(small)
                          ? "llvm.nvvm.e5m2x2.to.f16x2.rn"
                          : "llvm.nvvm.e4m3x2.to.f16x2.rn",
                      codes));
  }

  bool hasDotProduct(Type factor, Type sum) const override {
    return factor.isInteger(8) && sum.isInteger(32);
  }
  Value buildDotProduct(Location loc, Value lhs, Value rhs,
                        Value sum) override {
    return LLVM::CallIntrinsicOp::create(
               rewriter, loc, sum.getType(),
               rewriter.getStringAttr("llvm.nvvm.idp4a.s.s"), {lhs, rhs, sum})
        .getResult(0);
  }

  StringRef getIntrinsic(pcf_gpu::Estimate function) const override {
    switch (function) {
    case pcf_gpu::Estimate::Exp2:
      return "llvm.nvvm.ex2.approx.ftz";
    case pcf_gpu::Estimate::Log2:
      return "llvm.nvvm.lg2.approx.ftz.f";
    case pcf_gpu::Estimate::Reciprocal:
      return "llvm.nvvm.rcp.approx.ftz.f";
    case pcf_gpu::Estimate::Rsqrt:
      return "llvm.nvvm.rsqrt.approx.ftz.f";
    case pcf_gpu::Estimate::Sqrt:
      return "llvm.nvvm.sqrt.approx.ftz.f";
    case pcf_gpu::Estimate::Tanh:
      return "llvm.tanh";
    }
    llvm_unreachable("all functions are handled");
  }

  Value buildThreadId(Location loc, LLVM::ConstantRangeAttr range) override {
    return NVVM::ThreadIdXOp::create(rewriter, loc, rewriter.getI32Type(),
                                     range);
  }

  void annotate(LLVM::LLVMFuncOp function, int32_t threads) override {
    using NVVM::NVVMDialect;
    function->setAttr(NVVMDialect::getKernelFuncAttrName(),
                      rewriter.getUnitAttr());
    function->setAttr(NVVMDialect::getReqntidAttrName(),
                      rewriter.getDenseI32ArrayAttr({threads, 1, 1}));
    // Or else the driver saves registers by keeping fewer loads in flight.
    function->setAttr(NVVMDialect::getMinctasmAttrName(),
                      rewriter.getI32IntegerAttr(1));
  }

  void addPatterns(RewritePatternSet &patterns) override {
    populateGpuToNVVMConversionPatterns(types, patterns);
  }

  /// Of the kernel that is being converted.
  bool hasRoles = false;
};
} // namespace

/// Lanes do not run in lockstep, so those that meet wait for the whole wave.
static LogicalResult checkConvergence(gpu::GPUFuncOp kernel) {
  IndexFacts facts(kernel, kLanes);
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (!isa<gpu::ShuffleOp, gpu::SubgroupReduceOp, gpu::BarrierOp, BarrierOp>(
            op))
      return WalkResult::advance();
    for (auto branch = op->getParentOfType<scf::IfOp>(); branch;
         branch = branch->getParentOfType<scf::IfOp>())
      if (const Facts &condition = facts.get(branch.getCondition());
          !condition.table.empty() && !condition.isUniform)
        return op->emitError("on this target all lanes of a wave must get here "
                             "together; move it out of the branch");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult nvptx::convertModule(gpu::GPUModuleOp module, StringRef target) {
  for (auto kernel : module.getOps<gpu::GPUFuncOp>())
    if (failed(checkConvergence(kernel)))
      return failure();
  // Only code for this very chip may have its own instructions.
  bool isOwn = module
                   ->walk([](Operation *op) {
                     return isa<pcf_gpu::ProducesOp, pcf_gpu::MmaSharedOp>(op)
                                ? WalkResult::interrupt()
                                : WalkResult::advance();
                   })
                   .wasInterrupted();
  return NvptxConverter(module).run(NVVM::NVVMTargetAttr::get(
      module.getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda",
      target.str() + (isOwn ? "a" : ""), "+ptx80"));
}
