// RUN: pcf-opt %s --pcf-convert-forall --mlir-print-local-scope | FileCheck %s
// RUN: pcf-opt %s --pcf-convert-forall=nest | FileCheck %s --check-prefix=NEST
// RUN: check-transform %s --pcf-convert-forall
// RUN: check-transform %s --pcf-convert-forall=nest

// The dimension that maps to x is the fastest, so it comes last.
// CHECK-LABEL: @stepped
// CHECK-DAG:   %[[FOUR:.*]] = arith.constant 4 : index
// CHECK-DAG:   %[[FIVE:.*]] = arith.constant 5 : index
// CHECK:       pcf.loop scope(#pcf.workgroup) count(%[[FIVE]], %[[FOUR]])
// CHECK:         affine.apply affine_map<()[s0] -> (s0 * 3 + 1)>
// CHECK:         tensor.extract_slice %arg1
// CHECK:         tensor.expand_shape
// CHECK:         pcf.write_slice

// NEST-LABEL: @stepped
// NEST:       pcf.generic scope(#pcf.subgroup)
// NEST:         pcf.generic scope(#pcf.lane)
// NEST:           scf.for
// NEST:             affine.delinearize_index %{{.*}} into (5, 4)
func.func @stepped(%in: tensor<12x10xf32>, %init: tensor<12x10xf32>) -> tensor<12x10xf32> {
  %0 = scf.forall (%i, %j) = (1, 0) to (12, 10) step (3, 2) shared_outs(%out = %init) -> tensor<12x10xf32> {
    %x = tensor.extract_slice %in[%i, %j] [1, 2] [1, 1] : tensor<12x10xf32> to tensor<2xf32>
    %y = tensor.extract_slice %out[%i, %j] [1, 2] [1, 1] : tensor<12x10xf32> to tensor<2xf32>
    %sum = linalg.add ins(%x, %y : tensor<2xf32>, tensor<2xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %out[%i, %j] [1, 2] [1, 1] : tensor<2xf32> into tensor<12x10xf32>
    }
  } {mapping = [#gpu.block<x>, #gpu.block<y>]}
  return %0 : tensor<12x10xf32>
}

// CHECK-LABEL: @dynamic_bound
// CHECK:       pcf.loop scope(#pcf.lane)
func.func @dynamic_bound(%in: tensor<16xf32>, %init: tensor<16xf32>, %end: index) -> tensor<16xf32> {
  %0 = scf.forall (%i) = (2) to (%end) step (2) shared_outs(%out = %init) -> tensor<16xf32> {
    %x = tensor.extract_slice %in[%i] [1] [1] : tensor<16xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %out[%i] [1] [1] : tensor<1xf32> into tensor<16xf32>
    }
  } {mapping = [#gpu.lane<linear_dim_0>]}
  return %0 : tensor<16xf32>
}
