// The tiles of the aligned variant have one element of each row, so they no longer show that it is aligned.
// SHAPES: 24x16 20x16x8 24x8x20
#maps = [affine_map<(m, j, n, k) -> (m, k)>, affine_map<(m, j, n, k) -> (n, k, j)>, affine_map<(m, j, n, k) -> (m, j, n)>]
func.func @main(%a: tensor<24x16xf16>, %b: tensor<?x16x?xf16>, %c: tensor<24x?x?xf32>) -> tensor<24x?x?xf32> {
  %0 = linalg.contract indexing_maps = #maps ins(%a, %b : tensor<24x16xf16>, tensor<?x16x?xf16>)
      outs(%c : tensor<24x?x?xf32>) -> tensor<24x?x?xf32>
  return %0 : tensor<24x?x?xf32>
}
