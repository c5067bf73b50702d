// A zero point is taken off the sums, which cannot show that it makes a code wrap. So a check stops such a call.
// RUN: print-results %s 1 --shapes=5 | FileCheck %s --match-full-lines --check-prefix=SMALL
// SMALL: -112 -128 -224 -256
// RUN: expect-report %s gfx942,sm_90 'kernels[0]["name"] == "main_check0"'
// RUN: not pcf-run %s --shapes=2147483647 2>&1 | grep 'needs zero points below 2147483391 in magnitude'

// -2 less the largest i32 wraps to that number, and 16 of them are 2^35.
// RUN: print-results %s 1 --shapes=2147483647 --rounding=as-written | FileCheck %s --check-prefix=WRAPS
// WRAPS: {{^}}3.43597384e+10

// There is no check if the program says that nothing wraps, or if a constant shows it.
// RUN: sed 's/%%point : i32/%%point overflow<nsw> : i32/' %s > %t.promised.mlir
// RUN: sed 's/%%zeros = .*/%%zeros = arith.constant dense<[3, -9]> : tensor<2xi32>/' %s > %t.small.mlir
// RUN: for file in %t.promised.mlir %t.small.mlir; do \
// RUN:   pcf-compile $file --strategy=matrix --emit=asm > %t.s && grep v_mfma_i32 %t.s && not grep s_trap %t.s || exit 1; done
// RUN: sed 's/%%zeros = .*/%%zeros = arith.constant dense<[2147483647, 0]> : tensor<2xi32>/' %s > %t.large.mlir
// RUN: print-results %t.large.mlir 1 --shapes=0 | FileCheck %s --check-prefix=WRAPS

// One that is too wide to check is taken off as written.
// RUN: sed 's/i32/i128/g; /%%zeros = /d; s/%%zeros :/%%zero :/; s/tensor<2xi128>/i128/; s/-> (n)>/-> ()>/' %s > %t.wide.mlir
// RUN: print-results %t.wide.mlir 1 --shapes=5 | FileCheck %s --match-full-lines --check-prefix=SMALL

func.func @main(%given: index) -> tensor<2x2xf32> {
  %zero = arith.index_cast %given : index to i32
  %zeros = tensor.from_elements %zero, %zero : tensor<2xi32>
  %x = arith.constant dense<[[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1],
                             [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]]> : tensor<2x16xi8>
  %codes = arith.constant dense<[[-2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2],
                                 [-3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3]]> : tensor<2x16xi8>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %sums = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
      affine_map<(m, n, k) -> (n)>, affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %codes, %zeros : tensor<2x16xi8>, tensor<2x16xi8>, tensor<2xi32>) outs(%init : tensor<2x2xf32>) {
  ^bb0(%a: i8, %code: i8, %point: i32, %sum: f32):
    %lhs = arith.sitofp %a : i8 to f32
    %level = arith.extsi %code : i8 to i32
    %shifted = arith.subi %level, %point : i32
    %rhs = arith.sitofp %shifted : i32 to f32
    %product = arith.mulf %lhs, %rhs : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2x2xf32>
  return %sums : tensor<2x2xf32>
}
