// A host that lowers the launches itself has the driver describe each view.
// REQUIRES: plain-libraries
// RUN: pcf-opt %s --pcf-pipeline='target=sm_90 emit=binary tile=64x64x64' \
// RUN:   | mlir-opt --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:       --finalize-memref-to-llvm=use-generic-functions --gpu-to-llvm --reconcile-unrealized-casts \
// RUN:   | env HIP_ARGS=ippp mlir-runner --entry-point-result=void \
// RUN:       --shared-libs=%{stand-ins}/libPCFStandInWrappers.so 2>&1 | FileCheck %s

// CHECK: cuTensorMapEncodeTiled buffer0+0 type 1 sizes 128x70 strides 256 box 64x64 steps 1x1 swizzle 3
// CHECK: cuTensorMapEncodeTiled buffer1+0 type 1 sizes 64x128 strides 128 box 64x64 steps 1x1 swizzle 3
// CHECK: cuTensorMapEncodeTiled buffer2+0 type 2 sizes 64x70 strides 256 box 32x16 steps 1x1 swizzle 3
// CHECK: LaunchKernel gemm_0 grid 2x1x1 block 256x1x1 {{.*}} args 70 buffer0+0 buffer1+0 buffer2+0

func.func @gemm(%a: memref<?x128xf16>, %b: memref<128x64xf16>, %c: memref<?x64xf32>) attributes {pcf.kernel} {
  %x = memref.assume_alignment %a, 16 : memref<?x128xf16>
  %w = memref.assume_alignment %b, 16 : memref<128x64xf16>
  %y = memref.assume_alignment %c, 16 : memref<?x64xf32>
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<?x64xf32>)
  linalg.matmul ins(%x, %w : memref<?x128xf16>, memref<128x64xf16>) outs(%y : memref<?x64xf32>)
  return
}

func.func @main() {
  %rows = arith.constant 70 : index
  %a = memref.alloc(%rows) : memref<?x128xf16>
  %b = memref.alloc() : memref<128x64xf16>
  %c = memref.alloc(%rows) : memref<?x64xf32>
  call @gemm(%a, %b, %c) : (memref<?x128xf16>, memref<128x64xf16>, memref<?x64xf32>) -> ()
  return
}
