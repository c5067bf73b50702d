// PyTorch's dequantize, linear, quantize.
#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<64x256xi8>, %arg1: tensor<128x256xi8>) -> tensor<64x128xi8> {
    %c3_i64 = arith.constant 3 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 2.000000e-02 : f64
    %cst_1 = arith.constant 1.000000e-02 : f64
    %cst_2 = arith.constant -1.280000e+02 : f32
    %cst_3 = arith.constant 1.270000e+02 : f32
    %cst_4 = arith.constant 2.000000e-01 : f64
    %cst_5 = arith.constant -5.000000e+00 : f32
    %0 = tensor.empty() : tensor<64x256xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<64x256xi8>) outs(%0 : tensor<64x256xf32>) {
    ^bb0(%in: i8, %out: f32):
      %10 = arith.extsi %in : i8 to i64
      %11 = arith.subi %10, %c3_i64 : i64
      %12 = arith.truncf %cst_0 : f64 to f32
      %13 = arith.sitofp %11 : i64 to f32
      %14 = arith.mulf %13, %12 : f32
      linalg.yield %14 : f32
    } -> tensor<64x256xf32>
    %2 = tensor.empty() : tensor<128x256xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<128x256xi8>) outs(%2 : tensor<128x256xf32>) {
    ^bb0(%in: i8, %out: f32):
      %10 = arith.truncf %cst_1 : f64 to f32
      %11 = arith.sitofp %in : i8 to f32
      %12 = arith.mulf %11, %10 : f32
      linalg.yield %12 : f32
    } -> tensor<128x256xf32>
    %4 = tensor.empty() : tensor<256x128xf32>
    %transposed = linalg.transpose ins(%3 : tensor<128x256xf32>) outs(%4 : tensor<256x128xf32>) permutation = [1, 0] 
    %5 = tensor.empty() : tensor<64x128xf32>
    %6 = linalg.fill ins(%cst : f32) outs(%5 : tensor<64x128xf32>) -> tensor<64x128xf32>
    %7 = linalg.matmul ins(%1, %transposed : tensor<64x256xf32>, tensor<256x128xf32>) outs(%6 : tensor<64x128xf32>) -> tensor<64x128xf32>
    %8 = tensor.empty() : tensor<64x128xi8>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<64x128xf32>) outs(%8 : tensor<64x128xi8>) {
    ^bb0(%in: f32, %out: i8):
      %10 = arith.truncf %cst_4 : f64 to f32
      %11 = arith.divf %in, %10 : f32
      %12 = math.roundeven %11 : f32
      %13 = arith.addf %12, %cst_5 : f32
      %14 = arith.maximumf %13, %cst_2 : f32
      %15 = arith.minimumf %14, %cst_3 : f32
      %16 = arith.fptosi %15 : f32 to i8
      linalg.yield %16 : i8
    } -> tensor<64x128xi8>
    return %9 : tensor<64x128xi8>
  }
}
