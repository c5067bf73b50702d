// Four query heads on one key head, whose cache is gathered from pages of 128 keys.
func.func @main(%q: tensor<4x64xf16>, %key_pages: tensor<16x128x64xf16>, %value_pages: tensor<16x128x64xf16>,
    %table: tensor<9xi32>) -> tensor<4x64xf32> {
  %keys = call @gather(%key_pages, %table) : (tensor<16x128x64xf16>, tensor<9xi32>) -> tensor<1152x64xf16>
  %values = call @gather(%value_pages, %table) : (tensor<16x128x64xf16>, tensor<9xi32>) -> tensor<1152x64xf16>
  %no_scores = arith.constant dense<0.0> : tensor<4x1152xf32>
  %scores = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%q, %keys : tensor<4x64xf16>, tensor<1152x64xf16>) outs(%no_scores : tensor<4x1152xf32>) -> tensor<4x1152xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<4x1152xf32>) outs(%no_scores : tensor<4x1152xf32>) -> tensor<4x1152xf32>
  %narrow = arith.truncf %weights : tensor<4x1152xf32> to tensor<4x1152xf16>
  %zeros = arith.constant dense<0.0> : tensor<4x64xf32>
  %out = linalg.matmul ins(%narrow, %values : tensor<4x1152xf16>, tensor<1152x64xf16>) outs(%zeros : tensor<4x64xf32>) -> tensor<4x64xf32>
  return %out : tensor<4x64xf32>
}

func.func private @gather(%pages: tensor<16x128x64xf16>, %table: tensor<9xi32>) -> tensor<1152x64xf16> {
  %empty = tensor.empty() : tensor<9x128x64xf16>
  %paged = linalg.generic {indexing_maps = [affine_map<(p, n, k) -> (p)>, affine_map<(p, n, k) -> (p, n, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]} ins(%table : tensor<9xi32>) outs(%empty : tensor<9x128x64xf16>) {
  ^bb0(%entry: i32, %unused: f16):
    %page = arith.index_cast %entry : i32 to index
    %n = linalg.index 1 : index
    %k = linalg.index 2 : index
    %element = tensor.extract %pages[%page, %n, %k] : tensor<16x128x64xf16>
    linalg.yield %element : f16
  } -> tensor<9x128x64xf16>
  %cache = tensor.collapse_shape %paged [[0, 1], [2]] : tensor<9x128x64xf16> into tensor<1152x64xf16>
  return %cache : tensor<1152x64xf16>
}
