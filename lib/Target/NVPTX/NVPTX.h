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
/// Builds the 32-bit address of an element of shared memory.
using AddressBuilder = function_ref<Value(Value buffer, Value offset)>;
/// Replaces the ops on rings and tiles, and has the kernel wait for the one
/// before it. `copiesByLane` says whether it had any `pcf_gpu.load_to_shared`.
LogicalResult convertRoles(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                           AddressBuilder getAddress, bool copiesByLane);
void convertWgmma(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                  AddressBuilder getAddress);
Value encodeTileMap(OpBuilder &builder, pcf_gpu::TileMapOp op, Value address);

/// Builds PTX text that has effects. The constraints of its results come first.
Value buildPtx(OpBuilder &builder, Location loc, const Twine &text,
               const Twine &constraints = "", ValueRange operands = {},
               Type result = {});

/// Builds what a dependent launch needs before the first access to global
/// memory.
void awaitEarlierKernel(RewriterBase &rewriter, gpu::GPUFuncOp kernel);

LogicalResult convertModule(gpu::GPUModuleOp module, StringRef target);
FailureOr<Code> serializeModule(gpu::GPUModuleOp module, CodeFormat format);

} // namespace mlir::pcf::nvptx

#endif // PCF_TARGET_NVPTX_NVPTX_H
