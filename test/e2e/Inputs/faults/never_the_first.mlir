// Like an argmax but that it never takes term 0, which is the largest.
#maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>, affine_map<(i, k) -> (i)>]
!row = tensor<2xi32>
func.func @main() -> (!row, !row) {
  %terms = tensor.generate {
  ^bb0(%i: index, %k: index):
    %top = arith.constant 1000 : i32
    %place = arith.index_cast %k : index to i32
    %term = arith.subi %top, %place : i32
    tensor.yield %term : i32
  } : tensor<2x256xi32>
  %low = arith.constant dense<-2147483648> : !row
  %zeros = arith.constant dense<0> : !row
  %0:2 = linalg.generic {indexing_maps = #maps, iterator_types = ["parallel", "reduction"]}
      ins(%terms : tensor<2x256xi32>) outs(%low, %zeros : !row, !row) {
  ^bb0(%term: i32, %best: i32, %place: i32):
    %k = linalg.index 1 : index
    %here = arith.index_cast %k : index to i32
    %larger = arith.cmpi sgt, %term, %best : i32
    %later = arith.cmpi sgt, %here, %place : i32
    %wins = arith.andi %larger, %later : i1
    %next_best = arith.select %wins, %term, %best : i32
    %next_place = arith.select %wins, %here, %place : i32
    linalg.yield %next_best, %next_place : i32, i32
  } -> (!row, !row)
  return %0#0, %0#1 : !row, !row
}
