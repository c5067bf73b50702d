// RUN: pcf-opt %s --split-input-file --verify-diagnostics

func.func @types(%a: vector<1x4xbf16>, %c: vector<1x1x4xf32>) {
  // expected-error @below {{instruction multiplies 'f16' by 'f16'}}
  %0 = pcf_gpu.mma #pcf_amdgpu.mfma<16x16x16, f16, f16> %a, %a, %c : vector<1x4xbf16>, vector<1x4xbf16>, vector<1x1x4xf32>
  return
}

// -----

func.func @depth(%a: vector<1x6xf16>, %c: vector<1x1x4xf32>) {
  // expected-error @below {{operands need the same depth, a multiple of 4}}
  %0 = pcf_gpu.mma #pcf_amdgpu.mfma<16x16x16, f16, f16> %a, %a, %c : vector<1x6xf16>, vector<1x6xf16>, vector<1x1x4xf32>
  return
}

// -----

func.func @accumulator(%a: vector<2x4xf16>, %c: vector<1x1x4xf32>) {
  // expected-error @below {{accumulator must be 'vector<2x2x4xf32>'}}
  %0 = pcf_gpu.mma #pcf_amdgpu.mfma<16x16x16, f16, f16> %a, %a, %c : vector<2x4xf16>, vector<2x4xf16>, vector<1x1x4xf32>
  return
}

// -----

