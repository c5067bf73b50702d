// Scales before the product are applied after it.
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (0)>
module {
  func.func @main(%arg0: tensor<64x256xf8E4M3FN>, %arg1: tensor<128x256xf8E4M3FN>, %arg2: tensor<1xf32>, %arg3: tensor<1xf32>) -> tensor<64x128xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<64x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<64x256xf8E4M3FN>) outs(%0 : tensor<64x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<64x256xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %arg2 : tensor<64x256xf32>, tensor<1xf32>) outs(%0 : tensor<64x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.mulf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<64x256xf32>
    %3 = tensor.empty() : tensor<128x256xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<128x256xf8E4M3FN>) outs(%3 : tensor<128x256xf32>) {
    ^bb0(%in: f8E4M3FN, %out: f32):
      %12 = arith.extf %in : f8E4M3FN to f32
      linalg.yield %12 : f32
    } -> tensor<128x256xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%4, %arg3 : tensor<128x256xf32>, tensor<1xf32>) outs(%3 : tensor<128x256xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %12 = arith.mulf %in, %in_0 : f32
      linalg.yield %12 : f32
    } -> tensor<128x256xf32>
    %6 = tensor.empty() : tensor<256x128xf32>
    %transposed = linalg.transpose ins(%5 : tensor<128x256xf32>) outs(%6 : tensor<256x128xf32>) permutation = [1, 0] 
    %7 = tensor.empty() : tensor<64x128xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<64x128xf32>) -> tensor<64x128xf32>
    %9 = linalg.matmul ins(%2, %transposed : tensor<64x256xf32>, tensor<256x128xf32>) outs(%8 : tensor<64x128xf32>) -> tensor<64x128xf32>
    %10 = tensor.empty() : tensor<64x128xbf16>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<64x128xf32>) outs(%10 : tensor<64x128xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %12 = arith.truncf %in : f32 to bf16
      linalg.yield %12 : bf16
    } -> tensor<64x128xbf16>
    return %11 : tensor<64x128xbf16>
  }
}
