// A body uses a value of the caller's K loop.
!c = tensor<16x16xf32>
func.func @main(%a: tensor<16x64xf32>, %b: tensor<64x16xf32>, %scales: tensor<64xf32>, %c: !c) -> !c {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %r = scf.for %k = %c0 to %c64 step %c16 iter_args(%acc = %c) -> !c {
    %x = tensor.extract_slice %a[0, %k] [16, 16] [1, 1] : tensor<16x64xf32> to !c
    %w = tensor.extract_slice %b[%k, 0] [16, 16] [1, 1] : tensor<64x16xf32> to !c
    %scale = tensor.extract %scales[%k] : tensor<64xf32>
    %y = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%x, %w : !c, !c) outs(%acc : !c) {
    ^bb0(%l: f32, %v: f32, %sum: f32):
      %q = arith.mulf %v, %scale : f32
      %p = arith.mulf %l, %q : f32
      %s = arith.addf %sum, %p : f32
      linalg.yield %s : f32
    } -> !c
    scf.yield %y : !c
  }
  return %r : !c
}
