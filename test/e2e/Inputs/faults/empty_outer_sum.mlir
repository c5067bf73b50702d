// A step takes one index of the outer reduction, which may have none.
// SHAPES: 20x0x32 0x32x24 20x24
// SHAPES: 20x3x32 3x32x24 20x24
#maps = [affine_map<(m, n, j, k) -> (m, j, k)>, affine_map<(m, n, j, k) -> (j, k, n)>, affine_map<(m, n, j, k) -> (m, n)>]
func.func @main(%a: tensor<20x?x32xf16>, %b: tensor<?x32x24xf16>, %c: tensor<20x24xf32>) -> tensor<20x24xf32> {
  %0 = linalg.contract indexing_maps = #maps ins(%a, %b : tensor<20x?x32xf16>, tensor<?x32x24xf16>)
      outs(%c : tensor<20x24xf32>) -> tensor<20x24xf32>
  return %0 : tensor<20x24xf32>
}
