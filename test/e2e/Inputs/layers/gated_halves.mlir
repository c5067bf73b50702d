// One half of a product gates the other, in the same kernel.
func.func @main(%arg0: tensor<128x64xf16>, %arg1: tensor<64x256xf16>)
    -> (tensor<128x128xf32>) {
  %0 = arith.constant 0.0 : f32
  %1 = tensor.empty() : tensor<128x256xf32>
  %2 = linalg.fill ins(%0 : f32) outs(%1 : tensor<128x256xf32>) -> tensor<128x256xf32>
  %3 = linalg.matmul ins(%arg0, %arg1 : tensor<128x64xf16>, tensor<64x256xf16>)
    outs(%2 : tensor<128x256xf32>) -> tensor<128x256xf32>
  %4 = tensor.extract_slice %3[0, 0] [128, 128] [1, 1] : tensor<128x256xf32> to tensor<128x128xf32>
  %5 = tensor.extract_slice %3[0, 128] [128, 128] [1, 1] : tensor<128x256xf32> to tensor<128x128xf32>
  %6 = tensor.empty() : tensor<128x128xf32>
  %7 = linalg.generic {indexing_maps = [
      affine_map<(d0, d1) -> (d0, d1)>,
      affine_map<(d0, d1) -> (d0, d1)>,
      affine_map<(d0, d1) -> (d0, d1)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%4, %5 : tensor<128x128xf32>, tensor<128x128xf32>) outs(%6 : tensor<128x128xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.mulf %a, %b : f32
    linalg.yield %r : f32
  } -> tensor<128x128xf32>
  return %7 : tensor<128x128xf32>
}
