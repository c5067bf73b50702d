// RUN: split-file %s %t && cd %t
// RUN: grep -v pcf.barrier rotate.mlir > none.mlir
// RUN: not pcf-run none.mlir 2>&1 | grep -E 'reads LDS .*(a race|unwritten)'
// RUN: pcf-opt none.mlir --pcf-place-barriers | tee placed.mlir | FileCheck %s
// RUN: pcf-opt rotate.mlir --pcf-remove-barriers | tee removed.mlir | FileCheck %s
// RUN: for form in rotate placed removed; do pcf-run $form.mlir --output=$form.npy && cmp rotate.npy $form.npy || exit 1; done
// RUN: pcf-opt siblings.mlir --pcf-place-barriers --verify-diagnostics --split-input-file | FileCheck %s --check-prefix=SIBLINGS

// The second barrier guards the next iteration's write.
// CHECK-NOT:  pcf.barrier
// CHECK:      scf.for
// CHECK:        pcf.barrier scope(#pcf.subgroup)
// CHECK-NEXT:   pcf.write_slice
// CHECK-NEXT:   pcf.barrier scope(#pcf.subgroup)
// CHECK-NEXT:   pcf.read_slice
// CHECK-NOT:  pcf.barrier

//--- rotate.mlir
!tile = !pcf.sref<128xf32, #pcf.subgroup>
func.func @main(%in: tensor<128xf32>) -> tensor<128xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant 0.0 : f32
  %tile = pcf.alloc() : !tile
  %0 = pcf.generic scope(#pcf.subgroup) execute(%out)[%wave: index, %waves: index] : (!tile) -> (tensor<128xf32>) {
    pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
      %own = affine.apply affine_map<(w, l) -> (w * 64 + l)>(%wave, %lane)
      %other = affine.apply affine_map<(i) -> ((i + 70) mod 128)>(%own)
      %first = vector.transfer_read %in[%own], %pad : tensor<128xf32>, vector<1xf32>
      pcf.barrier scope(#pcf.subgroup)
      %last = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %first) -> vector<1xf32> {
        pcf.barrier scope(#pcf.subgroup)
        pcf.write_slice %x into %tile[%own] [1] [1] : vector<1xf32> into !tile
        pcf.barrier scope(#pcf.lane)
        pcf.barrier scope(#pcf.subgroup)
        %y = pcf.read_slice %tile[%other] [1] [1] : !tile to vector<1xf32>
        scf.yield %y : vector<1xf32>
      }
      pcf.write_slice %last into %out[%own] [1] [1] : vector<1xf32> into !tile
      pcf.barrier scope(#pcf.subgroup)
      %again = pcf.read_slice %out[%own] [1] [1] : !tile to vector<1xf32>
      %twice = arith.addf %again, %last : vector<1xf32>
      pcf.write_slice %twice into %out[%own] [1] [1] : vector<1xf32> into !tile
      pcf.return
    }
    pcf.return
  } {pcf.workers = 2}
  return %0 : tensor<128xf32>
}

//--- siblings.mlir
// Where no op of the scope is open, an empty one stands for the barrier.
// SIBLINGS:      pcf.loop scope(#pcf.lane)
// SIBLINGS:      pcf.generic sync true scope(#pcf.lane)
// SIBLINGS:      pcf.loop scope(#pcf.lane)
func.func @between_loops(%ref: !pcf.sref<64xf32, #pcf.lane>, %v: vector<1xf32>, %n: index) {
  pcf.generic scope(#pcf.sequential) execute[%a: index, %b: index] {
    pcf.loop scope(#pcf.lane) count(%n) execute[%i: index] {
      pcf.write_slice %v into %ref[%i] [1] [1] : vector<1xf32> into !pcf.sref<64xf32, #pcf.lane>
    }
    pcf.loop scope(#pcf.lane) count(%n) execute[%i: index] {
      %0 = pcf.read_slice %ref[0] [1] [1] : !pcf.sref<64xf32, #pcf.lane> to vector<1xf32>
    }
    pcf.return
  }
  return
}

// -----

func.func @workers_part(%ref: !pcf.sref<64xf32, #pcf.lane>, %v: vector<1xf32>, %n: index) {
  pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
    %some = arith.cmpi ult, %lane, %n : index
    scf.if %some {
      pcf.write_slice %v into %ref[%lane] [1] [1] : vector<1xf32> into !pcf.sref<64xf32, #pcf.lane>
      // expected-error @below {{cannot place barriers: this access conflicts with an earlier one where the workers' control flow differs}}
      %0 = pcf.read_slice %ref[0] [1] [1] : !pcf.sref<64xf32, #pcf.lane> to vector<1xf32>
    }
    pcf.return
  }
  return
}

// -----

func.func @through_a_memref(%ref: !pcf.sref<64xf32, #pcf.lane>, %x: f32, %n: index) {
  pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
    %view = pcf.get_memref %ref[0] [64] [1] : !pcf.sref<64xf32, #pcf.lane> to memref<64xf32, strided<[?], offset: ?>>
    %some = arith.cmpi ult, %lane, %n : index
    scf.if %some {
      memref.store %x, %view[%lane] : memref<64xf32, strided<[?], offset: ?>>
      // expected-error @below {{cannot place barriers}}
      %0 = memref.load %view[%n] : memref<64xf32, strided<[?], offset: ?>>
    }
    pcf.return
  }
  return
}
