// linalg.index counts within the step.
func.func @main(%a: tensor<4x16xi32>, %init: tensor<4xi32>) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %r = scf.for %k = %c0 to %c16 step %c8 iter_args(%acc = %init) -> tensor<4xi32> {
    %x = tensor.extract_slice %a[0, %k] [4, 8] [1, 1] : tensor<4x16xi32> to tensor<4x8xi32>
    %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
        ins(%x : tensor<4x8xi32>) outs(%acc : tensor<4xi32>) {
    ^bb0(%v: i32, %sum: i32):
      %j = linalg.index 1 : index
      %n = arith.index_cast %j : index to i32
      %p = arith.shrui %v, %n : i32
      %s = arith.addi %sum, %p : i32
      linalg.yield %s : i32
    } -> tensor<4xi32>
    scf.yield %y : tensor<4xi32>
  }
  return %r : tensor<4xi32>
}
