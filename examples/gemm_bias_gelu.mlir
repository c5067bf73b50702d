// gelu(A @ B + bias), with f16 matrices and an f32 sum. One kernel.
#matrix = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (n)>
func.func @main(%a: tensor<200x320xf16>, %b: tensor<320x136xf16>, %bias: tensor<136xf32>)
    -> tensor<200x136xf16> {
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %one = arith.constant 1.0 : f32
  %sqrt_half = arith.constant 0.70710678 : f32
  %sums = tensor.empty() : tensor<200x136xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%sums : tensor<200x136xf32>) -> tensor<200x136xf32>
  %product = linalg.matmul ins(%a, %b : tensor<200x320xf16>, tensor<320x136xf16>)
      outs(%zeros : tensor<200x136xf32>) -> tensor<200x136xf32>
  %out = tensor.empty() : tensor<200x136xf16>
  %result = linalg.generic
      {indexing_maps = [#matrix, #row, #matrix], iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<200x136xf32>, tensor<136xf32>) outs(%out : tensor<200x136xf16>) {
  ^bb0(%sum: f32, %shift: f32, %unused: f16):
    %x = arith.addf %sum, %shift : f32
    %scaled = arith.mulf %x, %sqrt_half : f32
    %erf = math.erf %scaled : f32
    %twice_cdf = arith.addf %erf, %one : f32
    %cdf = arith.mulf %twice_cdf, %half : f32
    %gelu = arith.mulf %x, %cdf : f32
    %narrow = arith.truncf %gelu : f32 to f16
    linalg.yield %narrow : f16
  } -> tensor<200x136xf16>
  return %result : tensor<200x136xf16>
}
