// A script that tiles a product for workgroups, and fuses its ReLU into the loop. What is left
// inside the pcf.loop is linalg, which the pipeline spreads over waves and lanes.
!sums = tensor<128x128xf32>

module attributes {transform.with_named_sequence} {
  func.func @main(%a: tensor<128x64xf16>, %b: tensor<64x128xf16>) -> !sums {
    %zeros = arith.constant dense<0.0> : !sums
    %sums = linalg.matmul ins(%a, %b : tensor<128x64xf16>, tensor<64x128xf16>) outs(%zeros : !sums) -> !sums
    %empty = tensor.empty() : !sums
    %relu = linalg.max ins(%sums, %zeros : !sums, !sums) outs(%empty : !sums) -> !sums
    return %relu : !sums
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %product = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %relu = transform.structured.match ops{["linalg.max"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %forall = transform.structured.tile_using_forall %product tile_sizes [64, 64]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %loop = transform.pcf.forall_to_loop %forall {scope = #pcf.workgroup} : (!transform.any_op) -> !transform.any_op
    %fused = transform.pcf.fuse_consumer %relu : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
