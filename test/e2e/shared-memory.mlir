// Each of these kernels copies its input, in a way that is easy to get wrong.
// RUN: split-file %s %t && cd %t
// RUN: for body in skipped-barrier negative-size one-writer; do cat head lanes $body end-lanes tail > $body.mlir; done
// RUN: cat head foralls tail | pcf-opt --pcf-convert-forall > foralls.mlir
// RUN: cat head lane-result lanes read-result end-lanes tail > lane-result.mlir
// RUN: pcf-opt one-writer.mlir --pcf-remove-barriers > fewer-barriers.mlir
// RUN: for kernel in skipped-barrier negative-size foralls lane-result fewer-barriers; do \
// RUN:   pcf-run $kernel.mlir --reference=copy | grep 'check passed' || exit 1; \
// RUN: done

//--- copy
func.func @main(%in: tensor<128xf32>) -> tensor<128xf32> {
  return %in : tensor<128xf32>
}

//--- head
!global = !pcf.sref<128xf32, sync(#pcf.workgroup)>
!shared = !pcf.sref<128xf32, #pcf.subgroup>
func.func @main(%in: tensor<128xf32>) -> tensor<128xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  %result = pcf.loop scope(#pcf.workgroup) count(%c1) execute(%out)[%group: index] : (!global) -> (tensor<128xf32>) {
    %a = pcf.alloc() : !shared
    %b = pcf.alloc() : !shared

//--- lanes
    pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
      pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
        %thread = affine.apply affine_map<(wave, lane) -> (wave * 64 + lane)>(%wave, %lane)
        %partner = arith.xori %thread, %c64 : index
        %own = vector.transfer_read %in[%thread], %zero : tensor<128xf32>, vector<1xf32>

//--- end-lanes
        pcf.return
      }
      pcf.return
    } {pcf.workers = 2}

//--- tail
    pcf.return
  }
  return %result : tensor<128xf32>
}

//--- skipped-barrier
// A barrier in a branch that is not taken does not let two refs share memory.
pcf.write_slice %own into %a[%thread] [1] [1] : vector<1xf32> into !shared
pcf.barrier scope(#pcf.subgroup)
%theirs = pcf.read_slice %a[%partner] [1] [1] : !shared to vector<1xf32>
%first = tensor.extract %in[%c0] : tensor<128xf32>
%never = arith.cmpf uno, %first, %zero : f32
scf.if %never {
  %again = pcf.read_slice %a[%thread] [1] [1] : !shared to vector<1xf32>
  pcf.barrier scope(#pcf.subgroup)
  pcf.write_slice %again into %b[%thread] [1] [1] : vector<1xf32> into !shared
}
pcf.write_slice %theirs into %b[%thread] [1] [1] : vector<1xf32> into !shared
pcf.barrier scope(#pcf.subgroup)
%back = pcf.read_slice %b[%partner] [1] [1] : !shared to vector<1xf32>
pcf.write_slice %back into %out[%thread] [1] [1] : vector<1xf32> into !global

//--- negative-size
// A size below zero is an empty slice.
%at = affine.apply affine_map<(thread) -> (thread * 4)>(%thread)
%size = affine.min affine_map<(at) -> (4, 128 - at)>(%at)
%run = vector.transfer_read %in[%at], %zero : tensor<128xf32>, vector<4xf32>
pcf.write_slice %run into %out[%at] [%size] [1] : vector<4xf32> into !global

//--- one-writer
// The slices are the same, but only one thread runs the loop.
scf.for %i = %thread to %c1 step %c64 {
  %all = vector.transfer_read %in[%c0], %zero : tensor<128xf32>, vector<128xf32>
  pcf.write_slice %all into %a[0] [128] [1] : vector<128xf32> into !shared
}
pcf.barrier scope(#pcf.subgroup)
%all = pcf.read_slice %a[0] [128] [1] : !shared to vector<128xf32>
%element = vector.extract %all[%thread] : f32 from vector<128xf32>
%one = vector.broadcast %element : f32 to vector<1xf32>
pcf.write_slice %one into %out[%thread] [1] [1] : vector<1xf32> into !global

//--- foralls
// The second loop sees what the first one wrote.
scf.forall (%i) in (128) {
  %other = arith.xori %i, %c64 : index
  %element = vector.transfer_read %in[%other], %zero : tensor<128xf32>, vector<1xf32>
  pcf.write_slice %element into %a[%other] [1] [1] : vector<1xf32> into !shared
} {mapping = [#gpu.thread<x>]}
scf.forall (%i) in (128) {
  %other = arith.xori %i, %c1 : index
  %element = pcf.read_slice %a[%other] [1] [1] : !shared to vector<1xf32>
  pcf.write_slice %element into %out[%other] [1] [1] : vector<1xf32> into !global
} {mapping = [#gpu.thread<x>]}

//--- lane-result
// Both subgroups read what the lanes of one made.
%count = arith.constant 128 : index
%copy = pcf.loop scope(#pcf.lane) count(%count) execute(%ref)[%i: index] : (!pcf.sref<128xf32, sync(#pcf.lane)>) -> (tensor<128xf32>) {
  %element = vector.transfer_read %in[%i], %zero : tensor<128xf32>, vector<1xf32>
  pcf.write_slice %element into %ref[%i] [1] [1] : vector<1xf32> into !pcf.sref<128xf32, sync(#pcf.lane)>
  pcf.return
}

//--- read-result
%element = vector.transfer_read %copy[%thread], %zero : tensor<128xf32>, vector<1xf32>
pcf.write_slice %element into %out[%thread] [1] [1] : vector<1xf32> into !global
