// These loops look like tilings, but their steps depend on each other. They are unrolled.
// RUN: for function in reads_the_tile_before tiles_overlap adds_the_same_product_again steps_read_the_sum steps_skip_part_of_k; do \
// RUN:   check-programs %s -- --function=$function || exit 1; done

!t = tensor<64x32xf32>
!tile = tensor<16x32xf32>
func.func @reads_the_tile_before(%x: !t, %w: tensor<32x32xf32>) -> !t {
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %0 = scf.for %i = %c16 to %c64 step %c16 iter_args(%y = %x) -> !t {
    %before = arith.subi %i, %c16 : index
    %last = tensor.extract_slice %y[%before, 0] [16, 32] [1, 1] : !t to !tile
    %own = tensor.extract_slice %y[%i, 0] [16, 32] [1, 1] : !t to !tile
    %1 = linalg.matmul ins(%last, %w : !tile, tensor<32x32xf32>) outs(%own : !tile) -> !tile
    %2 = tensor.insert_slice %1 into %y[%i, 0] [16, 32] [1, 1] : !tile into !t
    scf.yield %2 : !t
  }
  return %0 : !t
}


func.func @tiles_overlap(%x: !t, %w: tensor<32x32xf32>) -> !t {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c48 = arith.constant 48 : index
  %0 = scf.for %i = %c0 to %c48 step %c8 iter_args(%y = %x) -> !t {
    %a = tensor.extract_slice %x[%i, 0] [16, 32] [1, 1] : !t to !tile
    %own = tensor.extract_slice %y[%i, 0] [16, 32] [1, 1] : !t to !tile
    %1 = linalg.matmul ins(%a, %w : !tile, tensor<32x32xf32>) outs(%own : !tile) -> !tile
    %2 = tensor.insert_slice %1 into %y[%i, 0] [16, 32] [1, 1] : !tile into !t
    scf.yield %2 : !t
  }
  return %0 : !t
}


!square = tensor<32x32xf32>
func.func @adds_the_same_product_again(%x: !square) -> !square {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %0 = scf.for %i = %c0 to %c3 step %c1 iter_args(%y = %x) -> !square {
    %1 = linalg.matmul ins(%x, %x : !square, !square) outs(%y : !square) -> !square
    scf.yield %1 : !square
  }
  return %0 : !square
}


func.func @steps_read_the_sum(%x: !square) -> !square {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %0 = scf.for %k = %c0 to %c32 step %c16 iter_args(%y = %x) -> !square {
    %a = tensor.extract_slice %y[0, %k] [32, 16] [1, 1] : !square to tensor<32x16xf32>
    %b = tensor.extract_slice %x[%k, 0] [16, 32] [1, 1] : !square to tensor<16x32xf32>
    %1 = linalg.matmul ins(%a, %b : tensor<32x16xf32>, tensor<16x32xf32>) outs(%y : !square) -> !square
    scf.yield %1 : !square
  }
  return %0 : !square
}


func.func @steps_skip_part_of_k(%x: !square) -> !square {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %0 = scf.for %k = %c0 to %c32 step %c16 iter_args(%y = %x) -> !square {
    %a = tensor.extract_slice %x[0, %k] [32, 8] [1, 1] : !square to tensor<32x8xf32>
    %b = tensor.extract_slice %x[%k, 0] [8, 32] [1, 1] : !square to tensor<8x32xf32>
    %1 = linalg.matmul ins(%a, %b : tensor<32x8xf32>, tensor<8x32xf32>) outs(%y : !square) -> !square
    scf.yield %1 : !square
  }
  return %0 : !square
}
