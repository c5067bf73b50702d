#include "Target/AMDGPU/AMDGPU.h"
#include "Target/LLVM/BackEnd.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/ROCDL/Utils.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::pcf;

/// The folder that has ROCm's device libraries in `amdgcn/bitcode`.
static std::string findLibraries() {
  const char *given = std::getenv("ROCM_PATH");
  for (StringRef root : {given ? given : "", PCF_ROCM_ROOT, "/opt/rocm",
                         "/usr/lib/x86_64-linux-gnu"})
    for (StringRef folder : {"", "/lib", "/lib/llvm"})
      if (!root.empty() &&
          llvm::sys::fs::exists(root + folder + "/amdgcn/bitcode/ocml.bc"))
        return (root + folder).str();
  return given ? given : "/opt/rocm";
}

namespace {
class Serializer final : public ROCDL::SerializeGPUModuleBase {
public:
  Serializer(gpu::GPUModuleOp module, ROCDL::ROCDLTargetAttr target,
             CodeFormat format)
      : SerializeGPUModuleBase(*module, target,
                               gpu::TargetOptions(findLibraries())),
        format(format) {}

protected:
  /// Only a kernel that calls a math function needs ROCm.
  std::optional<SmallVector<std::unique_ptr<llvm::Module>>>
  loadBitcodeFiles(llvm::Module &llvmModule) override {
    if (deviceLibs == ROCDL::AMDGCNLibraries::None ||
        llvm::sys::fs::exists(getToolkitPath() + "/amdgcn/bitcode/ocml.bc"))
      return SerializeGPUModuleBase::loadBitcodeFiles(llvmModule);
    emitError(module.getLoc(),
              "the kernels call a math function, but ROCm's device libraries "
              "were not found; set ROCM_PATH to the folder that has "
              "amdgcn/bitcode/ocml.bc");
    return std::nullopt;
  }

  LogicalResult optimizeModule(llvm::Module &llvmModule, int) override {
    FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
    return failed(machine) ? failure()
                           : optimize(llvmModule, **machine, "always-inline",
                                      getToolkitPath(), module.getLoc());
  }

  FailureOr<SmallVector<char, 0>>
  moduleToObject(llvm::Module &llvmModule) override {
    auto bytes = emitCode(llvmModule, **getOrCreateTargetMachine(), format,
                          module.getLoc());
    if (failed(bytes) || format != CodeFormat::Binary)
      return bytes;
    return amd::link({bytes->data(), bytes->size()}, module.getLoc());
  }

private:
  CodeFormat format;
};
} // namespace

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
          get("vgpr_spill_count") + get("sgpr_spill_count")};
    }
  return code;
}
