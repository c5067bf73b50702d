// A sum that starts at +0 is not -0.
func.func @main(%a0: tensor<1x64xf16>, %a1: tensor<64x32xf16>) -> (tensor<1x32xf32>) {
  %1 = tensor.empty() : tensor<1x64xf16>
  %2 = arith.constant 0.0 : f16
  %3 = linalg.fill ins(%2 : f16) outs(%1 : tensor<1x64xf16>) -> tensor<1x64xf16>
  %4 = tensor.empty() : tensor<64x32xf16>
  %5 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%a1 : tensor<64x32xf16>) outs(%4 : tensor<64x32xf16>) {
  ^bb0(%x0: f16, %o0: f16):
    %m = math.absf %x0 : f16
    %y = arith.negf %m : f16
    linalg.yield %y : f16
  } -> (tensor<64x32xf16>)
  %6 = tensor.empty() : tensor<1x64xf16>
  %7 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%a0 : tensor<1x64xf16>) outs(%6 : tensor<1x64xf16>) {
  ^bb0(%x0: f16, %o0: f16):
    %y = arith.subf %x0, %x0 : f16
    linalg.yield %y : f16
  } -> (tensor<1x64xf16>)
  %8 = tensor.empty() : tensor<1x32xf32>
  %9 = arith.constant 0.0 : f32
  %10 = linalg.fill ins(%9 : f32) outs(%8 : tensor<1x32xf32>) -> tensor<1x32xf32>
  %11 = linalg.matmul ins(%7, %5 : tensor<1x64xf16>, tensor<64x32xf16>) outs(%10 : tensor<1x32xf32>) -> tensor<1x32xf32>
  %12 = tensor.empty() : tensor<1x32xf32>
  %13 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%11 : tensor<1x32xf32>) outs(%12 : tensor<1x32xf32>) {
  ^bb0(%x0: f32, %o0: f32):
    %c = arith.constant 1.0 : f32
    %y = arith.divf %c, %x0 : f32
    linalg.yield %y : f32
  } -> (tensor<1x32xf32>)
  return %13 : tensor<1x32xf32>
}
