// RUN: split-file %s %t
// RUN: check-programs %t/*.mlir
// RUN: check-launches %t.out %t/*.mlir

//--- padded_packs.mlir
// LAUNCHES: 1 WORKSPACES: 0
func.func @main(%a: tensor<45x60xf16>, %b: tensor<30x60xf16>) -> tensor<45x30xf32> {
  %pad = arith.constant 0.0 : f16
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<3x8x16x8xf16>
  %1 = linalg.pack %a padding_value(%pad : f16) inner_dims_pos = [0, 1] inner_tiles = [16, 8] into %0 : tensor<45x60xf16> -> tensor<3x8x16x8xf16>
  %2 = tensor.empty() : tensor<2x8x16x8xf16>
  %3 = linalg.pack %b padding_value(%pad : f16) inner_dims_pos = [0, 1] inner_tiles = [16, 8] into %2 : tensor<30x60xf16> -> tensor<2x8x16x8xf16>
  %4 = tensor.empty() : tensor<3x2x16x16xf32>
  %5 = linalg.fill ins(%zero : f32) outs(%4 : tensor<3x2x16x16xf32>) -> tensor<3x2x16x16xf32>
  %6 = linalg.mmt4d ins(%1, %3 : tensor<3x8x16x8xf16>, tensor<2x8x16x8xf16>) outs(%5 : tensor<3x2x16x16xf32>) -> tensor<3x2x16x16xf32>
  %7 = tensor.empty() : tensor<45x30xf32>
  %8 = linalg.unpack %6 inner_dims_pos = [0, 1] inner_tiles = [16, 16] into %7 : tensor<3x2x16x16xf32> -> tensor<45x30xf32>
  return %8 : tensor<45x30xf32>
}

//--- part_of_product.mlir
// LAUNCHES: 1 WORKSPACES: 0
!t = tensor<40x40xf32>
func.func @main(%a: !t, %b: !t) -> tensor<30x21xf32> {
  %0 = linalg.matmul ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %1 = tensor.extract_slice %0[7, 10] [30, 21] [1, 1] : !t to tensor<30x21xf32>
  return %1 : tensor<30x21xf32>
}

//--- joined_products.mlir
// Each product writes its own part of the result.
// LAUNCHES: 2 WORKSPACES: 0
!t = tensor<32x32xf32>
func.func @main(%a: !t, %b: !t, %c: !t) -> tensor<32x64xf32> {
  %0 = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %1 = linalg.matmul ins(%b, %c : !t, !t) outs(%a : !t) -> !t
  %2 = tensor.concat dim(1) %0, %1 : (!t, !t) -> tensor<32x64xf32>
  return %2 : tensor<32x64xf32>
}

//--- inserted_with_a_stride.mlir
// One kernel copies the rest, and the product overwrites its part.
// LAUNCHES: 2 WORKSPACES: 0
!t = tensor<20x20xf32>
func.func @main(%a: !t, %rest: tensor<50x30xf32>) -> tensor<50x30xf32> {
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %1 = tensor.insert_slice %0 into %rest[3, 4] [20, 20] [2, 1] : !t into tensor<50x30xf32>
  return %1 : tensor<50x30xf32>
}

//--- padded_product.mlir
// SHAPES: 21x20 -
// LAUNCHES: 2 WORKSPACES: 0
func.func @main(%a: tensor<?x20xf32>, %b: tensor<20x20xf32>) -> tensor<?x24xf32> {
  %one = arith.constant 1.0 : f32
  %0 = linalg.matmul ins(%a, %b : tensor<?x20xf32>, tensor<20x20xf32>) outs(%a : tensor<?x20xf32>) -> tensor<?x20xf32>
  %1 = tensor.pad %0 low[1, 2] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : tensor<?x20xf32> to tensor<?x24xf32>
  return %1 : tensor<?x24xf32>
}

//--- masked_i4_weights.mlir
// The rows of the weights are odd, so every other one starts inside a byte.
// LAUNCHES: 1 WORKSPACES: 0
#id = affine_map<(k, n) -> (k, n)>
func.func @main(%a: tensor<24x32xf16>, %codes: tensor<32x35xi4>, %keep: tensor<32x35xi1>, %c: tensor<24x35xf32>) -> tensor<24x35xf32> {
  %zero = arith.constant 0.0 : f16
  %empty = tensor.empty() : tensor<32x35xf16>
  %w = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%codes, %keep : tensor<32x35xi4>, tensor<32x35xi1>) outs(%empty : tensor<32x35xf16>) {
  ^bb0(%code: i4, %kept: i1, %out: f16):
    %x = arith.sitofp %code : i4 to f16
    %y = arith.select %kept, %x, %zero : f16
    linalg.yield %y : f16
  } -> tensor<32x35xf16>
  %0 = linalg.matmul ins(%a, %w : tensor<24x32xf16>, tensor<32x35xf16>) outs(%c : tensor<24x35xf32>) -> tensor<24x35xf32>
  return %0 : tensor<24x35xf32>
}

//--- constant_i4_weights.mlir
// LAUNCHES: 1 WORKSPACES: 0
func.func @main(%a: tensor<20x3xi8>, %c: tensor<20x3xi32>) -> tensor<20x3xi32> {
  %w = arith.constant dense<[[1, -2, 3], [-8, 7, 0], [5, -6, -1]]> : tensor<3x3xi4>
  %0 = linalg.matmul ins(%a, %w : tensor<20x3xi8>, tensor<3x3xi4>) outs(%c : tensor<20x3xi32>) -> tensor<20x3xi32>
  return %0 : tensor<20x3xi32>
}

//--- reshaped_by_a_shape.mlir
// LAUNCHES: 1 WORKSPACES: 0
func.func @main(%a: tensor<6x4x20xf32>, %b: tensor<16x30xf32>, %c: tensor<30x30xf32>) -> tensor<30x30xf32> {
  %shape = arith.constant dense<[30, 16]> : tensor<2xi64>
  %x = tensor.reshape %a(%shape) : (tensor<6x4x20xf32>, tensor<2xi64>) -> tensor<30x16xf32>
  %0 = linalg.matmul ins(%x, %b : tensor<30x16xf32>, tensor<16x30xf32>) outs(%c : tensor<30x30xf32>) -> tensor<30x30xf32>
  return %0 : tensor<30x30xf32>
}

//--- chosen_size.mlir
// SHAPES: - 7
// SHAPES: - 33
// LAUNCHES: 1 WORKSPACES: 0
func.func @main(%a: tensor<40xf32>, %n: index) -> tensor<?xf32> {
  %c20 = arith.constant 20 : index
  %c40 = arith.constant 40 : index
  %few = arith.cmpi sle, %n, %c20 : index
  %size = arith.select %few, %n, %c40 : index
  %0 = tensor.extract_slice %a[0] [%size] [1] : tensor<40xf32> to tensor<?xf32>
  return %0 : tensor<?xf32>
}
