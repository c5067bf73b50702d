// The product wraps, so it may be negative.
// SHAPES: 2
func.func @main(%x: tensor<?xf32>) -> tensor<4xi64> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %n = arith.index_cast %size : index to i64
  %multiplier = arith.constant 6364136223846793005 : i64
  %zero = arith.constant 0 : i64
  %hash = arith.muli %n, %multiplier : i64
  %is_negative = arith.cmpi slt, %hash, %zero : i64
  %chosen = arith.select %is_negative, %multiplier, %n : i64
  %0 = tensor.splat %chosen : tensor<4xi64>
  return %0 : tensor<4xi64>
}
