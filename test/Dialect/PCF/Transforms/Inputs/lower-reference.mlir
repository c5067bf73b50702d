func.func @main(%in: tensor<6x8xf32>) -> tensor<6x8xf32> {
  %left = tensor.extract_slice %in[0, 0] [5, 4] [1, 1] : tensor<6x8xf32> to tensor<5x4xf32>
  %right = tensor.extract_slice %in[0, 4] [5, 4] [1, 1] : tensor<6x8xf32> to tensor<5x4xf32>
  %0 = tensor.insert_slice %right into %in[0, 0] [5, 4] [1, 1] : tensor<5x4xf32> into tensor<6x8xf32>
  %1 = tensor.insert_slice %left into %0[0, 4] [5, 4] [1, 1] : tensor<5x4xf32> into tensor<6x8xf32>
  return %1 : tensor<6x8xf32>
}
