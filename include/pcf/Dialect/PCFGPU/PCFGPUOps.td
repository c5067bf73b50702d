#ifndef PCF_DIALECT_PCFGPU_PCFGPUOPS_TD
#define PCF_DIALECT_PCFGPU_PCFGPUOPS_TD

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "pcf/Dialect/PCF/IR/PCFBase.td"
include "pcf/Dialect/PCFGPU/PCFGPUAttrs.td"

class PCFGPU_Op<string mnemonic, list<Trait> traits = []>
    : Op<PCFGPU_Dialect, mnemonic, traits>;

def PCFGPU_KernelOp : PCFGPU_Op<"kernel", [
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>,
    AttrSizedOperandSegments, NoRegionArguments, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "All that one launch computes";
  let description = [{
    Holds a root, a copy of each producer that it recomputes, and its epilogue.
    Every tensor that crosses the edge, in or out, is in memory, and fusion
    never crosses it. The body runs once, in its place.

    `sizes` are the dynamic sizes of the tensor results. `reasons` tells a reader
    what was fused and why. The verifier rejects a kernel inside another, and
    results that differ from what is yielded.

    A kernel that is planned for only some sizes is one `variant` of several. It
    runs `when` that holds, and else gives the `others`, which are the results of
    the variant before it. Without those its results are then undefined.

    ```mlir
    func.func @main(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %y = pcf_gpu.kernel "main_0" sizes(%n) -> tensor<?xf32> {
        %empty = tensor.empty(%n) : tensor<?xf32>
        %exp = linalg.exp ins(%x : tensor<?xf32>) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
        pcf_gpu.yield %exp : tensor<?xf32>
      }
      return %y : tensor<?xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<Index>:$sizes,
                       OptionalAttr<StrArrayAttr>:$reasons, Optional<I1>:$when,
                       Variadic<AnyType>:$others, OptionalAttr<I64Attr>:$variant);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $name (`when` $when^)? (`else` `(` $others^ `:` type($others) `)`)?
    (`sizes` `(` $sizes^ `)`)? (`->` type($results)^)? $region attr-dict
  }];
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$types, "::llvm::StringRef":$name,
                                 "::mlir::ValueRange":$sizes, "::mlir::ArrayAttr":$reasons), [{
    build($_builder, $_state, types, name, sizes, reasons, nullptr, {}, nullptr);
  }]>];
  let extraClassDeclaration = [{
    /// What the body gives for each result.
    ::mlir::OperandRange getYielded() { return getBody()->getTerminator()->getOperands(); }
    /// The dynamic sizes of one result.
    ::mlir::OperandRange getResultSizes(unsigned result);
  }];
  let hasRegionVerifier = 1;
}

def PCFGPU_YieldOp : PCFGPU_Op<"yield", [HasParent<"KernelOp">, Pure, Terminator]> {
  let summary = "Gives the results of a kernel";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def PCFGPU_ShareOp : PCFGPU_Op<"share", [NoMemoryEffect]> {
  let summary = "Cuts the iterations of a loop over workgroups into parts, as Stream-K does";
  let description = [{
    Each iteration of the enclosing `pcf.loop` has so many `steps`. Its workers
    take whole iterations while there is one for each. The steps of the rest are
    cut into equal runs, and the body runs once for each part of an iteration
    that lies in one run. No worker waits for another. An iteration with no
    steps has one part, of length 0.

    This part has `length` steps from `start` on. Its iteration has `parts` of
    them in all. If that is more than 1, they are numbered from `first` in the
    order of their steps, and this one is `own`. Numbers are below twice the
    workers, and no two parts have the same.

    The verifier wants it directly in a loop over workgroups that has
    `pcf.workers`, with no other, and with `steps` from outside that loop.

    ```mlir
    func.func @share(%tiles: index, %steps: index) {
      pcf.loop scope(#pcf.workgroup) count(%tiles) execute[%tile: index] {
        %start, %length, %parts, %first, %own = pcf_gpu.share %steps
        pcf.return
      } {pcf.workers = 304}
      return
    }
    ```
  }];
  let arguments = (ins Index:$steps);
  let results = (outs Index:$start, Index:$length, Index:$parts, Index:$first, Index:$own);
  let assemblyFormat = "$steps attr-dict";
  let hasVerifier = 1;
}

def PCFGPU_ArriveOp : PCFGPU_Op<"arrive", [PCF_TakesBuffers]> {
  let summary = "Counts a lane in, and gives the count before it";
  let description = [{
    Adds 1 to an `i32` in global memory, atomically. The lane then sees all that
    was written, before their own arrival, by those that it has counted.

    ```mlir
    func.func @count(%counters: memref<64xi32>, %index: index) -> i32 {
      %before = pcf_gpu.arrive %counters[%index] : memref<64xi32>
      return %before : i32
    }
    ```
  }];
  let arguments = (ins Arg<AnyTypeOf<[PCF_Ref, AnyMemRef]>, "", [MemRead, MemWrite]>:$counters,
                       Index:$index);
  let results = (outs I32:$result);
  let assemblyFormat = "$counters `[` $index `]` attr-dict `:` type($counters)";
  let hasVerifier = 1;
}

def PCFGPU_EstimateOp : PCFGPU_Op<"estimate", [Pure, SameOperandsAndResultType]> {
  let summary = "The hardware's approximation of a function, in one instruction";
  let description = [{
    The result is within 2 units in the last place, but for `log2` near 1, where
    the target says how far off it may be. Subnormal operands and results count
    as zero. `tanh` has only 11 bits, and keeps subnormals.

    ```mlir
    func.func @power(%x: vector<8xf32>) -> vector<8xf32> {
      %y = pcf_gpu.estimate exp2 %x : vector<8xf32>
      return %y : vector<8xf32>
    }
    ```
  }];
  let arguments = (ins EnumProp<PCFGPU_Estimate>:$function,
                       AnyTypeOf<[F32, FixedVectorOfAnyRank<[F32]>]>:$operand);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$function $operand attr-dict `:` type($operand)";
}

def PCFGPU_MmaOp : PCFGPU_Op<"mma", [
    AllTypesMatch<["acc", "result"]>, AttrSizedOperandSegments, NoMemoryEffect]> {
  let summary = "Multiplies a block of fragments with a matrix instruction";
  let description = [{
    `lhs[i]` and `rhs[j]` are one lane's share of two fragments, over one or
    more instructions' depth, in one dimension or two. `result[i][j]` is
    `acc[i][j]` plus their product, in the instruction's result layout. Any order
    of K is right if both operands share it. Integers are signed unless flagged.

    An instruction with scales takes K in its own order, and fp4 as bytes. An
    operand may then be `scaled` by an E8M0 byte for each fragment and instruction.

    The verifier rejects types and sizes that do not suit the instruction.
    Undefined unless all lanes of the wave run it together.

    ```mlir
    func.func @block(%a: vector<2x8xf16>, %b: vector<4x8xf16>, %c: vector<2x4x4xf32>)
        -> vector<2x4x4xf32> {
      %d = pcf_gpu.mma #pcf_amdgpu.mfma<16x16x16, f16, f16> %a, %b, %c
          : vector<2x8xf16>, vector<4x8xf16>, vector<2x4x4xf32>
      return %d : vector<2x4x4xf32>
    }
    ```
  }];
  let arguments = (ins PCFGPU_InstructionAttrInterface:$instruction,
                       FixedVectorOfRank<[2, 3]>:$lhs, FixedVectorOfRank<[2, 3]>:$rhs,
                       FixedVectorOfRank<[3]>:$acc,
                       UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned,
                       Optional<FixedVectorOfRankAndType<[2], [I8]>>:$lhs_scales,
                       Optional<FixedVectorOfRankAndType<[2], [I8]>>:$rhs_scales);
  let results = (outs FixedVectorOfRank<[3]>:$result);
  let builders = [OpBuilder<(ins "InstructionAttrInterface":$instruction,
      "::mlir::Value":$lhs, "::mlir::Value":$rhs, "::mlir::Value":$acc,
      "bool":$lhsUnsigned, "bool":$rhsUnsigned), [{
    build($_builder, $_state, instruction, lhs, rhs, acc, lhsUnsigned, rhsUnsigned,
          nullptr, nullptr);
  }]>];
  let assemblyFormat = [{
    $instruction $lhs (`unsigned` $lhs_unsigned^)?
    (`scaled` `(` $lhs_scales^ `:` type($lhs_scales) `)`)? `,`
    $rhs (`unsigned` $rhs_unsigned^)?
    (`scaled` `(` $rhs_scales^ `:` type($rhs_scales) `)`)? `,` $acc attr-dict
    `:` type($lhs) `,` type($rhs) `,` type($acc)
  }];
  let hasVerifier = 1;
}

def PCFGPU_DecodeOp : PCFGPU_Op<"decode", [Pure]> {
  let summary = "Widens the codes in bytes, a word at a time";
  let description = [{
    Each byte holds a `code` of 8 bits, or two of 4, with the first in its low
    half unless `high_first`. An integer has `zero` taken off. The verifier
    rejects rows that are not whole words, and a result that cannot hold each value.

    ```mlir
    func.func @widen(%bytes: vector<2x16xi8>) -> vector<2x32xbf16> {
      %weights = pcf_gpu.decode %bytes as i4 unsigned minus 8 : vector<2x16xi8> to vector<2x32xbf16>
      return %weights : vector<2x32xbf16>
    }
    ```
  }];
  let arguments = (ins AnyFixedVectorOfNonZeroRank:$bytes, TypeAttr:$code,
                       UnitAttr:$is_unsigned, UnitAttr:$high_first,
                       DefaultValuedAttr<I64Attr, "0">:$zero);
  let results = (outs AnyFixedVectorOfNonZeroRank:$result);
  let assemblyFormat = [{
    $bytes `as` $code (`unsigned` $is_unsigned^)? (`high_first` $high_first^)?
    (`minus` $zero^)? attr-dict `:` type($bytes) `to` type($result)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Scheduling
//===----------------------------------------------------------------------===//

def PCFGPU_StageOp : PCFGPU_Op<"stage", [
    NoRegionArguments, NoTerminator, PCF_GroupsOps, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Fills a tile of shared memory for one step of a K loop";
  let description = [{
    The body has this lane's share of the copy: reads, any producer, and writes
    to `tile`. A schedule may start it steps ahead. With `async`, each write takes
    one read as it is, and the two become a `pcf_gpu.copy_async`. The verifier
    rejects any other effect than a write to `tile`.

    ```mlir
    func.func @fill(%source: tensor<64x8xf16>, %row: index,
                    %tile: !pcf.sref<64x8xf16, #pcf.subgroup>) {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f16
      pcf_gpu.stage async %tile : !pcf.sref<64x8xf16, #pcf.subgroup> {
        %read = vector.transfer_read %source[%row, %c0], %zero : tensor<64x8xf16>, vector<1x8xf16>
        pcf.write_slice %read into %tile[%row, 0] [1, 8] [1, 1]
            : vector<1x8xf16> into !pcf.sref<64x8xf16, #pcf.subgroup>
      }
      return
    }
    ```
  }];
  let arguments = (ins PCF_Ref:$tile, UnitAttr:$async);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`async` $async^)? $tile `:` qualified(type($tile)) $region attr-dict";
  let hasRegionVerifier = 1;
}

def PCFGPU_CommitOp : PCFGPU_Op<"commit", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Makes one group of this wave's asynchronous copies since the last";
  let assemblyFormat = "attr-dict";
}

def PCFGPU_CopyAsyncOp : PCFGPU_Op<"copy_async", [
    AllTypesMatch<["value", "result"]>, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Lets a copy to shared memory bypass the registers";
  let description = [{
    Stands between a read of global memory and the one write of its value to
    shared memory. The two become one instruction, and the write is only
    complete after a `pcf_gpu.wait`. Lowering fails unless each lane moves 16
    bytes and each wave fills one stretch of shared memory.

    ```mlir
    func.func @copy(%source: tensor<64x8xf16>, %row: index,
                    %tile: !pcf.sref<64x8xf16, #pcf.subgroup>) {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f16
      %read = vector.transfer_read %source[%row, %c0], %zero : tensor<64x8xf16>, vector<1x8xf16>
      %later = pcf_gpu.copy_async %read : vector<1x8xf16>
      pcf.write_slice %later into %tile[%row, 0] [1, 8] [1, 1]
          : vector<1x8xf16> into !pcf.sref<64x8xf16, #pcf.subgroup>
      pcf_gpu.wait copies 0
      return
    }
    ```
  }];
  let arguments = (ins AnyFixedVectorOfNonZeroRank:$value);
  let results = (outs AnyFixedVectorOfNonZeroRank:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def PCFGPU_StreamedOp : PCFGPU_Op<"streamed", [
    AllTypesMatch<["value", "result"]>, Pure]> {
  let summary = "Hints that what a vector was read from will not be read again";
  let description = [{
    Gives its operand. The loads that bring one element for each of its own become
    `streaming`, so that they do not push other data out of the caches.
  }];
  let arguments = (ins AnyFixedVectorOfNonZeroRank:$value);
  let results = (outs AnyFixedVectorOfNonZeroRank:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def PCFGPU_WaitOp : PCFGPU_Op<"wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for this wave's accesses to shared memory";
  let description = [{
    Completes the wave's reads and writes of shared memory. With `copies`, it
    also completes all but that many of its newest asynchronous copies.
    `groups` is the number of `pcf_gpu.commit`s among those, which is what
    `cp.async.wait_group` counts. Without it, sm_90 waits for all copies in a
    kernel that commits.
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$copies,
                       OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$groups);
  let assemblyFormat = "(`copies` $copies^)? (`groups` $groups^)? attr-dict";
}

def PCFGPU_RendezvousOp : PCFGPU_Op<"rendezvous", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "A barrier of the workgroup that need not complete any memory access";
  let description = [{
    Only what a wave has waited for is sure to be visible after it, so loads can
    stay in flight. Waves pair up by how many they have passed, not by place.
    Nothing merges or removes one. It is a `schedule_boundary` too.
  }];
  let assemblyFormat = "attr-dict";
}

def PCFGPU_PriorityOp : PCFGPU_Op<"priority", [MemoryEffects<[MemWrite]>]> {
  let summary = "Hints which of the waves that share a processor should go first";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<3>]>:$level);
  let assemblyFormat = "$level attr-dict";
}

def PCFGPU_ScheduleBoundaryOp
    : PCFGPU_Op<"schedule_boundary", [MemoryEffects<[MemWrite]>]> {
  let summary = "Hints that no instruction should be moved past this point";
  let assemblyFormat = "attr-dict";
}

include "pcf/Dialect/PCFGPU/PCFGPURingOps.td"

//===----------------------------------------------------------------------===//
// Flat accesses, which lowering hands to the target
//===----------------------------------------------------------------------===//

def PCFGPU_LoadOp : PCFGPU_Op<"load"> {
  let summary = "Loads adjacent elements at an offset from the start of a buffer";
  let description = [{
    The offset counts elements, whatever the buffer's shape; a buffer of `i4` is
    loaded as `i8`, and counted in bytes. Where the condition
    is false nothing is accessed and the result is zero. The result has up to 4 bytes,
    or whole words of 4. `alignment` is in bytes, and a power of two. A `transposed` load reads four 16-bit elements of shared memory:
    within 16 lanes, element `n` of lane `t` is element `t mod 4` of what lane
    `4n + t/4` named. What a `streaming` load reads need not stay in caches.

    A `spread` load reads 1, 2 or 4 words of shared memory, and 32 lanes name rows of
    16 bytes. Word `n` of lane `t` is word `t mod 4` of what lane `8n + t/4` named. If it is
    `transposed` too, half `h` of that word is half `t/4` of what lane
    `8n + 2(t mod 4) + h` named.

    ```mlir
    func.func @move(%from: memref<64x64xf16>, %to: memref<64xf16>, %i: index, %inside: i1) {
      %v = pcf_gpu.load %from[%i] if %inside align 2 : memref<64x64xf16>, vector<8xf16>
      pcf_gpu.store %v, %to[%i] align 16 : memref<64xf16>, vector<8xf16>
      return
    }
    ```
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$buffer, Index:$offset,
                       Optional<I1>:$condition, I32Attr:$alignment,
                       UnitAttr:$transposed, UnitAttr:$spread, UnitAttr:$streaming);
  let results = (outs FixedVectorOfRank<[1]>:$result);
  let assemblyFormat = [{
    (`transposed` $transposed^)? (`spread` $spread^)? (`streaming` $streaming^)?
    $buffer `[` $offset `]` (`if` $condition^)?
    `align` $alignment attr-dict `:` type($buffer) `,` type($result)
  }];
  let hasVerifier = 1;
}

def PCFGPU_StoreOp : PCFGPU_Op<"store"> {
  let summary = "Stores adjacent elements; the counterpart of `pcf_gpu.load`";
  let arguments = (ins FixedVectorOfRank<[1]>:$value,
                       Arg<AnyMemRef, "", [MemWrite]>:$buffer, Index:$offset,
                       Optional<I1>:$condition, I32Attr:$alignment);
  let assemblyFormat = [{
    $value `,` $buffer `[` $offset `]` (`if` $condition^)?
    `align` $alignment attr-dict `:` type($buffer) `,` type($value)
  }];
  let hasVerifier = 1;
}

def PCFGPU_AtomicOp : PCFGPU_Op<"atomic", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Updates one element atomically; what `memref.atomic_rmw` lowers to";
  let description = [{
    Gives the element as it was. It orders no other access.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyTypeOf<[AnySignlessInteger, AnyFloat]>:$value,
                       Arg<AnyMemRef, "", [MemRead, MemWrite]>:$buffer, Index:$offset);
  let results = (outs AnyTypeOf<[AnySignlessInteger, AnyFloat]>:$result);
  let assemblyFormat = [{
    $kind $value `,` $buffer `[` $offset `]` attr-dict `:` type($buffer) `,` type($value)
  }];
}

def PCFGPU_LoadToSharedOp : PCFGPU_Op<"load_to_shared"> {
  let summary = "Starts a copy of 16 bytes a lane; what `copy_async` lowers to";
  let description = [{
    `shared_offset` is the same on all lanes, and lane `l` lands `16 l` bytes
    after it. A lane whose condition is false writes zeros. `streaming` is as for a load.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$buffer, Index:$offset,
                       Optional<I1>:$condition,
                       Arg<AnyMemRef, "", [MemWrite]>:$shared, Index:$shared_offset,
                       UnitAttr:$streaming);
  let assemblyFormat = [{
    (`streaming` $streaming^)? $buffer `[` $offset `]` (`if` $condition^)? `into` $shared `[` $shared_offset `]`
    attr-dict `:` type($buffer) `,` type($shared)
  }];
}

#endif // PCF_DIALECT_PCFGPU_PCFGPUOPS_TD
