// Extreme scores, against values that were worked out from the definition.
// RUN: print-results %s 1 | FileCheck %s --match-full-lines
// RUN: print-results %s 1 --split-k=2 | FileCheck %s --match-full-lines
// RUN: expect-report %s gfx90a,gfx942,gfx950,sm_90 'kernels[0]["strategy"] == "attention"'

// The rows: a score of 60000 for the first key, and for the second; equal scores; a NaN; every key masked with -inf;
// every key masked with the least f32; two keys masked; an infinite score.
// CHECK: 4 8 12 24 12 24 nan nan nan nan 12 24 8 16 nan nan
func.func @main() -> tensor<8x2xf16> {
  %q = arith.constant dense<[[240.0, 0.0], [-240.0, 0.0], [0.0, 0.0], [0x7E00, 0.0], [1.0, 1.0], [0.0, 1.0], [0.0, 0.0], [0.0, 0.0]]> : tensor<8x2xf16>
  %k = arith.constant dense<[[250.0, -250.0, 0.0, 1.0], [0.0, 0.0, 1.0, 2.0]]> : tensor<2x4xf16>
  %v = arith.constant dense<[[4.0, 8.0], [12.0, 24.0], [30.0, 60.0], [2.0, 4.0]]> : tensor<4x2xf16>
  %mask = arith.constant dense<[[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0],
    [0xFF800000, 0xFF800000, 0xFF800000, 0xFF800000], [0xFF7FFFFF, 0xFF7FFFFF, 0xFF7FFFFF, 0xFF7FFFFF],
    [0.0, 0.0, 0xFF800000, 0xFF7FFFFF], [0.0, 0x7F800000, 0.0, 0.0]]> : tensor<8x4xf32>
  %no_scores = arith.constant dense<0.0> : tensor<8x4xf32>
  %product = linalg.matmul ins(%q, %k : tensor<8x2xf16>, tensor<2x4xf16>) outs(%no_scores : tensor<8x4xf32>) -> tensor<8x4xf32>
  %scores = arith.addf %product, %mask : tensor<8x4xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<8x4xf32>) outs(%no_scores : tensor<8x4xf32>) -> tensor<8x4xf32>
  %narrow = arith.truncf %weights : tensor<8x4xf32> to tensor<8x4xf16>
  %zeros = arith.constant dense<0.0> : tensor<8x2xf32>
  %sums = linalg.matmul ins(%narrow, %v : tensor<8x4xf16>, tensor<4x2xf16>) outs(%zeros : tensor<8x2xf32>) -> tensor<8x2xf32>
  %out = arith.truncf %sums : tensor<8x2xf32> to tensor<8x2xf16>
  return %out : tensor<8x2xf16>
}
