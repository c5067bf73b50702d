// A long batch stride does not stop asynchronous copies.
!h = tensor<16x1024x1024xf16>
!w = tensor<16x1024x1024xf16>
!f = tensor<16x1024x1024xf32>
func.func @main(%a: !h, %b: !w, %c: !f) -> !f {
  %0 = linalg.batch_matmul ins(%a, %b : !h, !w) outs(%c : !f) -> !f
  return %0 : !f
}
