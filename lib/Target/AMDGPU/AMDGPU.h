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
FailureOr<Code> serializeModule(gpu::GPUModuleOp module, CodeFormat format,
                                const llvm::StringMap<std::string> &objects);
/// Makes a code object of relocatable ones.
FailureOr<SmallVector<char, 0>> link(ArrayRef<StringRef> objects, Location loc);
/// Leaves one note of metadata, since not every reader merges several.
void mergeMetadata(MutableArrayRef<char> linked);
/// Gives the code object with these contents for its zeroed globals, by name.
std::string fillConstants(ArrayRef<char> linked,
                          const llvm::StringMap<ArrayRef<char>> &contents);

} // namespace mlir::pcf::amd

#endif // PCF_TARGET_AMDGPU_AMDGPU_H
