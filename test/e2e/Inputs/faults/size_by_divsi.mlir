// divsi rounds toward zero, in the manifest too.
// SHAPES: 2 -
func.func @main(%n: index, %x: f32) -> tensor<?xf32> {
  %c5 = arith.constant 5 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %a = arith.subi %n, %c5 : index
  %b = arith.divsi %a, %c2 : index
  %s = arith.addi %b, %c4 : index
  %e = tensor.empty(%s) : tensor<?xf32>
  %r = linalg.fill ins(%x : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
