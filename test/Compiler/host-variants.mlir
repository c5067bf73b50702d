// Upstream's host lowering launches the one variant that holds, and clears the counters of Stream-K.
// REQUIRES: plain-libraries
// RUN: run() { pcf-opt %s --pcf-pipeline="emit=binary $1" \
// RUN:   | mlir-opt --one-shot-bufferize='bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map' \
// RUN:       --expand-strided-metadata --lower-affine --convert-scf-to-cf --finalize-memref-to-llvm=use-generic-functions \
// RUN:       --gpu-to-llvm --reconcile-unrealized-casts \
// RUN:   | env HIP_ARGS='ippp ippp' mlir-runner --entry-point-result=void --shared-libs=%{stand-ins}/libPCFStandInWrappers.so 2>&1; }; \
// RUN: run variants=2 | FileCheck %s --implicit-check-not=hipModuleLaunchKernel && \
// RUN: run 'variants=1 stream-k=5' | FileCheck %s --check-prefix=SHARED

// CHECK: hipModuleLaunchKernel gemm_0_v0
// CHECK: hipModuleLaunchKernel gemm_0_v1

// SHARED: hipMemsetD8Async
// SHARED: hipModuleLaunchKernel gemm_0 grid 5x1x1

func.func @gemm(%a: memref<1024x?xf16>, %b: memref<?x1024xf16>, %c: memref<1024x1024xf32>) attributes {pcf.kernel} {
  linalg.matmul ins(%a, %b : memref<1024x?xf16>, memref<?x1024xf16>) outs(%c : memref<1024x1024xf32>)
  return
}

func.func @with_depth(%k: index) {
  %a = memref.alloc(%k) : memref<1024x?xf16>
  %b = memref.alloc(%k) : memref<?x1024xf16>
  %c = memref.alloc() : memref<1024x1024xf32>
  call @gemm(%a, %b, %c) : (memref<1024x?xf16>, memref<?x1024xf16>, memref<1024x1024xf32>) -> ()
  return
}

func.func @main() {
  %odd = arith.constant 37 : index
  %even = arith.constant 64 : index
  call @with_depth(%odd) : (index) -> ()
  call @with_depth(%even) : (index) -> ()
  return
}
