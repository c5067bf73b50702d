// Rows of an open length are cut into heads and joined again, by shapes that are tensors.
// SHAPES: 7x32 16x24
// SHAPES: 1x32 16x24
func.func @main(%x: tensor<?x32xf16>, %w: tensor<16x24xf16>) -> tensor<?x48xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c16 = arith.constant 16 : index
  %c48 = arith.constant 48 : index
  %zero = arith.constant 0.0 : f32
  %length = tensor.dim %x, %c0 : tensor<?x32xf16>
  %rows = arith.muli %length, %c2 : index
  %cut = tensor.from_elements %rows, %c16 : tensor<2xindex>
  %heads = tensor.reshape %x(%cut) : (tensor<?x32xf16>, tensor<2xindex>) -> tensor<?x16xf16>
  %empty = tensor.empty(%rows) : tensor<?x24xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x24xf32>) -> tensor<?x24xf32>
  %0 = linalg.matmul ins(%heads, %w : tensor<?x16xf16>, tensor<16x24xf16>) outs(%init : tensor<?x24xf32>) -> tensor<?x24xf32>
  %joined = tensor.from_elements %length, %c48 : tensor<2xindex>
  %1 = tensor.reshape %0(%joined) : (tensor<?x24xf32>, tensor<2xindex>) -> tensor<?x48xf32>
  return %1 : tensor<?x48xf32>
}
