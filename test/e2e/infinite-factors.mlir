// An infinite activation beside a zero point gives an infinity of the weight's sign, or NaN for a weight of 0.
// RUN: for strategy in matrix reduce; do \
// RUN:   print-results %s 1 --strategy=$strategy | FileCheck %s --match-full-lines || exit 1; done
// RUN: expect-report %s gfx942,gfx950,sm_90 '"f16" in kernels[-1]["instruction"]' --strategy=matrix

// CHECK: inf -inf nan 65 -96 0
func.func @main() -> tensor<2x3xf16> {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %infinity = arith.constant 0x7C00 : f16
  %ones = arith.constant dense<1.0> : tensor<2x32xf16>
  %x = tensor.insert %infinity into %ones[%c0, %c5] : tensor<2x32xf16>
  %sevens = arith.constant dense<7> : tensor<3x32xi8>
  %eight = arith.constant 8 : i8
  %codes = tensor.insert %eight into %sevens[%c0, %c0] : tensor<3x32xi8>
  %zeros = arith.constant dense<[5, 10, 7]> : tensor<3xi8>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  %sums = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
      affine_map<(m, n, k) -> (n)>, affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %codes, %zeros : tensor<2x32xf16>, tensor<3x32xi8>, tensor<3xi8>) outs(%init : tensor<2x3xf32>) {
  ^bb0(%a: f16, %code: i8, %zero: i8, %sum: f32):
    %wide = arith.extf %a : f16 to f32
    %level = arith.uitofp %code : i8 to f32
    %point = arith.uitofp %zero : i8 to f32
    %weight = arith.subf %level, %point : f32
    %product = arith.mulf %wide, %weight : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2x3xf32>
  %y = arith.truncf %sums : tensor<2x3xf32> to tensor<2x3xf16>
  return %y : tensor<2x3xf16>
}
