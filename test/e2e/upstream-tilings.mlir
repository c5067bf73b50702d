// The ways in which upstream tiles and prints one program.
// RUN: for script in sizes counts stepped odd huge; do \
// RUN:   pcf-opt %s --transform-interpreter=entry-point=$script | sed '/transform.named_sequence/,/^  }/d' > %t.mlir && \
// RUN:   grep scf.forall %t.mlir && check-programs %t.mlir && \
// RUN:   pcf-opt %t.mlir --canonicalize --mlir-print-op-generic -o %t.generic.mlir && check-programs %t.generic.mlir && \
// RUN:   pcf-compile %t.mlir --emit=asm | FileCheck %s || exit 1; \
// RUN: done

// CHECK:     v_mfma
// CHECK:     .amdhsa_kernel
// CHECK-NOT: .amdhsa_kernel

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @main(%a: tensor<300x40xf16>, %b: tensor<40x330xf16>, %c: tensor<300x330xf32>) -> tensor<300x330xf32> {
    %zero = arith.constant 0.0 : f32
    %empty = tensor.empty() : tensor<300x330xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<300x330xf32>) -> tensor<300x330xf32>
    %product = linalg.matmul ins(%a, %b : tensor<300x40xf16>, tensor<40x330xf16>)
        outs(%zeros : tensor<300x330xf32>) -> tensor<300x330xf32>
    %sum = linalg.add ins(%product, %c : tensor<300x330xf32>, tensor<300x330xf32>)
        outs(%empty : tensor<300x330xf32>) -> tensor<300x330xf32>
    return %sum : tensor<300x330xf32>
  }
  transform.named_sequence @fuse_producers(%root: !op {transform.readonly}, %loop: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %0:2 = transform.structured.fuse_into_containing_op %matmul into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
  transform.named_sequence @sizes(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %0:2 = transform.structured.tile_using_forall %add tile_sizes [128, 96]
        (mapping = [#gpu.block<x>, #gpu.block<z>]) : (!op) -> (!op, !op)
    transform.include @fuse_producers failures(propagate) (%root, %0#1) : (!op, !op) -> ()
    transform.yield
  }
  transform.named_sequence @counts(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %0:2 = transform.structured.tile_using_forall %add num_threads [7, 4]
        (mapping = [#gpu.block<linear_dim_0>, #gpu.block<linear_dim_1>]) : (!op) -> (!op, !op)
    transform.include @fuse_producers failures(propagate) (%root, %0#1) : (!op, !op) -> ()
    transform.yield
  }
  transform.named_sequence @stepped(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %0:2 = transform.structured.fuse %add tile_sizes [64, 64] {use_forall} : (!op) -> (!op, !op)
    transform.yield
  }
  transform.named_sequence @odd(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %0:2 = transform.structured.tile_using_forall %matmul tile_sizes [37, 51] : (!op) -> (!op, !op)
    transform.yield
  }
  // Too large for one workgroup's registers, so it is walked in parts.
  transform.named_sequence @huge(%root: !op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
    %0:2 = transform.structured.fuse %add tile_sizes [290, 0] {use_forall} : (!op) -> (!op, !op)
    transform.yield
  }
}
