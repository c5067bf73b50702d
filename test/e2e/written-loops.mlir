// Whatever an author's loop does, stages do not change its result.
// DEFINE: %{same} = for target in gfx950 gfx942; do \
// DEFINE:   sed 's/stages = 3/stages = 1/' %t.mlir | pcf-run - --target=$target --shapes=$size --output=%t.plain.npy && \
// DEFINE:   pcf-run %t.mlir --target=$target --shapes=$size --output=%t.npy && cmp %t.npy %t.plain.npy || exit 1; done

// With no steps it reads nothing.
// RUN: cp %s %t.mlir && for size in 0 1024; do %{same}; done
// RUN: pcf-compile %s --target=gfx950 --emit=rocdl | grep 'load.*lds'

// What the first step left in the tile is still there.
// RUN: size=1024 && sed 's/into %%tile.%%own/into %%tile[%%k/' %s > %t.mlir && %{same}

// Asynchronous copies pad with nothing but zeros, and move nothing but 16 bytes.
// RUN: size=1000 && sed 's/ {in_bounds = .true.}//; s/constant 0.0 : f32/constant 1.0 : f32/' %s > %t.mlir && %{same}
// RUN: size=1024 && sed 's/<4xf32/<1xf32/g; s/\[4\]/[1]/; s/l \* 4/l/; s/256/64/' %s > %t.mlir && %{same}

// RUN: sed 's/stages = 3/stages = 1000000, pcf_gpu.schedule = #pcf_gpu.schedule<ring>/; \
// RUN:   s/^\( *\)\(pcf.write_slice .part.*\)/pcf_gpu.stage async %%tile : !tile { \2 }/' %s \
// RUN:   | pcf-opt --pcf-schedule=target=gfx950 2>&1 | grep 'at most 32 stages'

!tile = !pcf.sref<1024xf32, #pcf.subgroup>
!out = !pcf.sref<256xf32, sync(#pcf.subgroup)>
func.func @main(%x: tensor<?xf32>) -> tensor<256xf32> {
  %c0 = arith.constant 0 : index
  %stride = arith.constant 256 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %padding = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %result = pcf.generic scope(#pcf.subgroup) initialize {
    %0 = pcf.alloc() : !tile
    pcf.yield %0 : !tile
  } -> (%tile: !tile) execute(%out)[%wave: index, %waves: index] : (!out) -> (tensor<256xf32>) {
    pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
      %own = affine.apply affine_map<(l) -> (l * 4)>(%lane)
      %total = scf.for %step = %c0 to %size step %stride iter_args(%sum = %zeros) -> vector<4xf32> {
        %k = arith.addi %step, %own : index
        %part = vector.transfer_read %x[%k], %padding {in_bounds = [true]} : tensor<?xf32>, vector<4xf32>
        pcf.write_slice %part into %tile[%own] [4] [1] : vector<4xf32> into !tile
        pcf.barrier scope(#pcf.subgroup)
        %read = pcf.read_slice %tile[%own] [4] [1] : !tile to vector<4xf32>
        %next = arith.addf %sum, %read : vector<4xf32>
        pcf.barrier scope(#pcf.subgroup)
        scf.yield %next : vector<4xf32>
      } {pcf_gpu.stages = 3}
      pcf.write_slice %total into %out[%own] [4] [1] : vector<4xf32> into !out
      pcf.return
    }
    pcf.return
  } {pcf.workers = 1}
  return %result : tensor<256xf32>
}
