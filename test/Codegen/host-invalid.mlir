// RUN: pcf-opt %s --pcf-form-kernels --split-input-file --verify-diagnostics

!m = memref<32x32xf32>
func.func @operand_is_the_result(%c: !m, %b: !m) {
  // expected-error @below {{may write elements of a buffer that it also reads elsewhere}}
  linalg.matmul ins(%c, %b : !m, !m) outs(%c : !m)
  return
}

// -----

!m = memref<32x32xf32>
func.func @write_in_a_branch(%c: !m, %b: !m, %when: i1) {
  // expected-error @below {{cannot compile a write to a buffer inside 'scf.if'}}
  scf.if %when {
    linalg.matmul ins(%b, %b : !m, !m) outs(%c : !m)
  }
  return
}

// -----

// expected-error @below {{cannot pass a memref in memory space}}
func.func @shared_memory(%c: memref<4xf32, #gpu.address_space<workgroup>>) {
  return
}

// -----

// expected-error @below {{fp6 has no form in memory here}}
func.func @fp6(%w: tensor<32x32xf6E2M3FN>) {
  return
}

// -----

func.func @writes_either_buffer(%which: i1, %a: memref<8xf32>, %b: memref<8xf32>, %x: f32) {
  // expected-error @below {{cannot compile a choice between buffers}}
  %either = scf.if %which -> memref<8xf32> {
    scf.yield %a : memref<8xf32>
  } else {
    scf.yield %b : memref<8xf32>
  }
  linalg.fill ins(%x : f32) outs(%either : memref<8xf32>)
  return
}

// -----

func.func @open_count(%x: tensor<4x4xf32>, %first: i32) -> tensor<4x4xf32> {
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %end = arith.addi %first, %three overflow<nsw> : i32
  // expected-error @below {{they may depend on each other}}
  %0 = scf.for %step = %first to %end step %one iter_args(%state = %x) -> tensor<4x4xf32> : i32 {
    %next = linalg.matmul ins(%state, %state : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
    scf.yield %next : tensor<4x4xf32>
  }
  return %0 : tensor<4x4xf32>
}
