// Only an input that the body ignores gives the reduction its size.
#maps = [affine_map<(i, j, k) -> (i)>, affine_map<(i, j, k) -> (j)>, affine_map<(i, j, k) -> (k)>, affine_map<(i, j, k) -> (i, j)>]
func.func @main(%a: tensor<4xf32>, %b: tensor<6xf32>, %terms: tensor<3xf32>, %init: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = linalg.generic {indexing_maps = #maps, iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %terms : tensor<4xf32>, tensor<6xf32>, tensor<3xf32>) outs(%init : tensor<4x6xf32>) {
  ^bb0(%x: f32, %y: f32, %unused: f32, %sum: f32):
    %negated = arith.negf %y : f32
    %product = arith.mulf %x, %negated : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}
