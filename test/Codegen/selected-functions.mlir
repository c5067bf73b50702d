// RUN: pcf-opt %s --pcf-pipeline=target=gfx942 | FileCheck %s

// CHECK-LABEL: func.func @kernel(%arg0: tensor<64xf32>) -> tensor<64xf32>
// CHECK:         gpu.launch_func
func.func @kernel(%x: tensor<64xf32>) -> tensor<64xf32> attributes {pcf.kernel} {
  %0 = math.exp %x : tensor<64xf32>
  return %0 : tensor<64xf32>
}

// CHECK-LABEL: func.func @caller
// CHECK-NEXT:    arith.constant 1
// CHECK-NEXT:    call @kernel
// CHECK-NEXT:    tosa.tanh
func.func @caller(%x: tensor<64xf32>) -> tensor<64xf32> {
  %unused = arith.constant 1 : index
  %0 = call @kernel(%x) : (tensor<64xf32>) -> tensor<64xf32>
  %1 = tosa.tanh %0 : (tensor<64xf32>) -> tensor<64xf32>
  return %1 : tensor<64xf32>
}
