// RUN: pcf-opt %s --pcf-form-kernels --pcf-plan=target=gfx942 --split-input-file --verify-diagnostics | FileCheck %s
// RUN: pcf-opt %{corpus}/bench/square_nt.mlir --pcf-form-kernels --pcf-plan=target=gfx950 | FileCheck %s --check-prefix=LARGE
// RUN: pcf-opt %{corpus}/bench/square_nt.mlir --pcf-form-kernels --pcf-plan='target=gfx950 fallbacks=main_0' | FileCheck %s --check-prefix=SPILLED
// RUN: pcf-opt %{corpus}/bench/square_small.mlir --pcf-form-kernels --pcf-plan=target=gfx942 | FileCheck %s --check-prefix=SMALL

// LARGE: tile = [256, 256, 64], waves = [2, 4], instruction = #pcf_amdgpu.mfma<16x16x32, f16, f16>, stages = 3
// SPILLED: tile = [256, 128, 64]
// SMALL: tile = [64, 64, 128], waves = [2, 2]

!m = tensor<512x512xf32>
// CHECK-LABEL: @given_fields_are_kept
// CHECK:       strategy = matrix, tile = [96, 32, 8], waves = [3, 1], instruction = #pcf_amdgpu.mfma<16x16x4, f32, f32>, stages = 1, promotions
func.func @given_fields_are_kept(%a: !m) -> !m {
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<tile = [96, 32, 8], waves = [3, 1], stages = 1>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xi32>
func.func @no_instruction(%a: !m) -> !m {
  // expected-warning @below {{runs without matrix instructions: gfx942 has no instruction that multiplies i32 by i32 into i32}}
  %0 = linalg.matmul ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @stages(%a: !m) -> !m {
  // expected-error @below {{it has 3 stages, but can have 1 to 2; more than 2 need a target and inputs that copy straight to LDS}}
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<stages = 3>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @tile_rank(%a: !m) -> !m {
  // expected-error @below {{the plan's tile needs 3 sizes}}
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<tile = [16, 16]>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @layouts(%a: !m) -> !m {
  // expected-error @below {{the plan's layouts do not follow from its other fields}}
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<accumulator = #pcf_gpu.layout<4, (i) -> (i)>>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @not_a_contraction(%a: !m) -> !m {
  // expected-error @below {{cannot use the matrix strategy: it is not a sum of products}}
  %0 = linalg.exp {pcf_gpu.plan = #pcf_gpu.plan<strategy = matrix>} ins(%a : !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<512x512xf32>
// CHECK-LABEL: @each_root_has_its_own_plan
// CHECK:       strategy = matrix, tile = [48, 80, 32]
// CHECK:       strategy = matrix, tile = [{{[0-9]+}}, {{[0-9]+}}, 8]
// CHECK:       strategy = reduce
func.func @each_root_has_its_own_plan(%a: !m) -> !m {
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<tile = [48, 80, 0], promote = [1, 0]>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  %1 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<tile = [0, 0, 8]>} ins(%0, %a : !m, !m) outs(%a : !m) -> !m
  %2 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<strategy = reduce>} ins(%1, %a : !m, !m) outs(%a : !m) -> !m
  return %2 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @promote(%a: !m) -> !m {
  // expected-error @below {{the plan's promote is [1], but its strategy takes the inputs [0, 1] through LDS}}
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<promote = [1]>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @threads(%a: !m) -> !m {
  // expected-error @below {{with threads [1, 2, 64] to reduce: 64 threads cannot share its side of 32}}
  %0 = linalg.matmul {pcf_gpu.plan = #pcf_gpu.plan<tile = [1, 2, 32], threads = [1, 2, 64]>} ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  return %0 : !m
}

// -----

!m = tensor<64x64xf32>
func.func @split(%a: !m) -> !m {
  // expected-error @below {{cannot split this op}}
  %0 = linalg.exp {pcf_gpu.plan = #pcf_gpu.plan<split = 2>} ins(%a : !m) outs(%a : !m) -> !m
  return %0 : !m
}
