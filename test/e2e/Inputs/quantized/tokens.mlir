// Rows are gathered by a list of tokens.
#rows = affine_map<(m, k) -> (m)>
#all = affine_map<(m, k) -> (m, k)>
func.func @main(%x: tensor<40x256xf16>, %tokens: tensor<100xi32>, %w: tensor<64x256xf16>) -> tensor<100x64xf32> {
  %empty = tensor.empty() : tensor<100x256xf16>
  %rows = linalg.generic {indexing_maps = [#rows, #all], iterator_types = ["parallel", "parallel"]}
      ins(%tokens : tensor<100xi32>) outs(%empty : tensor<100x256xf16>) {
  ^bb0(%token: i32, %out: f16):
    %row = arith.index_cast %token : i32 to index
    %k = linalg.index 1 : index
    %value = tensor.extract %x[%row, %k] : tensor<40x256xf16>
    linalg.yield %value : f16
  } -> tensor<100x256xf16>
  %zeros = arith.constant dense<0.0> : tensor<100x64xf32>
  %y = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                        affine_map<(m, n, k) -> (m, n)>]
      ins(%rows, %w : tensor<100x256xf16>, tensor<64x256xf16>) outs(%zeros : tensor<100x64xf32>) -> tensor<100x64xf32>
  return %y : tensor<100x64xf32>
}
