#include "Target/LLVM/BackEnd.h"
#include "Target/LLVM/Globals.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Target/LLVM/NVVM/Utils.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::pcf;

/// Libdevice asks whether to round quotients and square roots correctly. LLVM
/// would answer no, and nvcc answers yes.
static void askForExactResults(llvm::Module &module) {
  llvm::Function *reflect = module.getFunction("__nvvm_reflect");
  if (!reflect)
    return;
  for (llvm::User *user : llvm::make_early_inc_range(reflect->users())) {
    auto *call = cast<llvm::CallInst>(user);
    StringRef question;
    if (llvm::getConstantStringInfo(call->getArgOperand(0), question) &&
        question.starts_with("__CUDA_PREC_")) {
      call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), 1));
      call->eraseFromParent();
    }
  }
}

namespace {
class Serializer final : public LLVM::ModuleToObject {
public:
  Serializer(gpu::GPUModuleOp module, NVVM::NVVMTargetAttr target,
             CodeFormat format)
      : ModuleToObject(*module, target.getTriple(), target.getChip(),
                       target.getFeatures()),
        format(format) {
    StringRef toolkit = NVVM::getCUDAToolkitPath();
    libdevice = ((toolkit.empty() ? "/usr/local/cuda" : toolkit) +
                 "/nvvm/libdevice/libdevice.10.bc")
                    .str();
  }

protected:
  /// Only a kernel that calls a math function needs CUDA.
  std::optional<SmallVector<std::unique_ptr<llvm::Module>>>
  loadBitcodeFiles(llvm::Module &llvmModule) override {
    SmallVector<std::unique_ptr<llvm::Module>> libraries;
    auto called = llvm::find_if(llvmModule, [](llvm::Function &function) {
      return function.isDeclaration() && !function.isIntrinsic();
    });
    if (called == llvmModule.end())
      return libraries;
    if (!llvm::sys::fs::exists(libdevice)) {
      emitError(module.getLoc())
          << "the kernels call " << called->getName() << ", but there is no "
          << libdevice << "; set CUDA_HOME to a CUDA toolkit";
      return std::nullopt;
    }
    libraries.push_back(loadBitcodeFile(llvmModule.getContext(), libdevice));
    if (!libraries.front())
      return std::nullopt;
    setDataLayoutAndTriple(*libraries.front());
    return libraries;
  }

  LogicalResult optimizeModule(llvm::Module &llvmModule, int) override {
    askForExactResults(llvmModule);
    FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
    return failed(machine)
               ? failure()
               : optimize(llvmModule, **machine, "nvvm-reflect,always-inline",
                          libdevice, module.getLoc());
  }

  FailureOr<SmallVector<char, 0>>
  moduleToObject(llvm::Module &llvmModule) override {
    return emitCode(llvmModule, **getOrCreateTargetMachine(), format,
                    module.getLoc());
  }

private:
  CodeFormat format;
  std::string libdevice;
};
} // namespace

FailureOr<Code> nvptx::serializeModule(gpu::GPUModuleOp module,
                                       CodeFormat format) {
  constexpr size_t kMaxConstantBytes = 256 << 20;
  size_t constantBytes = 0;
  for (auto global : module.getOps<LLVM::GlobalOp>()) {
    constantBytes += getLargeConstant(global).size();
    if (constantBytes > kMaxConstantBytes)
      return emitError(module.getLoc(),
                       "PTX spells out each byte, so the constants for sm_90 "
                       "have a limit of 256 MiB; pass weights as arguments");
  }
  NVVM::SerializeGPUModuleBase::init();
  // The binary is PTX.
  std::optional<SmallVector<char, 0>> bytes =
      Serializer(module, cast<NVVM::NVVMTargetAttr>(module.getTargetsAttr()[0]),
                 std::min(format, CodeFormat::Assembly))
          .run();
  if (!bytes)
    return failure();
  Code code{{bytes->begin(), bytes->end()}};
  for (auto kernel : module.getOps<LLVM::LLVMFuncOp>())
    if (auto shared = module.lookupSymbol<LLVM::GlobalOp>(
            (kernel.getName() + ".shared").str()))
      code.usage[kernel.getName()].sharedBytes =
          cast<LLVM::LLVMArrayType>(shared.getType()).getNumElements();
  return code;
}
