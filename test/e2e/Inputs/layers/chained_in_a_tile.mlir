// Two chained products in a caller's tile.
#A = affine_map<(m,n,k)->(m,k)>
#B = affine_map<(m,n,k)->(n,k)>
#C = affine_map<(m,n,k)->(m,n)>
func.func @main(%x: tensor<64x32xf32>, %w1: tensor<128x32xf32>, %w2: tensor<32x128xf32>) -> tensor<64x32xf32> {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<64x32xf32>
  %r = scf.forall (%i) = (0) to (64) step (32) shared_outs(%o = %e) -> tensor<64x32xf32> {
    %xs = tensor.extract_slice %x[%i, 0] [32, 32] [1, 1] : tensor<64x32xf32> to tensor<32x32xf32>
    %e1 = tensor.empty() : tensor<32x128xf32>
    %f1 = linalg.fill ins(%z : f32) outs(%e1 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %h = linalg.matmul indexing_maps = [#A,#B,#C] ins(%xs, %w1 : tensor<32x32xf32>, tensor<128x32xf32>) outs(%f1 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %e2 = tensor.empty() : tensor<32x32xf32>
    %f2 = linalg.fill ins(%z : f32) outs(%e2 : tensor<32x32xf32>) -> tensor<32x32xf32>
    %y = linalg.matmul indexing_maps = [#A,#B,#C] ins(%h, %w2 : tensor<32x128xf32>, tensor<32x128xf32>) outs(%f2 : tensor<32x32xf32>) -> tensor<32x32xf32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %y into %o[%i, 0] [32, 32] [1, 1] : tensor<32x32xf32> into tensor<64x32xf32> }
  }
  return %r : tensor<64x32xf32>
}
