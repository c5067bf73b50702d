// RUN: split-file %s %t && cd %t
// RUN: pcf-run scopes.mlir --reference=reference.mlir | grep passed
// RUN: pcf-compile scopes.mlir --emit=asm | grep 'amdhsa_group_segment_fixed_size 512$'

// Without the barrier between their lives, the two shared buffers cannot share.
// RUN: grep -v 'between the lives' scopes.mlir | pcf-compile - --emit=asm | grep 'amdhsa_group_segment_fixed_size 1024$'

// RUN: sed 's/!shared = !pcf.sref<128x/!shared = !pcf.sref<20000x/' scopes.mlir > large.mlir
// RUN: check-refused out 'needs 80000 bytes of LDS but gfx942 has 65536' large.mlir
// RUN: sed 's/pcf.workers = 2/pcf.workers = 17/' scopes.mlir > many.mlir
// RUN: check-refused out 'asks for 17 workers, but this kernel can have from 1 to 16' many.mlir
// RUN: check-refused out 'needs a bound on its size' unbounded.mlir

//--- scopes.mlir
// Reverses 128 numbers by way of an allocation of each scope.
!workspace = !pcf.sref<128xf32, #pcf.workgroup>
!shared = !pcf.sref<128xf32, #pcf.subgroup>
!of_wave = !pcf.sref<64xf32, #pcf.lane>
!private = !pcf.sref<2xf32, #pcf.sequential>
!out = !pcf.sref<128xf32, #pcf.subgroup>
func.func @main(%in: tensor<128xf32>) -> tensor<128xf32> {
  %workspace = pcf.alloc() : !workspace
  pcf.generic scope(#pcf.workgroup) execute[%id: index, %count: index] {
    pcf.write_slice %in into %workspace[0] [128] [1] : tensor<128xf32> into !workspace
    pcf.return
  }
  %0 = pcf.generic scope(#pcf.subgroup) initialize {
    %1 = pcf.alloc() : !shared
    pcf.yield %1 : !shared
  } -> (%shared: !shared)
    execute(%out)[%wave: index, %waves: index] : (!out) -> (tensor<128xf32>) {
    %of_wave = pcf.alloc() : !of_wave
    pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
      %own = affine.apply affine_map<(w, l) -> (w * 64 + l)>(%wave, %lane)
      %other_wave = affine.apply affine_map<(w, l) -> (64 - w * 64 + l)>(%wave, %lane)
      %other_lane = affine.apply affine_map<(l) -> (63 - l)>(%lane)
      %slot = affine.apply affine_map<(l) -> (l mod 2)>(%lane)
      %a = pcf.read_slice %workspace[%own] [1] [1] : !workspace to vector<1xf32>
      pcf.write_slice %a into %shared[%own] [1] [1] : vector<1xf32> into !shared
      pcf.barrier scope(#pcf.subgroup)
      %b = pcf.read_slice %shared[%other_wave] [1] [1] : !shared to vector<1xf32>
      pcf.barrier scope(#pcf.subgroup)  // between the lives
      pcf.write_slice %b into %of_wave[%lane] [1] [1] : vector<1xf32> into !of_wave
      pcf.barrier scope(#pcf.lane)
      %c = pcf.read_slice %of_wave[%other_lane] [1] [1] : !of_wave to vector<1xf32>
      %private = pcf.alloc() : !private
      pcf.write_slice %c into %private[%slot] [1] [1] : vector<1xf32> into !private
      %d = pcf.read_slice %private[%slot] [1] [1] : !private to vector<1xf32>
      pcf.write_slice %d into %out[%own] [1] [1] : vector<1xf32> into !out
      pcf.return
    }
    pcf.return
  } {pcf.workers = 2}
  return %0 : tensor<128xf32>
}

//--- reference.mlir
func.func @main(%in: tensor<128xf32>) -> tensor<128xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (127 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%in : tensor<128xf32>) outs(%in : tensor<128xf32>) {
  ^bb0(%x: f32, %unused: f32):
    linalg.yield %x : f32
  } -> tensor<128xf32>
  return %0 : tensor<128xf32>
}

//--- unbounded.mlir
func.func @main(%n: index, %x: f32) {
  %ref = pcf.alloc(%n) : !pcf.sref<?xf32, #pcf.subgroup>
  pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
    %v = vector.broadcast %x : f32 to vector<1xf32>
    pcf.write_slice %v into %ref[%lane] [1] [1] : vector<1xf32> into !pcf.sref<?xf32, #pcf.subgroup>
    pcf.return
  }
  return
}
