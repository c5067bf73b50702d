// Waves with roles, the ring between them, and what works on whole tiles of it.
// A part of PCFGPUOps.td.

def PCFGPU_Buffer : AnyTypeOf<[PCF_Ref, AnyMemRef]>;

def PCFGPU_ProducesOp : PCFGPU_Op<"produces", [Pure]> {
  let summary = "Whether this wave is one of the last `waves` of its workgroup";
  let description = [{
    Lowering gives each answer a copy of the whole kernel. The producers keep
    `registers` for each lane, and leave the rest to the other waves.

    ```mlir
    func.func @step(%source: tensor<64x64xf16>, %sum: vector<8x2x2xf32>,
                    %ring: !pcf.sref<2x4xi64, #pcf.subgroup>,
                    %tiles: !pcf.sref<4x64x64xf16, #pcf.subgroup>) {
      %c0 = arith.constant 0 : index
      %produces = pcf_gpu.produces waves 4 registers 40
      scf.if %produces {
        %slot = pcf_gpu.acquire empty %ring : !pcf.sref<2x4xi64, #pcf.subgroup>
        %at = affine.apply affine_map<(slot) -> (slot * 4096)>(%slot)
        pcf_gpu.load_tile %source[%c0, %c0] box [64, 64] into %tiles[%at] for %ring[%slot]
            : tensor<64x64xf16>, !pcf.sref<4x64x64xf16, #pcf.subgroup>, !pcf.sref<2x4xi64, #pcf.subgroup>
        pcf_gpu.release filled %ring[%slot] waves 4 : !pcf.sref<2x4xi64, #pcf.subgroup>
      } else {
        %slot = pcf_gpu.acquire %ring : !pcf.sref<2x4xi64, #pcf.subgroup>
        %at = affine.apply affine_map<(slot) -> (slot * 4096)>(%slot)
        pcf_gpu.mma_begin
        %next = pcf_gpu.mma_shared #pcf_nvptx.wgmma<f16> %tiles[%at], %tiles[%at], %sum
            : !pcf.sref<4x64x64xf16, #pcf.subgroup>, !pcf.sref<4x64x64xf16, #pcf.subgroup>, vector<8x2x2xf32>
        %done = pcf_gpu.mma_wait 0 (%next : vector<8x2x2xf32>)
        pcf_gpu.release %ring[%slot] waves 4 : !pcf.sref<2x4xi64, #pcf.subgroup>
      }
      return
    }
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$waves,
                       ConfinedAttr<I64Attr, [IntPositive]>:$registers);
  let results = (outs I1:$result);
  let assemblyFormat = "`waves` $waves `registers` $registers attr-dict";
}

def PCFGPU_AcquireOp : PCFGPU_Op<"acquire", [PCF_TakesBuffers]> {
  let summary = "Waits until this wave's next slot of a ring is full, or `empty`";
  let description = [{
    A ring is a `lasting` allocation of `2xNxi64`, with `N` slots that start out
    empty. A wave takes them in turn. What was done before the slot's release is
    over afterwards. Undefined unless all lanes of the wave run it together.
  }];
  let arguments = (ins Arg<PCFGPU_Buffer, "", [MemRead, MemWrite]>:$ring, UnitAttr:$empty);
  let results = (outs Index:$slot);
  let assemblyFormat = "(`empty` $empty^)? $ring attr-dict `:` type($ring)";
  let hasVerifier = 1;
}

def PCFGPU_ReleaseOp : PCFGPU_Op<"release", [PCF_TakesBuffers]> {
  let summary = "Hands a slot on, as `filled` or else as empty";
  let description = [{
    The slot changes hands once so many `waves` have released it, and all copies
    that they have started into it have landed.
  }];
  let arguments = (ins Arg<PCFGPU_Buffer, "", [MemRead, MemWrite]>:$ring, Index:$slot,
                       ConfinedAttr<I64Attr, [IntPositive]>:$waves, UnitAttr:$filled);
  let assemblyFormat = "(`filled` $filled^)? $ring `[` $slot `]` `waves` $waves attr-dict `:` type($ring)";
  let hasVerifier = 1;
}

def PCFGPU_LoadTileOp : PCFGPU_Op<"load_tile", [PCF_TakesBuffers]> {
  let summary = "Has a wave start one copy of a whole box into a slot of a ring";
  let description = [{
    The box lands in row-major order at `offset` elements into `shared`. Its
    last side is a line of 32, 64 or 128 bytes, and bits 7 to 9 of each address
    are XORed into bits 4 to 6, as far as those lie in a line. What is outside
    the source arrives as zeros. The source must be the same for all workgroups,
    and its strides and the box's start multiples of 16 bytes.
  }];
  let arguments = (ins Arg<AnyShaped, "", [MemRead]>:$source, Variadic<Index>:$indices,
                       DenseI64ArrayAttr:$box,
                       Arg<PCFGPU_Buffer, "", [MemWrite]>:$shared, Index:$offset,
                       Arg<PCFGPU_Buffer, "", [MemRead, MemWrite]>:$ring, Index:$slot);
  let assemblyFormat = [{
    $source `[` $indices `]` `box` $box `into` $shared `[` $offset `]` `for` $ring `[` $slot `]`
    attr-dict `:` type($source) `,` type($shared) `,` type($ring)
  }];
  let hasVerifier = 1;
}

def PCFGPU_StoreTileOp : PCFGPU_Op<"store_tile", [PCF_TakesBuffers]> {
  let summary = "Has a wave start the reverse of a `load_tile`";
  let description = [{
    What is outside `dest` is left out. Where that is not aligned, the lanes
    make the copy themselves.
  }];
  let arguments = (ins Arg<PCFGPU_Buffer, "", [MemRead]>:$shared, Index:$offset,
                       Arg<AnyShaped, "", [MemWrite]>:$dest, Variadic<Index>:$indices,
                       DenseI64ArrayAttr:$box);
  let assemblyFormat = [{
    $shared `[` $offset `]` `into` $dest `[` $indices `]` `box` $box
    attr-dict `:` type($shared) `,` type($dest)
  }];
  let hasVerifier = 1;
}

def PCFGPU_DrainOp : PCFGPU_Op<"drain", [MemoryEffects<[MemRead, MemWrite]>, PCF_TakesBuffers]> {
  let summary = "Waits until only the wave's newest `store_tile`s still read shared memory";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$in_flight);
  let assemblyFormat = "$in_flight attr-dict";
}

def PCFGPU_FenceOp : PCFGPU_Op<"fence", [MemoryEffects<[MemRead, MemWrite]>, PCF_TakesBuffers]> {
  let summary = "Shows what lanes have written to shared memory to `mma_shared` and `store_tile`";
  let description = [{
    It covers this wave's own writes, and those that it has acquired.
  }];
  let assemblyFormat = "attr-dict";
}

def PCFGPU_TileMapOp : PCFGPU_Op<"tile_map", [AttrSizedOperandSegments, Pure]> {
  let summary = "On the host, describes a view for a kernel's copies of tiles";
  let description = [{
    Outlining puts it in the place of that view. Its numbers count elements, from
    the first of `buffer`.
  }];
  let arguments = (ins AnyMemRef:$buffer, Index:$offset, Variadic<Index>:$sizes,
                       Variadic<Index>:$strides, DenseI64ArrayAttr:$box);
  let results = (outs FixedVectorOfLengthAndType<[16], [I64]>:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `]` `sizes` `[` $sizes `]` `strides` `[` $strides `]` `box` $box
    attr-dict `:` type($buffer) `->` type($result)
  }];
}

def PCFGPU_MmaBeginOp : PCFGPU_Op<"mma_begin", [MemoryEffects<[MemRead, MemWrite]>, PCF_TakesBuffers]> {
  let summary = "Hands the registers of sums to the `mma_shared` ops that follow";
  let assemblyFormat = "attr-dict";
}

def PCFGPU_MmaSharedOp : PCFGPU_Op<"mma_shared", [
    AllTypesMatch<["acc", "result"]>, PCF_TakesBuffers]> {
  let summary = "Has a group of waves start one instruction on tiles in shared memory";
  let description = [{
    `acc` is as for `pcf_gpu.mma`. An operand lies in lines of 128 bytes, as
    `load_tile` leaves them, from an offset in elements before the swizzle. A line
    runs along K. With a `panel` it runs along the rows, and the next rows are
    that many elements on. `rhs` may instead be the fragments of one `pcf_gpu.mma`.

    Until an `mma_wait` has completed it, the tiles must not be written, and the
    result may only go to the next such op.
  }];
  let arguments = (ins PCFGPU_InstructionAttrInterface:$instruction,
                       Arg<PCFGPU_Buffer, "", [MemRead]>:$lhs, Index:$lhs_offset,
                       OptionalAttr<I64Attr>:$lhs_panel, UnitAttr:$lhs_unsigned,
                       Arg<AnyShaped, "", [MemRead]>:$rhs,
                       OptionalAttr<I64Attr>:$rhs_panel, UnitAttr:$rhs_unsigned,
                       FixedVectorOfRank<[3]>:$acc, Optional<Index>:$rhs_offset);
  let results = (outs FixedVectorOfRank<[3]>:$result);
  let assemblyFormat = [{
    $instruction $lhs `[` $lhs_offset `]` (`panel` $lhs_panel^)? (`unsigned` $lhs_unsigned^)? `,`
    $rhs (`[` $rhs_offset^ `]`)? (`panel` $rhs_panel^)? (`unsigned` $rhs_unsigned^)? `,` $acc
    attr-dict `:` type($lhs) `,` type($rhs) `,` type($acc)
  }];
  let hasVerifier = 1;
}

def PCFGPU_MmaWaitOp : PCFGPU_Op<"mma_wait", [
    MemoryEffects<[MemRead, MemWrite]>, PCF_TakesBuffers,
    RangedTypesMatchWith<"results match sums", "sums", "results", "$_self">]> {
  let summary = "Completes all but the newest batches of `mma_shared` ops";
  let description = [{
    A batch ends at each of these, and with its block; an empty one does not count.
    This gives its `sums` back, ready to be read.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$in_flight,
                       Variadic<FixedVectorOfRank<[3]>>:$sums);
  let results = (outs Variadic<FixedVectorOfRank<[3]>>:$results);
  let assemblyFormat = "$in_flight (`(` $sums^ `:` type($sums) `)`)? attr-dict";
}
