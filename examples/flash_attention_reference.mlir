!rows = tensor<64x16xf16>
!scores = tensor<64x64xf32>

func.func @main(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %no_dots = arith.constant dense<0.0> : !scores
  %no_sums = arith.constant dense<0.0> : tensor<64x16xf32>
  %scale = arith.constant dense<0.25> : !scores
  %dots = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>,
      affine_map<(i, j, k) -> (i, j)>] ins(%q, %k : !rows, !rows) outs(%no_dots : !scores) -> !scores
  %scores = arith.mulf %dots, %scale : !scores
  %empty = tensor.empty() : !scores
  %weights = linalg.softmax dimension(1) ins(%scores : !scores) outs(%empty : !scores) -> !scores
  %narrow = arith.truncf %weights : !scores to tensor<64x64xf16>
  %sums = linalg.matmul ins(%narrow, %v : tensor<64x64xf16>, !rows) outs(%no_sums : tensor<64x16xf32>) -> tensor<64x16xf32>
  %result = arith.truncf %sums : tensor<64x16xf32> to !rows
  return %result : !rows
}
