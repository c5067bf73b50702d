// DEFINE: %{run} = pcf-run %s --check
// RUN: for function in gather tiled running guarded; do for target in gfx942 sm_90; do \
// RUN:   %{run} --function=$function --target=$target --shapes='- 3' | grep passed && \
// RUN:   not %{run} --function=$function --target=$target --shapes='- 9' 2>&1 \
// RUN:     | grep "fails an assertion: $function says no" || exit 1; done; done

// The kernels that do the work keep their names, and have no trap.
// RUN: pcf-compile %s --emit=asm | FileCheck %s --check-prefix=APART
// APART:     gather_check0:
// APART:     s_trap
// APART:     gather_0:
// APART-NOT: s_trap
// APART:     s_endpgm

// RUN: %{run} --function=sizes --shapes='9 9' | grep passed
// RUN: not %{run} --function=sizes --shapes='3 3' 2>&1 | grep 'cannot take these sizes: needs four'
// RUN: not %{run} --function=sizes --shapes='9 8' 2>&1 | grep 'but must have 9: lengths differ'
// RUN: %{run} --function=needs --shapes='3x8 5x8 8' | grep passed
// RUN: not %{run} --function=needs --shapes='3x8 4x8 2' 2>&1 | grep 'tensor.cast at .* dimension 0 to agree'
// RUN: not %{run} --function=needs --shapes='3x8 5x7 2' 2>&1 | grep '5x7, but must have ?x8: tensor.concat at'
// RUN: not %{run} --function=needs --shapes='3x8 5x8 9' 2>&1 | grep 'extract_slice at .* to lie inside dimension 0'
// RUN: pcf-compile %s -o %t && grep '"format": 2' %t.json

// A host's own lowering finds them at the start.
// RUN: pcf-opt %s --pcf-pipeline=emit=binary | FileCheck %s --check-prefix=HOST
// HOST-LABEL: func.func @sizes
// HOST-NOT:   alloc
// HOST:       cf.assert {{.*}} "lengths differ"
// HOST-NOT:   alloc
// HOST:       cf.assert {{.*}} "needs four"

#rows = affine_map<(i, j) -> (i)>
#all = affine_map<(i, j) -> (i, j)>
!table = tensor<8x16xf32>

func.func private @tokens(%last: index) -> tensor<4xindex> {
  %first = arith.constant dense<[1, 7, 2, 0]> : tensor<4xindex>
  %c3 = arith.constant 3 : index
  %all = tensor.insert %last into %first[%c3] : tensor<4xindex>
  return %all : tensor<4xindex>
}

func.func @gather(%table: !table, %last: index) -> tensor<4x16xf32> {
  %tokens = call @tokens(%last) : (index) -> tensor<4xindex>
  %c8 = arith.constant 8 : index
  %empty = tensor.empty() : tensor<4x16xf32>
  %0 = linalg.generic {indexing_maps = [#rows, #all], iterator_types = ["parallel", "parallel"]}
      ins(%tokens : tensor<4xindex>) outs(%empty : tensor<4x16xf32>) {
  ^bb0(%token: index, %unused: f32):
    %inside = arith.cmpi ult, %token, %c8 : index
    cf.assert %inside, "gather says no"
    %j = linalg.index 1 : index
    %y = tensor.extract %table[%token, %j] : !table
    linalg.yield %y : f32
  } -> tensor<4x16xf32>
  return %0 : tensor<4x16xf32>
}

func.func @tiled(%table: !table, %last: index) -> tensor<4xf32> {
  %tokens = call @tokens(%last) : (index) -> tensor<4xindex>
  %c8 = arith.constant 8 : index
  %empty = tensor.empty() : tensor<4xf32>
  %0 = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %empty) -> tensor<4xf32> {
    %some = tensor.extract_slice %tokens[%i] [2] [1] : tensor<4xindex> to tensor<2xindex>
    %part = tensor.extract_slice %out[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
    %1 = linalg.map ins(%some : tensor<2xindex>) outs(%part : tensor<2xf32>) (%token: index, %unused: f32) {
      %inside = arith.cmpi ult, %token, %c8 : index
      cf.assert %inside, "tiled says no"
      %y = tensor.extract %table[%token, %i] : !table
      linalg.yield %y : f32
    }
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %1 into %out[%i] [2] [1] : tensor<2xf32> into tensor<4xf32>
    }
  }
  return %0 : tensor<4xf32>
}

func.func @running(%table: !table, %last: index) -> tensor<index> {
  %tokens = call @tokens(%last) : (index) -> tensor<4xindex>
  %zero = arith.constant dense<0> : tensor<index>
  %c16 = arith.constant 16 : index
  %0 = linalg.reduce ins(%tokens : tensor<4xindex>) outs(%zero : tensor<index>) dimensions = [0]
    (%token: index, %sum: index) {
      %next = arith.addi %sum, %token : index
      %fits = arith.cmpi ult, %next, %c16 : index
      cf.assert %fits, "running says no"
      linalg.yield %next : index
    }
  return %0 : tensor<index>
}

func.func @guarded(%table: !table, %last: index) -> !table {
  %c8 = arith.constant 8 : index
  %false = arith.constant false
  %outside = arith.cmpi uge, %last, %c8 : index
  scf.if %outside {
    cf.assert %false, "guarded says no"
  }
  return %table : !table
}

func.func @sizes(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %m = tensor.dim %y, %c0 : tensor<?xf32>
  %same = arith.cmpi eq, %n, %m : index
  cf.assert %same, "lengths differ"
  %sum = arith.addf %x, %y : tensor<?xf32>
  %length = tensor.dim %sum, %c0 : tensor<?xf32>
  %fits = arith.cmpi sge, %length, %c4 : index
  cf.assert %fits, "needs four"
  %0 = tensor.extract_slice %sum[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func @needs(%x: tensor<?x8xf32>, %y: tensor<?x?xf32>, %rows: index) -> tensor<?x8xf32> {
  %joined = tensor.concat dim(0) %x, %y : (tensor<?x8xf32>, tensor<?x?xf32>) -> tensor<?x8xf32>
  %square = tensor.cast %joined : tensor<?x8xf32> to tensor<8x8xf32>
  %0 = tensor.extract_slice %square[0, 0] [%rows, 8] [1, 1] : tensor<8x8xf32> to tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}
