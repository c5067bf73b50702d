// The weights come in 16-byte streaming loads, once, and the chip is full.
// RUN: for file in %{corpus}/bench/skinny_*.mlir; do \
// RUN:   pcf-compile $file --emit=asm | FileCheck %s --implicit-check-not=v_mfma || exit 1; \
// RUN: done
// CHECK: buffer_load_dwordx4 {{.*}} nt
// CHECK: v_dot2
// CHECK: _dpp

// RUN: for file in %{corpus}/bench/{skinny_*,deep_k,square_small}.mlir; do \
// RUN:   pcf-compile $file --report=json | %python -c 'import json, sys; \
// RUN:     assert all(k["workgroups"] * k["waves_per_workgroup"] >= 2 * 304 for k in json.load(sys.stdin)["kernels"])' || exit 1; \
// RUN: done

// RUN: pcf-run %{corpus}/bench/skinny_200x4096.mlir --check --counters | grep '"arg1":1638400,'
// RUN: pcf-run %{corpus}/skinny/shared_weights.mlir --counters | grep '"arg1":20480,'

// A front end spells the same as a transpose, a broadcast and a batch.
// RUN: pcf-run %s --check --counters | grep '"arg1":65536,'
// RUN: pcf-compile %s --emit=asm | FileCheck %s --implicit-check-not=buffer_load_ushort
func.func @main(%x: tensor<3x1x512xf16>, %w: tensor<64x512xf16>) -> tensor<3x1x64xf32> {
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<512x64xf16>
  %1 = linalg.transpose ins(%w : tensor<64x512xf16>) outs(%0 : tensor<512x64xf16>) permutation = [1, 0]
  %2 = tensor.empty() : tensor<3x512x64xf16>
  %3 = linalg.broadcast ins(%1 : tensor<512x64xf16>) outs(%2 : tensor<3x512x64xf16>) dimensions = [0]
  %4 = tensor.empty() : tensor<3x1x64xf32>
  %5 = linalg.fill ins(%zero : f32) outs(%4 : tensor<3x1x64xf32>) -> tensor<3x1x64xf32>
  %6 = linalg.batch_matmul ins(%x, %3 : tensor<3x1x512xf16>, tensor<3x512x64xf16>) outs(%5 : tensor<3x1x64xf32>) -> tensor<3x1x64xf32>
  return %6 : tensor<3x1x64xf32>
}
