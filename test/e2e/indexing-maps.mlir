// RUN: split-file %s %t
// RUN: check-programs %t/*.mlir
// RUN: pcf-compile %t/unit-batch.mlir --emit=asm | grep -c '\.amdhsa_kernel' | grep -x 1

//--- mirrored.mlir
func.func @main(%in: tensor<40x48xf32>, %sums: tensor<40xf32>) -> tensor<40xf32> {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (39 - i, j)>, affine_map<(i, j) -> (i, 47 - j)>,
                       affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%in, %in, %in : tensor<40x48xf32>, tensor<40x48xf32>, tensor<40x48xf32>) outs(%sums : tensor<40xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %sum: f32):
    %term = math.fma %a, %b, %c : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<40xf32>
  return %0 : tensor<40xf32>
}

//--- repeated.mlir
func.func @main(%in: tensor<1000xf32>, %period: tensor<6xf32>) -> tensor<3000xf32> {
  %empty = tensor.empty() : tensor<3000xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 3)>, affine_map<(i) -> (i mod 6)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%in, %period : tensor<1000xf32>, tensor<6xf32>) outs(%empty : tensor<3000xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<3000xf32>
  return %0 : tensor<3000xf32>
}

//--- kept-dimension.mlir
func.func @main(%in: tensor<40x48xf32>, %sums: tensor<40x1xf32>) -> tensor<40x1xf32> {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, 0)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%in : tensor<40x48xf32>) outs(%sums : tensor<40x1xf32>) {
  ^bb0(%element: f32, %sum: f32):
    %next = arith.addf %sum, %element : f32
    linalg.yield %next : f32
  } -> tensor<40x1xf32>
  return %0 : tensor<40x1xf32>
}

//--- unit-batch.mlir
!result = tensor<1x40x48xf32>
func.func @main(%a: tensor<1x40x32xf16>, %b: tensor<1x32x48xf16>, %c: !result) -> !result {
  %0 = linalg.batch_matmul ins(%a, %b : tensor<1x40x32xf16>, tensor<1x32x48xf16>) outs(%c : !result) -> !result
  %empty = tensor.empty() : !result
  %1 = linalg.generic {
      indexing_maps = [affine_map<(b, m, n) -> (0, m, n)>, affine_map<(b, m, n) -> (b, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%0 : !result) outs(%empty : !result) {
  ^bb0(%element: f32, %unused: f32):
    %negated = arith.negf %element : f32
    linalg.yield %negated : f32
  } -> !result
  return %1 : !result
}
