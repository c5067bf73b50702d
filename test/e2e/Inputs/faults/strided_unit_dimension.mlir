// A dropped dimension has a stride.
func.func @main(%a0: tensor<4x4x8xf32>) -> (tensor<1x8xf32>) {
  %1 = tensor.extract_slice %a0[1, 2, 0] [1, 1, 8] [2, 1, 1] : tensor<4x4x8xf32> to tensor<1x8xf32>
  return %1 : tensor<1x8xf32>
}
