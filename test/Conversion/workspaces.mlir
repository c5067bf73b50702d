// RUN: pcf-compile %s -o %t && grep -c '"role": "workspace"' %t.json | grep -x 2
// RUN: check-programs %s

// Four products need three intermediates, of which two are live at a time.
!m = tensor<16x16xi8>
func.func @main(%x: !m, %w: !m) -> !m {
  %0 = linalg.matmul ins(%x, %w : !m, !m) outs(%x : !m) -> !m
  %1 = linalg.matmul ins(%0, %w : !m, !m) outs(%x : !m) -> !m
  %2 = linalg.matmul ins(%1, %w : !m, !m) outs(%x : !m) -> !m
  %3 = linalg.matmul ins(%2, %w : !m, !m) outs(%x : !m) -> !m
  return %3 : !m
}
