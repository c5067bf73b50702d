// A front end's own op, here a running sum, stays with the host. It stands in generic form, in a
// function without pcf.kernel. The two layers around it are compiled, and the host calls them.
!rows = tensor<64x64xf32>

func.func @project(%x: !rows, %w: !rows) -> !rows attributes {pcf.kernel} {
  %zeros = arith.constant dense<0.0> : !rows
  %0 = linalg.matmul ins(%x, %w : !rows, !rows) outs(%zeros : !rows) -> !rows
  return %0 : !rows
}

func.func @model(%x: !rows, %first: !rows, %second: !rows) -> !rows {
  %0 = call @project(%x, %first) : (!rows, !rows) -> !rows
  %1 = "host.running_sum"(%0) {dimension = 1} : (!rows) -> !rows
  %2 = call @project(%1, %second) : (!rows, !rows) -> !rows
  return %2 : !rows
}
