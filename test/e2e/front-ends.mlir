// RUN: split-file %s %t
// RUN: check-programs %t/*.mlir

//--- linear.mlir
// In the shape that torch-mlir gives a linear layer: weights as resources, a
// transpose, a cast and assertions on the shapes.
// SHAPES: 37x4 37x2
#matrix = affine_map<(d0, d1) -> (d0, d1)>
#row = affine_map<(d0, d1) -> (d1)>
module attributes {torch.debug_module_name = "Linear"} {
  ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
  func.func @forward(%x: tensor<?x4xf32>, %skip: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.0 : f32
    %weight = arith.constant dense_resource<torch_tensor_2_4_torch.float32> : tensor<2x4xf32>
    %bias = arith.constant dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
    %0 = tensor.empty() : tensor<4x2xf32>
    %transposed = linalg.transpose ins(%weight : tensor<2x4xf32>) outs(%0 : tensor<4x2xf32>) permutation = [1, 0]
    %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
    %as_integer = arith.index_cast %rows : index to i64
    %as_index = arith.index_cast %as_integer : i64 to index
    %1 = tensor.empty(%as_index) : tensor<?x2xf32>
    %2 = linalg.fill ins(%zero : f32) outs(%1 : tensor<?x2xf32>) -> tensor<?x2xf32>
    %3 = linalg.matmul ins(%x, %transposed : tensor<?x4xf32>, tensor<4x2xf32>) outs(%2 : tensor<?x2xf32>) -> tensor<?x2xf32>
    %cast = tensor.cast %3 : tensor<?x2xf32> to tensor<?x?xf32>
    %back = tensor.cast %cast : tensor<?x?xf32> to tensor<?x2xf32>
    %other_rows = tensor.dim %skip, %c0 : tensor<?x2xf32>
    %same = arith.cmpi eq, %rows, %other_rows : index
    cf.assert %same, "mismatched size for broadcast"
    %4 = linalg.generic {indexing_maps = [#matrix, #row, #matrix, #matrix], iterator_types = ["parallel", "parallel"]}
        ins(%back, %bias, %skip : tensor<?x2xf32>, tensor<2xf32>, tensor<?x2xf32>) outs(%1 : tensor<?x2xf32>) {
    ^bb0(%in: f32, %b: f32, %s: f32, %out: f32):
      %5 = arith.addf %in, %b : f32
      %6 = arith.cmpf ugt, %5, %zero : f32
      %7 = arith.select %6, %5, %s : f32
      linalg.yield %7 : f32
    } -> tensor<?x2xf32>
    return %4 : tensor<?x2xf32>
  }
}
{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_4_torch.float32: "0x040000000000803F0000004000004040000080400000003F000080BF000000C00000803E",
      torch_tensor_2_torch.float32: "0x040000000000003F000080BF"
    }
  }
#-}

//--- calls.mlir
func.func private @layer(%x: tensor<24x32xf32>, %w: tensor<32x32xf32>) -> tensor<24x32xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<24x32xf32>, tensor<32x32xf32>) outs(%x : tensor<24x32xf32>) -> tensor<24x32xf32>
  return %y : tensor<24x32xf32>
}
func.func @main(%x: tensor<24x32xf32>, %w: tensor<32x32xf32>) -> tensor<24x32xf32> {
  %0 = call @layer(%x, %w) : (tensor<24x32xf32>, tensor<32x32xf32>) -> tensor<24x32xf32>
  %1 = call @layer(%0, %w) : (tensor<24x32xf32>, tensor<32x32xf32>) -> tensor<24x32xf32>
  %2 = call @layer(%1, %w) : (tensor<24x32xf32>, tensor<32x32xf32>) -> tensor<24x32xf32>
  %out = tensor.empty() : tensor<24x32xf32>
  %3 = linalg.softmax dimension(1) ins(%2 : tensor<24x32xf32>) outs(%out : tensor<24x32xf32>) -> tensor<24x32xf32>
  return %3 : tensor<24x32xf32>
}

