// RUN: pcf-opt %s --pcf-fuse-consumers=explain --verify-diagnostics | FileCheck %s
// RUN: check-transform %s --pcf-fuse-consumers

!t = tensor<6x8xf32>
!ref = !pcf.sref<6x8xf32, sync(#pcf.sequential)>
#id = affine_map<(m, n) -> (m, n)>

// CHECK-LABEL: @several_writes
// CHECK:       %[[RESULT:.*]] = pcf.loop
// CHECK-COUNT-2: linalg.add {{.*}} -> tensor<1x4xf32>
// CHECK-NOT:   linalg
// CHECK:       return %[[RESULT]]
func.func @several_writes(%in: !t, %other: !t) -> !t {
  %c6 = arith.constant 6 : index
  %0 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%out)[%i: index] : (!ref) -> (!t) {
    %left = tensor.extract_slice %in[%i, 0] [1, 4] [1, 1] : !t to tensor<1x4xf32>
    %right = tensor.extract_slice %in[%i, 4] [1, 4] [1, 1] : !t to tensor<1x4xf32>
    pcf.write_slice %left into %out[%i, 4] [1, 4] [1, 1] : tensor<1x4xf32> into !ref
    pcf.write_slice %right into %out[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into !ref
  }
  %1 = linalg.add ins(%0, %other : !t, !t) outs(%other : !t) -> !t
  return %1 : !t
}

// A reduction fuses if each write holds all that it reduces.
// CHECK-LABEL: @several_results_then_whole_rows
// CHECK:       %[[RESULT:.*]]:2 = pcf.loop
// CHECK:         linalg.mul
// CHECK:         linalg.reduce
// CHECK:         pcf.return
// CHECK-NEXT:  }
// CHECK-NEXT:  return %[[RESULT]]#0, %[[RESULT]]#1
func.func @several_results_then_whole_rows(%a: !t, %b: !t, %first: tensor<6xf32>) -> (!t, tensor<6xf32>) {
  %c6 = arith.constant 6 : index
  %0:2 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%x, %y = %a)[%i: index] : (!ref, !ref) -> (!t, !t) {
    %1 = tensor.extract_slice %a[%i, 0] [1, 8] [1, 1] : !t to tensor<1x8xf32>
    pcf.write_slice %1 into %x[%i, 0] [1, 8] [1, 1] : tensor<1x8xf32> into !ref
    %2 = tensor.extract_slice %b[%i, 0] [1, 8] [1, 1] : !t to tensor<1x8xf32>
    pcf.write_slice %2 into %y[%i, 0] [1, 8] [1, 1] : tensor<1x8xf32> into !ref
  }
  %3 = linalg.mul ins(%0#0, %0#1 : !t, !t) outs(%b : !t) -> !t
  %4 = linalg.reduce { arith.addf } ins(%3 : !t) outs(%first : tensor<6xf32>) dimensions = [1]
  return %0#0, %4 : !t, tensor<6xf32>
}

// CHECK-LABEL: @masked_strided_vectors
// CHECK:       pcf.loop
// CHECK:         arith.divsi %{{.*}} : vector<2x4xi32>
// CHECK:         vector.transpose
// CHECK:         pcf.write_slice %{{.*}}[0, %{{.*}}] [3, 2] [1, 3] : vector<4x2xi32>
// CHECK-NOT:   linalg.generic
func.func @masked_strided_vectors(%in: tensor<6x3xi32>, %by: tensor<3xi32>) -> tensor<3x6xi32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %0 = pcf.loop scope(#pcf.sequential) count(%c3) execute(%out)[%i: index]
      : (!pcf.sref<6x3xi32, #pcf.sequential>) -> (tensor<6x3xi32>) {
    %v = vector.transfer_read %in[%i, %c0], %pad : tensor<6x3xi32>, vector<2x4xi32>
    pcf.write_slice %v into %out[%i, 0] [2, 3] [3, 1] : vector<2x4xi32> into !pcf.sref<6x3xi32, #pcf.sequential>
  }
  %empty = tensor.empty() : tensor<3x6xi32>
  %1 = linalg.generic {indexing_maps = [#id, affine_map<(m, n) -> (n)>, affine_map<(m, n) -> (n, m)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%0, %by : tensor<6x3xi32>, tensor<3xi32>) outs(%empty : tensor<3x6xi32>) {
  ^bb0(%x: i32, %d: i32, %unused: i32):
    %m = linalg.index 0 : index
    %row = arith.index_cast %m : index to i32
    %sum = arith.addi %x, %row : i32
    %divisor = arith.addi %d, %one : i32
    %y = arith.divsi %sum, %divisor : i32
    linalg.yield %y : i32
  } -> tensor<3x6xi32>
  return %1 : tensor<3x6xi32>
}

// CHECK-LABEL: @reshapes_in_between
// CHECK:       %[[RESULT:.*]] = pcf.loop
// CHECK:         linalg.exp
// CHECK:         pcf.return
// CHECK-NEXT:  }
// CHECK-NEXT:  return %[[RESULT]]
func.func @reshapes_in_between(%in: !t, %init: tensor<4x1x12xf32>) -> tensor<4x1x12xf32> {
  %c3 = arith.constant 3 : index
  %0 = pcf.loop scope(#pcf.sequential) count(%c3) execute(%out)[%i: index] : (!ref) -> (!t) {
    %row = affine.apply affine_map<(i) -> (i * 2)>(%i)
    %rows = tensor.extract_slice %in[%row, 0] [2, 8] [1, 1] : !t to tensor<2x8xf32>
    pcf.write_slice %rows into %out[%row, 0] [2, 8] [1, 1] : tensor<2x8xf32> into !ref
  }
  %flat = tensor.collapse_shape %0 [[0, 1]] : !t into tensor<48xf32>
  %shaped = tensor.expand_shape %flat [[0, 1, 2]] output_shape [4, 1, 12] : tensor<48xf32> into tensor<4x1x12xf32>
  %1 = linalg.exp ins(%shaped : tensor<4x1x12xf32>) outs(%init : tensor<4x1x12xf32>) -> tensor<4x1x12xf32>
  return %1 : tensor<4x1x12xf32>
}

func.func @refusals(%in: !t, %first: tensor<8xf32>) -> (!t, tensor<8xf32>, !t, !t) {
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %partial = pcf.loop scope(#pcf.sequential) count(%c5) execute(%out = %in)[%i: index] : (!ref) -> (!t) {
    %v = arith.constant dense<2.0> : vector<1x8xf32>
    pcf.write_slice %v into %out[%i, 0] [1, 8] [1, 1] : vector<1x8xf32> into !ref
  }
  // expected-remark @below {{not fused: the writes may not cover the result}}
  %0 = linalg.exp ins(%partial : !t) outs(%in : !t) -> !t

  %rows, %halves = pcf.loop scope(#pcf.sequential) count(%c6) execute(%x, %y)[%i: index] : (!ref, !ref) -> (!t, !t) {
    %row = tensor.extract_slice %in[%i, 0] [1, 8] [1, 1] : !t to tensor<1x8xf32>
    %half = tensor.extract_slice %in[%i, 2] [1, 4] [1, 1] : !t to tensor<1x4xf32>
    pcf.write_slice %row into %x[%i, 0] [1, 8] [1, 1] : tensor<1x8xf32> into !ref
    pcf.write_slice %half into %y[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into !ref
    pcf.write_slice %half into %y[%i, 4] [1, 4] [1, 1] : tensor<1x4xf32> into !ref
  }
  // expected-remark @below {{not fused: the consumer reduces over more than one piece}}
  %1 = linalg.reduce { arith.addf } ins(%rows : !t) outs(%first : tensor<8xf32>) dimensions = [0]
  // expected-remark @below {{not fused: its operands are written in different pieces}}
  %2 = linalg.add ins(%rows, %halves : !t, !t) outs(%in : !t) -> !t
  // expected-remark @below {{not fused: another of the consumer's operands is not ready}}
  %3 = linalg.add ins(%rows, %2 : !t, !t) outs(%in : !t) -> !t
  return %0, %1, %2, %3 : !t, tensor<8xf32>, !t, !t
}
