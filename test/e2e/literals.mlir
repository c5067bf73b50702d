// The ops that the compiler and the reference both leave to upstream, or take apart alike,
// against values that were worked out from their definitions.
// RUN: print-results %s 25 | FileCheck %s --match-full-lines

func.func @main() -> (tensor<3xf32>, tensor<7xi32>, tensor<7xi32>, tensor<4xi32>, tensor<5xi32>, tensor<4xi8>, tensor<4xi64>,
      tensor<3xi32>, tensor<3xi32>, tensor<4xf32>, tensor<4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<4xf32>,
      tensor<4xf32>, tensor<2xf32>, tensor<3xi1>, tensor<3xi1>, tensor<3xbf16>, tensor<2x1x2x2xi32>,
      tensor<2x3xi32>, tensor<2x2xf32>, tensor<3x4xi32>, tensor<2x3xf32>, tensor<3xi8>) {
  // CHECK: -1 0.5 2
  %clamp0 = arith.constant dense<[-3.0, 0.5, 9.0]> : tensor<3xf32>
  %clamp1 = arith.constant dense<[-1.0, -1.0, -1.0]> : tensor<3xf32>
  %clamp2 = arith.constant dense<[2.0, 2.0, 2.0]> : tensor<3xf32>
  %clamp = math.clampf %clamp0 to [%clamp1, %clamp2] : tensor<3xf32>
  // CHECK: 4 -3 -3 4 0 -1073741824 1073741824
  %ceil0 = arith.constant dense<[7, -7, 7, -7, 0, -2147483648, 2147483647]> : tensor<7xi32>
  %ceil1 = arith.constant dense<[2, 2, -2, -2, -3, 2, 2]> : tensor<7xi32>
  %ceil = arith.ceildivsi %ceil0, %ceil1 : tensor<7xi32>
  // CHECK: 3 -4 -4 3 0 -1073741824 1073741823
  %floor0 = arith.constant dense<[7, -7, 7, -7, 0, -2147483648, 2147483647]> : tensor<7xi32>
  %floor1 = arith.constant dense<[2, 2, -2, -2, -3, 2, 2]> : tensor<7xi32>
  %floor = arith.floordivsi %floor0, %floor1 : tensor<7xi32>
  // CHECK: 4 0 1073741824 1
  %unsigned_ceil0 = arith.constant dense<[7, 0, -1, 8]> : tensor<4xi32>
  %unsigned_ceil1 = arith.constant dense<[2, 5, 4, -1]> : tensor<4xi32>
  %unsigned_ceil = arith.ceildivui %unsigned_ceil0, %unsigned_ceil1 : tensor<4xi32>
  // CHECK: 32 31 0 15 24
  %zeros0 = arith.constant dense<[0, 1, -1, 65536, 255]> : tensor<5xi32>
  %zeros = math.ctlz %zeros0 : tensor<5xi32>
  // CHECK: 8 7 0 3
  %byte_zeros0 = arith.constant dense<[0, 1, -128, 16]> : tensor<4xi8>
  %byte_zeros = math.ctlz %byte_zeros0 : tensor<4xi8>
  // CHECK: 64 63 0 31
  %long_zeros0 = arith.constant dense<[0, 1, -1, 4294967296]> : tensor<4xi64>
  %long_zeros = math.ctlz %long_zeros0 : tensor<4xi64>
  // CHECK: 0 32 3
  %ones0 = arith.constant dense<[0, -1, 11]> : tensor<3xi32>
  %ones = math.ctpop %ones0 : tensor<3xi32>
  // CHECK: 5 5 -2147483648
  %magnitude0 = arith.constant dense<[-5, 5, -2147483648]> : tensor<3xi32>
  %magnitude = math.absi %magnitude0 : tensor<3xi32>
  // CHECK: nan nan 0 3
  %maximum0 = arith.constant dense<[0x7FC00000, 1.0, -0.0, 3.0]> : tensor<4xf32>
  %maximum1 = arith.constant dense<[1.0, 0x7FC00000, 0.0, 2.0]> : tensor<4xf32>
  %maximum = arith.maximumf %maximum0, %maximum1 : tensor<4xf32>
  // CHECK: nan nan -0 2
  %minimum0 = arith.constant dense<[0x7FC00000, 1.0, -0.0, 3.0]> : tensor<4xf32>
  %minimum1 = arith.constant dense<[1.0, 0x7FC00000, 0.0, 2.0]> : tensor<4xf32>
  %minimum = arith.minimumf %minimum0, %minimum1 : tensor<4xf32>
  // CHECK: 1 1 3
  %larger0 = arith.constant dense<[0x7FC00000, 1.0, 3.0]> : tensor<3xf32>
  %larger1 = arith.constant dense<[1.0, 0x7FC00000, 2.0]> : tensor<3xf32>
  %larger = arith.maxnumf %larger0, %larger1 : tensor<3xf32>
  // CHECK: 1 1 2
  %smaller0 = arith.constant dense<[0x7FC00000, 1.0, 3.0]> : tensor<3xf32>
  %smaller1 = arith.constant dense<[1.0, 0x7FC00000, 2.0]> : tensor<3xf32>
  %smaller = arith.minnumf %smaller0, %smaller1 : tensor<3xf32>
  // CHECK: 1 2 -3 0
  %round0 = arith.constant dense<[0.5, 1.5, -2.5, 0.49999997]> : tensor<4xf32>
  %round = math.round %round0 : tensor<4xf32>
  // CHECK: 0 2 -2 -0
  %even0 = arith.constant dense<[0.5, 1.5, -2.5, -0.25]> : tensor<4xf32>
  %even = math.roundeven %even0 : tensor<4xf32>
  // CHECK: -2 2
  %sign0 = arith.constant dense<[2.0, -2.0]> : tensor<2xf32>
  %sign1 = arith.constant dense<[-0.0, 1.0]> : tensor<2xf32>
  %sign = math.copysign %sign0, %sign1 : tensor<2xf32>
  // CHECK: 0 1 0
  %infinite0 = arith.constant dense<[0x7FC00000, 0xFF800000, 1.0]> : tensor<3xf32>
  %infinite = math.isinf %infinite0 : tensor<3xf32>
  // CHECK: 0 0 1
  %finite0 = arith.constant dense<[0x7FC00000, 0xFF800000, 1.0]> : tensor<3xf32>
  %finite = math.isfinite %finite0 : tensor<3xf32>
  // CHECK: 16256 16258 32640
  %narrow0 = arith.constant dense<[1.00390625, 1.01171875, 3.4e38]> : tensor<3xf32>
  %narrow = arith.truncf %narrow0 : tensor<3xf32> to tensor<3xbf16>
  // CHECK: 1 2 4 5 3 9 6 9
  %matrix = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %nine = arith.constant 9 : i32
  %two = arith.constant 2 : index
  %tiles = tensor.empty(%two) : tensor<2x1x?x2xi32>
  %open = linalg.pack %matrix padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
      inner_tiles = [%two, 2] into %tiles : tensor<2x3xi32> -> tensor<2x1x?x2xi32>
  %packed = tensor.cast %open : tensor<2x1x?x2xi32> to tensor<2x1x2x2xi32>
  // CHECK: 1 4 3 2 5 9
  %unpacked = linalg.unpack %open outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [%two, 2]
      into %matrix : tensor<2x1x?x2xi32> -> tensor<2x3xi32>
  // CHECK: 0.5 0.5 0 1
  %scores = arith.constant dense<[[-900.0, -900.0], [0xFF800000, 900.0]]> : tensor<2x2xf32>
  %softmax = linalg.softmax dimension(1) ins(%scores : tensor<2x2xf32>) outs(%scores : tensor<2x2xf32>) -> tensor<2x2xf32>
  // CHECK: 0 1 2 3 1 2 3 3 4 5 6 3
  %padded = tensor.pad %matrix low[1, 0] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %column = arith.index_cast %j : index to i32
    tensor.yield %column : i32
  } : tensor<2x3xi32> to tensor<3x4xi32>
  // CHECK: 0 2 0 0 0 3
  %sparse = arith.constant sparse<[[0, 1], [1, 2]], [2.0, 3.0]> : tensor<2x3xf32>
  // CHECK: 1 -2 7
  %stored = arith.constant dense_resource<nibbles> : tensor<3xi4>
  %nibbles = arith.extsi %stored : tensor<3xi4> to tensor<3xi8>
  return %clamp, %ceil, %floor, %unsigned_ceil, %zeros, %byte_zeros, %long_zeros, %ones, %magnitude, %maximum,
      %minimum, %larger, %smaller, %round, %even, %sign, %infinite, %finite, %narrow, %packed, %unpacked, %softmax,
      %padded, %sparse, %nibbles
      : tensor<3xf32>, tensor<7xi32>, tensor<7xi32>, tensor<4xi32>, tensor<5xi32>, tensor<4xi8>, tensor<4xi64>,
      tensor<3xi32>, tensor<3xi32>, tensor<4xf32>, tensor<4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<4xf32>,
      tensor<4xf32>, tensor<2xf32>, tensor<3xi1>, tensor<3xi1>, tensor<3xbf16>, tensor<2x1x2x2xi32>,
      tensor<2x3xi32>, tensor<2x2xf32>, tensor<3x4xi32>, tensor<2x3xf32>, tensor<3xi8>
}

{-# dialect_resources: {builtin: {nibbles: "0x01000000E107"}} #-}
