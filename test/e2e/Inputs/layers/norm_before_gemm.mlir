// The last step of a norm is done once, not in the K loop of every tile.
!x = tensor<2048x4096xbf16>
!o = tensor<2048x14336xf32>
#id = affine_map<(i, j) -> (i, j)>
func.func @main(%x: !x, %r: tensor<2048xf32>, %g: tensor<4096xbf16>, %w: tensor<14336x4096xbf16>) -> !o {
  %e = tensor.empty() : !x
  %n = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %r, %g : !x, tensor<2048xf32>, tensor<4096xbf16>) outs(%e : !x) {
  ^bb0(%a: bf16, %s: f32, %b: bf16, %o: bf16):
    %0 = arith.extf %a : bf16 to f32
    %1 = arith.mulf %0, %s : f32
    %2 = arith.truncf %1 : f32 to bf16
    %3 = arith.mulf %b, %2 : bf16
    linalg.yield %3 : bf16
  } -> !x
  %z = arith.constant dense<0.0> : !o
  %m = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%n, %w : !x, tensor<14336x4096xbf16>) outs(%z : !o) -> !o
  return %m : !o
}
