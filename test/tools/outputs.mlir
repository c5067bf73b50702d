// RUN: rm -rf %t && split-file %s %t && cd %t

// No output replaces an argument's file, or another output.
// RUN: pcf-run two.mlir --output=x.npy --output=y.npy && cp x.npy kept.npy
// RUN: not pcf-run two.mlir --input=x.npy --output=x.npy 2>&1 | grep 'would overwrite the input x.npy'
// RUN: not pcf-run two.mlir --output=x.npy --output=./x.npy 2>&1 | grep 'two outputs would go to ./x.npy'
// RUN: cmp x.npy kept.npy
// RUN: pcf-compile two.mlir -o two
// RUN: %{with-driver} HIP_ARGS=pp not pcf-launch two --input=x.npy --output=x.npy 2>&1 | grep 'would overwrite the input x.npy'

// A buffer that is updated may go back to its own file.
// RUN: pcf-run in-place.mlir --input=x.npy --output=x.npy && not cmp x.npy kept.npy

// Standard output holds one thing, and is appended to.
// RUN: pcf-run two.mlir --check --output=- | cmp - kept.npy
// RUN: not pcf-run two.mlir --counters --output=- 2>&1 | grep 'name a file for --output'
// RUN: not pcf-compile two.mlir --report=json -o - 2>&1 | grep 'name a file for the binary'
// RUN: echo earlier > log && pcf-compile two.mlir --emit=pcf -o /dev/stdout >> log && head -1 log | grep -x earlier

// A case whose reference has no form in f64 does not inherit one.
// RUN: pcf-run two.mlir --save-case=case && test -s case/wide0.npy
// RUN: pcf-run two.mlir --reference=bits.mlir --save-case=case && not test -s case/wide0.npy

// A warning comes once, however often the pipeline runs.
// RUN: pcf-compile slow.mlir --emit=asm --report=json -o out 2>&1 | grep -c warning: | grep -x 1
// RUN: pcf-compile slow.mlir --candidates=3 -o candidates 2>&1 | grep -c warning: | grep -x 1

// RUN: not pcf-compile sliced.mlir --report=text --shapes='- -' 2>&1 | grep 'argument 0 is an index that sizes depend on'

// Taking its size does not make an argument one that indexes, so it gets negative numbers.
// RUN: sed s/cast_signed/cast_unsigned/ widen.mlir > unsigned.mlir
// RUN: not pcf-run widen.mlir --shapes=64 --reference=unsigned.mlir 2>&1 | grep 'check failed'

//--- two.mlir
!t = tensor<8xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %0 = arith.negf %x : !t
  %1 = arith.addf %x, %x : !t
  return %0, %1 : !t, !t
}

//--- in-place.mlir
func.func @main(%x: memref<8xf32>) {
  linalg.exp ins(%x : memref<8xf32>) outs(%x : memref<8xf32>)
  return
}

//--- bits.mlir
!t = tensor<8xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %0 = linalg.map ins(%x : !t) outs(%x : !t) (%in: f32, %out: f32) {
    %floats = vector.broadcast %in : f32 to vector<1xf32>
    %words = vector.bitcast %floats : vector<1xf32> to vector<1xi32>
    %word = vector.extract %words[0] : i32 from vector<1xi32>
    %number = arith.sitofp %word : i32 to f32
    linalg.yield %number : f32
  }
  return %0, %0 : !t, !t
}

//--- slow.mlir
!t = tensor<64x64xi32>
func.func @main(%a: !t, %c: !t) -> !t {
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%c : !t) -> !t
  return %0 : !t
}

//--- sliced.mlir
func.func @main(%n: index, %x: tensor<8xf32>) -> tensor<?xf32> {
  %part = tensor.extract_slice %x[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  %0 = arith.negf %part : tensor<?xf32>
  return %0 : tensor<?xf32>
}

//--- widen.mlir
func.func @main(%x: tensor<?xi8>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xi8>
  %empty = tensor.empty(%n) : tensor<?xi32>
  %0 = linalg.copy {cast = #linalg.type_fn<cast_signed>} ins(%x : tensor<?xi8>) outs(%empty : tensor<?xi32>) -> tensor<?xi32>
  return %0 : tensor<?xi32>
}
