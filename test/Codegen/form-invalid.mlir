// RUN: pcf-opt %s --pcf-form-kernels --split-input-file --verify-diagnostics

// expected-error @below {{cannot compile elements of type 'complex<f32>'}}
func.func @element(%x: tensor<4xcomplex<f32>>) {
  return
}

// -----

// expected-error @below {{cannot return a value of type 'f32'; return a tensor}}
func.func @scalar_result(%x: f32) -> f32 {
  return %x : f32
}

// -----

func.func @effect(%x: f32) {
  // expected-error @below {{cannot compile 'vector.print', which has side effects}}
  vector.print %x : f32
  return
}

// -----

func.func @sizes(%x: tensor<?xf32>, %a: tensor<4xf32>, %b: tensor<5xf32>) -> (tensor<4xf32>, tensor<5xf32>) {
  %0 = linalg.exp ins(%x : tensor<?xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  // expected-error @below {{one dimension must have both size 4 and size 5}}
  %1 = linalg.exp ins(%x : tensor<?xf32>) outs(%b : tensor<5xf32>) -> tensor<5xf32>
  return %0, %1 : tensor<4xf32>, tensor<5xf32>
}
