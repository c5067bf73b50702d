// An image may have more rows than the windows reach.
// SHAPES: 1x40x8x16 - 1x3x8x16 1x16x5x8 - 1x16x3x8
// SHAPES: 1x3x8x16 - 1x3x8x16 1x16x4x8 - 1x16x4x8
!last = tensor<1x?x8x16xf32>
!first = tensor<1x16x?x8xf32>
func.func @main(%x: !last, %f: tensor<1x1x16x16xf32>, %a: !last, %y: !first, %g: tensor<16x16x1x1xf32>, %b: !first)
    -> (!last, !first) {
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %f : !last, tensor<1x1x16x16xf32>) outs(%a : !last) -> !last
  %1 = linalg.conv_2d_nchw_fchw ins(%y, %g : !first, tensor<16x16x1x1xf32>) outs(%b : !first) -> !first
  return %0, %1 : !last, !first
}
