// A slice that went in as ?x1 comes out as 1x?.
// SHAPES: 5x1 4x5x4 -
func.func @main(%a: tensor<?x1xf32>, %d: tensor<4x?x4xf32>, %m: memref<1xf32>) -> tensor<1x?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x1xf32>
  %0 = tensor.insert_slice %a into %d[1, 0, 2] [1, %n, 1] [1, 1, 1] : tensor<?x1xf32> into tensor<4x?x4xf32>
  %1 = tensor.extract_slice %0[1, 0, 2] [1, %n, 1] [1, 1, 1] : tensor<4x?x4xf32> to tensor<1x?xf32>
  return %1 : tensor<1x?xf32>
}
