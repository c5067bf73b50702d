// Upstream's passes take over the functions that launch, and their caller.
// REQUIRES: plain-libraries
// RUN: pcf-opt %s --pcf-pipeline='emit=binary tile=64x64x32 split-k=2' \
// RUN:   | mlir-opt --one-shot-bufferize='bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map' \
// RUN:       --expand-strided-metadata --lower-affine --convert-scf-to-cf --finalize-memref-to-llvm=use-generic-functions \
// RUN:       --gpu-to-llvm --reconcile-unrealized-casts \
// RUN:   | env HIP_ARGS='ippp ipfp ipipp ipp' mlir-runner --entry-point-result=void \
// RUN:       --shared-libs=%{stand-ins}/libPCFStandInWrappers.so 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=hipModuleLaunchKernel

// CHECK: hipModuleLoadData ELF
// CHECK: hipModuleLaunchKernel gemm_0 grid 4x1x1 block 256x1x1 {{.*}} args 70 buffer0+0 buffer1+0 [[PARTS:buffer[0-9]\+0]]
// CHECK: hipModuleLaunchKernel gemm_1 {{.*}} args 70 [[PARTS]] 1.5 [[RESULT:buffer[0-9]\+0]]
// CHECK: hipFree [[PARTS]]
// CHECK: hipModuleLaunchKernel update_0 {{.*}} args 30 buffer0+384 64 buffer1+0
// CHECK: hipModuleLaunchKernel update_1 {{.*}} args 30 {{.*}} [[RESULT]]

!rows = memref<?x64xf16, strided<[?, 1], offset: ?>>

func.func @gemm(%a: tensor<?x64xf16>, %b: tensor<64x64xf16>, %start: f32) -> tensor<?x64xf32> attributes {pcf.kernel} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x64xf16>
  %empty = tensor.empty(%m) : tensor<?x64xf32>
  %init = linalg.fill ins(%start : f32) outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<?x64xf16>, tensor<64x64xf16>) outs(%init : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %0 : tensor<?x64xf32>
}

func.func @update(%a: !rows, %b: memref<64x64xf16>, %c: memref<?x64xf32>) attributes {pcf.kernel} {
  linalg.matmul ins(%a, %b : !rows, memref<64x64xf16>) outs(%c : memref<?x64xf32>)
  return
}

func.func @update_rows(%a: memref<?x64xf16>, %b: memref<64x64xf16>, %c: memref<?x64xf32>, %count: index) {
  %from = memref.subview %a[3, 0] [%count, 64] [1, 1] : memref<?x64xf16> to memref<?x64xf16, strided<[64, 1], offset: 192>>
  %rows = memref.cast %from : memref<?x64xf16, strided<[64, 1], offset: 192>> to !rows
  %to = memref.reinterpret_cast %c to offset: [0], sizes: [%count, 64], strides: [64, 1] : memref<?x64xf32> to memref<?x64xf32>
  call @update(%rows, %b, %to) : (!rows, memref<64x64xf16>, memref<?x64xf32>) -> ()
  return
}

func.func @main() {
  %none = arith.constant 0 : index
  %some = arith.constant 30 : index
  %all = arith.constant 70 : index
  %start = arith.constant 1.5 : f32
  %a = memref.alloc(%all) : memref<?x64xf16>
  %b = memref.alloc() : memref<64x64xf16>
  %a_tensor = bufferization.to_tensor %a restrict : memref<?x64xf16> to tensor<?x64xf16>
  %b_tensor = bufferization.to_tensor %b restrict : memref<64x64xf16> to tensor<64x64xf16>
  %0 = call @gemm(%a_tensor, %b_tensor, %start) : (tensor<?x64xf16>, tensor<64x64xf16>, f32) -> tensor<?x64xf32>
  %c = bufferization.to_buffer %0 : tensor<?x64xf32> to memref<?x64xf32>
  call @update_rows(%a, %b, %c, %some) : (memref<?x64xf16>, memref<64x64xf16>, memref<?x64xf32>, index) -> ()
  call @update_rows(%a, %b, %c, %none) : (memref<?x64xf16>, memref<64x64xf16>, memref<?x64xf32>, index) -> ()
  return
}
