#include "Target/AMDGPU/AMDGPU.h"
#include "Target/LLVM/BackEnd.h"
#include "Target/LLVM/Globals.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/IR/Threading.h"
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
    emitError(module.getLoc(), "the kernels call a math function, but ROCm's "
                               "device libraries were not found; set ROCM_PATH "
                               "to the folder that has amdgcn/bitcode/ocml.bc");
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
    return emitCode(llvmModule, **getOrCreateTargetMachine(), format,
                    module.getLoc());
  }

private:
  CodeFormat format;
};
} // namespace

static FailureOr<std::string> compile(gpu::GPUModuleOp module,
                                      CodeFormat format) {
  std::optional<SmallVector<char, 0>> bytes =
      Serializer(module,
                 cast<ROCDL::ROCDLTargetAttr>(module.getTargetsAttr()[0]),
                 format)
          .run();
  if (!bytes)
    return failure();
  return std::string(bytes->begin(), bytes->end());
}

static OwningOpRef<gpu::GPUModuleOp> makeEmptyLike(gpu::GPUModuleOp module) {
  gpu::GPUModuleOp empty = module.cloneWithoutRegions();
  empty.getBodyRegion().emplaceBlock();
  return empty;
}

/// A large constant, as other objects of the same binary see it.
static LLVM::GlobalOp declare(OpBuilder &builder, LLVM::GlobalOp constant) {
  auto global = cast<LLVM::GlobalOp>(builder.clone(*constant));
  global.removeValueAttr();
  global.setLinkage(LLVM::Linkage::External);
  global.setVisibility_(LLVM::Visibility::Hidden);
  return global;
}

static OwningOpRef<gpu::GPUModuleOp> isolate(LLVM::LLVMFuncOp kernel,
                                             SymbolTable &symbols) {
  OwningOpRef<gpu::GPUModuleOp> alone =
      makeEmptyLike(cast<gpu::GPUModuleOp>(symbols.getOp()));
  auto builder = OpBuilder::atBlockEnd(alone->getBody());
  for (Operation *used : getUsedSymbols(kernel, symbols))
    if (auto global = dyn_cast<LLVM::GlobalOp>(used);
        global && !getLargeConstant(global).empty())
      declare(builder, global);
    else
      builder.clone(*used);
  builder.clone(*kernel);
  return alone;
}

/// Holds zeros in the place of each large constant.
static OwningOpRef<gpu::GPUModuleOp>
reserveConstants(gpu::GPUModuleOp module,
                 llvm::StringMap<ArrayRef<char>> &contents) {
  OwningOpRef<gpu::GPUModuleOp> zeros = makeEmptyLike(module);
  auto builder = OpBuilder::atBlockEnd(zeros->getBody());
  for (auto constant : module.getOps<LLVM::GlobalOp>())
    if (ArrayRef<char> bytes = getLargeConstant(constant); !bytes.empty()) {
      contents[constant.getName()] = bytes;
      LLVM::GlobalOp global = declare(builder, constant);
      global.setConstant(false);
      OpBuilder::InsertionGuard guard(builder);
      builder.createBlock(&global.getInitializerRegion());
      LLVM::ReturnOp::create(
          builder, global.getLoc(),
          LLVM::ZeroOp::create(builder, global.getLoc(), global.getType())
              .getResult());
    }
  return zeros;
}

static llvm::StringMap<KernelUsage> readUsage(ArrayRef<char> linked,
                                              Builder builder) {
  llvm::StringMap<KernelUsage> usage;
  if (auto kernels = ROCDL::getAMDHSAKernelsELFMetadata(builder, linked))
    for (auto &[name, metadata] : *kernels) {
      auto get = [&metadata = metadata](StringRef key) {
        return cast<IntegerAttr>(metadata.get(key)).getInt();
      };
      usage[name.getValue()] = {
          get("vgpr_count"), get("group_segment_fixed_size"),
          get("vgpr_spill_count") + get("sgpr_spill_count")};
    }
  return usage;
}

FailureOr<Code>
amd::serializeModule(gpu::GPUModuleOp module, CodeFormat format,
                     const llvm::StringMap<std::string> &objects) {
  Serializer::init();
  if (format != CodeFormat::Binary) {
    FailureOr<std::string> text = compile(module, format);
    if (failed(text))
      return failure();
    return Code{std::move(*text)};
  }

  // Each kernel is compiled alone, so its bytes depend on no other, nor on
  // threads.
  Code code;
  SymbolTable symbols(module);
  SmallVector<std::string *> parts;
  SmallVector<std::pair<OwningOpRef<gpu::GPUModuleOp>, std::string *>> jobs;
  for (auto kernel : module.getOps<LLVM::LLVMFuncOp>()) {
    if (kernel.isExternal())
      continue;
    parts.push_back(
        &(code.objects[kernel.getName()] = objects.lookup(kernel.getName())));
    if (parts.back()->empty())
      jobs.emplace_back(isolate(kernel, symbols), parts.back());
  }
  llvm::StringMap<ArrayRef<char>> constants;
  std::string zeros;
  if (auto reserved = reserveConstants(module, constants);
      !constants.empty() || parts.empty())
    jobs.emplace_back(std::move(reserved), parts.emplace_back(&zeros));
  if (failed(failableParallelForEach(module.getContext(), jobs, [&](auto &job) {
        FailureOr<std::string> object = compile(*job.first, format);
        *job.second = object.value_or("");
        return LogicalResult(object);
      })))
    return failure();

  auto linked =
      link(llvm::map_to_vector(
               parts, [](std::string *part) { return StringRef(*part); }),
           module.getLoc());
  if (failed(linked))
    return failure();
  if (parts.size() > 1)
    mergeMetadata(*linked);
  if (!code.objects.empty())
    code.usage = readUsage(*linked, Builder(module.getContext()));
  code.bytes = fillConstants(*linked, constants);
  return code;
}
