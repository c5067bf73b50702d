// RUN: pcf-opt %s --pcf-fuse-producers | tee %t | FileCheck %s
// RUN: pcf-run %t --function=overlapping --output=- | print-npy | grep -x -- '-2 -2 -2 -2 -4 -4 -4 -4'

!t = tensor<8xf32>
!ref = !pcf.sref<8xf32, sync(#pcf.sequential)>

// The first tile is longer than the step, so the second reads what it wrote.
// CHECK-LABEL: @overlapping
// CHECK:       linalg.negf
func.func @overlapping() -> !t attributes {pcf.kernel} {
  %ones = arith.constant dense<1.0> : !t
  %empty = tensor.empty() : !t
  %init = linalg.negf ins(%ones : !t) outs(%empty : !t) -> !t
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %0 = pcf.loop scope(#pcf.sequential) count(%c2) execute(%out = %init)[%i: index] : (!ref) -> (!t) {
    %first = affine.apply affine_map<(i) -> (i * 4)>(%i)
    %size = affine.max affine_map<(least, i) -> (least, 8 - i * 4)>(%c4, %i)
    %old = pcf.read_slice %out[%first] [%size] [1] : !ref to vector<8xf32>
    %twice = arith.addf %old, %old : vector<8xf32>
    pcf.write_slice %twice into %out[%first] [%size] [1] : vector<8xf32> into !ref
    pcf.return
  }
  return %0 : !t
}

// CHECK-LABEL: @masked
// CHECK:       linalg.exp
// CHECK:       vector.mask
func.func private @masked(%x: !t, %mask: vector<8xi1>) -> !t {
  %empty = tensor.empty() : !t
  %y = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %0 = pcf.generic scope(#pcf.sequential) execute(%out)[%id: index, %count: index] : (!ref) -> (!t) {
    %read = vector.mask %mask {
      vector.transfer_read %y[%c0], %zero {in_bounds = [true]} : !t, vector<8xf32>
    } : vector<8xi1> -> vector<8xf32>
    pcf.write_slice %read into %out[0] [8] [1] : vector<8xf32> into !ref
    pcf.return
  }
  return %0 : !t
}
