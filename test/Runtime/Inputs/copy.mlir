// What the stand-in for HIP does for any kernel.
func.func @main(%a: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %0 = linalg.copy ins(%a : tensor<?x8xf32>) outs(%a : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}
