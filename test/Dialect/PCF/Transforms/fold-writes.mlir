// RUN: pcf-opt %s --pcf-fold-writes=explain --verify-diagnostics --mlir-print-local-scope | FileCheck %s
// RUN: check-transform %s --pcf-fold-writes

!outer = !pcf.sref<24xf32, #pcf.sequential>
!inner = !pcf.sref<6xf32, #pcf.sequential>

// CHECK-LABEL: @offsets_and_strides_compose
// CHECK:       execute(%[[OUT:.*]] = %arg1)[%[[I:.*]]: index]
// CHECK:         {{^ *}}pcf.loop
// CHECK-NEXT:      execute[%[[J:.*]]: index]
// CHECK:           %[[AT:.*]] = affine.apply affine_map<()[s0, s1] -> (s0 + s1 * 3)>()[%[[I]], %[[J]]]
// CHECK:           pcf.write_slice %{{.*}} into %[[OUT]][%[[AT]]] [3] [6]
// CHECK-NOT:   pcf.write_slice
func.func @offsets_and_strides_compose(%in: tensor<24xf32>, %init: tensor<24xf32>) -> tensor<24xf32> {
  %c2 = arith.constant 2 : index
  %0 = pcf.loop scope(#pcf.sequential) count(%c2) execute(%out = %init)[%i: index] : (!outer) -> (tensor<24xf32>) {
    %1 = pcf.loop scope(#pcf.sequential) count(%c2) execute(%part)[%j: index] : (!inner) -> (tensor<6xf32>) {
      %from = affine.apply affine_map<(i, j) -> (i * 6 + j * 3)>(%i, %j)
      %x = tensor.extract_slice %in[%from] [3] [1] : tensor<24xf32> to tensor<3xf32>
      pcf.write_slice %x into %part[%j] [3] [2] : tensor<3xf32> into !inner
    }
    pcf.write_slice %1 into %out[%i] [6] [3] : tensor<6xf32> into !outer
  }
  return %0 : tensor<24xf32>
}

// CHECK-LABEL: @refusals
func.func @refusals(%small: tensor<6xf32>, %init: tensor<24xf32>) -> tensor<24xf32> {
  %c6 = arith.constant 6 : index
  %v = arith.constant dense<2.0> : vector<1xf32>
  %0 = pcf.generic scope(#pcf.sequential) execute(%out = %init)[%id: index, %n: index] : (!outer) -> (tensor<24xf32>) {
    %1 = pcf.generic scope(#pcf.sequential) execute(%part = %small)[%j: index, %m: index] : (!inner) -> (tensor<6xf32>) {
      pcf.write_slice %v into %part[%j] [1] [1] : vector<1xf32> into !inner
      pcf.return
    }
    // expected-remark @below {{not folded: the nested writes may not cover the result}}
    pcf.write_slice %1 into %out[12] [6] [1] : tensor<6xf32> into !outer

    %2 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%part)[%j: index] : (!inner) -> (tensor<6xf32>) {
      %x = pcf.read_slice %out[%j] [1] [1] : !outer to vector<1xf32>
      pcf.write_slice %x into %part[%j] [1] [1] : vector<1xf32> into !inner
    }
    // expected-remark @below {{not folded: it would pass a barrier or another access to its ref}}
    pcf.write_slice %2 into %out[1] [6] [1] : tensor<6xf32> into !outer
    pcf.return
  }
  return %0 : tensor<24xf32>
}
