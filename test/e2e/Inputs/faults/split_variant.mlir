// The variant for few aligned columns is split, and its tiles are still known to be aligned.
// SHAPES: 256x1100 1100x8 256x8
func.func @main(%a: tensor<256x1100xf16>, %b: tensor<1100x?xf16>, %c: tensor<256x?xf32>) -> tensor<256x?xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<256x1100xf16>, tensor<1100x?xf16>) outs(%c : tensor<256x?xf32>) -> tensor<256x?xf32>
  return %0 : tensor<256x?xf32>
}
