// A zero point that is broadcast as it is widened.
func.func @main(%a0: tensor<16x64xi8>, %a1: tensor<i8>, %a2: tensor<32x64xi8>) -> (tensor<16x32xi32>) {
  %t1 = arith.constant dense<0> : tensor<32x64xi32>
  %t2 = linalg.generic {indexing_maps = [affine_map<(n, k) -> ()>, affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
    ins(%a1 : tensor<i8>) outs(%t1 : tensor<32x64xi32>) {
  ^bb0(%x0: i8, %o: i32):
    %y = arith.extsi %x0 : i8 to i32
    linalg.yield %y : i32
  } -> tensor<32x64xi32>
  %t3 = arith.constant dense<0> : tensor<32x64xi32>
  %t4 = linalg.generic {indexing_maps = [affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n, k)>],
      iterator_types = ["parallel", "parallel"]}
    ins(%a2, %t2 : tensor<32x64xi8>, tensor<32x64xi32>) outs(%t3 : tensor<32x64xi32>) {
  ^bb0(%x0: i8, %x1: i32, %o: i32):
    %u = arith.extsi %x0 : i8 to i32
    %y = arith.subi %u, %x1 : i32
    linalg.yield %y : i32
  } -> tensor<32x64xi32>
  %t5 = arith.constant dense<0> : tensor<16x32xi32>
  %t6 = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
    ins(%a0, %t4 : tensor<16x64xi8>, tensor<32x64xi32>) outs(%t5 : tensor<16x32xi32>) {
  ^bb0(%x0: i8, %x1: i32, %o: i32):
    %l = arith.extsi %x0 : i8 to i32
    %p = arith.muli %l, %x1 : i32
    %y = arith.addi %o, %p : i32
    linalg.yield %y : i32
  } -> tensor<16x32xi32>
  return %t6 : tensor<16x32xi32>
}
