// Faults that only the PTX shows, since the emulator makes each access in order.
// RUN: split-file %s %t && cd %t

// A load of a buffer that is updated atomically is made again.
// RUN: pcf-compile atomic.mlir --target=sm_90 --emit=asm | FileCheck %s --check-prefix=ATOMIC
// ATOMIC: {{atom|red}}.{{.*}}add
// ATOMIC: ld.global.b32
// ATOMIC: {{atom|red}}.{{.*}}add
// ATOMIC: ld.global.b32

// A slot is full only once its streaming copies have landed.
// RUN: pcf-opt streaming.mlir --pcf-convert-to-target=target=sm_90 | FileCheck %s --check-prefix=STREAMING
// STREAMING: evict_first
// STREAMING: cp.async.mbarrier.arrive

// The hardware's tanh is too coarse where 1 is added to it.
// RUN: pcf-compile tanh.mlir --target=sm_90 --emit=asm | not grep tanh.approx
// RUN: sed s/addf/mulf/ tanh.mlir | pcf-compile - --target=sm_90 --emit=asm | grep tanh.approx

//--- atomic.mlir
!counts = !pcf.sref<4xi32, sync(#pcf.workgroup)>
!seen = !pcf.sref<2xi32, sync(#pcf.workgroup)>
!all = memref<4xi32, strided<[?], offset: ?>>
func.func @main(%init: tensor<4xi32>) -> (tensor<4xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %0:2 = pcf.loop scope(#pcf.workgroup) count(%c1) execute(%counts = %init, %seen)[%group: index]
      : (!counts, !seen) -> (tensor<4xi32>, tensor<2xi32>) {
    pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
      pcf.loop scope(#pcf.lane) count(%c1) execute[%lane: index] {
        %all = pcf.get_memref %counts[0] [4] [1] : !counts to !all
        %old = memref.atomic_rmw addi %one, %all[%c0] : (i32, !all) -> i32
        %first = memref.load %all[%c0] : !all
        %older = memref.atomic_rmw addi %one, %all[%c0] : (i32, !all) -> i32
        %second = memref.load %all[%c0] : !all
        %both = vector.from_elements %first, %second : vector<2xi32>
        pcf.write_slice %both into %seen[0] [2] [1] : vector<2xi32> into !seen
        pcf.return
      }
      pcf.return
    } {pcf.workers = 1}
    pcf.return
  }
  return %0#0, %0#1 : tensor<4xi32>, tensor<2xi32>
}

//--- streaming.mlir
!lds = memref<2048xi8, #gpu.address_space<workgroup>>
!ring = memref<2x2xi64, #gpu.address_space<workgroup>>
!tile = memref<512xf16, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels attributes {pcf.kernels} {
    gpu.func @fill(%from: memref<64xf16>, %i: index) workgroup(%lds : !lds) kernel
        attributes {known_block_size = array<i32: 32, 1, 1>} {
      %c0 = arith.constant 0 : index
      %c1024 = arith.constant 1024 : index
      %ring = memref.view %lds[%c1024][] : !lds to !ring
      %tile = memref.view %lds[%c0][] : !lds to !tile
      pcf_gpu.load_to_shared streaming %from[%i] into %tile[%c0] : memref<64xf16>, !tile
      pcf_gpu.release filled %ring[%c0] waves 1 : !ring
      gpu.return
    }
  }
}

//--- tanh.mlir
!t = tensor<1024xf32>
func.func @main(%x: !t) -> tensor<1024xf8E5M2> {
  %empty = tensor.empty() : tensor<1024xf8E5M2>
  %0 = linalg.map ins(%x : !t) outs(%empty : tensor<1024xf8E5M2>) (%in: f32, %out: f8E5M2) {
    %one = arith.constant 1.0 : f32
    %tanh = math.tanh %in : f32
    %sum = arith.addf %tanh, %one : f32
    %narrow = arith.truncf %sum : f32 to f8E5M2
    linalg.yield %narrow : f8E5M2
  }
  return %0 : tensor<1024xf8E5M2>
}
