// RUN: pcf-opt %s | pcf-opt | FileCheck %s
// RUN: pcf-opt %s --mlir-print-op-generic | pcf-opt --emit-bytecode | pcf-opt | FileCheck %s

// CHECK:      @ref_types(
// CHECK-SAME:   !pcf.sref<f32, #pcf.lane>, !pcf.sref<2x?xi8, sync(#pcf.workgroup)>,
// CHECK-SAME:   !pcf.sref<0xf16, sync(#pcf.subgroup)>, !pcf.sref<4xf32, #pcf.test_scope, "token">)
func.func private @ref_types(!pcf.sref<f32, #pcf.lane>, !pcf.sref<2x?xi8, sync(#pcf.workgroup)>,
    !pcf.sref<0xf16, #pcf.subgroup, #pcf.sync_on_return>, !pcf.sref<4xf32, #pcf.test_scope, "token">)

// CHECK-LABEL: @results
// CHECK-SAME:    (%[[INIT:.*]]: tensor<4xf32>, %[[BUFFER:.*]]: memref<?xi8>, %[[N:.*]]: index)
// CHECK:       pcf.loop sync true scope(#pcf.workgroup) count(%[[N]], %[[N]])
// CHECK-NEXT:    execute(%{{.*}}, %{{.*}} = %[[INIT]], %{{.*}} = %[[BUFFER]], %{{.*}})[%{{.*}}: index, %{{.*}}: index]
// CHECK:         -> (tensor<?x?xf32>{%[[N]], %[[N]]}, tensor<4xf32>, memref<?xi8>, memref<?xi8>{%[[N]]}) {
// CHECK-NEXT:    pcf.return
// CHECK-NEXT:  } {pcf.workers = 3 : i64}
func.func @results(%init: tensor<4xf32>, %buffer: memref<?xi8>, %n: index) {
  %0:4 = pcf.loop sync true scope(#pcf.workgroup) count(%n, %n)
    execute(%a, %b = %init, %c = %buffer, %d)[%i: index, %j: index]
      : (!pcf.sref<?x?xf32, #pcf.workgroup>, !pcf.sref<4xf32, sync(#pcf.workgroup)>,
         !pcf.sref<?xi8, #pcf.workgroup>, !pcf.sref<?xi8, #pcf.workgroup>)
      -> (tensor<?x?xf32>{%n, %n}, tensor<4xf32>, memref<?xi8>, memref<?xi8>{%n}) {
  } {pcf.workers = 3}
  return
}

// CHECK-LABEL: @initializer_and_branches
// CHECK:       pcf.generic scope(#pcf.subgroup) initialize {
// CHECK-NEXT:    %[[REF:.*]] = pcf.alloc(%[[N:.*]]) : !pcf.sref<?x8xf16, #pcf.subgroup>
// CHECK-NEXT:    pcf.yield %[[REF]], %[[N]]
// CHECK-NEXT:  } -> (%[[TILE:.*]]: !pcf.sref<?x8xf16, #pcf.subgroup>, %[[ROWS:.*]]: index)
// CHECK-NEXT:    execute[%[[WAVE:.*]]: index, %{{.*}}: index] {
// CHECK-NEXT:    pcf.barrier scope(#pcf.subgroup)
// CHECK-NEXT:    pcf.br.cond_return %{{.*}} ^bb1(%[[WAVE]] : index)
// CHECK-NEXT:  ^bb1(%[[I:.*]]: index):
// CHECK-NEXT:    %[[V:.*]] = pcf.read_slice %[[TILE]][%[[I]], 0] [1, %[[ROWS]]] [1, 2] : {{.*}} to vector<1x4xf16>
// CHECK-NEXT:    pcf.write_slice %[[V]] into %[[TILE]][0, 4] [1, 4] [1, 1] : vector<1x4xf16> into
// CHECK-NEXT:    pcf.get_memref %[[TILE]][0, 0] [%[[ROWS]], 8] [1, 1] : {{.*}} to memref<?x8xf16, strided<[?, ?], offset: ?>>
func.func @initializer_and_branches(%n: index, %done: i1) {
  pcf.generic scope(#pcf.subgroup) initialize {
    %0 = pcf.alloc(%n) : !pcf.sref<?x8xf16, #pcf.subgroup>
    pcf.yield %0, %n : !pcf.sref<?x8xf16, #pcf.subgroup>, index
  } -> (%tile: !pcf.sref<?x8xf16, #pcf.subgroup>, %rows: index)
    execute[%id: index, %count: index] {
    pcf.barrier scope(#pcf.subgroup)
    pcf.br.cond_return %done ^work(%id : index)
  ^work(%i: index):
    %v = pcf.read_slice %tile[%i, 0] [1, %rows] [1, 2] : !pcf.sref<?x8xf16, #pcf.subgroup> to vector<1x4xf16>
    pcf.write_slice %v into %tile[0, 4] [1, 4] [1, 1] : vector<1x4xf16> into !pcf.sref<?x8xf16, #pcf.subgroup>
    %view = pcf.get_memref %tile[0, 0] [%rows, 8] [1, 1]
        : !pcf.sref<?x8xf16, #pcf.subgroup> to memref<?x8xf16, strided<[?, ?], offset: ?>>
    pcf.return
  }
  return
}
