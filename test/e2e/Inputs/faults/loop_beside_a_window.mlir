// The channels are a dimension of no operand but the one that also has a window.
// SHAPES: 5x9 - -
#maps = [affine_map<(i, c, k) -> (c, i + k)>, affine_map<(i, c, k) -> (k)>, affine_map<(i, c, k) -> (i)>]
func.func @main(%image: tensor<?x9xf32>, %taps: tensor<3xf32>, %init: tensor<7xf32>) -> tensor<7xf32> {
  %0 = linalg.generic {indexing_maps = #maps, iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%image, %taps : tensor<?x9xf32>, tensor<3xf32>) outs(%init : tensor<7xf32>) {
  ^bb0(%x: f32, %tap: f32, %best: f32):
    %term = arith.addf %x, %tap : f32
    %next = arith.maximumf %best, %term : f32
    linalg.yield %next : f32
  } -> tensor<7xf32>
  return %0 : tensor<7xf32>
}
