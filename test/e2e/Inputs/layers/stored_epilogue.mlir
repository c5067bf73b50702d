// An earlier kernel's stored result is plain memory, so the second GEMM copies it asynchronously.
#id = affine_map<(i,j)->(i,j)>
#A = affine_map<(m,n,k)->(m,k)>
#B = affine_map<(m,n,k)->(n,k)>
#C = affine_map<(m,n,k)->(m,n)>
!h = tensor<4096x4096xf16>
!f = tensor<4096x4096xf32>
func.func @main(%x: !h, %w1: !h, %w2: !h) -> !f {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : !f
  %eh = tensor.empty() : !h
  %f = linalg.fill ins(%z : f32) outs(%e : !f) -> !f
  %0 = linalg.matmul indexing_maps = [#A,#B,#C] ins(%x, %w1 : !h, !h) outs(%f : !f) -> !f
  %1 = linalg.generic {indexing_maps=[#id,#id], iterator_types=["parallel","parallel"]} ins(%0 : !f) outs(%eh : !h) {
  ^bb0(%a: f32, %o: f16):
    %m = arith.maximumf %a, %z : f32
    %t = arith.truncf %m : f32 to f16
    linalg.yield %t : f16
  } -> !h
  %2 = linalg.matmul indexing_maps = [#A,#B,#C] ins(%1, %w2 : !h, !h) outs(%f : !f) -> !f
  return %2 : !f
}
