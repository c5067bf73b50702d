// A pass names the stage that is missing before it.
!o = !pcf.sref<1xf32, sync(#pcf.workgroup)>
func.func @main() -> tensor<1xf32> {
  %n = arith.constant 1 : index
  %v = arith.constant dense<1.0> : vector<1xf32>
  %r = pcf.loop scope(#pcf.workgroup) count(%n) execute(%o)[%i: index] : (!o) -> (tensor<1xf32>) {
    pcf.write_slice %v into %o[%i] [1] [1] : vector<1xf32> into !o
    pcf.return
  }
  return %r : tensor<1xf32>
}
