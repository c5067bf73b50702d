// RUN: pcf-opt %s --pcf-fuse-producers=explain --verify-diagnostics | FileCheck %s
// RUN: check-transform %s --pcf-fuse-producers

!t = tensor<6x8xf32>
!ref = !pcf.sref<6x8xf32, sync(#pcf.sequential)>

// CHECK-LABEL: @tied_init
// CHECK-NOT:   linalg
// CHECK:       %[[EMPTY:.*]] = tensor.empty
// CHECK:       pcf.loop
// CHECK-NEXT:    execute(%{{.*}} = %[[EMPTY]])
// CHECK-NOT:     pcf.read_slice
// CHECK:         linalg.matmul {{.*}} -> tensor<1x8xf32>
func.func @tied_init(%in: !t, %w: tensor<8x8xf32>) -> !t {
  %c6 = arith.constant 6 : index
  %init = linalg.matmul ins(%in, %w : !t, tensor<8x8xf32>) outs(%in : !t) -> !t
  %0 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%out = %init)[%i: index] : (!ref) -> (!t) {
    %row = pcf.read_slice %out[%i, 0] [1, 8] [1, 1] : !ref to tensor<1x8xf32>
    %next = linalg.abs ins(%row : tensor<1x8xf32>) outs(%row : tensor<1x8xf32>) -> tensor<1x8xf32>
    pcf.write_slice %next into %out[%i, 0] [1, 8] [1, 1] : tensor<1x8xf32> into !ref
  }
  return %0 : !t
}

// The padding goes on after the producer, which maps zero to one.
// CHECK-LABEL: @masked_read
// CHECK:       pcf.loop
// CHECK:         %[[READ:.*]] = vector.transfer_read %arg0
// CHECK:         %[[EXP:.*]] = math.exp %[[READ]]
// CHECK:         arith.select %{{.*}}, %[[EXP]]
func.func @masked_read(%in: tensor<6x5xf32>) -> !t {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %pad = arith.constant 7.0 : f32
  %exp = linalg.exp ins(%in : tensor<6x5xf32>) outs(%in : tensor<6x5xf32>) -> tensor<6x5xf32>
  %0 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%out)[%i: index] : (!ref) -> (!t) {
    %v = vector.transfer_read %exp[%i, %c0], %pad : tensor<6x5xf32>, vector<1x8xf32>
    pcf.write_slice %v into %out[%i, 0] [1, 8] [1, 1] : vector<1x8xf32> into !ref
  }
  return %0 : !t
}

func.func @refusals(%in: !t) -> (!t, !t) {
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %v = arith.constant dense<2.0> : vector<1x8xf32>
  %init = linalg.abs ins(%in : !t) outs(%in : !t) -> !t
  // expected-remark @below {{not fused: the writes may not cover the result}}
  %0 = pcf.loop scope(#pcf.sequential) count(%c5) execute(%out = %init)[%i: index] : (!ref) -> (!t) {
    pcf.write_slice %v into %out[%i, 0] [1, 8] [1, 1] : vector<1x8xf32> into !ref
  }
  // expected-remark @below {{not fused: a read may see a write}}
  %1 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%out = %init)[%i: index] : (!ref) -> (!t) {
    pcf.write_slice %v into %out[%i, 0] [1, 4] [1, 1] : vector<1x8xf32> into !ref
    %row = pcf.read_slice %out[%i, 0] [1, 8] [1, 1] : !ref to vector<1x8xf32>
    pcf.write_slice %row into %out[%i, 0] [1, 8] [1, 1] : vector<1x8xf32> into !ref
  }
  // A sequential loop's iterations do see each other's writes.
  // expected-remark @below {{not fused: a read may see a write}}
  %2 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%out = %init)[%i: index] : (!ref) -> (!t) {
    %row = pcf.read_slice %out[0, 0] [1, 8] [1, 1] : !ref to vector<1x8xf32>
    %sum = arith.addf %row, %v : vector<1x8xf32>
    pcf.write_slice %sum into %out[%i, 0] [1, 8] [1, 1] : vector<1x8xf32> into !ref
  }
  %3 = linalg.add ins(%1, %2 : !t, !t) outs(%in : !t) -> !t
  return %0, %3 : !t, !t
}
