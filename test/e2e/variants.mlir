// Each call takes one variant: unaligned rows, few rows, or many.
// RUN: for target in gfx942 gfx950 sm_90; do for shapes in '5x37 1024x37' '3x64 1024x64' '1100x8 1024x8' '0x8 1024x8'; do \
// RUN:   pcf-run %s --target=$target --function=open --shapes="$shapes" --check | grep passed || exit 1; \
// RUN: done; done

// RUN: pcf-compile %s -o %t --report=json > %t.report 2> /dev/null && FileCheck %s --input-file=%t.json
// CHECK: "format": 2
// CHECK: "kernel": "open_0_v0"
// CHECK: "when"
// CHECK: "kernel": "open_0_v1"
// CHECK: "when"
// CHECK: "kernel": "open_0_v2"
// CHECK: "when"

// What the host states leaves one plan, and a call that breaks its word is refused.
// CHECK: "kernel": "stated_0"
// CHECK-NOT: "when"
// RUN: pcf-run %s --function=stated --shapes='1x64 1024x64' --check | grep passed
// RUN: not pcf-run %s --function=stated --shapes='1x37 1024x37' 2>&1 | grep 'K is whole runs'

// The report's configs, and the text after fusion, keep the variants.
// RUN: pcf-compile %s --config=%t.report -o %t.again && cmp %t %t.again
// RUN: pcf-compile %s --emit=pcf | pcf-run - --function=open --shapes='3x64 1024x64' --reference=%s | grep passed

// RUN: pcf-compile %s --variants=1 -o %t && not grep when %t.json
// RUN: check-refused %t.dir 'invalid variants' %s --variants=0

#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#c = affine_map<(m, n, k) -> (m, n)>

func.func @open(%a: tensor<?x?xf16>, %b: tensor<1024x?xf16>) -> tensor<?x1024xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf16>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x1024xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x1024xf32>) -> tensor<?x1024xf32>
  %0 = linalg.matmul indexing_maps = [#a, #b, #c] ins(%a, %b : tensor<?x?xf16>, tensor<1024x?xf16>)
      outs(%init : tensor<?x1024xf32>) -> tensor<?x1024xf32>
  return %0 : tensor<?x1024xf32>
}

func.func @stated(%a: tensor<?x?xf16>, %b: tensor<1024x?xf16>) -> tensor<?x1024xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf16>
  %k = tensor.dim %a, %c1 : tensor<?x?xf16>
  %c8 = arith.constant 8 : index
  %most = arith.constant 8192 : index
  %one_row = arith.cmpi sle, %m, %c1 : index
  cf.assert %one_row, "there is one row"
  %rest = arith.remui %k, %c8 : index
  %whole = arith.cmpi eq, %rest, %c0 : index
  cf.assert %whole, "K is whole runs"
  %short = arith.cmpi sle, %k, %most : index
  cf.assert %short, "K is at most 8192"
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : tensor<?x1024xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x1024xf32>) -> tensor<?x1024xf32>
  %0 = linalg.matmul indexing_maps = [#a, #b, #c] ins(%a, %b : tensor<?x?xf16>, tensor<1024x?xf16>)
      outs(%init : tensor<?x1024xf32>) -> tensor<?x1024xf32>
  return %0 : tensor<?x1024xf32>
}
