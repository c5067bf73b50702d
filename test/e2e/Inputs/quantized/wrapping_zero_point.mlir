// The zero point makes the codes wrap.
func.func @main(%a0: tensor<16x32xi8>, %a1: tensor<16x32xi8>) -> (tensor<16x16xi32>) {
  %t1 = arith.constant dense<0> : tensor<16x16xi32>
  %t2 = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
    ins(%a0, %a1 : tensor<16x32xi8>, tensor<16x32xi8>) outs(%t1 : tensor<16x16xi32>) {
  ^bb0(%x0: i8, %x1: i8, %o: i32):
    %c = arith.constant 32767 : i16
    %u = arith.extsi %x0 : i8 to i16
    %d = arith.subi %u, %c : i16
    %l = arith.extsi %d : i16 to i32
    %r = arith.extsi %x1 : i8 to i32
    %p = arith.muli %l, %r : i32
    %y = arith.addi %o, %p : i32
    linalg.yield %y : i32
  } -> tensor<16x16xi32>
  return %t2 : tensor<16x16xi32>
}
