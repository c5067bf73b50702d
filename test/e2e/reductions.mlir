// RUN: split-file %s %t
// RUN: check-programs %t/*.mlir
// RUN: for file in %t/*.mlir; do pcf-compile $file --report=text | grep -E '^main_0 *(reduce|rows)' || exit 1; done
// RUN: check-programs %{corpus}/core/{f16_tt,tiled_ragged}.mlir %{corpus}/fusion/{dequantize,swiglu}.mlir \
// RUN:   %{corpus}/types/i8*.mlir -- --strategy=reduce

//--- long_half_softmax.mlir
// A sum of so many halves differs from the one that rounds each term.
func.func @main(%x: tensor<3x3000xf16>) -> tensor<3x3000xf16> {
  %0 = linalg.softmax dimension(1) ins(%x : tensor<3x3000xf16>) outs(%x : tensor<3x3000xf16>) -> tensor<3x3000xf16>
  return %0 : tensor<3x3000xf16>
}

//--- two_folds_of_columns.mlir
// SHAPES: 300x3x37 37 37
// SHAPES: 0x3x5 5 5
func.func @main(%x: tensor<?x3x?xi64>, %low: tensor<?xi64>, %sum: tensor<?xi64>) -> (tensor<?xi64>, tensor<?xi64>) {
  %0:2 = linalg.reduce ins(%x, %x : tensor<?x3x?xi64>, tensor<?x3x?xi64>) outs(%low, %sum : tensor<?xi64>, tensor<?xi64>) dimensions = [0, 1]
    (%a: i64, %b: i64, %least: i64, %total: i64) {
      %1 = arith.minsi %a, %least : i64
      %2 = arith.addi %b, %total : i64
      linalg.yield %1, %2 : i64, i64
    }
  return %0#0, %0#1 : tensor<?xi64>, tensor<?xi64>
}

//--- padding_is_no_term.mlir
// The body turns a zero into a one, and reads its index.
func.func @main(%x: tensor<5x777xf32>, %init: tensor<5xf32>) -> tensor<5xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x777xf32>) outs(%init : tensor<5xf32>) {
  ^bb0(%a: f32, %sum: f32):
    %k = linalg.index 1 : index
    %word = arith.index_cast %k : index to i32
    %offset = arith.sitofp %word : i32 to f32
    %e = math.exp %a : f32
    %term = arith.addf %e, %offset : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

//--- any.mlir
func.func @main(%x: tensor<9x3xi1>, %init: tensor<9xi1>) -> tensor<9xi1> {
  %0 = linalg.reduce { arith.ori } ins(%x : tensor<9x3xi1>) outs(%init : tensor<9xi1>) dimensions = [1]
  return %0 : tensor<9xi1>
}
