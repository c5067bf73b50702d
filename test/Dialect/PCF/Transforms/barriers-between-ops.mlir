// The same waves run two outermost ops, so a barrier in or between them orders both.
// RUN: pcf-opt %s --pcf-remove-barriers | FileCheck %s --check-prefix=KEPT
// KEPT:      pcf.write_slice
// KEPT-NEXT: pcf.barrier
// KEPT-NOT:  pcf.barrier
// RUN: grep -v '^ *pcf.barrier' %s | pcf-opt --pcf-place-barriers | FileCheck %s --check-prefix=PLACED
// PLACED:      pcf.write_slice
// PLACED:      pcf.barrier
// PLACED-NEXT: pcf.read_slice

!ref = !pcf.sref<64xf32, #pcf.subgroup>
func.func @main(%value: vector<1xf32>) {
  %shared = pcf.alloc() : !ref
  %c1 = arith.constant 1 : index
  pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
    pcf.write_slice %value into %shared[%wave] [1] [1] : vector<1xf32> into !ref
    pcf.barrier scope(#pcf.subgroup)
    pcf.return
  }
  pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
    %other = arith.xori %wave, %c1 : index
    %read = pcf.read_slice %shared[%other] [1] [1] : !ref to vector<1xf32>
    pcf.barrier scope(#pcf.subgroup)
    pcf.return
  }
  return
}
