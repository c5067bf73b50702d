#include "Conversion/Passes.h"

#include "Conversion/Conversion.h"
#include "Numerics/Numerics.h"
#include "Target/LLVM/BackEnd.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::pcf {
#define GEN_PASS_DEF_ALLOCATEPASS
#define GEN_PASS_DEF_ASSIGNWORKERSPASS
#define GEN_PASS_DEF_CONVERTTOTARGETPASS
#define GEN_PASS_DEF_LINKPASS
#define GEN_PASS_DEF_LOWERACCESSESPASS
#define GEN_PASS_DEF_OUTLINEPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::pcf

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A pass that runs on each kernel, unless it says how to run on all at once.
template <typename Base>
struct TargetPass : Base {
  using Base::Base;

  virtual LogicalResult runOnKernel(RewriterBase &, gpu::GPUFuncOp,
                                    const Target &) {
    return success();
  }
  virtual LogicalResult run(RewriterBase &rewriter, const Target &target) {
    gpu::GPUModuleOp kernels = getKernelModule(this->getOperation());
    if (!kernels)
      return emitError(this->getOperation().getLoc(),
                       "the module has no kernels; run --pcf-outline first");
    return success(llvm::all_of(
        kernels.getOps<gpu::GPUFuncOp>(), [&](gpu::GPUFuncOp kernel) {
          return succeeded(runOnKernel(rewriter, kernel, target));
        }));
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<ub::UBDialect>();
    registerTargetDialects(registry);
  }

  void runOnOperation() final {
    const Target *found = findTarget(this->target, this->chip, [&] {
      return emitError(this->getOperation().getLoc());
    });
    IRRewriter rewriter(&this->getContext());
    if (!found || failed(run(rewriter, *found)))
      this->signalPassFailure();
  }
};

struct OutlinePass final : TargetPass<pcf::impl::OutlinePassBase<OutlinePass>> {
  using TargetPass::TargetPass;
  LogicalResult run(RewriterBase &rewriter, const Target &target) override {
    return outlineKernels(rewriter, getOperation(), target);
  }
};

struct AssignWorkersPass final
    : TargetPass<pcf::impl::AssignWorkersPassBase<AssignWorkersPass>> {
  using TargetPass::TargetPass;
  LogicalResult runOnKernel(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            const Target &) override {
    return assignWorkers(rewriter, kernel);
  }
};

struct LowerAccessesPass final
    : TargetPass<pcf::impl::LowerAccessesPassBase<LowerAccessesPass>> {
  using TargetPass::TargetPass;
  LogicalResult runOnKernel(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            const Target &target) override {
    // PCF text may have been made for another target.
    auto available = target.getInstructions(&getContext());
    bool hasRoles = target.getResources().offers(pcf_gpu::Schedule::Roles);
    WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
      Attribute needed = op->getName().getIdentifier();
      if (isa<pcf_gpu::MmaOp, pcf_gpu::MmaSharedOp>(op))
        needed = op->getAttr("instruction");
      else if (hasRoles || !isa<pcf_gpu::ProducesOp, pcf_gpu::AcquireOp>(op))
        return WalkResult::advance();
      if (llvm::is_contained(available, needed))
        return WalkResult::advance();
      return op->emitError()
             << target.getChip().target << " does not have " << needed
             << "; compile for the target that this IR was made for";
    });
    return failure(result.wasInterrupted() ||
                   failed(lowerAccesses(rewriter, kernel, target)));
  }
};

struct AllocatePass final
    : TargetPass<pcf::impl::AllocatePassBase<AllocatePass>> {
  using TargetPass::TargetPass;
  LogicalResult runOnKernel(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            const Target &target) override {
    return allocateMemory(rewriter, kernel, target);
  }
};

struct ConvertToTargetPass final
    : TargetPass<pcf::impl::ConvertToTargetPassBase<ConvertToTargetPass>> {
  using TargetPass::TargetPass;
  LogicalResult runOnKernel(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            const Target &target) override {
    SharedReads reads = target.getResources().reads;
    WalkResult result = kernel.walk([&](pcf_gpu::LoadOp op) -> WalkResult {
      if (op.getSpread() ? reads.hasLdmatrix
                         : !op.getTransposed() ||
                               (reads.canTranspose && !reads.hasLdmatrix))
        return WalkResult::advance();
      return op.emitError() << target.getChip().target
                            << " has no such load; compile for the target that "
                               "this IR was made for";
    });
    if (result.wasInterrupted() || failed(checkFloats(kernel)) ||
        failed(splitRoles(rewriter, kernel)))
      return failure();
    legalizeFloats(rewriter, kernel, target);
    return success();
  }
  LogicalResult run(RewriterBase &rewriter, const Target &target) override {
    if (failed(TargetPass::run(rewriter, target)))
      return failure();
    gpu::GPUModuleOp kernels = getKernelModule(getOperation());
    requestSharedMemory(rewriter, kernels, target);
    return target.convert(kernels);
  }
};

struct LinkPass final : TargetPass<pcf::impl::LinkPassBase<LinkPass>> {
  using TargetPass::TargetPass;
  LogicalResult run(RewriterBase &rewriter, const Target &target) override {
    gpu::GPUModuleOp kernels = getKernelModule(getOperation());
    if (!kernels || !kernels.getTargets())
      return emitError(getOperation().getLoc(),
                       "the module has no converted kernels; run "
                       "--pcf-convert-to-target first");
    FailureOr<Code> code = target.serialize(kernels, CodeFormat::Binary, {});
    if (failed(code))
      return failure();
    warnOfSpills(kernels, *code);
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      clearWorkspaces(rewriter, function);
      for (auto launch : llvm::to_vector(function.getOps<gpu::LaunchFuncOp>()))
        if (launch.getKernelModuleName() == kernels.getName())
          prepareLaunch(rewriter, launch, target);
    }
    auto object = gpu::ObjectAttr::get(kernels.getTargetsAttr()[0],
                                       target.getResources().allocatesRegisters
                                           ? gpu::CompilationTarget::Binary
                                           : gpu::CompilationTarget::Assembly,
                                       rewriter.getStringAttr(code->bytes));
    rewriter.setInsertionPoint(kernels);
    rewriter.replaceOpWithNewOp<gpu::BinaryOp>(
        kernels, kernels.getName(), nullptr, rewriter.getArrayAttr(object));
    return success();
  }
};
} // namespace
