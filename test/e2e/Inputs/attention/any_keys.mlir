// SHAPES: 64x64 300x64 300x64
// SHAPES: 64x64 0x64 0x64
func.func @main(%q: tensor<64x64xf16>, %k: tensor<?x64xf16>, %v: tensor<?x64xf16>) -> tensor<64x64xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %keys = tensor.dim %k, %c0 : tensor<?x64xf16>
  %empty = tensor.empty(%keys) : tensor<64x?xf32>
  %no_scores = linalg.fill ins(%zero : f32) outs(%empty : tensor<64x?xf32>) -> tensor<64x?xf32>
  %scores = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%q, %k : tensor<64x64xf16>, tensor<?x64xf16>) outs(%no_scores : tensor<64x?xf32>) -> tensor<64x?xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<64x?xf32>) outs(%empty : tensor<64x?xf32>) -> tensor<64x?xf32>
  %narrow = arith.truncf %weights : tensor<64x?xf32> to tensor<64x?xf16>
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %out = linalg.matmul ins(%narrow, %v : tensor<64x?xf16>, tensor<?x64xf16>) outs(%zeros : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %out : tensor<64x64xf32>
}
