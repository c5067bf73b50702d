// RUN: for fault in past_the_end same_element across_workgroups lanes_do_not_meet one_wave_leaves private_overrun; do \
// RUN:   not pcf-run %s --function=$fault 2>&1 || exit 1; \
// RUN: done | FileCheck %s
// RUN: pcf-run %s --function=conflicts --counters | FileCheck %s --check-prefix=CONFLICTS

!out = !pcf.sref<60xindex, #pcf.lane>

func.func @past_the_end() -> tensor<60xindex> {
  %0 = pcf.generic scope(#pcf.lane) execute(%out)[%lane: index, %lanes: index] : (!out) -> (tensor<60xindex>) {
    %v = vector.broadcast %lane : index to vector<1xindex>
    // CHECK: faults.mlir:[[@LINE+1]]:5: wave 0 (lane 60) writes 8 bytes at offset 480 of result0, out of bounds: it has 480 bytes
    pcf.write_slice %v into %out[%lane] [1] [1] : vector<1xindex> into !out
    pcf.return
  }
  return %0 : tensor<60xindex>
}

func.func @same_element() -> tensor<60xindex> {
  %0 = pcf.generic scope(#pcf.lane) execute(%out)[%lane: index, %lanes: index] : (!out) -> (tensor<60xindex>) {
    %v = vector.broadcast %lane : index to vector<1xindex>
    // CHECK: wave 0 (lane 1) writes result0 at address 0x18, a race with the write by wave 0 (lane 0)
    pcf.write_slice %v into %out[3] [1] [1] : vector<1xindex> into !out
    pcf.return
  }
  return %0 : tensor<60xindex>
}

func.func @across_workgroups(%init: tensor<1xf32>) -> tensor<1xf32> {
  %c2 = arith.constant 2 : index
  %0 = pcf.loop scope(#pcf.workgroup) count(%c2) execute(%out = %init)[%i: index]
      : (!pcf.sref<1xf32, #pcf.workgroup>) -> (tensor<1xf32>) {
    // CHECK: reads result0 at address 0x0, a race with the write by wave 0 (lane 0) of another workgroup
    %v = pcf.read_slice %out[0] [1] [1] : !pcf.sref<1xf32, #pcf.workgroup> to vector<1xf32>
    %w = arith.addf %v, %v : vector<1xf32>
    pcf.write_slice %w into %out[0] [1] [1] : vector<1xf32> into !pcf.sref<1xf32, #pcf.workgroup>
  }
  return %0 : tensor<1xf32>
}

func.func @lanes_do_not_meet() -> tensor<64xindex> {
  %scratch = pcf.alloc() : !pcf.sref<64xindex, #pcf.lane>
  %0 = pcf.generic scope(#pcf.lane) execute(%out)[%lane: index, %lanes: index]
      : (!pcf.sref<64xindex, #pcf.lane>) -> (tensor<64xindex>) {
    %v = vector.broadcast %lane : index to vector<1xindex>
    pcf.write_slice %v into %scratch[%lane] [1] [1] : vector<1xindex> into !pcf.sref<64xindex, #pcf.lane>
    // CHECK: wave 0 (lane 1) reads LDS at address 0x0, a race with the write by wave 0 (lane 0)
    %first = pcf.read_slice %scratch[0] [1] [1] : !pcf.sref<64xindex, #pcf.lane> to vector<1xindex>
    pcf.write_slice %first into %out[%lane] [1] [1] : vector<1xindex> into !pcf.sref<64xindex, #pcf.lane>
    pcf.return
  }
  return %0 : tensor<64xindex>
}

func.func @one_wave_leaves() {
  %c1 = arith.constant 1 : index
  pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
    %leaves = arith.cmpi eq, %wave, %c1 : index
    pcf.br.cond_return %leaves ^stay
  ^stay:
    // CHECK: faults.mlir:[[@LINE+1]]:5: wave 0 (lane 0) is left waiting at a barrier, because wave 1 has ended
    pcf.barrier scope(#pcf.subgroup)
    pcf.return
  } {pcf.workers = 2}
  return
}

func.func @private_overrun() -> tensor<64xindex> {
  %0 = pcf.generic scope(#pcf.lane) execute(%out)[%lane: index, %lanes: index]
      : (!pcf.sref<64xindex, #pcf.lane>) -> (tensor<64xindex>) {
    %own = pcf.alloc() : !pcf.sref<4xindex, #pcf.sequential>
    // CHECK: wave 0 (lane 4) accesses offset 32 of private memory, out of bounds
    %v = pcf.read_slice %own[%lane] [1] [1] : !pcf.sref<4xindex, #pcf.sequential> to vector<1xindex>
    pcf.write_slice %v into %out[%lane] [1] [1] : vector<1xindex> into !pcf.sref<64xindex, #pcf.lane>
    pcf.return
  }
  return %0 : tensor<64xindex>
}

// Each of two phases has 32 lanes on one bank.
// CONFLICTS: "lds_bank_conflicts":62
func.func @conflicts() {
  %tile = pcf.alloc() : !pcf.sref<64x32xf32, #pcf.subgroup>
  pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
    %v = arith.constant dense<1.0> : vector<1x1xf32>
    pcf.write_slice %v into %tile[%lane, 0] [1, 1] [1, 1] : vector<1x1xf32> into !pcf.sref<64x32xf32, #pcf.subgroup>
    pcf.return
  }
  return
}
