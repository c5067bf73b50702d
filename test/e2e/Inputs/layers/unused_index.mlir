// The index of a softmax's maximum is never used, so the row is shared among lanes.
func.func @main(%x: tensor<32x2048xf32>) -> tensor<32xf32> {
  %low = arith.constant dense<0xFF800000> : tensor<32xf32>
  %zero = arith.constant dense<0> : tensor<32xi64>
  %r:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : tensor<32x2048xf32>) outs(%low, %zero : tensor<32xf32>, tensor<32xi64>) {
  ^bb0(%in: f32, %max: f32, %at: i64):
    %j = linalg.index 1 : index
    %j64 = arith.index_cast %j : index to i64
    %m = arith.maximumf %in, %max : f32
    %gt = arith.cmpf ogt, %in, %max : f32
    %a = arith.select %gt, %j64, %at : i64
    linalg.yield %m, %a : f32, i64
  } -> (tensor<32xf32>, tensor<32xi64>)
  return %r#0 : tensor<32xf32>
}
