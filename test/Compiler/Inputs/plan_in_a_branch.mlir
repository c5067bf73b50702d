// Compiled or refused, but it must end.
func.func @main(%a: tensor<16x16xf32>, %p: i1) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %s = scf.if %p -> f32 {
    %m = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<stages = 1>} ins(%a, %a : tensor<16x16xf32>, tensor<16x16xf32>) outs(%a : tensor<16x16xf32>) -> tensor<16x16xf32>
    %x = tensor.extract %m[%c0, %c0] : tensor<16x16xf32>
    scf.yield %x : f32
  } else {
    %z = arith.constant 0.0 : f32
    scf.yield %z : f32
  }
  %e = tensor.empty() : tensor<4xf32>
  %r = linalg.fill ins(%s : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
