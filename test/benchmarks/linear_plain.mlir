// The product of the layer linear_gelu, without its bias and GELU.
!narrow = tensor<4096x4096xbf16>
!wide = tensor<4096x4096xf32>
func.func @main(%x: !narrow, %w: !narrow) -> !narrow {
  %zeros = arith.constant dense<0.0> : !wide
  %sums = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                         affine_map<(m, n, k) -> (m, n)>]
    ins(%x, %w : !narrow, !narrow) outs(%zeros : !wide) -> !wide
  %result = arith.truncf %sums : !wide to !narrow
  return %result : !narrow
}
