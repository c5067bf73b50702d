// A row that is masked whole gives zeros here, since the program says so.
func.func @main(%arg0: tensor<2x70x64xf16>, %arg1: tensor<2x70x64xf16>, %arg2: tensor<2x70x64xf16>)
    -> (tensor<2x70x64xf32>) {
  %0 = arith.constant 0.0 : f32
  %1 = tensor.empty() : tensor<2x70x70xf32>
  %2 = linalg.fill ins(%0 : f32) outs(%1 : tensor<2x70x70xf32>) -> tensor<2x70x70xf32>
  %3 = linalg.generic {indexing_maps = [
      affine_map<(h, m, n, k) -> (h, m, k)>,
      affine_map<(h, m, n, k) -> (h, n, k)>,
      affine_map<(h, m, n, k) -> (h, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%arg0, %arg1 : tensor<2x70x64xf16>, tensor<2x70x64xf16>) outs(%2 : tensor<2x70x70xf32>) {
  ^bb0(%a: f16, %b: f16, %o: f32):
    %aw = arith.extf %a : f16 to f32
    %bw = arith.extf %b : f16 to f32
    %prod = arith.mulf %aw, %bw : f32
    %sum = arith.addf %o, %prod : f32
    linalg.yield %sum : f32
  } -> tensor<2x70x70xf32>
  %4 = tensor.empty() : tensor<2x70x70xf32>
  %5 = linalg.generic {indexing_maps = [
      affine_map<(d0, d1, d2) -> (d0, d1, d2)>,
      affine_map<(d0, d1, d2) -> (d0, d1, d2)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%3 : tensor<2x70x70xf32>) outs(%4 : tensor<2x70x70xf32>) {
  ^bb0(%a: f32, %o: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %see = arith.cmpi ult, %j, %i : index
    %k = arith.constant 0.125 : f32
    %no = arith.constant 0xFF800000 : f32
    %x = arith.mulf %a, %k : f32
    %r = arith.select %see, %x, %no : f32
    linalg.yield %r : f32
  } -> tensor<2x70x70xf32>
  %6 = tensor.empty() : tensor<2x70x70xf32>
  %7 = linalg.softmax dimension(2) ins(%5 : tensor<2x70x70xf32>) outs(%6 : tensor<2x70x70xf32>) -> tensor<2x70x70xf32>
  %8 = arith.constant 1 : i1
  %9 = tensor.empty() : tensor<2x70xi1>
  %10 = linalg.fill ins(%8 : i1) outs(%9 : tensor<2x70xi1>) -> tensor<2x70xi1>
  %11 = linalg.generic {indexing_maps = [
      affine_map<(h, m, n) -> (h, m, n)>,
      affine_map<(h, m, n) -> (h, m)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%5 : tensor<2x70x70xf32>) outs(%10 : tensor<2x70xi1>) {
  ^bb0(%a: f32, %o: i1):
    %no = arith.constant 0xFF800000 : f32
    %is = arith.cmpf oeq, %a, %no : f32
    %r = arith.andi %is, %o : i1
    linalg.yield %r : i1
  } -> tensor<2x70xi1>
  %12 = tensor.empty() : tensor<2x70x70xf32>
  %13 = linalg.generic {indexing_maps = [
      affine_map<(d0, d1, d2) -> (d0, d1, d2)>,
      affine_map<(d0, d1, d2) -> (d0, d1)>,
      affine_map<(d0, d1, d2) -> (d0, d1, d2)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%7, %11 : tensor<2x70x70xf32>, tensor<2x70xi1>) outs(%12 : tensor<2x70x70xf32>) {
  ^bb0(%a: f32, %b: i1, %o: f32):
    %z = arith.constant 0.0 : f32
    %r = arith.select %b, %z, %a : f32
    linalg.yield %r : f32
  } -> tensor<2x70x70xf32>
  %14 = arith.constant 0.0 : f32
  %15 = tensor.empty() : tensor<2x70x64xf32>
  %16 = linalg.fill ins(%14 : f32) outs(%15 : tensor<2x70x64xf32>) -> tensor<2x70x64xf32>
  %17 = linalg.batch_matmul ins(%13, %arg2 : tensor<2x70x70xf32>, tensor<2x70x64xf16>)
    outs(%16 : tensor<2x70x64xf32>) -> tensor<2x70x64xf32>
  return %17 : tensor<2x70x64xf32>
}
