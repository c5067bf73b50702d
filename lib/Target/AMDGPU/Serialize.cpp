#include "Target/AMDGPU/AMDGPU.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/ROCDL/Utils.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::pcf;

/// Our IR arrives hoisted, unrolled and vectorized, so most of -O3 would find
/// nothing. These inline the device libraries and clean up after the
/// conversion.
constexpr llvm::StringLiteral kPasses =
    "always-inline,globaldce,function(sroa,early-cse,simplifycfg,loop(loop-"
    "rotate),instcombine<no-verify-fixpoint>,simplifycfg)";

namespace {
class Serializer final : public ROCDL::SerializeGPUModuleBase {
public:
  Serializer(gpu::GPUModuleOp module, ROCDL::ROCDLTargetAttr target,
             CodeFormat format)
      : SerializeGPUModuleBase(*module, target,
                               gpu::TargetOptions(PCF_ROCM_ROOT)),
        format(format) {}

protected:
  LogicalResult optimizeModule(llvm::Module &llvmModule, int) override;
  FailureOr<SmallVector<char, 0>>
  moduleToObject(llvm::Module &llvmModule) override;

private:
  InFlightDiagnostic emitError() {
    return mlir::emitError(getOperation().getLoc());
  }

  CodeFormat format;
};
} // namespace

LogicalResult Serializer::optimizeModule(llvm::Module &llvmModule, int) {
  FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
  if (failed(machine))
    return failure();
  for (llvm::Function &function : llvmModule) {
    if (function.isDeclaration() && !function.isIntrinsic() &&
        !function.use_empty())
      return emitError() << "the device libraries in " PCF_ROCM_ROOT " lack "
                         << function.getName();
    if (function.isDeclaration() ||
        function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL)
      continue;
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(*machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(llvmModule, modules);
  return success();
}

FailureOr<SmallVector<char, 0>>
Serializer::moduleToObject(llvm::Module &llvmModule) {
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (format == CodeFormat::LLVM) {
    stream << llvmModule;
    return bytes;
  }
  // Without a handler, LLVM ends the process on an error.
  std::string errors;
  llvmModule.getContext().setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo *info, void *text) {
        llvm::raw_string_ostream out(*static_cast<std::string *>(text));
        llvm::DiagnosticPrinterRawOStream printer(out);
        if (info->getSeverity() == llvm::DS_Error)
          info->print(printer);
      },
      &errors);
  FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
  llvm::legacy::PassManager passes;
  if (failed(machine))
    return failure();
  (*machine)->Options.MCOptions.AsmVerbose = true;
  if ((*machine)->addPassesToEmitFile(
          passes, stream, nullptr,
          format == CodeFormat::Binary ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile))
    return emitError() << "this LLVM has no AMDGPU back end";
  passes.run(llvmModule);
  if (!errors.empty())
    return emitError() << "LLVM's back end failed: " << errors;
  return format == CodeFormat::Binary
             ? amd::link(stream.str(), getOperation().getLoc())
             : bytes;
}

FailureOr<Code> amd::serializeModule(gpu::GPUModuleOp module,
                                     CodeFormat format) {
  Serializer::init();
  std::optional<SmallVector<char, 0>> bytes =
      Serializer(module,
                 cast<ROCDL::ROCDLTargetAttr>(module.getTargetsAttr()[0]),
                 format)
          .run();
  if (!bytes)
    return failure();
  Code code{{bytes->begin(), bytes->end()}};
  if (format != CodeFormat::Binary || module.getOps<LLVM::LLVMFuncOp>().empty())
    return code;
  Builder builder(module.getContext());
  if (auto kernels = ROCDL::getAMDHSAKernelsELFMetadata(builder, *bytes))
    for (auto &[name, metadata] : *kernels) {
      auto get = [&metadata = metadata](StringRef key) {
        return cast<IntegerAttr>(metadata.get(key)).getInt();
      };
      code.usage[name.getValue()] = {
          get("vgpr_count"), get("group_segment_fixed_size"),
          get("vgpr_spill_count") + get("sgpr_spill_count"),
          get("vgpr_spill_count") > 0};
    }
  return code;
}
