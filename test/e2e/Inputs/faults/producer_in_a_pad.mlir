// Upstream tiles a pad with a branch for tiles that are all padding, and fuses its producer into the other side.
func.func @main(%x: tensor<10xf32>) -> tensor<48xf32> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : tensor<48xf32>
  %result = scf.forall (%i) = (0) to (48) step (8) shared_outs(%out = %empty) -> tensor<48xf32> {
    %first = affine.min affine_map<(i) -> (i, 10)>(%i)
    %size = affine.min affine_map<(first) -> (10 - first, 8)>(%first)
    %high = affine.apply affine_map<(size) -> (8 - size)>(%size)
    %is_empty = arith.cmpi eq, %size, %c0 : index
    %tile = scf.if %is_empty -> tensor<8xf32> {
      %padding = tensor.generate {
      ^bb0(%j: index):
        tensor.yield %one : f32
      } : tensor<8xf32>
      scf.yield %padding : tensor<8xf32>
    } else {
      %part = tensor.extract_slice %x[%first] [%size] [1] : tensor<10xf32> to tensor<?xf32>
      %scratch = tensor.empty(%size) : tensor<?xf32>
      %squares = linalg.square ins(%part : tensor<?xf32>) outs(%scratch : tensor<?xf32>) -> tensor<?xf32>
      %padded = tensor.pad %squares low[0] high[%high] {
      ^bb0(%j: index):
        tensor.yield %one : f32
      } : tensor<?xf32> to tensor<8xf32>
      scf.yield %padded : tensor<8xf32>
    }
    %scratch = tensor.empty() : tensor<8xf32>
    %negated = linalg.negf ins(%tile : tensor<8xf32>) outs(%scratch : tensor<8xf32>) -> tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %negated into %out[%i] [8] [1] : tensor<8xf32> into tensor<48xf32>
    }
  }
  return %result : tensor<48xf32>
}
