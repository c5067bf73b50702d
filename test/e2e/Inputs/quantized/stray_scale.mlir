// The scale has a loop that its factor lacks, whatever the attribute says.
func.func @main(%a0: tensor<16x2x32xf16>, %a1: tensor<16x2x32xi8>, %a2: tensor<16x16x2xf32>) -> (tensor<16x16xf32>) {
  %t1 = arith.constant dense<0.0> : tensor<16x16xf32>
  %t2 = linalg.generic {indexing_maps = [affine_map<(m, n, g, k) -> (m, g, k)>, affine_map<(m, n, g, k) -> (n, g, k)>, affine_map<(m, n, g, k) -> (m, n, g)>, affine_map<(m, n, g, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
    ins(%a0, %a1, %a2 : tensor<16x2x32xf16>, tensor<16x2x32xi8>, tensor<16x16x2xf32>) outs(%t1 : tensor<16x16xf32>) attrs = {pcf_gpu.scaled} {
  ^bb0(%x0: f16, %x1: i8, %x2: f32, %o: f32):
    %l = arith.extf %x0 : f16 to f32
    %u = arith.sitofp %x1 : i8 to f32
    %r = arith.mulf %u, %x2 : f32
    %p = arith.mulf %l, %r : f32
    %y = arith.addf %o, %p : f32
    linalg.yield %y : f32
  } -> tensor<16x16xf32>
  return %t2 : tensor<16x16xf32>
}
