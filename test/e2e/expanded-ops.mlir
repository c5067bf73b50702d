// Ops that LLVM's back end, or the conversion to it, does not take as they are.
// RUN: check-programs %s

!floats = tensor<40x48xf32>
!words = tensor<40x48xi32>
#id = affine_map<(i, j) -> (i, j)>
func.func @main(%x: !floats, %y: !floats, %n: !words) -> (!floats, !words) {
  %0:2 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y, %n : !floats, !floats, !words) outs(%x, %n : !floats, !words) {
  ^bb0(%a: f32, %b: f32, %word: i32, %unused: f32, %unused_word: i32):
    %zero = arith.constant 0.0 : f32
    %half = arith.constant 0.5 : f32
    %clamped = math.clampf %a to [%zero, %half] : f32
    %sine, %cosine = math.sincos %b : f32
    // Zero for about half of the elements, so quotients of each kind occur.
    %other = math.clampf %b to [%zero, %half] : f32
    %quotient = arith.divf %clamped, %other : f32
    %is_nan = math.isnan %quotient : f32
    %is_infinite = math.isinf %quotient : f32
    %is_finite = math.isfinite %quotient : f32
    %1 = arith.select %is_finite, %clamped, %half : f32
    %2 = arith.select %is_infinite, %sine, %1 : f32
    %3 = arith.select %is_nan, %cosine, %2 : f32

    %factor = arith.constant 1234567891 : i32
    %low, %high = arith.mulsi_extended %word, %factor : i32
    %unsigned_low, %unsigned_high = arith.mului_extended %low, %factor : i32
    %sum, %carry = arith.addui_extended %unsigned_low, %unsigned_high : i32, i1
    %magnitude = math.absi %high : i32
    %zeros = math.ctlz %magnitude : i32
    %4 = arith.select %carry, %sum, %zeros : i32
    linalg.yield %3, %4 : f32, i32
  } -> (!floats, !words)
  return %0#0, %0#1 : !floats, !words
}
