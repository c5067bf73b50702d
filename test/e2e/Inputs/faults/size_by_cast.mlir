// A call whose sizes break a cast is refused before any kernel runs.
// SHAPES: 16x8
func.func @main(%a0: tensor<?x8xf32>) -> (tensor<16x8xf32>) {
  %1 = tensor.cast %a0 : tensor<?x8xf32> to tensor<16x8xf32>
  %2 = tensor.empty() : tensor<16x8xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%1, %1 : tensor<16x8xf32>, tensor<16x8xf32>) outs(%2 : tensor<16x8xf32>) {
  ^bb0(%x0: f32, %x1: f32, %o0: f32):
    %y = arith.addf %x0, %x1 : f32
    linalg.yield %y : f32
  } -> (tensor<16x8xf32>)
  return %3 : tensor<16x8xf32>
}
