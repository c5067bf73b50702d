#ifndef PCF_TARGET_AMDGPU_AMDGPU_H
#define PCF_TARGET_AMDGPU_AMDGPU_H

#include "Target/Target.h"

#include "Target/AMDGPU/AMDGPUDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Target/AMDGPU/AMDGPUAttrs.h.inc"

namespace mlir::pcf::amd {

constexpr int64_t kLanes = 64;

enum class Generation : uint8_t { Gfx90a, Gfx942, Gfx950 };

/// The usual chip of each target comes before its others.
ArrayRef<const Target *> getTargets();
void registerDialects(DialectRegistry &registry);

SmallVector<pcf_gpu::InstructionAttrInterface>
getInstructions(MLIRContext *context, Generation generation);
int64_t getCycles(pcf_gpu::InstructionAttrInterface instruction,
                  Generation generation);

/// Replaces the flat accesses of `kernel`, and the buffers that they access.
LogicalResult convertMemory(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            SymbolTable &symbols);
LogicalResult convertModule(gpu::GPUModuleOp module, StringRef target,
                            Generation generation);
FailureOr<Code> serializeModule(gpu::GPUModuleOp module, CodeFormat format);
/// Makes a code object of a relocatable one.
FailureOr<SmallVector<char, 0>> link(StringRef object, Location loc);

} // namespace mlir::pcf::amd

#endif // PCF_TARGET_AMDGPU_AMDGPU_H
