#ifndef PCF_DIALECT_PCFGPU_PCFGPUATTRS_TD
#define PCF_DIALECT_PCFGPU_PCFGPUATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "pcf/Dialect/PCFGPU/PCFGPUInterfaces.td"

def PCFGPU_Dialect : Dialect {
  let name = "pcf_gpu";
  let cppNamespace = "::mlir::pcf_gpu";
  let summary = "What only a GPU has, for any vendor";
  let description = [{
    Kernels, matrix instructions, asynchronous copies, scheduling, plans and
    layouts. These attributes carry a stage's decisions to the later ones:

    | `pcf_gpu.` | On | Says |
    | --- | --- | --- |
    | `plan` | a linalg op | That it is the root of a kernel, and how to build that |
    | `part_of`, `joins` | a root | That it computes one of so many parts of a split reduction, or joins them |
    | `attention` | a root | That it weighs its second input by the softmax of its first |
    | `inner` | a linalg op | That its results never leave the lanes of a later root. A reduction of `rows` has the map from that root's loops to its own, and the product of `attention` its plan |
    | `recomputed` | a linalg op | That an earlier kernel computes it too |
    | `scaled` | a root | That its factors may have a zero point, and a scale and an offset for each stretch of its last reduction |
    | `nibbles` | a linalg op | That it takes the bytes of its input apart: the low half first if it is 0, and the high half if it is 1 |
    | `precision` | an arith or math op, or a root | How many bits of its result must be right |
    | `unrounded` | an arith or math op | That its 16-bit result may stay in f32 |
    | `layout` | a `pcf.alloc` | Where its elements lie |
    | `paired_rows` | a `pcf.alloc` | That it is read in rows of so many elements, of which an instruction takes two with their words interleaved |
    | `lasting` | a `pcf.alloc` | That no barrier guards it, so it keeps its memory for the whole kernel. It starts at a multiple of 1024 bytes |
    | `zeroed` | a `pcf.alloc` over workgroups | That the host clears it before each call |
    | `roles` | the consumers' K loop | What is spare for the epilogue that follows it |
    | `band` | a `pcf.loop` over workgroups | That neighbours share operands, and should walk bands of so many rows of tiles |
    | `longest_last` | a `pcf.loop` over workgroups | That tiles take longer along this one of its dimensions, counted from 1, so that the last should go first |
    | `stages`, `schedule` | a K loop | How many of its steps are under way at once, and in which order |
  }];
  let dependentDialects = ["::mlir::pcf::PCFDialect"];
  let discardableAttrs = (ins "::mlir::pcf_gpu::PlanAttr":$plan,
                              "::mlir::IntegerAttr":$part_of,
                              "::mlir::IntegerAttr":$joins,
                              "::mlir::pcf_gpu::AttentionAttr":$attention,
                              "::mlir::Attribute":$inner,
                              "::mlir::IntegerAttr":$longest_last,
                              "::mlir::UnitAttr":$recomputed,
                              "::mlir::UnitAttr":$scaled,
                              "::mlir::IntegerAttr":$nibbles,
                              "::mlir::IntegerAttr":$precision,
                              "::mlir::UnitAttr":$unrounded,
                              "::mlir::pcf_gpu::LayoutAttr":$layout,
                              "::mlir::IntegerAttr":$paired_rows,
                              "::mlir::UnitAttr":$lasting,
                              "::mlir::UnitAttr":$zeroed,
                              "::mlir::pcf_gpu::RolesAttr":$roles,
                              "::mlir::IntegerAttr":$band,
                              "::mlir::IntegerAttr":$stages,
                              "::mlir::pcf_gpu::ScheduleAttr":$schedule);
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    /// Layouts that are known to give each element its own offset. Checking one
    /// takes longer than most passes do.
    ::mlir::ThreadLocalCache<::llvm::DenseSet<::mlir::Attribute>> permutations;
  }];
}

def PCFGPU_Strategy : I32Enum<"Strategy", "How a kernel's work is shared out", [
    I32EnumCase<"Matrix", 0, "matrix">,
    I32EnumCase<"Reduce", 1, "reduce">,
    I32EnumCase<"Parallel", 2, "parallel">,
    I32EnumCase<"Rows", 3, "rows">,
    I32EnumCase<"Attention", 4, "attention">]> {
  let cppNamespace = "::mlir::pcf_gpu";
}

def PCFGPU_Copies : I32Enum<"Copies", "How operands get to shared memory", [
    I32EnumCase<"Registers", 0, "registers">,
    I32EnumCase<"Async", 1, "async">,
    I32EnumCase<"Tile", 2, "tile">]> {
  let cppNamespace = "::mlir::pcf_gpu";
}