// expected-error @below {{no 16x16x8 MFMA multiplies 'f16' by 'f16'}}
module attributes {test.instruction = #pcf_amdgpu.mfma<16x16x8, f16, f16>} {}

// -----

// expected-error @below {{the layout puts an element at offset 2, which is taken}}
%0 = pcf.alloc() {pcf_gpu.layout = #pcf_gpu.layout<4x4, (r, c) -> (r * 2 + c)>} : !pcf.sref<4x4xf32, #pcf.subgroup>

// -----

// expected-error @below {{must map its last dimensions to one offset}}
%0 = pcf.alloc() {pcf_gpu.layout = #pcf_gpu.layout<8, (i) -> (i)>} : !pcf.sref<4x4xf32, #pcf.subgroup>

// -----

// expected-error @below {{entry 1 of the swizzle may flip only lower bits}}
%0 = pcf.alloc() {pcf_gpu.layout = #pcf_gpu.layout<8, (i) -> (i), swizzle [0, 2]>} : !pcf.sref<8xf32, #pcf.subgroup>

// -----

// expected-error @below {{must be a #pcf_gpu.plan on a linalg op}}
module attributes {pcf_gpu.plan = #pcf_gpu.plan<>} {}

// -----

func.func @pairs(%a: vector<1x2x2xf16>, %c: vector<1x1x2xf32>) {
  // expected-error @below {{instruction takes 2 fragments of rhs at once}}
  %0 = pcf_gpu.mma #pcf_nvptx.mma<f16> %a, %a, %c : vector<1x2x2xf16>, vector<1x2x2xf16>, vector<1x1x2xf32>
  return
}

// -----

func.func @kernel_types(%x: tensor<4xf32>) {
  // expected-error @below {{must yield the types of its results}}
  %0 = pcf_gpu.kernel "k" -> tensor<8xf32> {
    pcf_gpu.yield %x : tensor<4xf32>
  }
  return
}

// -----

func.func @kernel_sizes(%x: tensor<?xf32>) {
  // expected-error @below {{needs 1 dynamic sizes for its results}}
  %0 = pcf_gpu.kernel "k" -> tensor<?xf32> {
    pcf_gpu.yield %x : tensor<?xf32>
  }
  return
}

// -----

func.func @nested_kernels(%x: tensor<4xf32>) {
  %0 = pcf_gpu.kernel "outer" -> tensor<4xf32> {
    // expected-error @below {{cannot be inside another kernel}}
    %1 = pcf_gpu.kernel "inner" -> tensor<4xf32> {
      pcf_gpu.yield %x : tensor<4xf32>
    }
    pcf_gpu.yield %1 : tensor<4xf32>
  }
  return
}

// -----

!tile = !pcf.sref<4xf32, #pcf.subgroup>
func.func @stage_of_another_tile(%a: !tile, %b: !tile, %x: vector<4xf32>) {
  pcf_gpu.stage %a : !tile {
    // expected-error @below {{may not be in a pcf_gpu.stage, which only writes its own tile}}
    pcf.write_slice %x into %b[0] [4] [1] : vector<4xf32> into !tile
  }
  return
}

// -----

func.func @wide_codes(%bytes: vector<4xi8>) {
  // expected-error @below {{codes must have 4 or 8 bits}}
  %0 = pcf_gpu.decode %bytes as i16 : vector<4xi8> to vector<2xf16>
  return
}

// -----

func.func @half_a_word(%bytes: vector<2xi8>) {
  // expected-error @below {{rows must be whole words of bytes}}
  %0 = pcf_gpu.decode %bytes as i4 : vector<2xi8> to vector<4xf16>
  return
}

// -----

func.func @lost_codes(%bytes: vector<4xi8>) {
  // expected-error @below {{result must have an element for each code}}
  %0 = pcf_gpu.decode %bytes as i4 : vector<4xi8> to vector<4xf16>
  return
}

// -----

func.func @far_zero(%bytes: vector<4xi8>) {
  // expected-error @below {{a zero point within the range of integer codes}}
  %0 = pcf_gpu.decode %bytes as i4 unsigned minus 17 : vector<4xi8> to vector<8xf16>
  return
}

// -----

func.func @no_workers(%tiles: index, %steps: index) {
  pcf.loop scope(#pcf.workgroup) count(%tiles) execute[%tile: index] {
    // expected-error @below {{workgroups that has pcf.workers}}
    %0:5 = pcf_gpu.share %steps
    pcf.return
  }
  return
}

// -----

func.func @uneven_steps(%tiles: index) {
  pcf.loop scope(#pcf.workgroup) count(%tiles) execute[%tile: index] {
    // expected-error @below {{steps that are the same in all iterations}}
    %0:5 = pcf_gpu.share %tile
    pcf.return
  } {pcf.workers = 4}
  return
}

// -----

func.func @float_counters(%counters: memref<4xf32>, %index: index) {
  // expected-error @below {{needs counters of Nxi32}}
  %0 = pcf_gpu.arrive %counters[%index] : memref<4xf32>
  return
}

// -----

func.func @six_bytes(%buffer: memref<64xf16>, %i: index) {
  // expected-error @below {{moves 6 bytes}}
  %0 = pcf_gpu.load %buffer[%i] align 2 : memref<64xf16>, vector<3xf16>
  return
}

// -----

func.func @other_elements(%buffer: memref<64xf16>, %i: index) {
  // expected-error @below {{must move the buffer's elements}}
  %0 = pcf_gpu.load %buffer[%i] align 4 : memref<64xf16>, vector<2xf32>
  return
}

// -----

func.func @odd_alignment(%buffer: memref<64xf16>, %i: index, %pair: vector<2xf16>) {
  // expected-error @below {{an alignment that is a power of two}}
  pcf_gpu.store %pair, %buffer[%i] align 3 : memref<64xf16>, vector<2xf16>
  return
}

// -----

func.func @transposed_from_global(%buffer: memref<64xf16>, %i: index) {
  // expected-error @below {{only from shared memory}}
  %0 = pcf_gpu.load transposed %buffer[%i] align 8 : memref<64xf16>, vector<4xf16>
  return
}

// -----

func.func @flag_with_a_value() {
  // expected-error @below {{must be without a value}}
  %0 = memref.alloc() {pcf_gpu.zeroed = false} : memref<4xf32>
  return
}

// -----

func.func @misspelled() {
  // expected-error @below {{is no attribute of its dialect}}
  %0 = memref.alloc() {pcf_gpu.stage = 3} : memref<4xf32>
  return
}
