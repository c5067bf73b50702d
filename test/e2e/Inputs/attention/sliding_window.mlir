#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1) -> (0, d1)>
#map4 = affine_map<(d0, d1) -> (d0, 0)>
#map5 = affine_map<(d0, d1) -> (d0, d1)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map7 = affine_map<(d0, d1, d2, d3) -> ()>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<1x2x100x64xbf16>, %arg1: tensor<1x2x100x64xbf16>, %arg2: tensor<1x2x100x64xbf16>) -> tensor<1x2x100x64xbf16> {
    %c24_i64 = arith.constant 24 : i64
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0xFF80> : tensor<bf16>
    %cst_2 = arith.constant 1.250000e-01 : bf16
    %0 = tensor.empty() : tensor<100xi64>
    %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<100xi64>) {
    ^bb0(%out: i64):
      %36 = linalg.index 0 : index
      %37 = arith.index_cast %36 : index to i64
      linalg.yield %37 : i64
    } -> tensor<100xi64>
    %expanded = tensor.expand_shape %1 [[0, 1]] output_shape [100, 1] : tensor<100xi64> into tensor<100x1xi64>
    %expanded_3 = tensor.expand_shape %1 [[0, 1]] output_shape [1, 100] : tensor<100xi64> into tensor<1x100xi64>
    %2 = tensor.empty() : tensor<1x2x64x100xbf16>
    %transposed = linalg.transpose ins(%arg1 : tensor<1x2x100x64xbf16>) outs(%2 : tensor<1x2x64x100xbf16>) permutation = [0, 1, 3, 2] 
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2], [3]] : tensor<1x2x100x64xbf16> into tensor<2x100x64xbf16>
    %collapsed_4 = tensor.collapse_shape %transposed [[0, 1], [2], [3]] : tensor<1x2x64x100xbf16> into tensor<2x64x100xbf16>
    %3 = tensor.empty() : tensor<2x100x100xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<2x100x100xf32>) -> tensor<2x100x100xf32>
    %5 = linalg.batch_matmul ins(%collapsed, %collapsed_4 : tensor<2x100x64xbf16>, tensor<2x64x100xbf16>) outs(%4 : tensor<2x100x100xf32>) -> tensor<2x100x100xf32>
    %6 = tensor.empty() : tensor<2x100x100xbf16>
    %7 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<2x100x100xf32>) outs(%6 : tensor<2x100x100xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %36 = arith.truncf %in : f32 to bf16
      linalg.yield %36 : bf16
    } -> tensor<2x100x100xbf16>
    %expanded_5 = tensor.expand_shape %7 [[0, 1], [2], [3]] output_shape [1, 2, 100, 100] : tensor<2x100x100xbf16> into tensor<1x2x100x100xbf16>
    %8 = tensor.empty() : tensor<1x2x100x100xbf16>
    %9 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_5 : tensor<1x2x100x100xbf16>) outs(%8 : tensor<1x2x100x100xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      %36 = arith.mulf %in, %cst_2 : bf16
      linalg.yield %36 : bf16
    } -> tensor<1x2x100x100xbf16>
    %10 = tensor.empty() : tensor<100x100xi1>
    %11 = linalg.generic {indexing_maps = [#map3, #map4, #map5], iterator_types = ["parallel", "parallel"]} ins(%expanded_3, %expanded : tensor<1x100xi64>, tensor<100x1xi64>) outs(%10 : tensor<100x100xi1>) {
    ^bb0(%in: i64, %in_10: i64, %out: i1):
      %36 = arith.cmpi sgt, %in, %in_10 : i64
      linalg.yield %36 : i1
    } -> tensor<100x100xi1>
    %12 = tensor.empty() : tensor<100x1xi64>
    %13 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%expanded : tensor<100x1xi64>) outs(%12 : tensor<100x1xi64>) {
    ^bb0(%in: i64, %out: i64):
      %36 = arith.subi %in, %c24_i64 : i64
      linalg.yield %36 : i64
    } -> tensor<100x1xi64>
    %14 = linalg.generic {indexing_maps = [#map3, #map4, #map5], iterator_types = ["parallel", "parallel"]} ins(%expanded_3, %13 : tensor<1x100xi64>, tensor<100x1xi64>) outs(%10 : tensor<100x100xi1>) {
    ^bb0(%in: i64, %in_10: i64, %out: i1):
      %36 = arith.cmpi sle, %in, %in_10 : i64
      linalg.yield %36 : i1
    } -> tensor<100x100xi1>
    %15 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%11, %14 : tensor<100x100xi1>, tensor<100x100xi1>) outs(%10 : tensor<100x100xi1>) {
    ^bb0(%in: i1, %in_10: i1, %out: i1):
      %36 = arith.ori %in, %in_10 : i1
      linalg.yield %36 : i1
    } -> tensor<100x100xi1>
    %16 = linalg.generic {indexing_maps = [#map6, #map7, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15, %cst_1, %9 : tensor<100x100xi1>, tensor<bf16>, tensor<1x2x100x100xbf16>) outs(%8 : tensor<1x2x100x100xbf16>) {
    ^bb0(%in: i1, %in_10: bf16, %in_11: bf16, %out: bf16):
      %36 = arith.select %in, %in_10, %in_11 : bf16
      linalg.yield %36 : bf16
    } -> tensor<1x2x100x100xbf16>
    %17 = tensor.empty() : tensor<1x2x100x100xf32>
    %18 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16 : tensor<1x2x100x100xbf16>) outs(%17 : tensor<1x2x100x100xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %36 = arith.extf %in : bf16 to f32
      linalg.yield %36 : f32
    } -> tensor<1x2x100x100xf32>
    %19 = tensor.empty() : tensor<1x2x100xi64>
    %20 = linalg.fill ins(%c0_i64 : i64) outs(%19 : tensor<1x2x100xi64>) -> tensor<1x2x100xi64>
    %21 = tensor.empty() : tensor<1x2x100xf32>
    %22 = linalg.fill ins(%cst_0 : f32) outs(%21 : tensor<1x2x100xf32>) -> tensor<1x2x100xf32>
    %23:2 = linalg.generic {indexing_maps = [#map2, #map8, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%18 : tensor<1x2x100x100xf32>) outs(%22, %20 : tensor<1x2x100xf32>, tensor<1x2x100xi64>) {
    ^bb0(%in: f32, %out: f32, %out_10: i64):
      %36 = linalg.index 3 : index
      %37 = arith.index_cast %36 : index to i64
      %38 = arith.maximumf %in, %out : f32
      %39 = arith.cmpf ogt, %in, %out : f32
      %40 = arith.select %39, %37, %out_10 : i64
      linalg.yield %38, %40 : f32, i64
    } -> (tensor<1x2x100xf32>, tensor<1x2x100xi64>)
    %expanded_6 = tensor.expand_shape %23#0 [[0], [1], [2, 3]] output_shape [1, 2, 100, 1] : tensor<1x2x100xf32> into tensor<1x2x100x1xf32>
    %24 = linalg.generic {indexing_maps = [#map2, #map9, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18, %expanded_6 : tensor<1x2x100x100xf32>, tensor<1x2x100x1xf32>) outs(%17 : tensor<1x2x100x100xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %36 = arith.subf %in, %in_10 : f32
      linalg.yield %36 : f32
    } -> tensor<1x2x100x100xf32>
    %25 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%24 : tensor<1x2x100x100xf32>) outs(%17 : tensor<1x2x100x100xf32>) {
    ^bb0(%in: f32, %out: f32):
      %36 = math.exp %in : f32
      linalg.yield %36 : f32
    } -> tensor<1x2x100x100xf32>
    %26 = tensor.empty() : tensor<1x2x100x1xf32>
    %27 = linalg.fill ins(%cst : f32) outs(%26 : tensor<1x2x100x1xf32>) -> tensor<1x2x100x1xf32>
    %28 = linalg.generic {indexing_maps = [#map2, #map9], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%25 : tensor<1x2x100x100xf32>) outs(%27 : tensor<1x2x100x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %36 = arith.addf %in, %out : f32
      linalg.yield %36 : f32
    } -> tensor<1x2x100x1xf32>
    %29 = linalg.generic {indexing_maps = [#map2, #map9, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25, %28 : tensor<1x2x100x100xf32>, tensor<1x2x100x1xf32>) outs(%17 : tensor<1x2x100x100xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %36 = arith.divf %in, %in_10 : f32
      linalg.yield %36 : f32
    } -> tensor<1x2x100x100xf32>
    %30 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%29 : tensor<1x2x100x100xf32>) outs(%8 : tensor<1x2x100x100xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %36 = arith.truncf %in : f32 to bf16
      linalg.yield %36 : bf16
    } -> tensor<1x2x100x100xbf16>
    %collapsed_7 = tensor.collapse_shape %30 [[0, 1], [2], [3]] : tensor<1x2x100x100xbf16> into tensor<2x100x100xbf16>
    %collapsed_8 = tensor.collapse_shape %arg2 [[0, 1], [2], [3]] : tensor<1x2x100x64xbf16> into tensor<2x100x64xbf16>
    %31 = tensor.empty() : tensor<2x100x64xf32>
    %32 = linalg.fill ins(%cst : f32) outs(%31 : tensor<2x100x64xf32>) -> tensor<2x100x64xf32>
    %33 = linalg.batch_matmul ins(%collapsed_7, %collapsed_8 : tensor<2x100x100xbf16>, tensor<2x100x64xbf16>) outs(%32 : tensor<2x100x64xf32>) -> tensor<2x100x64xf32>
    %34 = tensor.empty() : tensor<2x100x64xbf16>
    %35 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%33 : tensor<2x100x64xf32>) outs(%34 : tensor<2x100x64xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %36 = arith.truncf %in : f32 to bf16
      linalg.yield %36 : bf16
    } -> tensor<2x100x64xbf16>
    %expanded_9 = tensor.expand_shape %35 [[0, 1], [2], [3]] output_shape [1, 2, 100, 64] : tensor<2x100x64xbf16> into tensor<1x2x100x64xbf16>
    return %expanded_9 : tensor<1x2x100x64xbf16>
  }
}