def PCFGPU_Schedule : I32Enum<"Schedule", "The order of a K loop's work", [
    I32EnumCase<"Plain", 0, "plain">,
    I32EnumCase<"Lockstep", 1, "lockstep">,
    I32EnumCase<"PingPong", 2, "ping_pong">,
    I32EnumCase<"Ring", 3, "ring">,
    I32EnumCase<"Roles", 4, "roles">]> {
  let cppNamespace = "::mlir::pcf_gpu";
}

def PCFGPU_ScheduleAttr : EnumAttr<PCFGPU_Dialect, PCFGPU_Schedule, "schedule"> {
  let description = [{
    - `plain`: as written.
    - `lockstep`: all waves fetch the next step, multiply, and meet.
    - `ping_pong`: two groups of waves run half a round apart, so that one
      multiplies while the other accesses memory. A step is a 2x2 grid of blocks.
    - `ring`: asynchronous copies run ahead through a ring of buffers, and a
      wave reads its next fragments before it multiplies.
    - `roles`: producer waves fill a ring, and the others multiply straight from
      it. They meet only at its slots, so the producers run on into the next tile.
  }];
  let assemblyFormat = "`<` $value `>`";
}

def PCFGPU_Estimate : I32Enum<"Estimate", "A function that hardware approximates", [
    I32EnumCase<"Exp2", 0, "exp2">,
    I32EnumCase<"Log2", 1, "log2">,
    I32EnumCase<"Reciprocal", 2, "reciprocal">,
    I32EnumCase<"Rsqrt", 3, "rsqrt">,
    I32EnumCase<"Sqrt", 4, "sqrt">,
    I32EnumCase<"Tanh", 5, "tanh">]> {
  let cppNamespace = "::mlir::pcf_gpu";
}

def PCFGPU_LayoutAttr : AttrDef<PCFGPU_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "A function from a box of indices to coordinates";
  let description = [{
    The sizes of the box, an affine map, and an optional swizzle. Where bit `b`
    of the last coordinate is set, entry `b` of the swizzle is XORed into it; an
    entry may flip only lower bits.

    On a `pcf.alloc` the box is the ref's last dimensions, and the map must give
    each element an offset of its own below the size of the box. This one keeps
    16-byte chunk `c` of row `r` at `c ^ (r mod 4)`:

    ```
    #pcf_gpu.layout<64x32, (d0, d1) -> (d0 * 32 + d1), swizzle [0, 0, 0, 0, 0, 8, 16]>
    ```
  }];
  let parameters = (ins "::mlir::pcf::Layout":$value);
  let genVerifyDecl = 1;
  let hasCustomAssemblyFormat = 1;
}

def PCFGPU_PromotionAttr : AttrDef<PCFGPU_Dialect, "Promotion"> {
  let mnemonic = "promotion";
  let summary = "The way of one operand through shared memory";
  let description = [{
    The tile of the root's input number `input` has rows, its share of M or N,
    and a depth, its share of K. `copy` and `fragments` map `(wave, lane, piece,
    i, j)` to `(row, k)`: each piece is one slice that a lane writes or reads.
    `shared` maps `(row, k)` to an offset. If the instruction reads shared memory
    itself, `fragments` gives the first row of the wave's group.

    The other fields are there only if they are not the instruction's own.
    `element` is the type in shared memory, where a byte stands for two elements
    of 4 bits. A step is read in so many `rounds`, and the lanes of a row take
    turns at a `run` of elements.

    The depth of a tile of scales or offsets counts the stretches of a step.
  }];
  let parameters = (ins "unsigned":$input, "LayoutAttr":$copy,
                        "LayoutAttr":$shared, "LayoutAttr":$fragments,
                        OptionalParameter<"::mlir::Type">:$element,
                        OptionalParameter<"std::optional<int64_t>">:$rounds,
                        OptionalParameter<"std::optional<int64_t>">:$run);
  let assemblyFormat = "`<` struct(params) `>`";
}

def PCFGPU_RolesAttr : AttrDef<PCFGPU_Dialect, "Roles"> {
  let mnemonic = "roles";
  let summary = "What the producers and the consumers of a ring each do and have";
  let description = [{
    - `producers` waves, with so many `registers` a lane, follow the plan's own.
    - `fills` says how they copy each factor: as a `tile`, `async` or through `registers`.
    - `in_flight` steps may still be multiplying when a consumer starts the next.
    - `spare` registers of a lane may hold the epilogue's inputs through the K loop.
    - `staging` bytes of a wave collect results, to be stored as tiles.
  }];
  let parameters = (ins "int64_t":$producers, "int64_t":$registers,
                        ArrayRefParameter<"Copies">:$fills, "int64_t":$in_flight,
                        "int64_t":$spare, "int64_t":$staging);
  let assemblyFormat = [{
    `<` `[` $fills `]` `,` struct($producers, $registers, $in_flight, $spare, $staging) `>`
  }];
}

