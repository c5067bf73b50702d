#ifndef PCF_TARGET_NVPTX_NVPTX_H
#define PCF_TARGET_NVPTX_NVPTX_H

#include "Target/Target.h"

#include "Target/NVPTX/NVPTXDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Target/NVPTX/NVPTXAttrs.h.inc"

namespace mlir::pcf::nvptx {

constexpr int64_t kLanes = 32;
/// A kernel gets more shared memory than this only from its launch.
constexpr int64_t kStaticSharedBytes = 48 << 10;

ArrayRef<const Target *> getTargets();
void registerDialects(DialectRegistry &registry);

SmallVector<pcf_gpu::InstructionAttrInterface>
getInstructions(MLIRContext *context);

LogicalResult convertMemory(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            SymbolTable &symbols);
LogicalResult convertModule(gpu::GPUModuleOp module, StringRef target);
FailureOr<Code> serializeModule(gpu::GPUModuleOp module, CodeFormat format);

} // namespace mlir::pcf::nvptx

#endif // PCF_TARGET_NVPTX_NVPTX_H
