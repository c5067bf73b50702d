#ifndef PCF_CODEGEN_PASSES_TD
#define PCF_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

class PCF_StagePass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect",
    "bufferization::BufferizationDialect", "cf::ControlFlowDialect",
    "linalg::LinalgDialect", "math::MathDialect", "memref::MemRefDialect",
    "PCFDialect", "pcf_gpu::PCFGPUDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "vector::VectorDialect"
  ];
}

class PCF_PlanningPass<string name> : PCF_StagePass<name> {
  list<Option> planningOptions = [
    Option<"target", "target", "std::string", "", "The target">,
    Option<"chip", "chip", "std::string", "", "The chip to plan for">,
    Option<"tile", "tile", "std::string", "",
           "The workgroup tile and K step of matrix kernels, as MxNxK">,
    Option<"strategy", "strategy", "std::string", "",
           "The strategy of contractions: matrix, reduce or parallel">,
    Option<"splitK", "split-k", "std::string", "",
           "The number of workgroups that share the K of a contraction's tile">,
    Option<"persistent", "persistent", "std::string", "",
           "The workgroups that stride over the tiles: a number, chip or off">,
    Option<"config", "config", "std::string", "",
           "A JSON file with configs from a report">,
    ListOption<"fallbacks", "fallbacks", "std::string",
               "Kernels that spilled; each mention takes the next smaller plan">,
    Option<"alternative", "alternative", "unsigned", "0",
           "For tuners: take the plan that has this place among those worth a trial">,
    Option<"streamK", "stream-k", "std::string", "",
           "The workgroups that share the steps of a contraction: a number, chip or off">,
    Option<"variants", "variants", "std::string", "",
           "The most plans for one kernel with dynamic sizes. Above 1, run --pcf-chain-variants after fusion">
  ];
  let options = planningOptions;
}

def PCF_RoundingOption : Option<"rounding", "rounding", "std::string", "",
    "as-written rounds after every op, and takes the libraries' functions">;

def FormKernelsPass : PCF_StagePass<"pcf-form-kernels"> {
  let summary = "Decides which ops of a function become kernels";
  let description = [{
    Input: functions of linalg, tensor, memref, arith and math ops, tiled by
    `scf.forall` and `scf.for` or not, and PCF. If any has the attribute
    `pcf.kernel`, only those are compiled, here and in every later stage.

    Output: calls are inlined, buffers are tensors, and one `scf.forall` is left
    of each nest of loops. Each kernel is a `pcf_gpu.kernel`: its root, which has
    a `pcf_gpu.plan`, the producers that are cheaper to compute again than to
    store, its epilogue, and its writes to buffers. The factors of a contraction
    are its inputs, and two that share an input and an epilogue are one op. A
    reduction holds what its producers transposed, broadcast or widened, and sums
    narrow floats in f32. Float ops say how exact they must be. Fails on an op, a
    loop or a type that no later stage can compile.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"gfx942\"", "The target">,
    Option<"chip", "chip", "std::string", "", "The chip whose costs decide what is fused">,
    Option<"config", "config", "std::string", "",
           "A JSON file with configs, whose kernels are to be formed">,
    PCF_RoundingOption
  ];
}

def PlanPass : PCF_PlanningPass<"pcf-plan"> {
  let summary = "Completes the plan of each root";
  let description = [{
    Input: roots with a `pcf_gpu.plan`, empty or not. Any that are in no kernel yet
    are first put in one.

    Output: the same IR, with whole plans, and a copy of a kernel for each of its
    variants. Fails if what the options or a plan ask for cannot work, with the
    numbers.
  }];
}

def TilePass : PCF_StagePass<"pcf-tile"> {
  let summary = "Tiles each root that its caller has not tiled";
  let description = [{
    Input: roots with whole plans.

    Output: each is inside an `scf.forall` over workgroups, made by upstream's
    tiling. Producers and consumers stay outside, to be fused later. A root
    whose plan has a split becomes a kernel that computes the parts, and a new
    root that joins them, which is left to be planned and tiled in its turn.
  }];
}

def DistributeAndPromotePass : PCF_PlanningPass<"pcf-distribute-and-promote"> {
  let summary = "Builds the workgroup, subgroup and lane levels of each kernel in one shot";
  let description = [{
    Input: an `scf.forall` over workgroups, as upstream's tile-and-fuse leaves
    it. A root without a plan is planned, and one without a loop is tiled.

    Output: in each `pcf_gpu.kernel`, a `pcf.loop` over workgroups. In it each root is a `pcf.generic`
    over waves around one over lanes, with the operand tiles as `pcf.alloc`s and
    the K loop and its barriers inside. The epilogue is still linalg, on the
    `pcf.generic`'s result. Fails as `--pcf-plan` does.
  }];
  let options = !listconcat(planningOptions, [
    PCF_RoundingOption,
    Option<"isFormed", "formed", "bool", "false",
           "The input has been through --pcf-form-kernels">
  ]);
}

def ChainVariantsPass : PCF_StagePass<"pcf-chain-variants"> {
  let summary = "Has the variants of a kernel write the same results";
  let description = [{
    Input: fused kernels, some of which run only `when` a condition holds.

    Output: plain kernels. The loop of such a one has no iterations unless its
    condition holds, and its results are tied to those of the variant before.
  }];
}

def TidyPass : PCF_StagePass<"pcf-tidy"> {
  let summary = "Folds, hoists and merges what fusion leaves behind";
  let description = [{
    Input: the compiled functions, at any stage.

    Output: the same structure, with constants folded, index arithmetic out of
    the loops that it does not depend on, and nothing computed twice.
  }];
}

def SchedulePass : PCF_StagePass<"pcf-schedule"> {
  let summary = "Overlaps the loads of a K loop with its matrix work";
  let description = [{
    Input: an `scf.for` with `pcf_gpu.stages` whose body fills shared memory,
    passes a barrier, reads and multiplies, and passes another.
    Output: the same work, with the next steps' loads in flight, as the loop's
    `pcf_gpu.schedule` and its `pcf_gpu.stage` ops say. A loop that was written by
    hand may leave both out, and gets the best that it allows. One that names its
    schedule must be safe to fetch step 0 of, even if it has no steps. One of any
    other form, or without both barriers, stays as written, with a warning.
  }];
  let options = [
    Option<"target", "target", "std::string", "", "The target">
  ];
}

#endif // PCF_CODEGEN_PASSES_TD
