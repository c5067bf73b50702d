// An empty tensor is concatenated.
func.func @main(%a0: tensor<0x32xf32>, %a1: tensor<8x16xf16>, %a2: tensor<16x32xf16>) -> (tensor<8x32xf32>) {
  %1 = tensor.empty() : tensor<8x32xf32>
  %2 = arith.constant 0.0 : f32
  %3 = linalg.fill ins(%2 : f32) outs(%1 : tensor<8x32xf32>) -> tensor<8x32xf32>
  %4 = linalg.matmul ins(%a1, %a2 : tensor<8x16xf16>, tensor<16x32xf16>) outs(%3 : tensor<8x32xf32>) -> tensor<8x32xf32>
  %5 = tensor.concat dim(0) %a0, %4 : (tensor<0x32xf32>, tensor<8x32xf32>) -> tensor<8x32xf32>
  return %5 : tensor<8x32xf32>
}
