// RUN: split-file %s %t && cd %t

// Sixteen workgroups count into global memory, after four waves each have counted in LDS.
// RUN: for target in gfx90a gfx942 gfx950; do pcf-run histogram.mlir --target=$target --output=counts.npy && \
// RUN:   print-npy < counts.npy | grep -x '1376 1360 1360 0' || exit 1; done
// RUN: awk '/pcf.barrier/ && ++n == 2 {next} 1' histogram.mlir | not pcf-run - 2>&1 | grep 'LDS.*a race with'
// RUN: sed 's/atomic_rmw addi %%one/atomic_rmw muli %%one/' histogram.mlir | not pcf-compile - -o out 2>&1 | grep 'error: .*atomic muli'

// RUN: expect-report epilogue.mlir gfx942 'len(kernels) == 1'
// RUN: pcf-run epilogue.mlir --output=sums.npy && print-npy < sums.npy | grep '^1 3 5 7 .* 127$'

// Two lanes would share a byte of this epilogue's result, so it keeps its own kernel.
// RUN: sed 's/^  return %%odd.*/%%nibbles = arith.trunci %%odd : tensor<64xi32> to tensor<64xi4> return %%nibbles : tensor<64xi4>/; s/main() -> tensor<64xi32>/main() -> tensor<64xi4>/' \
// RUN:   epilogue.mlir > packed.mlir && expect-report packed.mlir gfx942 'len(kernels) == 2'

// RUN: pcf-compile one-thread.mlir -o out 2>&1 | grep 'one-thread.mlir:3:.* warning: this runs on one thread'

//--- histogram.mlir
!counts = !pcf.sref<4xi32, sync(#pcf.workgroup)>
!bins = !pcf.sref<256xi32, #pcf.subgroup>
!all = memref<4xi32, strided<[?], offset: ?>>
!own = memref<256xi32, strided<[?], offset: ?>>
func.func @main() -> tensor<4xi32> {
  %c3 = arith.constant 3 : index
  %c16 = arith.constant 16 : index
  %one = arith.constant 1 : i32
  %zero = arith.constant dense<0> : vector<1xi32>
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %0 = pcf.loop scope(#pcf.workgroup) count(%c16) execute(%counts = %zeros)[%group: index] : (!counts) -> (tensor<4xi32>) {
    %bins = pcf.alloc() : !bins
    pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
      pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
        %thread = affine.apply affine_map<(w, l) -> (w * 64 + l)>(%wave, %lane)
        %bin = arith.remui %thread, %c3 : index
        %own = pcf.get_memref %bins[0] [256] [1] : !bins to !own
        %all = pcf.get_memref %counts[0] [4] [1] : !counts to !all
        pcf.write_slice %zero into %bins[%thread] [1] [1] : vector<1xi32> into !bins
        pcf.barrier scope(#pcf.subgroup)
        %before = memref.atomic_rmw addi %one, %own[%bin] : (i32, !own) -> i32
        pcf.barrier scope(#pcf.subgroup)
        %count = memref.load %own[%thread] : !own
        %earlier = memref.atomic_rmw addi %count, %all[%bin] : (i32, !all) -> i32
        pcf.return
      }
      pcf.return
    } {pcf.workers = 4}
    pcf.return
  }
  return %0 : tensor<4xi32>
}

//--- epilogue.mlir
!out = !pcf.sref<64xi32, sync(#pcf.lane)>
func.func @main() -> tensor<64xi32> {
  %ones = arith.constant dense<1> : tensor<64xi32>
  %ids = pcf.generic scope(#pcf.lane) execute(%out)[%lane: index, %lanes: index] : (!out) -> (tensor<64xi32>) {
    %id = arith.index_cast %lane : index to i32
    %ids = vector.broadcast %id : i32 to vector<1xi32>
    pcf.write_slice %ids into %out[%lane] [1] [1] : vector<1xi32> into !out
    pcf.return
  }
  %even = arith.addi %ids, %ids : tensor<64xi32>
  %odd = arith.addi %even, %ones : tensor<64xi32>
  return %odd : tensor<64xi32>
}

//--- one-thread.mlir
!out = !pcf.sref<64xf32, sync(#pcf.workgroup)>
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %0 = pcf.generic scope(#pcf.workgroup) execute(%out)[%id: index, %count: index] : (!out) -> (tensor<64xf32>) {
    pcf.write_slice %x into %out[0] [64] [1] : tensor<64xf32> into !out
    pcf.return
  }
  return %0 : tensor<64xf32>
}
