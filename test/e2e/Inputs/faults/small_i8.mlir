// The planner never refuses its own choice.
func.func @main(%a0: tensor<33x33xi8>, %a1: tensor<33x33xi8>, %a2: tensor<33x33xi32>) -> (tensor<33x33xi32>) {
  %1 = linalg.matmul ins(%a0, %a1 : tensor<33x33xi8>, tensor<33x33xi8>) outs(%a2 : tensor<33x33xi32>) -> tensor<33x33xi32>
  return %1 : tensor<33x33xi32>
}
