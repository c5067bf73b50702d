// RUN: pcf-host-opt %s --pcf-place-barriers --pcf-lower-refs --pcf-lower-structure | FileCheck %s --implicit-check-not=pcf.

func.func private @team_rank() -> index
func.func private @team_size() -> index
func.func private @team_barrier()

// CHECK-LABEL: @share
// CHECK:       memref.alloc() : memref<8xindex, 7>
// CHECK:       %[[RANK:.*]] = call @team_rank()
// CHECK:       memref.subview %{{.*}}[%[[RANK]]]
// CHECK:       vector.transfer_write
// CHECK-NEXT:  call @team_barrier()
// CHECK:       vector.transfer_read
func.func @share() {
  pcf.generic scope(#host.team) initialize {
    %0 = pcf.alloc() : !pcf.sref<8xindex, #host.team>
    pcf.yield %0 : !pcf.sref<8xindex, #host.team>
  } -> (%shared: !pcf.sref<8xindex, #host.team>)
    execute[%id: index, %count: index] {
    %v = vector.broadcast %id : index to vector<1xindex>
    pcf.write_slice %v into %shared[%id] [1] [1] : vector<1xindex> into !pcf.sref<8xindex, #host.team>
    %all = pcf.read_slice %shared[0] [8] [1] : !pcf.sref<8xindex, #host.team> to vector<8xindex>
    pcf.return
  }
  return
}
