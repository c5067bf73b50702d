// Subnormal factors count on every target and in every strategy, and large ones beside them.
// RUN: for strategy in matrix reduce; do \
// RUN:   print-results %s 3 --strategy=$strategy | FileCheck %s --match-full-lines || exit 1; done
// RUN: pcf-compile %s --target=gfx90a --strategy=reduce --emit=asm | not grep v_dot2

func.func @main() -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>) {
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  // The first is 2^-24.
  %tiny = arith.constant dense<[[0x0001, 0x0002, 0.0], [0.0, 0x0003, 0x8001]]> : tensor<2x3xf16>
  %small = arith.constant dense<[[32.0, 0.0], [16.0, 0x0001], [0.0, 0.0]]> : tensor<3x2xf16>
  // CHECK: 3.81469727e-06 7.10542736e-15 2.86102295e-06 1.0658141e-14
  %0 = linalg.matmul ins(%tiny, %small : tensor<2x3xf16>, tensor<3x2xf16>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>

  // These overflow when they are scaled.
  %large = arith.constant dense<[[32768.0, 0.0], [16384.0, 64.0], [1024.0, 0.0]]> : tensor<3x2xf16>
  // CHECK: 0.00390625 7.62939453e-06 0.00286865234 1.14440918e-05
  %1 = linalg.matmul ins(%tiny, %large : tensor<2x3xf16>, tensor<3x2xf16>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>

  // 2^-133 and 1, times 2^126 and 2^-10.
  %brain = arith.constant dense<[[0x0001], [1.0]]> : tensor<2x1xbf16>
  %powers = arith.constant dense<[[0x7E80, 0x3A80]]> : tensor<1x2xbf16>
  // CHECK: 0.0078125 8.96831017e-44 8.50705917e+37 0.0009765625
  %2 = linalg.matmul ins(%brain, %powers : tensor<2x1xbf16>, tensor<1x2xbf16>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0, %1, %2 : tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>
}
