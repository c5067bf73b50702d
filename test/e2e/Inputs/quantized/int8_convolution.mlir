// TOSA's convolution with a zero point.
#map = affine_map<(d0, d1, d2, d3) -> (d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module {
  func.func @main(%arg0: tensor<1x16x16x32xi8>, %arg1: tensor<32x3x3x32xi8>, %arg2: tensor<32xi32>) -> tensor<1x16x16x32xi8> {
    %c2199023255552_i64 = arith.constant 2199023255552 : i64
    %c42_i64 = arith.constant 42 : i64
    %c1518500250_i64 = arith.constant 1518500250 : i64
    %c127_i32 = arith.constant 127 : i32
    %c0_i32 = arith.constant 0 : i32
    %c-128_i32 = arith.constant -128 : i32
    %c-128_i8 = arith.constant -128 : i8
    %padded = tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0] {
    ^bb0(%arg3: index, %arg4: index, %arg5: index, %arg6: index):
      tensor.yield %c-128_i8 : i8
    } : tensor<1x16x16x32xi8> to tensor<1x18x18x32xi8>
    %0 = tensor.empty() : tensor<1x16x16x32xi32>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg2 : tensor<32xi32>) outs(%0 : tensor<1x16x16x32xi32>) {
    ^bb0(%in: i32, %out: i32):
      linalg.yield %in : i32
    } -> tensor<1x16x16x32xi32>
    %2 = linalg.conv_2d_nhwc_fhwc_q {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>} ins(%padded, %arg1, %c-128_i32, %c0_i32 : tensor<1x18x18x32xi8>, tensor<32x3x3x32xi8>, i32, i32) outs(%1 : tensor<1x16x16x32xi32>) -> tensor<1x16x16x32xi32>
    %3 = tensor.empty() : tensor<1x16x16x32xi8>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2 : tensor<1x16x16x32xi32>) outs(%3 : tensor<1x16x16x32xi8>) {
    ^bb0(%in: i32, %out: i8):
      %5 = arith.extsi %in : i32 to i64
      %6 = arith.muli %5, %c1518500250_i64 : i64
      %7 = arith.addi %6, %c2199023255552_i64 : i64
      %8 = arith.shrsi %7, %c42_i64 : i64
      %9 = arith.trunci %8 : i64 to i32
      %10 = arith.maxsi %9, %c-128_i32 : i32
      %11 = arith.minsi %10, %c127_i32 : i32
      %12 = arith.trunci %11 : i32 to i8
      linalg.yield %12 : i8
    } -> tensor<1x16x16x32xi8>
    return %4 : tensor<1x16x16x32xi8>
  }
}
