// Idle lanes must not read what other lanes write.
!c = memref<100x?xf16, strided<[96, 1], offset: ?>>
func.func @main(%c: memref<100x96xf16>) {
  scf.forall (%j) = (0) to (96) step (48) {
    %w = affine.min affine_map<(j) -> (96 - j, 48)>(%j)
    %t = memref.subview %c[0, %j] [100, %w] [1, 1] : memref<100x96xf16> to !c
    linalg.exp ins(%t : !c) outs(%t : !c)
  }
  return
}
