// RUN: pcf-opt %s --transform-interpreter | FileCheck %s
// RUN: pcf-opt %s --transform-interpreter=entry-point=to_gpu | FileCheck %s --check-prefix=GPU
// RUN: not pcf-opt %s --transform-interpreter=entry-point=refused 2>&1 | FileCheck %s --check-prefix=REFUSED

// CHECK-LABEL: func.func @main
// CHECK-NOT:   {{pcf\.|linalg}}
// CHECK:       scf.for
// CHECK:         scf.for
// CHECK:           linalg.exp
// CHECK-NOT:   {{pcf\.|linalg}}
// CHECK:       return

// GPU:      pcf.generic scope(#pcf.subgroup)
// GPU:        pcf.generic scope(#pcf.lane)
// GPU-NOT:  pcf.barrier

// REFUSED: error: refused: its scope would not nest

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @main(%in: tensor<8xf32>) -> tensor<8xf32> {
    %init = linalg.abs ins(%in : tensor<8xf32>) outs(%in : tensor<8xf32>) -> tensor<8xf32>
    %0 = scf.forall (%i) = (0) to (8) step (4) shared_outs(%all = %init) -> tensor<8xf32> {
      %empty = tensor.empty() : tensor<4xf32>
      %1 = scf.forall (%j) in (4) shared_outs(%part = %empty) -> tensor<4xf32> {
        %x = tensor.extract_slice %in[%j] [1] [1] : tensor<8xf32> to tensor<1xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %x into %part[%j] [1] [1] : tensor<1xf32> into tensor<4xf32>
        }
      }
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %1 into %all[%i] [4] [1] : tensor<4xf32> into tensor<8xf32>
      }
    }
    %out = tensor.empty() : tensor<8xf32>
    %2 = linalg.exp ins(%0 : tensor<8xf32>) outs(%out : tensor<8xf32>) -> tensor<8xf32>
    return %2 : tensor<8xf32>
  }

  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %foralls = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %inner, %outer = transform.split_handle %foralls : (!op) -> (!op, !op)
    %0 = transform.pcf.forall_to_loop %inner {scope = #pcf.sequential} : (!op) -> !op
    %1 = transform.pcf.forall_to_loop %outer {scope = #pcf.sequential} : (!op) -> !op
    %2 = transform.pcf.fuse_init_producer %1 : (!op) -> !op
    %writes = transform.structured.match ops{["pcf.write_slice"]} in %2 : (!op) -> !op
    %piece, %whole = transform.split_handle %writes : (!op) -> (!op, !op)
    %3 = transform.pcf.fold_write %whole : (!op) -> !op
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %4 = transform.pcf.fuse_consumer %exp : (!op) -> !op
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %5 = transform.pcf.bufferize %function : (!op) -> !op
    %6 = transform.pcf.lower_refs %5 : (!op) -> !op
    %7 = transform.pcf.lower_structure %6 : (!op) -> !op
    transform.yield
  }
  transform.named_sequence @to_gpu(%root: !op {transform.readonly}) {
    %foralls = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %inner, %outer = transform.split_handle %foralls : (!op) -> (!op, !op)
    %0 = transform.pcf.forall_to_nest %outer {scopes = [#pcf.subgroup, #pcf.lane]} : (!op) -> !op
    %1 = transform.pcf.place_barriers %0 : (!op) -> !op
    %2 = transform.pcf.remove_barriers %1 : (!op) -> !op
    transform.yield
  }
  transform.named_sequence @refused(%root: !op {transform.readonly}) {
    %foralls = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %0 = transform.pcf.forall_to_nest %foralls {scopes = [#pcf.lane, #pcf.subgroup]} : (!op) -> !op
    transform.yield
  }
}
