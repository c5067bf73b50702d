// (2048 + 1) - 2048 is 0 if f16 is rounded after each op, and 1 if it is not.
// RUN: for target in gfx942 sm_90; do \
// RUN:   pcf-run %s --target=$target --function=in_one_body --rounding=as-written --output=- | print-npy | grep -x '0 0' && \
// RUN:   pcf-run %s --target=$target --function=in_one_body --output=- | print-npy | grep -x '1 1' && \
// RUN:   pcf-run %s --target=$target --function=spelled_out --output=- | print-npy | grep -x '0 0' || exit; done

// RUN: pcf-compile %{corpus}/workloads-small/linear_gelu.mlir --emit=rocdl \
// RUN:   | FileCheck %s --implicit-check-not=__ocml --implicit-check-not=f64
// CHECK: exp2
// RUN: pcf-compile %{corpus}/workloads-small/linear_gelu.mlir --emit=rocdl --rounding=as-written \
// RUN:   | FileCheck %s --check-prefix=WRITTEN
// WRITTEN: __ocml_tanh_f32

// RUN: check-refused %t.dir 'unknown rounding' %s --rounding=fast

func.func @in_one_body() -> tensor<2xf16> {
  %x = arith.constant dense<[2048.0, 2052.0]> : tensor<2xf16>
  %one = arith.constant 1.0 : f16
  %empty = tensor.empty() : tensor<2xf16>
  %r = linalg.map ins(%x : tensor<2xf16>) outs(%empty : tensor<2xf16>) (%v: f16, %out: f16) {
    %sum = arith.addf %v, %one : f16
    %rest = arith.subf %sum, %v : f16
    %y = math.sqrt %rest : f16
    linalg.yield %y : f16
  }
  return %r : tensor<2xf16>
}

func.func @spelled_out() -> tensor<2xf32> {
  %x = arith.constant dense<[2048.0, 2052.0]> : tensor<2xf32>
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : tensor<2xf32>
  %r = linalg.map ins(%x : tensor<2xf32>) outs(%empty : tensor<2xf32>) (%v: f32, %out: f32) {
    %sum = arith.addf %v, %one : f32
    %narrow = arith.truncf %sum : f32 to f16
    %wide = arith.extf %narrow : f16 to f32
    %y = arith.subf %wide, %v : f32
    linalg.yield %y : f32
  }
  return %r : tensor<2xf32>
}