//--- results-that-no-op-writes.mlir
func.func @main(%x: tensor<6x10xi8>, %s: f16, %mask: tensor<6x10xi1>)
    -> (tensor<6x10xi8>, tensor<60xi8>, tensor<2x3xi8>, tensor<3xf32>, tensor<5xf16>, tensor<6x10xi8>, tensor<6x10xi8>, tensor<6x10xi1>, tensor<i8>) {
  %c1 = arith.constant 1 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<6x10xi8> into tensor<60xi8>
  %part = tensor.extract_slice %x[1, 1] [2, 3] [2, 3] : tensor<6x10xi8> to tensor<2x3xi8>
  %constant = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %splat = tensor.splat %s : tensor<5xf16>
  %twice = arith.addi %x, %x : tensor<6x10xi8>
  %chosen = arith.select %mask, %x, %twice : tensor<6x10xi1>, tensor<6x10xi8>
  %less = arith.cmpi slt, %chosen, %x : tensor<6x10xi8>
  %one = tensor.extract %twice[%c1, %c1] : tensor<6x10xi8>
  %boxed = tensor.from_elements %one : tensor<i8>
  return %x, %flat, %part, %constant, %splat, %chosen, %chosen, %less, %boxed
      : tensor<6x10xi8>, tensor<60xi8>, tensor<2x3xi8>, tensor<3xf32>, tensor<5xf16>, tensor<6x10xi8>, tensor<6x10xi8>, tensor<6x10xi1>, tensor<i8>
}

//--- branch-in-epilogue.mlir
#matrix = affine_map<(m, n) -> (m, n)>
func.func @main(%a: tensor<19x32xi8>, %b: tensor<32x21xi8>, %d: tensor<19x21xi32>, %table: tensor<21xi32>) -> tensor<19x21xi32> {
  %zero = arith.constant 0 : i32
  %0 = linalg.matmul ins(%a, %b : tensor<19x32xi8>, tensor<32x21xi8>) outs(%d : tensor<19x21xi32>) -> tensor<19x21xi32>
  %1 = linalg.generic {indexing_maps = [#matrix, #matrix], iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<19x21xi32>) outs(%d : tensor<19x21xi32>) {
  ^bb0(%x: i32, %divisor: i32):
    %n = linalg.index 1 : index
    %is_zero = arith.cmpi eq, %divisor, %zero : i32
    %y = scf.if %is_zero -> i32 {
      %entry = tensor.extract %table[%n] : tensor<21xi32>
      scf.yield %entry : i32
    } else {
      %quotient = arith.divsi %x, %divisor : i32
      scf.yield %quotient : i32
    }
    linalg.yield %y : i32
  } -> tensor<19x21xi32>
  return %1 : tensor<19x21xi32>
}

//--- loop-covers-part.mlir
// What the loop leaves out keeps its init, and the row sums go through LDS.
func.func @main(%a: tensor<64x32xf16>, %b: tensor<32x48xf16>, %init: tensor<80xf32>) -> tensor<80xf32> {
  %zeros = arith.constant dense<0.0> : tensor<32x48xf32>
  %0 = scf.forall (%i) = (0) to (64) step (32) shared_outs(%out = %init) -> tensor<80xf32> {
    %rows = tensor.extract_slice %a[%i, 0] [32, 32] [1, 1] : tensor<64x32xf16> to tensor<32x32xf16>
    %product = linalg.matmul ins(%rows, %b : tensor<32x32xf16>, tensor<32x48xf16>) outs(%zeros : tensor<32x48xf32>) -> tensor<32x48xf32>
    %first = tensor.extract_slice %out[%i] [32] [1] : tensor<80xf32> to tensor<32xf32>
    %sums = linalg.reduce { arith.addf } ins(%product : tensor<32x48xf32>) outs(%first : tensor<32xf32>) dimensions = [1]
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sums into %out[%i] [32] [1] : tensor<32xf32> into tensor<80xf32>
    }
  }
  %1 = arith.addf %0, %init : tensor<80xf32>
  return %1 : tensor<80xf32>
}

