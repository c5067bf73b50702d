// Upstream lowers only 32-bit exponents for a CPU, so the reference has those.
// RUN: sed 's/xi8/xi32/g' %s > %t.i32.mlir && sed 's/xi8/xi64/g' %s > %t.i64.mlir
// RUN: check-programs %s %t.i64.mlir -- --reference=%t.i32.mlir

// The emulator's math is the C library's, so only the IR shows which function a GPU would call.
// RUN: pcf-compile %s --target=sm_90 --emit=rocdl | FileCheck %s --implicit-check-not=__nv_fast --implicit-check-not=0.weight
// CHECK-DAG: llvm.sext {{.*}}i8{{.*}} to {{.*}}i32
// CHECK-DAG: llvm.call @__nv_powif({{.*}}) : (f32, i32)
// CHECK-DAG: llvm.call @__nv_powf(

memref.global "private" constant @"0.weight" : memref<3xi8> = dense<[-1, 2, -3]>
memref.global "private" constant @pcf.zeros : memref<3xf32> = dense<[1.5, -2.0, 4.0]>

func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %three = arith.constant dense<5.0> : tensor<3xf32>
  %cube = math.powf %x, %three fastmath<afn> : tensor<3xf32>
  %exponents = memref.get_global @"0.weight" : memref<3xi8>
  %bases = memref.get_global @pcf.zeros : memref<3xf32>
  %exponent = bufferization.to_tensor %exponents restrict : memref<3xi8> to tensor<3xi8>
  %base = bufferization.to_tensor %bases restrict : memref<3xf32> to tensor<3xf32>
  %power = math.fpowi %base, %exponent : tensor<3xf32>, tensor<3xi8>
  return %cube, %power : tensor<3xf32>, tensor<3xf32>
}
