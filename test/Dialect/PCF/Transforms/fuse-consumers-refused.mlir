// RUN: pcf-opt %s --pcf-fuse-consumers=explain --verify-diagnostics

#id = affine_map<(i, j) -> (i, j)>
!row = tensor<8xf32>
!square = tensor<8x8xf32>
!row_ref = !pcf.sref<8xf32, sync(#pcf.sequential)>

func.func @tiles_do_not_match(%in: !row, %square: !square) -> (!square, !square, !row, !row) {
  %c4 = arith.constant 4 : index
  %row, %aliased = pcf.loop scope(#pcf.sequential) count(%c4) execute(%x, %y)[%i: index] : (!row_ref, !row_ref) -> (!row, !row) {
    %at = affine.apply affine_map<(i) -> (2 * i)>(%i)
    %pair = tensor.extract_slice %in[%at] [2] [1] : !row to tensor<2xf32>
    pcf.write_slice %pair into %x[%at] [2] [1] : tensor<2xf32> into !row_ref
    pcf.generic scope(#pcf.sequential) initialize { pcf.yield %y : !row_ref } -> (%alias: !row_ref) execute[%id: index, %count: index] {
      pcf.write_slice %pair into %alias[%at] [2] [1] : tensor<2xf32> into !row_ref
      pcf.return
    }
    pcf.return
  }
  // expected-remark @below {{not fused: the consumer reads across the pieces}}
  %outer = linalg.elementwise kind=#linalg.elementwise_kind<mul>
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, #id]
      ins(%row, %row : !row, !row) outs(%square : !square) -> !square
  // expected-remark @below {{not fused: the consumer does not write all of its result}}
  %diagonal = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%row : !row) outs(%square : !square) {
  ^bb0(%element: f32, %unused: f32):
    linalg.yield %element : f32
  } -> !square
  // expected-remark @below {{not fused: the consumer cannot be tiled}}
  %mirrored = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (7 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%row, %in : !row, !row) outs(%in : !row) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %difference = arith.subf %a, %b : f32
    linalg.yield %difference : f32
  } -> !row
  // expected-remark @below {{not fused: the result may be written through a memref or an alias}}
  %negated = linalg.negf ins(%aliased : !row) outs(%in : !row) -> !row
  return %outer, %diagonal, %mirrored, %negated : !square, !square, !row, !row
}
