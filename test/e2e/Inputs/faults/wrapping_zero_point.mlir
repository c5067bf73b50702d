// Taking this zero point off wraps in 32 bits, which the sum in 64 shows.
#maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
func.func @main(%a: tensor<4x64xi8>, %b: tensor<64x8xi8>, %init: tensor<4x8xi64>) -> tensor<4x8xi64> {
  %0 = linalg.generic {indexing_maps = #maps, iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<4x64xi8>, tensor<64x8xi8>) outs(%init : tensor<4x8xi64>) {
  ^bb0(%x: i8, %y: i8, %sum: i64):
    %zero = arith.constant -2147483648 : i32
    %code = arith.extsi %x : i8 to i32
    %shifted = arith.subi %code, %zero : i32
    %lhs = arith.extsi %shifted : i32 to i64
    %rhs = arith.extsi %y : i8 to i64
    %product = arith.muli %lhs, %rhs : i64
    %next = arith.addi %sum, %product : i64
    linalg.yield %next : i64
  } -> tensor<4x8xi64>
  return %0 : tensor<4x8xi64>
}