def PCFGPU_AttentionAttr : AttrDef<PCFGPU_Dialect, "Attention"> {
  let mnemonic = "attention";
  let summary = "Sums up the body of a root that is an online softmax";
  let description = [{
    The root's last two loops are the features and the keys. Its inputs are the
    scores and the values. With a mask, the number of each key follows, and then
    limits for each row: a key counts if it is at least the first `lower` of
    those, and below the others. Each limit is linear in the rows.

    Its results are the weighted sum, the peak that was taken off each score, and
    the sum of the weights. Any peak is right that keeps the weights in range.

    - `scale` multiplies each score, and is positive.
    - `bits` of each weight must reach the product.
  }];
  let parameters = (ins "::mlir::FloatAttr":$scale, "int64_t":$bits, "int64_t":$lower);
  let assemblyFormat = "`<` struct(params) `>`";
}

def PCFGPU_PlanAttr : AttrDef<PCFGPU_Dialect, "Plan"> {
  let mnemonic = "plan";
  let summary = "Every choice about one kernel";
  let description = [{
    Any field may be left out. The planner keeps what is given or refuses it,
    and fills in the rest.

    - `tile` has a size for each loop of the root: a workgroup's share of a
      parallel loop, and one step of a reduction. For `matrix`, 0 leaves a size
      to the planner. For `rows` it is 0 along a row.
    - `hint` has the sizes of loops that the caller tiled inside a workgroup, or 0.
      They become the K step and a wave's share where they fit.
    - `waves` is the grid of waves: rows by columns for `matrix`, and one number
      otherwise.
    - `threads`, for `reduce`, has the number of threads along each loop: powers
      of two that divide the tile. One reduction at most may have a tile above 1.
      `rows` has those of a row along its last loop.
    - `run` is how many adjacent elements a lane takes at once: of that reduction
      for `reduce`, and of the result for `parallel`.
    - `stages` is the number of K steps under way at once. With 1 the loop stays
      as written, and 2 stages the next step in registers. More copy straight
      into shared memory, which then has a buffer for each stage but one.
    - `copies` says how they get there: through `registers`, by `async` copies of
      lanes, or a whole `tile` at once. `schedule` names the
      [order](#scheduleattr) of the K loop. Both follow from the other fields.
    - `roles` goes with that schedule, and follows from the other fields too.
    - `redo` is set where the `instruction` flushes subnormals. Factors are then
      scaled by a power of two on their way to shared memory, and a wave whose
      sums are not finite multiplies again with this wider instruction.
    - `band` is how many rows of tiles neighbouring workgroups share.
    - `split` is the number of workgroups that share the reduction of a tile. A
      second kernel joins their parts, in a fixed order.
    - `workgroups` makes the kernel persistent: that many stride over the tiles.
      With 0 each tile has its own.
    - `stream_k` is a number of workgroups that [share](#pcf_gpushare-pcf_gpushareop)
      the steps of the tiles that are left over, in one launch. 0 forbids that.
    - `promote` lists the inputs that go through shared memory. `matrix` takes
      all of its factors that way, and the other strategies none.
    - `streamed` is an input that is read only once, and need not stay in caches.
    - `promotions` and `accumulator` hold the layouts, which follow from the
      other fields. A plan that has them is whole: nothing is added to it.
    - `reason` tells a reader why the planner chose so.

    ```
    #pcf_gpu.plan<strategy = matrix, tile = [128, 128, 32], waves = [2, 2]>
    ```
  }];
  let parameters = (ins
      OptionalParameter<"std::optional<Strategy>">:$strategy,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$tile,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$hint,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$waves,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$threads,
      OptionalParameter<"std::optional<int64_t>">:$run,
      OptionalParameter<"InstructionAttrInterface">:$instruction,
      OptionalParameter<"std::optional<int64_t>">:$stages,
      OptionalParameter<"std::optional<int64_t>">:$split,
      OptionalParameter<"std::optional<int64_t>">:$workgroups,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$promote,
      OptionalParameter<"std::optional<int64_t>">:$streamed,
      OptionalParameter<"::mlir::ArrayAttr">:$promotions,
      OptionalParameter<"LayoutAttr">:$accumulator,
      OptionalParameter<"::mlir::StringAttr">:$reason,
      OptionalParameter<"std::optional<Copies>">:$copies,
      OptionalParameter<"std::optional<Schedule>">:$schedule,
      OptionalParameter<"std::optional<int64_t>">:$band,
      OptionalParameter<"InstructionAttrInterface">:$redo,
      OptionalParameter<"RolesAttr">:$roles,
      OptionalParameter<"std::optional<int64_t>">:$stream_k);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // PCF_DIALECT_PCFGPU_PCFGPUATTRS_TD
