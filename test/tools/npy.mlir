// RUN: rm -rf %t && mkdir %t && cd %t && %python %S/Inputs/write_npy.py
// RUN: for form in version2 version3 fortran big_endian; do \
// RUN:   pcf-run %s --input=$form.npy --input=raw.npy --output=y.npy --output=z.npy && \
// RUN:   cmp y.npy plain.npy && cmp z.npy raw.npy || exit 1; \
// RUN: done

// RUN: not pcf-run %s --input=shape.npy --input=raw.npy 2>&1 | grep 'argument 0 has shape 3x2, but must have 2x3'
// RUN: not pcf-run %s --input=raw.npy --input=raw.npy 2>&1 | grep "raw.npy: its type is '<V2', but the argument is f32"
// RUN: not pcf-run %s --input=short.npy --input=raw.npy 2>&1 | grep 'short.npy: it is cut short'
// RUN: not pcf-run %s --input=%s --input=raw.npy 2>&1 | grep 'not a .npy file'
// RUN: not pcf-run %s --input=plain.npy 2>&1 | grep 'takes 2 arguments'

// RUN: for form in nibbles ml_dtypes; do pcf-run %s --function=widen --input=$form.npy --output=- \
// RUN:   | print-npy | grep -x -- '-8 7 -1 0 -1 1' || exit 1; done
// RUN: not pcf-run %s --function=widen --input=wide.npy 2>&1 | grep 'element 1 is 16, which is out of range for i4'
func.func @widen(%x: tensor<2x3xi4>) -> tensor<2x3xi8> {
  %0 = arith.extsi %x : tensor<2x3xi4> to tensor<2x3xi8>
  return %0 : tensor<2x3xi8>
}

func.func @main(%x: tensor<2x3xf32>, %y: tensor<2x3xbf16>) -> (tensor<2x3xf32>, tensor<2x3xbf16>) {
  return %x, %y : tensor<2x3xf32>, tensor<2x3xbf16>
}
