// The scaling ops on whole tensors, and a power whose exponent is an index.
// SHAPES: 9 9 9
!codes = tensor<?xf8E4M3FN>
!scales = tensor<?xf8E8M0FNU>
!t = tensor<?xf32>
func.func @main(%codes: !codes, %scales: !scales, %x: !t) -> (!t, !codes, !t) {
  %wide = arith.scaling_extf %codes, %scales : !codes, !scales to !t
  %narrow = arith.scaling_truncf %x, %scales : !t, !scales to !codes
  %powers = linalg.map ins(%x : !t) outs(%x : !t) (%base: f32, %out: f32) {
    %i = linalg.index 0 : index
    %power = math.fpowi %base, %i : f32, index
    linalg.yield %power : f32
  }
  return %wide, %narrow, %powers : !t, !codes, !t
}
