// Lanes share a row, and agree with a walk from its start on equal terms and on NaNs.
// RUN: print-results %s 4 | FileCheck %s --match-full-lines
// RUN: expect-report %s gfx942,sm_90 'sum(kernel["strategy"] == "reduce" for kernel in kernels) >= 4'

!rows = tensor<3x3000xf32>
#by_row = {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
           iterator_types = ["parallel", "reduction"]}
func.func @main() -> (tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) {
  %x = arith.constant sparse<[[0, 700], [0, 2900], [0, 5], [0, 2000], [1, 40], [1, 900], [1, 1500], [1, 2500], [2, 0]],
                             [7.0, 7.0, -3.0, -3.0, 1.0, 0x7FC00000, 9.0, 0x7FC00000, -0.0]> : !rows
  %low = arith.constant dense<0xFF800000> : tensor<3xf32>
  %start = arith.constant dense<0> : tensor<3xi32>

  // As torch-mlir prints it: a NaN ends the search.
  // CHECK: 700 40 0
  %first:2 = linalg.generic #by_row ins(%x : !rows) outs(%low, %start : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%term: f32, %best: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %max = arith.maximumf %term, %best : f32
    %wins = arith.cmpf ogt, %term, %best : f32
    %next = arith.select %wins, %here, %place : i32
    linalg.yield %max, %next : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)

  // The last of equals, and NaNs lose.
  // CHECK: 2900 1500 2999
  %last:2 = linalg.generic #by_row ins(%x : !rows) outs(%low, %start : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%term: f32, %best: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf oge, %term, %best : f32
    %max = arith.select %wins, %term, %best : f32
    %next = arith.select %wins, %here, %place : i32
    linalg.yield %max, %next : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)

  // As JAX prints it: the first NaN wins.
  // CHECK: 700 900 0
  %jax:2 = linalg.generic #by_row ins(%x : !rows) outs(%low, %start : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%term: f32, %best: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %greater = arith.cmpf ogt, %best, %term : f32
    %is_nan = arith.cmpf une, %best, %best : f32
    %stays = arith.ori %greater, %is_nan : i1
    %equal = arith.cmpf oeq, %best, %term : f32
    %earlier = arith.cmpi slt, %place, %here : i32
    %tie = arith.andi %equal, %earlier : i1
    %keeps = arith.ori %stays, %tie : i1
    %max = arith.select %stays, %best, %term : f32
    %next = arith.select %keeps, %place, %here : i32
    linalg.yield %max, %next : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)

  // CHECK: 5 0 2999
  %bytes = arith.constant sparse<[[0, 5], [0, 2000], [1, 7], [2, 2999], [2, 3]], [-3, -3, 1, -128, -127]> : tensor<3x3000xi8>
  %high = arith.constant dense<127> : tensor<3xi8>
  %least:2 = linalg.generic #by_row ins(%bytes : tensor<3x3000xi8>) outs(%high, %start : tensor<3xi8>, tensor<3xi32>) {
  ^bb0(%term: i8, %best: i8, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %min = arith.minsi %term, %best : i8
    %wins = arith.cmpi slt, %term, %best : i8
    %next = arith.select %wins, %here, %place : i32
    linalg.yield %min, %next : i8, i32
  } -> (tensor<3xi8>, tensor<3xi32>)
  return %first#1, %last#1, %jax#1, %least#1 : tensor<3xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>
}
