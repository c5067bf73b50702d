// RUN: pcf-opt %s --pcf-lower-refs --pcf-lower-structure --split-input-file --verify-diagnostics

// expected-error @below {{still uses tensors; bufferize first}}
%0 = pcf.generic scope(#pcf.lane) execute(%r)[%a: index, %b: index]
    : (!pcf.sref<4xf32, #pcf.lane>) -> (tensor<4xf32>) { pcf.return }

// -----

// expected-error @below {{passes a ref on, so its memory cannot be traced}}
func.func @takes_a_ref(%ref: !pcf.sref<4xf32, #pcf.lane>) {
  return
}

// -----

pcf.generic scope(#pcf.workgroup) execute[%a: index, %b: index] {
  // expected-error @below {{the workers of #pcf.workgroup cannot wait for each other}}
  pcf.barrier scope(#pcf.workgroup)
  pcf.return
}
