// The steps from bufferized PCF to what a target converts, in their order.

#ifndef PCF_CONVERSION_CONVERSION_H
#define PCF_CONVERSION_CONVERSION_H

#include "Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pcf {

/// Marks the `gpu.module` of our kernels, so that a host's own are left alone.
constexpr llvm::StringLiteral kKernelModuleAttr = "pcf.kernels";

/// The module of our kernels, or null.
gpu::GPUModuleOp getKernelModule(ModuleOp module);

/// Lets a workspace take the place of an earlier one that is dead.
void reuseWorkspaces(RewriterBase &rewriter, func::FuncOp function);

/// Gives the copies of tiles in `kernel` a `pcf_gpu.tile_map` from the host, or
/// else has lanes make them.
LogicalResult mapTiles(RewriterBase &rewriter, ParallelOpInterface kernel,
                       const Target &target);

/// Moves the kernels of the compiled functions into a new `gpu.module`.
LogicalResult outlineKernels(RewriterBase &rewriter, ModuleOp module,
                             const Target &target);

/// Whether the two differ in their names and locations at most.
bool areEqualKernels(gpu::GPUFuncOp first, gpu::GPUFuncOp second);
/// Keeps the first of equal kernels, for the launches of all.
void mergeEqualKernels(gpu::GPUModuleOp kernels);

LogicalResult assignWorkers(RewriterBase &rewriter, gpu::GPUFuncOp kernel);
LogicalResult lowerAccesses(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            const Target &target);
void splitCarriedVectors(RewriterBase &rewriter, gpu::GPUFuncOp kernel);
void lowerDecodes(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                  const Target &target);
void lowerMatrixOps(RewriterBase &rewriter, gpu::GPUFuncOp kernel);
LogicalResult allocateMemory(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                             const Target &target);

/// Leaves one branch on `pcf_gpu.produces`, around all of the kernel.
LogicalResult splitRoles(RewriterBase &rewriter, gpu::GPUFuncOp kernel);

/// Has launches ask for the shared memory that their kernels cannot declare.
void requestSharedMemory(RewriterBase &rewriter, gpu::GPUModuleOp kernels,
                         const Target &target);

/// Has the host clear the allocations that are `pcf_gpu.zeroed`.
void clearWorkspaces(RewriterBase &rewriter, func::FuncOp function);

/// Passes addresses for buffers, and skips an empty grid.
void prepareLaunch(RewriterBase &rewriter, gpu::LaunchFuncOp launch,
                   const Target &target);

} // namespace mlir::pcf

#endif // PCF_CONVERSION_CONVERSION_H
