// A lane's run lies along the gathered dimension.
func.func @main(%a0: tensor<5x64x8xf16>, %a1: tensor<8xi32>, %a2: tensor<64x64xf16>) -> (tensor<64x8x8xf32>) {
  %t1 = arith.constant dense<0.0> : tensor<8x64x8xf16>
  %t2 = linalg.generic {indexing_maps = [affine_map<(m, k, j) -> (m)>, affine_map<(m, k, j) -> (m, k, j)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
    ins(%a1 : tensor<8xi32>) outs(%t1 : tensor<8x64x8xf16>) {
  ^bb0(%x0: i32, %o: f16):
    %c = arith.constant 5 : i32
    %t = arith.remui %x0, %c : i32
    %i = arith.index_cast %t : i32 to index
    %k = linalg.index 1 : index
    %j = linalg.index 2 : index
    %y = tensor.extract %a0[%i, %k, %j] : tensor<5x64x8xf16>
    linalg.yield %y : f16
  } -> tensor<8x64x8xf16>
  %t3 = arith.constant dense<0.0> : tensor<64x8x8xf32>
  %t4 = linalg.generic {indexing_maps = [affine_map<(n, j, m, k) -> (m, k, j)>, affine_map<(n, j, m, k) -> (n, k)>, affine_map<(n, j, m, k) -> (n, j, m)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
    ins(%t2, %a2 : tensor<8x64x8xf16>, tensor<64x64xf16>) outs(%t3 : tensor<64x8x8xf32>) {
  ^bb0(%x0: f16, %x1: f16, %o: f32):
    %l = arith.extf %x0 : f16 to f32
    %r = arith.extf %x1 : f16 to f32
    %p = arith.mulf %l, %r : f32
    %y = arith.addf %o, %p : f32
    linalg.yield %y : f32
  } -> tensor<64x8x8xf32>
  return %t4 : tensor<64x8x8xf32>
}
