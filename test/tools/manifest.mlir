// RUN: pcf-compile %s --tile=64x64x32 -o %t && tr -d ' \n' < %t.json | FileCheck %s
// RUN: llvm-nm %t | FileCheck %s --check-prefix=SYMBOLS
// RUN: pcf-run %s --function='a "name" \' --shapes='70x96 96x64 70x64 -' --check | grep passed

// CHECK:      {"format":1,"target":"gfx942","functions":[{"name":"a\"name\"\\","values":[
// CHECK-SAME: {"name":"arg0","role":"input","type":"f16","shape":["arg0_dim0",96]},
// CHECK-SAME: {"name":"arg1","role":"input","type":"f16","shape":[96,64],"shape_reasons":{"0":"{{[^"]*}}"}},
// CHECK-SAME: {"name":"arg2","role":"input","type":"f32","shape":["arg0_dim0",64],"shape_reasons":{"0":"linalg.matmul{{[^"]*}}"}},
// CHECK-SAME: {"name":"arg3","role":"scalar","type":"f32"},
// CHECK-SAME: {"name":"result0","role":"output","type":"f32","shape":["arg0_dim0",64]}],
// CHECK-SAME: "launches":[{"kernel":"a$20$22name$22$20$5C_0","grid":[{{.*}}["ceildiv","arg0_dim0",64]
// CHECK-SAME: "block":[256,1,1],"args":[

// SYMBOLS: a$20$22name$22$20$5C_0.kd
func.func @"a \"name\" \\"(%a: tensor<?x96xf16>, %b: tensor<?x64xf16>, %c: tensor<?x64xf32>, %alpha: f32) -> tensor<?x64xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x96xf16>, tensor<?x64xf16>) outs(%c : tensor<?x64xf32>) -> tensor<?x64xf32>
  %1 = linalg.map ins(%0 : tensor<?x64xf32>) outs(%c : tensor<?x64xf32>) (%x: f32, %unused: f32) {
    %y = arith.mulf %x, %alpha : f32
    linalg.yield %y : f32
  }
  return %1 : tensor<?x64xf32>
}
