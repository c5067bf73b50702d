// Two products share a scale that is broadcast as it is widened.
func.func @main(%a0: tensor<16x64xf16>, %a1: tensor<32xf16>, %a2: tensor<32x64xi8>, %a3: tensor<32x64xi8>) -> (tensor<16x32xf32>, tensor<16x32xf32>) {
  %t1 = arith.constant dense<0.0> : tensor<32x64xf32>
  %t2 = linalg.generic {indexing_maps = [affine_map<(n, k) -> (n)>, affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
    ins(%a1 : tensor<32xf16>) outs(%t1 : tensor<32x64xf32>) {
  ^bb0(%x0: f16, %o: f32):
    %y = arith.extf %x0 : f16 to f32
    linalg.yield %y : f32
  } -> tensor<32x64xf32>
  %t3 = arith.constant dense<0.0> : tensor<32x64xf32>
  %t4 = linalg.generic {indexing_maps = [affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
    ins(%a2, %t2 : tensor<32x64xi8>, tensor<32x64xf32>) outs(%t3 : tensor<32x64xf32>) {
  ^bb0(%x0: i8, %x1: f32, %o: f32):
    %u = arith.sitofp %x0 : i8 to f32
    %y = arith.mulf %u, %x1 : f32
    linalg.yield %y : f32
  } -> tensor<32x64xf32>
  %t5 = arith.constant dense<0.0> : tensor<16x32xf32>
  %t6 = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
    ins(%a0, %t4 : tensor<16x64xf16>, tensor<32x64xf32>) outs(%t5 : tensor<16x32xf32>) {
  ^bb0(%x0: f16, %x1: f32, %o: f32):
    %l = arith.extf %x0 : f16 to f32
    %p = arith.mulf %l, %x1 : f32
    %y = arith.addf %o, %p : f32
    linalg.yield %y : f32
  } -> tensor<16x32xf32>
  %t7 = arith.constant dense<0.0> : tensor<32x64xf32>
  %t8 = linalg.generic {indexing_maps = [affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
    ins(%a3, %t2 : tensor<32x64xi8>, tensor<32x64xf32>) outs(%t7 : tensor<32x64xf32>) {
  ^bb0(%x0: i8, %x1: f32, %o: f32):
    %u = arith.sitofp %x0 : i8 to f32
    %y = arith.mulf %u, %x1 : f32
    linalg.yield %y : f32
  } -> tensor<32x64xf32>
  %t9 = arith.constant dense<0.0> : tensor<16x32xf32>
  %t10 = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
    ins(%a0, %t8 : tensor<16x64xf16>, tensor<32x64xf32>) outs(%t9 : tensor<16x32xf32>) {
  ^bb0(%x0: f16, %x1: f32, %o: f32):
    %l = arith.extf %x0 : f16 to f32
    %p = arith.mulf %l, %x1 : f32
    %y = arith.addf %o, %p : f32
    linalg.yield %y : f32
  } -> tensor<16x32xf32>
  return %t6, %t10 : tensor<16x32xf32>, tensor<16x32xf32>
}
