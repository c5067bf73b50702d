#ifndef PCF_DIALECT_PCF_TRANSFORMS_PASSES_TD
#define PCF_DIALECT_PCF_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class PCF_Pass<string name> : Pass<name> {
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "cf::ControlFlowDialect",
    "bufferization::BufferizationDialect", "memref::MemRefDialect", "PCFDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "vector::VectorDialect"
  ];
}

// A pass that leaves alone what it cannot do.
class PCF_OptionalPass<string name> : PCF_Pass<name> {
  let options = [
    Option<"explain", "explain", "bool", "false",
           "Give the reason for each refusal as a remark">
  ];
}

def ConvertForallPass : PCF_Pass<"pcf-convert-forall"> {
  let summary = "Turns scf.forall into pcf.loop, or into a nest of pcf.generic";
  let description = [{
    Input: `scf.forall` on tensors or memrefs, with any bounds and steps.

    Output: a `pcf.loop` of the scope that the mapping names: `#pcf.subgroup`
    for `#gpu.warp` and `#gpu.warpgroup`, `#pcf.lane` for `#gpu.lane`,
    `#pcf.sequential` for no mapping, and `#pcf.workgroup` for any other.
    `#gpu.thread` gives a subgroup and lane nest. Fails if the scopes would
    nest wrongly, or if a shared output is written other than by
    `tensor.parallel_insert_slice`.
  }];
  let options = [
    Option<"nest", "nest", "bool", "false",
           "Make a subgroup and lane nest whatever the mapping">
  ];
}

def FuseConsumersPass : PCF_OptionalPass<"pcf-fuse-consumers"> {
  let summary = "Moves the consumers of parallel ops to where results are written";
  let description = [{
    Input: `pcf.generic` and `pcf.loop` with tensor results.

    Output: the same ops with the consumers' results. At a write of a tensor
    the consumer is tiled through `TilingInterface`; at a write of a vector its
    body is applied to the vector. A reshape is fused to reach a consumer
    behind it. A consumer stays outside if the writes may not cover a tied
    result, if it reduces across writes, or if it needs a later parallel op.
  }];
}

def FuseProducersPass : PCF_OptionalPass<"pcf-fuse-producers"> {
  let summary = "Computes tensors where the workers of parallel ops read them";
  let description = [{
    Input: parallel ops that read tensors.

    Output: a `vector.transfer_read` of an elementwise op, a broadcast, a pad, a
    concatenation or a view of those computes just its own elements. The
    producer of a tied init is tiled to each `pcf.read_slice`, provided that
    the reads come before the writes and the writes cover the result.
  }];
}

def FoldWritesPass : PCF_OptionalPass<"pcf-fold-writes"> {
  let summary = "Writes the pieces of a nested result straight to its destination";
  let description = [{
    Input: a `pcf.write_slice` of the result of a parallel op in its block.

    Output: that op's workers write to the outer ref, and the result is gone
    unless something else uses it. A write stays if moving it up would pass
    another access to the ref or a barrier.
  }];
}

def PlaceBarriersPass : PCF_Pass<"pcf-place-barriers"> {
  let summary = "Adds the barriers that accesses to shared memory need";
  let description = [{
    Input: PCF that may lack barriers. The pipeline never runs this pass.

    Output: a barrier between any two accesses to a ref, one of them a write,
    that different workers may make, across the iterations of a loop too. Two
    accesses to the same slice belong to one worker and need none. Fails if a
    read and a write conflict where the workers' control flow differs.
  }];
}

def RemoveBarriersPass : PCF_Pass<"pcf-remove-barriers"> {
  let summary = "Erases barriers that separate no conflicting accesses";
  let description = [{
    Input: any PCF. The pipeline never runs this pass.

    Output: the same, without the barriers that order nothing more than the
    remaining ones do. An op with unknown effects conflicts with every access.
  }];
}

def BufferizePass : PCF_Pass<"pcf-bufferize"> {
  let summary = "Bufferizes the functions that hold PCF, by one-shot bufferization";
  let description = [{
    Input: functions with PCF on tensors.

    Output: their bodies on memrefs. Signatures stay as they are: a tensor
    argument becomes a dense buffer that is only read. Upstream's
    `--one-shot-bufferize` handles PCF as well.
  }];
}

def LowerRefsPass : PCF_Pass<"pcf-lower-refs"> {
  let summary = "Replaces !pcf.sref with memref";
  let description = [{
    Input: bufferized PCF.

    Output: parallel ops without refs, results or initializers; those that had
    results are `sync`. Allocations are what their scopes build, and slices are
    subviews with vector transfers or copies. Fails on a ref that is passed to
    an op of another dialect.
  }];
}

def LowerStructurePass : PCF_Pass<"pcf-lower-structure"> {
  let summary = "Replaces parallel ops and barriers with scf and gpu ops";
  let description = [{
    Input: PCF without refs.

    Output: a `pcf.generic` is its body, with the ids that its scope builds. A
    `pcf.loop` is an `scf.for` in which the workers stride over the iterations.
    Only `pcf.barrier scope(#pcf.lane)` remains, for the target, because the
    `gpu` dialect has no such op. Fails if a scope that has no barrier needs one.
  }];
}

#endif // PCF_DIALECT_PCF_TRANSFORMS_PASSES_TD
