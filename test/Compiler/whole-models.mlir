// Equal layers are one kernel of the binary, and one row of the table.
// RUN: check-programs %s
// RUN: expect-report %s gfx942,sm_90 '[k["symbol"] for k in kernels] == ["main_0", "main_0", "main_2"]'
// RUN: pcf-compile %s --report=text -o %t | FileCheck %s
// CHECK: main_0 x2
// CHECK: Total: 3 launches of 2 kernels, 1.31 MFLOP

// The kernels share one note of metadata, and threads change no byte.
// RUN: llvm-readelf --notes %t | FileCheck %s --check-prefix=NOTE --implicit-check-not=NT_AMDGPU_METADATA
// NOTE: NT_AMDGPU_METADATA
// NOTE: .name: main_0
// NOTE: .name: main_2
// RUN: pcf-compile %s --mlir-disable-threading -o %t.alone && cmp %t %t.alone

// RUN: pcf-compile %s --report=json -o %t > %t.report
// RUN: %{with-driver} pcf-launch %t --kernels=%t.report 2> /dev/null | FileCheck %s --check-prefix=TIMES
// TIMES: us main_0 x2, at least {{[0-9.]+}} us by the roofline
// TIMES: us main_2 x1, at least

// A tuned config follows its kernel when a layer before it is gone.
// RUN: rm -rf %t.dir && pcf-compile %s --candidates=3 -o %t.dir
// RUN: %{with-driver} HIP_FAST=3 pcf-launch %t.dir --tune=%t.tuned > /dev/null 2>&1
// RUN: sed 's/matmul ins(%%1,/matmul ins(%%0,/' %s > %t.mlir
// RUN: expect-report %t.mlir gfx942 'kernels[1]["config"]["tile"] == json.load(open("%t.dir/2.config.json"))[2]["tile"] and "asked" in kernels[1]["reason"]' --config=%t.tuned

!square = tensor<64x64xf32>
!narrow = tensor<64x32xf32>
func.func @main(%x: !square, %a: !square, %b: !square, %c: !narrow) -> !narrow {
  %zeros = arith.constant dense<0.0> : !square
  %fewer = arith.constant dense<0.0> : !narrow
  %0 = linalg.matmul ins(%x, %a : !square, !square) outs(%zeros : !square) -> !square
  %1 = linalg.matmul ins(%0, %b : !square, !square) outs(%zeros : !square) -> !square
  %2 = linalg.matmul ins(%1, %c : !square, !narrow) outs(%fewer : !narrow) -> !narrow
  return %2 : !narrow
}
