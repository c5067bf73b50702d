// Layers in a loop, as JAX's scan has them: each step takes the last one's result, and all are kept.
!x = tensor<16x32xf32>
!all = tensor<3x16x32xf32>
func.func @main(%x: !x, %weights: tensor<3x32x32xf32>) -> (!x, !all) {
  %first = arith.constant 0 : i32
  %end = arith.constant 3 : i32
  %one = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : !x
  %none = arith.constant dense<0.0> : !all
  %0:2 = scf.for %step = %first to %end step %one iter_args(%state = %x, %kept = %none) -> (!x, !all) : i32 {
    %layer = arith.index_cast %step : i32 to index
    %w = tensor.extract_slice %weights[%layer, 0, 0] [1, 32, 32] [1, 1, 1] : tensor<3x32x32xf32> to tensor<32x32xf32>
    %sums = linalg.matmul ins(%state, %w : !x, tensor<32x32xf32>) outs(%zeros : !x) -> !x
    %next = math.tanh %sums : !x
    %more = tensor.insert_slice %next into %kept[%layer, 0, 0] [1, 16, 32] [1, 1, 1] : !x into !all
    scf.yield %next, %more : !x, !all
  }
  return %0#0, %0#1 : !x, !all
}
