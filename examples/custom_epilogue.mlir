// Attention scores with a soft cap and a causal mask: cap * tanh(q . k / cap) where
// the key is not after the query, and minus infinity elsewhere. The compiler has no
// list of activations. Any elementwise body is applied to the sums in their
// registers, so this is one kernel.

!rows = tensor<128x64xf16>
!sums = tensor<128x128xf32>
!scores = tensor<128x128xf16>
#same = affine_map<(i, j) -> (i, j)>

func.func @main(%queries: !rows, %keys: !rows, %cap: f32) -> !scores {
  %zero = arith.constant 0.0 : f32
  %never = arith.constant 0xFF800000 : f32
  %empty = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
                                         affine_map<(i, j, k) -> (j, k)>,
                                         affine_map<(i, j, k) -> (i, j)>]
      ins(%queries, %keys : !rows, !rows) outs(%zeros : !sums) -> !sums
  %out = tensor.empty() : !scores
  %scores = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%sums : !sums) outs(%out : !scores) {
  ^bb0(%sum: f32, %unused: f16):
    %scaled = arith.divf %sum, %cap : f32
    %squashed = math.tanh %scaled : f32
    %capped = arith.mulf %squashed, %cap : f32
    %query = linalg.index 0 : index
    %key = linalg.index 1 : index
    %is_seen = arith.cmpi ule, %key, %query : index
    %masked = arith.select %is_seen, %capped, %never : f32
    %narrow = arith.truncf %masked : f32 to f16
    linalg.yield %narrow : f16
  } -> !scores
  return %scores : !scores
}
