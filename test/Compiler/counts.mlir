// RUN: split-file %s %t
// RUN: for file in %{corpus}/flops/*.mlir %t/*.mlir; do for options in '' '--split-k=3 --persistent=2'; do \
// RUN:   echo $file; pcf-compile $file --report=json $options --shapes="$(sed -n 's|^// SHAPES: ||p' $file)" \
// RUN:     | %python %S/Inputs/totals.py | tee /dev/stderr | grep -xFf - $file || exit 1; \
// RUN: done; done

//--- ragged_tiles.mlir
// The caller's tiles add up to the whole, and a slice counts for its own size.
// SHAPES: 70x50 - 70x40
// COUNTS: matrix=179200 vector=0 bytes=29440
func.func @main(%a: tensor<?x50xf16>, %b: tensor<32x40xf16>, %c: tensor<?x40xf32>) -> tensor<?x40xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %c, %c0 : tensor<?x40xf32>
  %0 = scf.forall (%i) = (0) to (%m) step (32) shared_outs(%out = %c) -> tensor<?x40xf32> {
    %n = affine.min affine_map<(i)[m] -> (m - i, 32)>(%i)[%m]
    %x = tensor.extract_slice %a[%i, 0] [%n, 32] [1, 1] : tensor<?x50xf16> to tensor<?x32xf16>
    %y = tensor.extract_slice %out[%i, 0] [%n, 40] [1, 1] : tensor<?x40xf32> to tensor<?x40xf32>
    %z = linalg.matmul ins(%x, %b : tensor<?x32xf16>, tensor<32x40xf16>) outs(%y : tensor<?x40xf32>) -> tensor<?x40xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %z into %out[%i, 0] [%n, 40] [1, 1] : tensor<?x40xf32> into tensor<?x40xf32>
    }
  }
  return %0 : tensor<?x40xf32>
}

//--- one_row.mlir
// A product is matrix work whichever strategy runs it.
// COUNTS: matrix=12800 vector=0 bytes=13728
func.func @main(%a: tensor<100x64xf16>, %x: tensor<64xf16>, %y: tensor<100xf32>) -> tensor<100xf32> {
  %0 = linalg.matvec ins(%a, %x : tensor<100x64xf16>, tensor<64xf16>) outs(%y : tensor<100xf32>) -> tensor<100xf32>
  return %0 : tensor<100xf32>
}

//--- clamp_by_selects.mlir
// Two compares and selects are one clamp. The mask is a select of indices.
// COUNTS: matrix=0 vector=200 bytes=800
func.func @main(%x: tensor<100xf32>) -> tensor<100xf32> {
  %low = arith.constant -0.5 : f32
  %high = arith.constant 0.5 : f32
  %c7 = arith.constant 7 : index
  %0 = linalg.map ins(%x : tensor<100xf32>) outs(%x : tensor<100xf32>) (%a: f32, %out: f32) {
    %under = arith.cmpf ult, %a, %low : f32
    %b = arith.select %under, %low, %a : f32
    %over = arith.cmpf ugt, %b, %high : f32
    %c = arith.select %over, %high, %b : f32
    %i = linalg.index 0 : index
    %j = arith.remui %i, %c7 : index
    %keep = arith.cmpi ult, %j, %i : index
    %d = arith.select %keep, %c, %low : f32
    linalg.yield %d : f32
  }
  return %0 : tensor<100xf32>
}
