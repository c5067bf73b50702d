// RUN: pcf-opt %s --pcf-bufferize | FileCheck %s --check-prefix=BUFFERS
// RUN: pcf-opt %s --pcf-bufferize --pcf-lower-refs | FileCheck %s --check-prefix=REFS --implicit-check-not=sref
// RUN: pcf-opt %s --pcf-bufferize --pcf-lower-refs --pcf-lower-structure | FileCheck %s --implicit-check-not=pcf.

// The CPU runs what the three passes leave, and the emulator runs the kernel.
// Both must give what the linalg form gives.
// RUN: pcf-run %s --reference=%S/Inputs/lower-reference.mlir | grep passed
// RUN: pcf-run %S/Inputs/lower-reference.mlir --reference=%s | grep passed

!ref = !pcf.sref<6x8xf32, sync(#pcf.sequential)>

// The argument is not written, and a read is a snapshot.
// BUFFERS:      %[[COPY:.*]] = memref.alloc() : memref<6x8xf32>
// BUFFERS:      memref.copy %{{.*}}, %[[COPY]]
// BUFFERS:      execute(%[[REF:.*]] = %[[COPY]])
// BUFFERS:      -> (memref<6x8xf32>)
// BUFFERS:        %[[VIEW:.*]] = pcf.get_memref %[[REF]]
// BUFFERS:        %[[SNAPSHOT:.*]] = memref.alloc() : memref<1x4xf32>
// BUFFERS:        memref.copy %[[VIEW]], %[[SNAPSHOT]]
// BUFFERS:        pcf.write_slice %[[SNAPSHOT]]

// REFS:      pcf.loop sync true scope(#pcf.sequential)
// REFS:        vector.transfer_read %{{.*}} {in_bounds = [true, false]} : memref<1x4xf32, strided<[8, 1], offset: ?>>, vector<1x8xf32>
// REFS:        vector.transfer_write

// CHECK:      scf.for
// CHECK-NEXT:   scf.execute_region
// CHECK:          cf.cond_br
func.func @main(%in: tensor<6x8xf32>) -> tensor<6x8xf32> {
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  // Swaps the halves of all rows but the last.
  %0 = pcf.loop scope(#pcf.sequential) count(%c6) execute(%out = %in)[%i: index] : (!ref) -> (tensor<6x8xf32>) {
    %is_last = arith.cmpi eq, %i, %c5 : index
    pcf.br.cond_return %is_last ^swap
  ^swap:
    %left = pcf.read_slice %out[%i, 0] [1, 4] [1, 1] : !ref to tensor<1x4xf32>
    %right = pcf.read_slice %out[%i, 4] [1, 4] [1, 1] : !ref to vector<1x8xf32>
    pcf.write_slice %right into %out[%i, 0] [1, 4] [1, 1] : vector<1x8xf32> into !ref
    pcf.write_slice %left into %out[%i, 4] [1, 4] [1, 1] : tensor<1x4xf32> into !ref
    pcf.return
  }
  return %0 : tensor<6x8xf32>
}
