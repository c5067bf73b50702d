// Nor is a rotary embedding.
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
module {
  func.func @main(%arg0: tensor<32x2048x128xbf16>, %arg1: tensor<32x2048x128xbf16>, %arg2: tensor<2048x128xbf16>, %arg3: tensor<2048x128xbf16>) -> tensor<32x2048x2048xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 3.000000e-01 : f64
    %0 = tensor.empty() : tensor<32x2048x128xbf16>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %arg2 : tensor<32x2048x128xbf16>, tensor<2048x128xbf16>) outs(%0 : tensor<32x2048x128xbf16>) {
    ^bb0(%in: bf16, %in_5: bf16, %out: bf16):
      %19 = arith.mulf %in, %in_5 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x128xbf16>
    %extracted_slice = tensor.extract_slice %arg0[0, 0, 64] [32, 2048, 64] [1, 1, 1] : tensor<32x2048x128xbf16> to tensor<32x2048x64xbf16>
    %2 = tensor.empty() : tensor<32x2048x64xbf16>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%extracted_slice : tensor<32x2048x64xbf16>) outs(%2 : tensor<32x2048x64xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      %19 = arith.negf %in : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x64xbf16>
    %extracted_slice_1 = tensor.extract_slice %arg0[0, 0, 0] [32, 2048, 64] [1, 1, 1] : tensor<32x2048x128xbf16> to tensor<32x2048x64xbf16>
    %concat = tensor.concat dim(2) %3, %extracted_slice_1 : (tensor<32x2048x64xbf16>, tensor<32x2048x64xbf16>) -> tensor<32x2048x128xbf16>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%concat, %arg3 : tensor<32x2048x128xbf16>, tensor<2048x128xbf16>) outs(%0 : tensor<32x2048x128xbf16>) {
    ^bb0(%in: bf16, %in_5: bf16, %out: bf16):
      %19 = arith.mulf %in, %in_5 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x128xbf16>
    %5 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %4 : tensor<32x2048x128xbf16>, tensor<32x2048x128xbf16>) outs(%0 : tensor<32x2048x128xbf16>) {
    ^bb0(%in: bf16, %in_5: bf16, %out: bf16):
      %19 = arith.addf %in, %in_5 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x128xbf16>
    %6 = tensor.empty() : tensor<32x2048x128xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<32x2048x128xbf16>) outs(%6 : tensor<32x2048x128xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %19 = arith.extf %in : bf16 to f32
      linalg.yield %19 : f32
    } -> tensor<32x2048x128xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<32x2048x128xf32>) outs(%6 : tensor<32x2048x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.truncf %cst_0 : f64 to f32
      %20 = arith.mulf %in, %19 : f32
      linalg.yield %20 : f32
    } -> tensor<32x2048x128xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg1, %arg2 : tensor<32x2048x128xbf16>, tensor<2048x128xbf16>) outs(%0 : tensor<32x2048x128xbf16>) {
    ^bb0(%in: bf16, %in_5: bf16, %out: bf16):
      %19 = arith.mulf %in, %in_5 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x128xbf16>
    %extracted_slice_2 = tensor.extract_slice %arg1[0, 0, 64] [32, 2048, 64] [1, 1, 1] : tensor<32x2048x128xbf16> to tensor<32x2048x64xbf16>
    %10 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%extracted_slice_2 : tensor<32x2048x64xbf16>) outs(%2 : tensor<32x2048x64xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      %19 = arith.negf %in : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x64xbf16>
    %extracted_slice_3 = tensor.extract_slice %arg1[0, 0, 0] [32, 2048, 64] [1, 1, 1] : tensor<32x2048x128xbf16> to tensor<32x2048x64xbf16>
    %concat_4 = tensor.concat dim(2) %10, %extracted_slice_3 : (tensor<32x2048x64xbf16>, tensor<32x2048x64xbf16>) -> tensor<32x2048x128xbf16>
    %11 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%concat_4, %arg3 : tensor<32x2048x128xbf16>, tensor<2048x128xbf16>) outs(%0 : tensor<32x2048x128xbf16>) {
    ^bb0(%in: bf16, %in_5: bf16, %out: bf16):
      %19 = arith.mulf %in, %in_5 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x128xbf16>
    %12 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9, %11 : tensor<32x2048x128xbf16>, tensor<32x2048x128xbf16>) outs(%0 : tensor<32x2048x128xbf16>) {
    ^bb0(%in: bf16, %in_5: bf16, %out: bf16):
      %19 = arith.addf %in, %in_5 : bf16
      linalg.yield %19 : bf16
    } -> tensor<32x2048x128xbf16>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12 : tensor<32x2048x128xbf16>) outs(%6 : tensor<32x2048x128xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %19 = arith.extf %in : bf16 to f32
      linalg.yield %19 : f32
    } -> tensor<32x2048x128xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13 : tensor<32x2048x128xf32>) outs(%6 : tensor<32x2048x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.truncf %cst_0 : f64 to f32
      %20 = arith.mulf %in, %19 : f32
      linalg.yield %20 : f32
    } -> tensor<32x2048x128xf32>
    %15 = tensor.empty() : tensor<32x128x2048xf32>
    %transposed = linalg.transpose ins(%14 : tensor<32x2048x128xf32>) outs(%15 : tensor<32x128x2048xf32>) permutation = [0, 2, 1] 
    %16 = tensor.empty() : tensor<32x2048x2048xf32>
    %17 = linalg.fill ins(%cst : f32) outs(%16 : tensor<32x2048x2048xf32>) -> tensor<32x2048x2048xf32>
    %18 = linalg.batch_matmul ins(%8, %transposed : tensor<32x2048x128xf32>, tensor<32x128x2048xf32>) outs(%17 : tensor<32x2048x2048xf32>) -> tensor<32x2048x2048xf32>
    return %18 : tensor<32x2048x2048xf32>
  }
}
