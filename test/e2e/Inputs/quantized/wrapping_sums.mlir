// The sums of the blocks wrap before they are scaled.
func.func @main(%a0: tensor<16x2x32xi8>, %a1: tensor<16x2x32xi8>, %a2: tensor<16x2xf32>) -> (tensor<16x16xf32>) {
  %t1 = arith.constant dense<0> : tensor<16x16x2xi16>
  %t2 = linalg.generic {indexing_maps = [affine_map<(m, n, g, k) -> (m, g, k)>, affine_map<(m, n, g, k) -> (n, g, k)>, affine_map<(m, n, g, k) -> (m, n, g)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
    ins(%a0, %a1 : tensor<16x2x32xi8>, tensor<16x2x32xi8>) outs(%t1 : tensor<16x16x2xi16>) {
  ^bb0(%x0: i8, %x1: i8, %o: i16):
    %l = arith.extsi %x0 : i8 to i16
    %r = arith.extsi %x1 : i8 to i16
    %p = arith.muli %l, %r : i16
    %y = arith.addi %o, %p : i16
    linalg.yield %y : i16
  } -> tensor<16x16x2xi16>
  %t3 = arith.constant dense<0.0> : tensor<16x16xf32>
  %t4 = linalg.generic {indexing_maps = [affine_map<(m, n, g) -> (m, n, g)>, affine_map<(m, n, g) -> (n, g)>, affine_map<(m, n, g) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
    ins(%t2, %a2 : tensor<16x16x2xi16>, tensor<16x2xf32>) outs(%t3 : tensor<16x16xf32>) {
  ^bb0(%x0: i16, %x1: f32, %o: f32):
    %l = arith.sitofp %x0 : i16 to f32
    %p = arith.mulf %l, %x1 : f32
    %y = arith.addf %o, %p : f32
    linalg.yield %y : f32
  } -> tensor<16x16xf32>
  return %t4 : tensor<16x16xf32>
}