//--- zero-points.mlir
func.func @main(%a: tensor<20x32xi8>, %b: tensor<32x24xi8>, %za: i32, %zb: i32, %c: tensor<20x24xi32>) -> tensor<20x24xi32> {
  %0 = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<20x32xi8>, tensor<32x24xi8>, i32, i32) outs(%c : tensor<20x24xi32>) -> tensor<20x24xi32>
  return %0 : tensor<20x24xi32>
}

//--- pooled-convolution.mlir
// SHAPES: 2x13x13x8 3x3x8x16 2x5x5x16
func.func @main(%x: tensor<?x13x13x8xf16>, %w: tensor<3x3x8x16xf16>, %init: tensor<?x5x5x16xf32>) -> tensor<?x2x2x16xf32> {
  %0 = linalg.conv_2d_nhwc_hwcf {dilations = dense<2> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<?x13x13x8xf16>, tensor<3x3x8x16xf16>) outs(%init : tensor<?x5x5x16xf32>) -> tensor<?x5x5x16xf32>
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %0, %c0 : tensor<?x5x5x16xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %first = tensor.extract_slice %init[0, 0, 0, 0] [%batch, 2, 2, 16] [1, 1, 1, 1] : tensor<?x5x5x16xf32> to tensor<?x2x2x16xf32>
  %1 = linalg.pooling_nhwc_max {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}
      ins(%0, %window : tensor<?x5x5x16xf32>, tensor<3x3xf32>) outs(%first : tensor<?x2x2x16xf32>) -> tensor<?x2x2x16xf32>
  return %1 : tensor<?x2x2x16xf32>
}

//--- dynamic-reshapes.mlir
// SHAPES: 3x7x16 16x24
// SHAPES: 0x7x16 16x24
func.func @main(%x: tensor<?x7x16xf16>, %w: tensor<16x24xf16>) -> (tensor<?x7x24xf32>, tensor<?x7x24xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %b = tensor.dim %x, %c0 : tensor<?x7x16xf16>
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x7x16xf16> into tensor<?x16xf16>
  %rows = tensor.dim %flat, %c0 : tensor<?x16xf16>
  %empty = tensor.empty(%rows) : tensor<?x24xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x24xf32>) -> tensor<?x24xf32>
  %0 = linalg.matmul ins(%flat, %w : tensor<?x16xf16>, tensor<16x24xf16>) outs(%zeros : tensor<?x24xf32>) -> tensor<?x24xf32>
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [%b, 7, 24] : tensor<?x24xf32> into tensor<?x7x24xf32>
  %2 = math.tanh %1 : tensor<?x7x24xf32>
  return %1, %2 : tensor<?x7x24xf32>, tensor<?x7x24xf32>
}

//--- equal-results.mlir
func.func @main(%x: tensor<9xf32>) -> (tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>) {
  %y = math.exp %x : tensor<9xf32>
  return %x, %x, %y, %y, %y : tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>
}

//--- empty-piece-of-a-reshape.mlir
// Where a piece is masked out, its other coordinates may be out of range too.
#all = affine_map<(a, b, c) -> (a, b, c)>
func.func @main(%a: tensor<5x16xf16>, %b: tensor<16x6xf16>, %c: tensor<5x6xf32>, %bias: tensor<3xf32>) -> tensor<5x3x2xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<5x16xf16>, tensor<16x6xf16>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [5, 3, 2] : tensor<5x6xf32> into tensor<5x3x2xf32>
  %2 = linalg.generic {indexing_maps = [affine_map<(a, b, c) -> (b)>, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%bias : tensor<3xf32>) outs(%1 : tensor<5x3x2xf32>) {
  ^bb0(%shift: f32, %x: f32):
    %y = arith.addf %x, %shift : f32
    linalg.yield %y : f32
  } -> tensor<5x3x2xf32>
  return %2 : tensor<5x3x2xf32>
}
