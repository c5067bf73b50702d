// An epilogue that cannot fuse must still see the old content of the buffer.
#id = affine_map<(i,j)->(i,j)>
#grp = affine_map<(i,j)->(i, j floordiv 2)>
!t = tensor<32x32xf32>
!s = tensor<16x32xf32>
func.func @main(%a: !t, %b: !t, %c: !t, %d: !t, %buf: memref<32x32xf32>) -> (!t) {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : !t
  %zero = linalg.fill ins(%z : f32) outs(%e : !t) -> !t
  %old = bufferization.to_tensor %buf restrict : memref<32x32xf32> to !t
  // kernel 0: a caller's loop with two products
  %r:2 = scf.forall (%i) = (0) to (32) step (16) shared_outs(%o0 = %e, %o1 = %e) -> (!t, !t) {
    %as = tensor.extract_slice %a[%i, 0] [16, 32] [1, 1] : !t to !s
    %cs = tensor.extract_slice %c[%i, 0] [16, 32] [1, 1] : !t to !s
    %es = tensor.empty() : !s
    %f = linalg.fill ins(%z : f32) outs(%es : !s) -> !s
    %p = linalg.matmul ins(%as, %b : !s, !t) outs(%f : !s) -> !s
    %q = linalg.matmul ins(%cs, %d : !s, !t) outs(%f : !s) -> !s
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %p into %o0[%i, 0] [16, 32] [1, 1] : !s into !t
      tensor.parallel_insert_slice %q into %o1[%i, 0] [16, 32] [1, 1] : !s into !t
    }
  }
  // group scales, read from the buffer's old content
  %scaled = linalg.generic {indexing_maps = [#id, #grp, #id], iterator_types = ["parallel", "parallel"]}
      ins(%r#0, %old : !t, !t) outs(%e : !t) {
  ^bb0(%x: f32, %s: f32, %o: f32):
    %m = arith.mulf %x, %s : f32
    linalg.yield %m : f32
  } -> !t
  // kernel 1 overwrites the buffer
  %new = linalg.matmul ins(%r#1, %b : !t, !t) outs(%zero : !t) -> !t
  bufferization.materialize_in_destination %new in writable %buf : (!t, memref<32x32xf32>) -> ()
  // kernel 2 reads the scaled product
  %y = linalg.matmul ins(%scaled, %d : !t, !t) outs(%zero : !t) -> !t
  return %y : !t
}
