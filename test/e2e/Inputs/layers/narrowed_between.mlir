// A value that passes through i4 between two products.
#id = affine_map<(i,j)->(i,j)>
func.func @main(%a: tensor<32x32xi8>, %b: tensor<32x32xi8>, %c: tensor<32x32xi32>) -> tensor<32x32xi32> {
 %0 = linalg.matmul ins(%a, %b : tensor<32x32xi8>, tensor<32x32xi8>) outs(%c : tensor<32x32xi32>) -> tensor<32x32xi32>
 %e = tensor.empty() : tensor<32x32xi4>
 %q = arith.trunci %0 : tensor<32x32xi32> to tensor<32x32xi4>
 %w = arith.extsi %q : tensor<32x32xi4> to tensor<32x32xi8>
 %1 = linalg.matmul ins(%w, %b : tensor<32x32xi8>, tensor<32x32xi8>) outs(%c : tensor<32x32xi32>) -> tensor<32x32xi32>
 return %1 : tensor<32x32xi32> }
