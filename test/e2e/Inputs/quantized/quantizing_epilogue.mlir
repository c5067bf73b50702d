// The result is MXFP4: each 32 of a row share the power of two of their largest.
#all = affine_map<(m, b, n) -> (m, b, n)>
#block = affine_map<(m, b, n) -> (m, b)>
#scales = affine_map<(m, b) -> (m, b)>
func.func @main(%x: tensor<48x64xf16>, %w: tensor<64x64xf16>) -> (tensor<48x2x32xf4E2M1FN>, tensor<48x2xf8E8M0FNU>) {
  %zeros = arith.constant dense<0.0> : tensor<48x64xf32>
  %y = linalg.matmul ins(%x, %w : tensor<48x64xf16>, tensor<64x64xf16>) outs(%zeros : tensor<48x64xf32>) -> tensor<48x64xf32>
  %blocks = tensor.expand_shape %y [[0], [1, 2]] output_shape [48, 2, 32] : tensor<48x64xf32> into tensor<48x2x32xf32>
  %none = arith.constant dense<0.0> : tensor<48x2xf32>
  %largest = linalg.generic {indexing_maps = [#all, #block], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%blocks : tensor<48x2x32xf32>) outs(%none : tensor<48x2xf32>) {
  ^bb0(%value: f32, %most: f32):
    %magnitude = math.absf %value : f32
    %next = arith.maximumf %most, %magnitude : f32
    linalg.yield %next : f32
  } -> tensor<48x2xf32>
  %room = tensor.empty() : tensor<48x2xf8E8M0FNU>
  %scales = linalg.generic {indexing_maps = [#scales, #scales], iterator_types = ["parallel", "parallel"]}
      ins(%largest : tensor<48x2xf32>) outs(%room : tensor<48x2xf8E8M0FNU>) {
  ^bb0(%most: f32, %out: f8E8M0FNU):
    %quarter = arith.constant 0.25 : f32
    %unit = arith.mulf %most, %quarter : f32
    %scale = arith.truncf %unit toward_zero : f32 to f8E8M0FNU
    linalg.yield %scale : f8E8M0FNU
  } -> tensor<48x2xf8E8M0FNU>
  %empty = tensor.empty() : tensor<48x2x32xf4E2M1FN>
  %codes = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%blocks, %scales : tensor<48x2x32xf32>, tensor<48x2xf8E8M0FNU>) outs(%empty : tensor<48x2x32xf4E2M1FN>) {
  ^bb0(%value: f32, %scale: f8E8M0FNU, %out: f4E2M1FN):
    %code = arith.scaling_truncf %value, %scale : f32, f8E8M0FNU to f4E2M1FN
    linalg.yield %code : f4E2M1FN
  } -> tensor<48x2x32xf4E2M1FN>
  return %codes, %scales : tensor<48x2x32xf4E2M1FN>, tensor<48x2xf8E8M0FNU>
}
