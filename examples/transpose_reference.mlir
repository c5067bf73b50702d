func.func @main(%in: tensor<128x192xf32>) -> tensor<192x128xf32> {
  %out = tensor.empty() : tensor<192x128xf32>
  %result = linalg.transpose ins(%in : tensor<128x192xf32>) outs(%out : tensor<192x128xf32>)
      permutation = [1, 0]
  return %result : tensor<192x128xf32>
}
