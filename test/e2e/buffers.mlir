// RUN: split-file %s %t
// RUN: check-programs %t/*.mlir
// RUN: check-launches %t.out %t/*.mlir

//--- steps_in_place.mlir
// A fill, a product and an epilogue on one buffer, whose rows lie apart.
// LAUNCHES: 1 WORKSPACES: 0
!c = memref<40x24xf32, strided<[32, 1], offset: 5>>
func.func @main(%a: memref<40x32xf16>, %b: memref<32x24xf16, strided<[1, ?]>>, %c: !c, %scale: f32) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : !c)
  linalg.matmul ins(%a, %b : memref<40x32xf16>, memref<32x24xf16, strided<[1, ?]>>) outs(%c : !c)
  linalg.map ins(%c : !c) outs(%c : !c) (%x: f32, %old: f32) {
    %y = arith.mulf %x, %scale : f32
    linalg.yield %y : f32
  }
  return
}

//--- blocks_of_one_buffer.mlir
// The update of a factorization: it reads and writes parts that lie apart.
// LAUNCHES: 1 WORKSPACES: 0
!left = memref<32x16xf32, strided<[48, 1], offset: 768>>
!top = memref<16x32xf32, strided<[48, 1], offset: 16>>
!rest = memref<32x32xf32, strided<[48, 1], offset: 784>>
func.func @main(%m: memref<48x48xf32>) {
  %left = memref.subview %m[16, 0] [32, 16] [1, 1] : memref<48x48xf32> to !left
  %top = memref.subview %m[0, 16] [16, 32] [1, 1] : memref<48x48xf32> to !top
  %rest = memref.subview %m[16, 16] [32, 32] [1, 1] : memref<48x48xf32> to !rest
  linalg.matmul ins(%left, %top : !left, !top) outs(%rest : !rest)
  return
}

//--- operand_is_overwritten.mlir
// C = C B. Other workgroups still read C, so the product waits in a workspace.
// LAUNCHES: 2 WORKSPACES: 1
!t = tensor<80x80xf32>
func.func @main(%buffer: memref<80x80xf32>, %b: !t) {
  %c = bufferization.to_tensor %buffer restrict writable : memref<80x80xf32> to !t
  %0 = linalg.matmul ins(%c, %b : !t, !t) outs(%c : !t) -> !t
  bufferization.materialize_in_destination %0 in writable %buffer : (!t, memref<80x80xf32>) -> ()
  return
}

//--- old_content_is_read_later.mlir
// LAUNCHES: 3 WORKSPACES: 1
!t = tensor<32x32xf32>
func.func @main(%buffer: memref<32x32xf32>, %b: !t) -> !t {
  %c = bufferization.to_tensor %buffer restrict : memref<32x32xf32> to !t
  %0 = linalg.matmul ins(%b, %b : !t, !t) outs(%c : !t) -> !t
  %1 = linalg.matmul ins(%c, %0 : !t, !t) outs(%b : !t) -> !t
  bufferization.materialize_in_destination %0 in writable %buffer : (!t, memref<32x32xf32>) -> ()
  return %1 : !t
}

//--- transposed_onto_itself.mlir
// LAUNCHES: 2 WORKSPACES: 1
!t = tensor<70x70xf32>
func.func @main(%buffer: memref<70x70xf32>) {
  %c = bufferization.to_tensor %buffer restrict : memref<70x70xf32> to !t
  %empty = tensor.empty() : !t
  %0 = linalg.transpose ins(%c : !t) outs(%empty : !t) permutation = [1, 0]
  bufferization.materialize_in_destination %0 in writable %buffer : (!t, memref<70x70xf32>) -> ()
  return
}

//--- swap.mlir
// LAUNCHES: 3 WORKSPACES: 1
!m = memref<300xf32>
func.func @main(%a: !m, %b: !m) {
  %saved = memref.alloc() : !m
  memref.copy %a, %saved : !m to !m
  memref.copy %b, %a : !m to !m
  memref.copy %saved, %b : !m to !m
  memref.dealloc %saved : !m
  return
}

//--- append_to_cache.mlir
// An index says where the rows go. The others stay.
// SHAPES: - - 50x40 21
// LAUNCHES: 1 WORKSPACES: 0
!rows = memref<16x40xf32, strided<[40, 1], offset: ?>>
func.func @main(%x: memref<16x32xf16>, %w: memref<32x40xf16>, %cache: memref<?x40xf32>, %at: index) {
  %zero = arith.constant 0.0 : f32
  %rows = memref.subview %cache[%at, 0] [16, 40] [1, 1] : memref<?x40xf32> to !rows
  linalg.fill ins(%zero : f32) outs(%rows : !rows)
  linalg.matmul ins(%x, %w : memref<16x32xf16>, memref<32x40xf16>) outs(%rows : !rows)
  return
}

//--- tiled_on_buffers.mlir
// The loop need not cover C, whose sizes are its own.
// SHAPES: 70x24 24x40 75x40
// LAUNCHES: 1 WORKSPACES: 0
!a = memref<?x24xf16, strided<[24, 1], offset: ?>>
!c = memref<?x40xf32, strided<[40, 1], offset: ?>>
func.func @main(%a: memref<?x24xf16>, %b: memref<24x40xf16>, %c: memref<?x40xf32>) {
  %c0 = arith.constant 0 : index
  %m = memref.dim %a, %c0 : memref<?x24xf16>
  scf.forall (%i) = (0) to (%m) step (32) {
    %n = affine.min affine_map<(i)[m] -> (m - i, 32)>(%i)[%m]
    %x = memref.subview %a[%i, 0] [%n, 24] [1, 1] : memref<?x24xf16> to !a
    %y = memref.subview %c[%i, 0] [%n, 40] [1, 1] : memref<?x40xf32> to !c
    linalg.matmul ins(%x, %b : !a, memref<24x40xf16>) outs(%y : !c)
  }
  return
}

