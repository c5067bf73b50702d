// Constant tile sizes that are given as values.
func.func @main(%arg0: tensor<12x20xf32>) -> tensor<3x4x?x?xf32> {
  %rows = arith.constant 4 : index
  %columns = arith.constant 5 : index
  %0 = tensor.empty(%rows, %columns) : tensor<3x4x?x?xf32>
  %1 = linalg.pack %arg0 inner_dims_pos = [0, 1] inner_tiles = [%rows, %columns] into %0
    : tensor<12x20xf32> -> tensor<3x4x?x?xf32>
  return %1 : tensor<3x4x?x?xf32>
}
