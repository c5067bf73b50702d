func.func @main(%in: tensor<6x1500xf32>) -> tensor<6xf32> {
  %zeros = arith.constant dense<0.0> : tensor<6xf32>
  %result = linalg.reduce { arith.addf } ins(%in : tensor<6x1500xf32>) outs(%zeros : tensor<6xf32>)
      dimensions = [1]
  return %result : tensor<6xf32>
}
