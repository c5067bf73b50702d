// RUN: pcf-opt %s --cse --loop-invariant-code-motion | FileCheck %s

!ref = !pcf.sref<8xf32, #pcf.lane>
func.func private @use(vector<2xf32>, vector<2xf32>)

// CHECK-LABEL: @reads_merge_but_not_across_a_barrier
// CHECK:       %[[FIRST:.*]] = pcf.read_slice
// CHECK-NEXT:  pcf.barrier
// CHECK-NEXT:  %[[SECOND:.*]] = pcf.read_slice
// CHECK-NEXT:  arith.addf %[[FIRST]], %[[FIRST]]
func.func @reads_merge_but_not_across_a_barrier(%ref: !ref) {
  pcf.generic scope(#pcf.lane) execute[%id: index, %n: index] {
    %0 = pcf.read_slice %ref[0] [2] [1] : !ref to vector<2xf32>
    %1 = pcf.read_slice %ref[0] [2] [1] : !ref to vector<2xf32>
    pcf.barrier scope(#pcf.lane)
    %2 = pcf.read_slice %ref[0] [2] [1] : !ref to vector<2xf32>
    %3 = arith.addf %0, %1 : vector<2xf32>
    func.call @use(%3, %2) : (vector<2xf32>, vector<2xf32>) -> ()
    pcf.return
  }
  return
}

// CHECK-LABEL: @allocations_and_reads_stay_put
// CHECK:       scf.for
// CHECK-COUNT-2: pcf.alloc
// CHECK-COUNT-2: pcf.read_slice
func.func @allocations_and_reads_stay_put(%n: index) {
  scf.for %i = %n to %n step %n {
    %a = pcf.alloc() : !ref
    %b = pcf.alloc() : !ref
    %0 = pcf.read_slice %a[0] [2] [1] : !ref to vector<2xf32>
    %1 = pcf.read_slice %b[0] [2] [1] : !ref to vector<2xf32>
    func.call @use(%0, %1) : (vector<2xf32>, vector<2xf32>) -> ()
  }
  return
}

// CHECK-LABEL: @a_tied_memref_is_written
// CHECK:       memref.load
// CHECK:       pcf.loop
// CHECK:       memref.load
func.func @a_tied_memref_is_written(%buffer: memref<8xf32>, %n: index, %v: vector<2xf32>) -> (f32, f32) {
  %0 = memref.load %buffer[%n] : memref<8xf32>
  %same = pcf.loop scope(#pcf.lane) count(%n) execute(%out = %buffer)[%i: index] : (!ref) -> (memref<8xf32>) {
    pcf.write_slice %v into %out[%i] [1] [1] : vector<2xf32> into !ref
  }
  %1 = memref.load %buffer[%n] : memref<8xf32>
  return %0, %1 : f32, f32
}
