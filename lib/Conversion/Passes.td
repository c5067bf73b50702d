#ifndef PCF_CONVERSION_PASSES_TD
#define PCF_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

class PCF_TargetPass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "cf::ControlFlowDialect",
    "gpu::GPUDialect", "linalg::LinalgDialect", "math::MathDialect",
    "memref::MemRefDialect", "pcf_gpu::PCFGPUDialect", "scf::SCFDialect",
    "vector::VectorDialect"
  ];
  let options = [
    Option<"target", "target", "std::string", "", "The target">,
    Option<"chip", "chip", "std::string", "", "The chip; each target has a default">
  ];
}

def OutlinePass : PCF_TargetPass<"pcf-outline"> {
  let summary = "Makes a gpu.func of each outermost parallel op";
  let description = [{
    Input: functions whose PCF has memrefs and no refs.

    Output: a `gpu.module` with the kernels, named as their `pcf_gpu.kernel`s were.
    Each function keeps its size
    arithmetic, its workspaces, which are reused when dead, and a
    `gpu.launch_func` for each kernel. A `pcf.loop` over workgroups becomes the
    grid. Fails if the function would have to copy or compute a tensor itself.
  }];
}

def AssignWorkersPass : PCF_TargetPass<"pcf-assign-workers"> {
  let summary = "Makes the code outside the lane level safe for all threads to run";
  let description = [{
    Input: kernels whose parallel ops have no refs.

    Output: copies and linalg ops are loops. Each temporary is private, or shared
    if nested workers write it. A write that one worker should make is made by
    its first thread alone, between barriers.
  }];
}

def LowerAccessesPass : PCF_TargetPass<"pcf-lower-accesses"> {
  let summary = "Turns transfers into flat loads and stores, and blocks into instructions";
  let description = [{
    Input: kernels of `scf`, `memref`, `vector` and `pcf_gpu` ops.

    Output: each access is the fewest `pcf_gpu.load` and `pcf_gpu.store` ops of
    up to 16 bytes, with layouts applied and one condition for a mask. Each
    `pcf_gpu.mma` is the target's instructions. Affine ops are `arith`, and what
    the ranges of indices decide is folded. Fails on a memref that cannot be
    traced to one buffer.
  }];
}

def AllocatePass : PCF_TargetPass<"pcf-allocate"> {
  let summary = "Gives each allocation of a kernel its place";
  let description = [{
    Input: kernels with flat accesses.

    Output: shared allocations are views of one workgroup attribution. Two share
    memory if a barrier lies between their lives. Private ones have a static
    size. Fails, with the numbers, if they do not fit or have no bound.
  }];
}

def ConvertToTargetPass : PCF_TargetPass<"pcf-convert-to-target"> {
  let summary = "Lowers kernels to the LLVM dialect and the target's";
  let description = [{
    Input: kernels with flat accesses and placed allocations.

    Output: `llvm.func`s, with ops of the target's own dialect. Math on narrow floats is
    done in f32, and launches ask for the shared memory that their kernels cannot
    declare. Fails on an op that has no lowering.
  }];
}

def LinkPass : PCF_TargetPass<"pcf-link"> {
  let summary = "Compiles the kernels to a code object, or to PTX";
  let description = [{
    Input: a `gpu.module` of `llvm.func`s.

    Output: a `gpu.binary` of the same name, with the device libraries linked in.
    Its launches take addresses for buffers, and are skipped if their grid is
    empty, so that upstream's host passes lower them as they are.
  }];
}

#endif // PCF_CONVERSION_PASSES_TD
