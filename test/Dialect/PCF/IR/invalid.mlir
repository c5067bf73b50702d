// RUN: pcf-opt %s --split-input-file --verify-diagnostics

// expected-note @below {{the enclosing op}}
pcf.generic scope(#pcf.lane) execute[%a: index, %b: index] {
  // expected-error @below {{of scope #pcf.subgroup cannot be nested in one of scope #pcf.lane}}
  pcf.generic scope(#pcf.subgroup) execute[%c: index, %d: index] { pcf.return }
  pcf.return
}

// -----

pcf.generic scope(#pcf.lane) execute[%a: index, %b: index] {
  // expected-error @below {{must be inside a pcf.generic of scope #pcf.subgroup}}
  pcf.barrier scope(#pcf.subgroup)
  pcf.return
}

// -----

func.func @barrier_in_loop(%n: index) {
  pcf.loop scope(#pcf.lane) count(%n) execute[%i: index] {
    // expected-error @below {{cannot hold the workers of a pcf.loop}}
    pcf.barrier scope(#pcf.lane)
  }
  return
}

// -----

func.func @escape() -> !pcf.sref<4xf32, #pcf.workgroup> {
  // expected-note @below {{the ref}}
  %0 = pcf.alloc() : !pcf.sref<4xf32, #pcf.workgroup>
  // expected-error @below {{lets a ref escape}}
  return %0 : !pcf.sref<4xf32, #pcf.workgroup>
}

// -----

pcf.generic scope(#pcf.lane) execute[%a: index, %b: index] {
  // expected-error @below {{would run once on each worker of #pcf.lane}}
  %0 = pcf.alloc() : !pcf.sref<4xf32, #pcf.subgroup>
  pcf.return
}

// -----

// expected-error @below {{needs 1 dynamic sizes, but has 0}}
%0 = pcf.alloc() : !pcf.sref<?xf32, #pcf.lane>

// -----

func.func @outside_ref(%ref: !pcf.sref<8xf32, #pcf.lane>) {
  // expected-error @below {{slice runs outside the ref in dimension 0}}
  %0 = pcf.read_slice %ref[2] [4] [2] : !pcf.sref<8xf32, #pcf.lane> to vector<4xf32>
  return
}

// -----

func.func @larger_than_vector(%ref: !pcf.sref<8xf32, #pcf.lane>, %v: vector<2xf32>) {
  // expected-error @below {{slice has a size that does not fit the value}}
  pcf.write_slice %v into %ref[0] [4] [1] : vector<2xf32> into !pcf.sref<8xf32, #pcf.lane>
  return
}

// -----

func.func @no_stride(%ref: !pcf.sref<8xf32, #pcf.lane>) {
  // expected-error @below {{slice has a stride below one}}
  %0 = pcf.read_slice %ref[0] [4] [0] : !pcf.sref<8xf32, #pcf.lane> to tensor<4xf32>
  return
}

// -----

func.func @assumed_layout(%ref: !pcf.sref<8xf32, #pcf.lane>) {
  // expected-error @below {{result must have dynamic strides}}
  %0 = pcf.get_memref %ref[0] [4] [1] : !pcf.sref<8xf32, #pcf.lane> to memref<4xf32>
  return
}

// -----

// expected-error @below {{must be a !pcf.sref of the op's scope, #pcf.lane}}
%0 = pcf.generic scope(#pcf.lane) execute(%r)[%a: index, %b: index]
    : (!pcf.sref<4xf32, #pcf.subgroup>) -> (tensor<4xf32>) { pcf.return }

// -----

// expected-error @below {{must have the shape and element type of its result}}
%0 = pcf.generic scope(#pcf.lane) execute(%r)[%a: index, %b: index]
    : (!pcf.sref<4xf32, #pcf.lane>) -> (tensor<5xf32>) { pcf.return }

// -----

// expected-error @below {{must sync on return}}
%0 = pcf.generic scope(#pcf.lane) execute(%r)[%a: index, %b: index]
    : (!pcf.sref<4xf32, #pcf.lane, 1>) -> (tensor<4xf32>) { pcf.return }

// -----

%0 = pcf.generic scope(#pcf.lane) execute(%r)[%a: index, %b: index]
    // expected-error @below {{expected 1 dynamic sizes in braces}}
    : (!pcf.sref<?xf32, #pcf.lane>) -> (tensor<?xf32>) { pcf.return }

// -----

// expected-error @below {{expected a ref type and a result type for each of the 1 refs}}
pcf.generic scope(#pcf.lane) execute(%r)[%a: index, %b: index] { pcf.return }

// -----

// expected-error @below {{one or more ids and as many counts}}
pcf.generic scope(#pcf.lane) execute[%a: index] { pcf.return }

// -----

// expected-error @below {{needs at least one count}}
pcf.loop scope(#pcf.lane) count() execute[] { pcf.return }

// -----

pcf.generic scope(#pcf.lane) execute[%a: index, %b: index] {
  // expected-error @below {{only ends an initializer}}
  pcf.yield
}

// -----

// expected-error @below {{'pcf.workers' must be a positive integer}}
pcf.generic scope(#pcf.subgroup) execute[%a: index, %b: index] { pcf.return } {pcf.workers = 0}
