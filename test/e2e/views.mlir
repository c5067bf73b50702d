// RUN: rm -rf %t && split-file %s %t && cd %t

// The offset of a reinterpret_cast counts from before an argument's own.
// RUN: pcf-run offset.mlir --output=- | print-npy | grep -x 0
// RUN: sed 's/8xf32, strided<.1., offset: 4/8xf32, strided<[1], offset: ?/' offset.mlir > dynamic.mlir
// RUN: check-refused dir 'whose offset is dynamic' dynamic.mlir

// A view of bytes is no more aligned than what it is a view of. The emulator checks that.
// RUN: pcf-run bytes.mlir && sed 's/pcf.alignment = 4/pcf.alignment = 16/; s/bytes.%%c0/bytes[%%c4/' bytes.mlir | pcf-run -

// RUN: pcf-run masked.mlir --output=- | print-npy | grep -x '1 2 9 9'

// RUN: check-refused dir 'elements share their places' shared-places.mlir
// RUN: sed 's/strided<.0, 1./strided<[1, 1]/' shared-places.mlir > windows.mlir
// RUN: check-refused dir 'elements share their places' windows.mlir

// A reshape that changes the width of no rows is refused, and does not keep the old width.
// RUN: not pcf-run reshape.mlir --shapes='0x4 8' 2>&1 | grep 'error: .*\(as many elements\|must have\)'
// RUN: pcf-run reshape.mlir --shapes='3x4 4' --check

//--- offset.mlir
!whole = memref<8xf32, strided<[1], offset: 4>>
!part = memref<2xf32, strided<[1], offset: 5>>
func.func @main(%x: !whole, %difference: memref<1xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  pcf.generic scope(#pcf.workgroup) execute[%group: index, %groups: index] {
    %part = memref.reinterpret_cast %x to offset: [5], sizes: [2], strides: [1] : !whole to !part
    %direct = memref.load %x[%c1] : !whole
    %viewed = memref.load %part[%c0] : !part
    %0 = arith.subf %direct, %viewed : f32
    memref.store %0, %difference[%c0] : memref<1xf32>
    pcf.return
  }
  return
}

//--- bytes.mlir
func.func @main(%bytes: memref<272xi8> {pcf.alignment = 4}, %out: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  pcf.generic scope(#pcf.workgroup) execute[%group: index, %groups: index] {
    %rest = memref.view %bytes[%c0][] : memref<272xi8> to memref<256xi8>
    %floats = memref.view %rest[%c0][] : memref<256xi8> to memref<64xf32>
    %0 = vector.load %floats[%c0] : memref<64xf32>, vector<4xf32>
    vector.store %0, %out[%c0] : memref<4xf32>, vector<4xf32>
    pcf.return
  }
  return
}

//--- masked.mlir
!out = !pcf.sref<4xf32, sync(#pcf.workgroup)>
func.func @main() -> tensor<4xf32> {
  %x = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %nine = arith.constant 9.0 : f32
  %0 = pcf.generic scope(#pcf.workgroup) execute(%out)[%group: index, %groups: index] : (!out) -> (tensor<4xf32>) {
    %count = arith.addi %group, %c2 : index
    %mask = vector.create_mask %count : vector<4xi1>
    %read = vector.mask %mask {
      vector.transfer_read %x[%c0], %nine : tensor<4xf32>, vector<4xf32>
    } : vector<4xi1> -> vector<4xf32>
    pcf.write_slice %read into %out[0] [4] [1] : vector<4xf32> into !out
    pcf.return
  }
  return %0 : tensor<4xf32>
}

//--- shared-places.mlir
!shared = memref<3x4xf32, strided<[0, 1]>>
func.func @main(%x: memref<3x4xf32>, %out: !shared) {
  linalg.add ins(%x, %out : memref<3x4xf32>, !shared) outs(%out : !shared)
  return
}

//--- reshape.mlir
func.func @main(%x: tensor<?x4xf32>, %width: index) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %shape = tensor.from_elements %rows, %width : tensor<2xindex>
  %0 = tensor.reshape %x(%shape) : (tensor<?x4xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
