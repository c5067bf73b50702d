// fp8 with an f32 scale for each 128 of K, and a result of bf16.
func.func @main(%arg0: tensor<128x3x128xf8E4M3FN>, %arg1: tensor<2x128x3x128xf8E4M3FN>, %arg2: tensor<128x3xf32>, %arg3: tensor<2x3xf32>)
    -> (tensor<128x2x128xbf16>) {
  %0 = tensor.empty() : tensor<128x3x128xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(m, b, k) -> (m, b, k)>,
      affine_map<(m, b, k) -> (m, b)>,
      affine_map<(m, b, k) -> (m, b, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
    ins(%arg0, %arg2 : tensor<128x3x128xf8E4M3FN>, tensor<128x3xf32>)
    outs(%0 : tensor<128x3x128xf32>) {
  ^bb0(%x0: f8E4M3FN, %x1: f32, %x2: f32):
    %v0 = arith.extf %x0 : f8E4M3FN to f32
    %v1 = arith.mulf %v0, %x1 : f32
    linalg.yield %v1 : f32
  } -> (tensor<128x3x128xf32>)
  %2 = tensor.empty() : tensor<2x128x3x128xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(g, n, b, k) -> (g, n, b, k)>,
      affine_map<(g, n, b, k) -> (g, b)>,
      affine_map<(g, n, b, k) -> (g, n, b, k)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
    ins(%arg1, %arg3 : tensor<2x128x3x128xf8E4M3FN>, tensor<2x3xf32>)
    outs(%2 : tensor<2x128x3x128xf32>) {
  ^bb0(%x0: f8E4M3FN, %x1: f32, %x2: f32):
    %v0 = arith.extf %x0 : f8E4M3FN to f32
    %v1 = arith.mulf %v0, %x1 : f32
    linalg.yield %v1 : f32
  } -> (tensor<2x128x3x128xf32>)
  %4 = tensor.empty() : tensor<128x2x128xf32>
  %5 = arith.constant 0.0 : f32
  %6 = linalg.fill ins(%5 : f32) outs(%4 : tensor<128x2x128xf32>) -> tensor<128x2x128xf32>
  %7 = linalg.contract indexing_maps = [affine_map<(m, g, n, b, k) -> (m, b, k)>,
      affine_map<(m, g, n, b, k) -> (g, n, b, k)>,
      affine_map<(m, g, n, b, k) -> (m, g, n)>]
    ins(%1, %3 : tensor<128x3x128xf32>, tensor<2x128x3x128xf32>)
    outs(%6 : tensor<128x2x128xf32>) -> tensor<128x2x128xf32>
  %8 = arith.truncf %7 : tensor<128x2x128xf32> to tensor<128x2x128xbf16>
  return %8 : tensor<128x2x128xbf16>
}
