// RUN: pcf-opt %s --canonicalize | FileCheck %s

!ref = !pcf.sref<8xf32, #pcf.lane>

// CHECK-LABEL: @constants_fold_unless_invalid
// CHECK:       pcf.write_slice %{{.*}}[2] [2] [2]
// CHECK:       pcf.write_slice %{{.*}}[%{{.*}}] [2] [1]
// CHECK-NEXT:  return
func.func @constants_fold_unless_invalid(%ref: !ref, %v: vector<2xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  pcf.write_slice %v into %ref[%c2] [%c2] [%c2] : vector<2xf32> into !ref
  pcf.write_slice %v into %ref[%c9] [2] [1] : vector<2xf32> into !ref
  pcf.write_slice %v into %ref[0] [%c0] [1] : vector<2xf32> into !ref
  return
}

// CHECK-LABEL: @dead_results_and_adjacent_barriers_go
// CHECK:       %{{[0-9]+}} = pcf.generic
// CHECK:       -> (tensor<8xf32>) {
// CHECK-NEXT:    pcf.barrier
// CHECK-NEXT:    pcf.write_slice %{{.*}}[4]
// CHECK-NEXT:    pcf.return
func.func @dead_results_and_adjacent_barriers_go(%v: vector<2xf32>) -> tensor<8xf32> {
  %unread = pcf.alloc() : !ref
  %0:2 = pcf.generic scope(#pcf.lane) execute(%a, %b)[%id: index, %n: index] : (!ref, !ref) -> (tensor<8xf32>, tensor<8xf32>) {
    pcf.write_slice %v into %a[0] [2] [1] : vector<2xf32> into !ref
    pcf.write_slice %v into %unread[0] [2] [1] : vector<2xf32> into !ref
    pcf.barrier scope(#pcf.lane)
    pcf.barrier scope(#pcf.lane)
    pcf.write_slice %v into %b[4] [2] [1] : vector<2xf32> into !ref
    pcf.return
  }
  return %0#1 : tensor<8xf32>
}

// CHECK-LABEL: @unobservable_ops_go
// CHECK-NEXT:  return %arg0
func.func @unobservable_ops_go(%init: tensor<8xf32>, %v: vector<2xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  pcf.generic scope(#pcf.lane) execute[%id: index, %n: index] {
    pcf.barrier scope(#pcf.lane)
    pcf.br.cond_return %true ^next
  ^next:
    vector.print %id : index
    pcf.return
  }
  %0 = pcf.loop scope(#pcf.lane) count(%c0) execute(%out = %init)[%i: index] : (!ref) -> (tensor<8xf32>) {
    pcf.write_slice %v into %out[%i] [2] [1] : vector<2xf32> into !ref
  }
  return %0 : tensor<8xf32>
}
