// A mask bounds the loop over keys only as far as that changes no result.
// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: for mask in timestamps wraps_by_a_constant wraps_by_a_position small_position infinite_bias; do \
// RUN:   cat head $mask tail > $mask.mlir; done
// RUN: TARGETS='gfx942 sm_90' check-programs *.mlir

// A position in 32 bits still spares the keys that lie past it.
// RUN: pcf-run small_position.mlir --counters | grep -oP 'matrix_flops":\K\d+' > few
// RUN: pcf-run wraps_by_a_position.mlir --counters | grep -oP 'matrix_flops":\K\d+' > all
// RUN: test $(cat few) -lt $(cat all)

//--- head
!q = tensor<16x16xf16>
!k = tensor<16x256xf16>
!v = tensor<256x16xf32>
!s = tensor<16x256xf32>
!y = tensor<16x16xf32>
func.func @main(%q: !q, %k: !k, %v: !v, %noise: i32) -> !y {
  %zeros = arith.constant dense<0.0> : !s
  %product = linalg.matmul ins(%q, %k : !q, !k) outs(%zeros : !s) -> !s
  %three = arith.constant 3 : i32
  %small = arith.andi %noise, %three : i32
  %empty = tensor.empty() : !s
  %scores = linalg.map ins(%product : !s) outs(%empty : !s) (%score: f32, %out: f32) {
    %row = linalg.index 0 : index
    %key = linalg.index 1 : index
    %i = arith.index_cast %row : index to i32
    %j = arith.index_cast %key : index to i32
    %hidden = arith.constant 0xFF800000 : f32
//--- timestamps
    %epoch = arith.constant 1700000000000000 : i64
    %five = arith.constant 5 : i64
    %jitter = arith.extsi %small : i32 to i64
    %first_key = arith.addi %epoch, %jitter : i64
    %first_row = arith.addi %first_key, %five : i64
    %wide_i = arith.index_cast %row : index to i64
    %wide_j = arith.index_cast %key : index to i64
    %then = arith.addi %wide_j, %first_key : i64
    %now = arith.addi %wide_i, %first_row : i64
    %seen = arith.cmpi sle, %then, %now : i64
    %masked = arith.select %seen, %score, %hidden : f32
//--- wraps_by_a_constant
    %window = arith.constant 2147483640 : i32
    %end = arith.addi %j, %window : i32
    %seen = arith.cmpi sge, %end, %i : i32
    %masked = arith.select %seen, %score, %hidden : f32
//--- wraps_by_a_position
    %base = arith.constant 2147483600 : i32
    %window = arith.addi %base, %small : i32
    %end = arith.addi %j, %window : i32
    %seen = arith.cmpi sge, %end, %i : i32
    %masked = arith.select %seen, %score, %hidden : f32
//--- small_position
    %now = arith.addi %i, %small : i32
    %seen = arith.cmpi sle, %j, %now : i32
    %masked = arith.select %seen, %score, %hidden : f32
//--- infinite_bias
    %low = arith.constant -1.0e30 : f32
    %place = arith.sitofp %j : i32 to f32
    %bias = math.log %place : f32
    %biased = arith.addf %score, %bias : f32
    %seen = arith.cmpi sle, %j, %i : i32
    %masked = arith.select %seen, %biased, %low : f32
//--- tail
    linalg.yield %masked : f32
  }
  %weights = linalg.softmax dimension(1) ins(%scores : !s) outs(%empty : !s) -> !s
  %init = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%weights, %v : !s, !v) outs(%init : !y) -> !y
  return %y : !y
}