//--- aligned.mlir
// With this promise gfx950 copies straight to LDS.
// LAUNCHES: 1 WORKSPACES: 0
!a = memref<64x256xf16>
func.func @main(%a: !a, %c: memref<64x64xf32>) {
  %x = memref.assume_alignment %a, 16 : !a
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %x : !a, !a) outs(%c : memref<64x64xf32>)
  return
}

//--- epilogue_outlives_its_operand.mlir
// The last kernel needs the first one's epilogue, whose operand the second has overwritten.
// LAUNCHES: 3 WORKSPACES: 2
!m = memref<48x48xf32>
!column = memref<48xf32, strided<[48]>>
func.func @main(%a: !m, %b: !m, %c: !m) {
  linalg.matmul ins(%c, %c : !m, !m) outs(%a : !m)
  linalg.add ins(%c, %a : !m, !m) outs(%a : !m)
  linalg.matmul ins(%b, %b : !m, !m) outs(%c : !m)
  %column = memref.subview %a[0, 0] [48, 1] [1, 1] : !m to !column
  linalg.reduce { arith.addf } ins(%c : !m) outs(%column : !column) dimensions = [1]
  return
}

//--- spare_lanes.mlir
// A tile has fewer elements than its lanes take, and the next tile is updated in place.
// LAUNCHES: 1 WORKSPACES: 0
!m = memref<48x48xf32>
func.func @main(%b: !m, %c: !m) {
  linalg.copy ins(%b : !m) outs(%c : !m)
  linalg.add ins(%c, %b : !m, !m) outs(%b : !m)
  return
}

//--- scratch_outside_the_loop.mlir
// Each iteration fills the same buffer anew.
// LAUNCHES: 1 WORKSPACES: 0
!rows = memref<32x48xf32, strided<[48, 1], offset: ?>>
!tile = memref<32x48xf32>
func.func @main(%a: memref<64x48xf32>, %b: memref<48x48xf32>, %c: memref<64x48xf32>) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %scratch = memref.alloc() : !tile
  scf.for %i = %c0 to %c64 step %c32 {
    %from = memref.subview %a[%i, 0] [32, 48] [1, 1] : memref<64x48xf32> to !rows
    %to = memref.subview %c[%i, 0] [32, 48] [1, 1] : memref<64x48xf32> to !rows
    linalg.fill ins(%zero : f32) outs(%scratch : !tile)
    linalg.matmul ins(%from, %b : !rows, memref<48x48xf32>) outs(%scratch : !tile)
    linalg.negf ins(%scratch : !tile) outs(%to : !rows)
  }
  return
}

//--- fused_pad.mlir
// Bufferized after tiling. The last tile is all padding.
// LAUNCHES: 1 WORKSPACES: 0
!rows = memref<?x60xf16, strided<[60, 1], offset: ?>>
!inside = memref<?x60xf16, strided<[64, 1]>>
!tile = memref<32x64xf32, strided<[64, 1], offset: ?>>
func.func @main(%a: memref<50x60xf16>, %b: memref<64x64xf16>, %c: memref<96x64xf32>) {
  %c0 = arith.constant 0 : index
  %filler = arith.constant 2.0 : f16
  scf.forall (%i) = (0) to (96) step (32) {
    %first = affine.min affine_map<(i) -> (50, i)>(%i)
    %count = affine.min affine_map<(i) -> (50 - i, 32)>(%first)
    %isEmpty = arith.cmpi eq, %count, %c0 : index
    %padded = scf.if %isEmpty -> memref<32x64xf16> {
      %all = memref.alloc() : memref<32x64xf16>
      linalg.map outs(%all : memref<32x64xf16>) (%old: f16) { linalg.yield %filler : f16 }
      scf.yield %all : memref<32x64xf16>
    } else {
      %some = memref.alloc() : memref<32x64xf16>
      linalg.map outs(%some : memref<32x64xf16>) (%old: f16) { linalg.yield %filler : f16 }
      %rows = memref.subview %a[%first, 0] [%count, 60] [1, 1] : memref<50x60xf16> to !rows
      %inside = memref.subview %some[0, 0] [%count, 60] [1, 1] : memref<32x64xf16> to !inside
      memref.copy %rows, %inside : !rows to !inside
      scf.yield %some : memref<32x64xf16>
    }
    %tile = memref.subview %c[%i, 0] [32, 64] [1, 1] : memref<96x64xf32> to !tile
    linalg.matmul ins(%padded, %b : memref<32x64xf16>, memref<64x64xf16>) outs(%tile : !tile)
  }
  return
}

//--- known_branch.mlir
// LAUNCHES: 1 WORKSPACES: 0
!m = memref<32x32xf32>
func.func @main(%a: !m, %b: !m, %c: !m) {
  %true = arith.constant true
  %chosen = scf.if %true -> !m {
    %copy = memref.alloc() : !m
    memref.copy %a, %copy : !m to !m
    scf.yield %copy : !m
  } else {
    %copy = memref.alloc() : !m
    memref.copy %b, %copy : !m to !m
    scf.yield %copy : !m
  }
  linalg.matmul ins(%chosen, %b : !m, !m) outs(%c : !m)
  return
}
