// Codes from 128 to 131 beside offsets of 129.4, so that the sums of the codes are 10,000 times the results.
#rows = affine_map<(m, n, k) -> (m, k)>
#columns = affine_map<(m, n, k) -> (n, k)>
#sums = affine_map<(m, n, k) -> (m, n)>
#all = affine_map<(m, k) -> (m, k)>
func.func @main(%bytes: tensor<16x4096xi8>, %halves: tensor<16x4096xf16>) -> (tensor<16x16xf32>, tensor<16x16xf32>) {
  %offset = arith.constant 129.4 : f32
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %empty = tensor.empty() : tensor<16x4096xi8>
  %codes = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%bytes : tensor<16x4096xi8>) outs(%empty : tensor<16x4096xi8>) {
  ^bb0(%byte: i8, %unused: i8):
    %low = arith.constant 3 : i8
    %top = arith.constant -128 : i8
    %small = arith.andi %byte, %low : i8
    %code = arith.ori %small, %top : i8
    linalg.yield %code : i8
  } -> tensor<16x4096xi8>
  %both = linalg.generic {indexing_maps = [#rows, #columns, #sums], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%codes, %codes : tensor<16x4096xi8>, tensor<16x4096xi8>) outs(%zeros : tensor<16x16xf32>) {
  ^bb0(%a: i8, %b: i8, %sum: f32):
    %wide_a = arith.uitofp %a : i8 to f32
    %wide_b = arith.uitofp %b : i8 to f32
    %lhs = arith.subf %wide_a, %offset : f32
    %rhs = arith.subf %wide_b, %offset : f32
    %product = arith.mulf %lhs, %rhs : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<16x16xf32>
  %one = linalg.generic {indexing_maps = [#rows, #columns, #sums], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%halves, %codes : tensor<16x4096xf16>, tensor<16x4096xi8>) outs(%zeros : tensor<16x16xf32>) {
  ^bb0(%a: f16, %b: i8, %sum: f32):
    %positive = math.absf %a : f16
    %lhs = arith.extf %positive : f16 to f32
    %wide_b = arith.uitofp %b : i8 to f32
    %rhs = arith.subf %wide_b, %offset : f32
    %product = arith.mulf %lhs, %rhs : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<16x16xf32>
  return %both, %one : tensor<16x16xf32>, tensor<16x16xf32>
}
