// RUN: pcf-opt %s --pcf-convert-forall --pcf-fold-writes | FileCheck %s
// RUN: check-transform %s --pcf-convert-forall
// RUN: check-transform %s --pcf-convert-forall --pcf-fold-writes
// RUN: not pcf-opt %s --pcf-convert-forall=nest 2>&1 | FileCheck %s --check-prefix=REFUSED

// CHECK:      pcf.loop scope(#pcf.workgroup)
// CHECK-NEXT:   execute(%[[OUT:.*]] = %
// CHECK:        {{^ *}}pcf.loop scope(#pcf.subgroup)
// CHECK:          {{^ *}}pcf.loop scope(#pcf.lane)
// CHECK:            pcf.write_slice %{{.*}} into %[[OUT]]
// CHECK-NOT:  pcf.write_slice

// REFUSED: cannot convert the loop: its scope would not nest with those around and inside it
func.func @three_levels(%in: tensor<240xf32>) -> tensor<240xf32> {
  %empty = tensor.empty() : tensor<240xf32>
  %0 = scf.forall (%i) = (0) to (240) step (80) shared_outs(%all = %empty) -> tensor<240xf32> {
    %block = tensor.extract_slice %all[%i] [80] [1] : tensor<240xf32> to tensor<80xf32>
    %1 = scf.forall (%j) = (0) to (80) step (20) shared_outs(%of_block = %block) -> tensor<80xf32> {
      %wave = tensor.extract_slice %of_block[%j] [20] [1] : tensor<80xf32> to tensor<20xf32>
      %2 = scf.forall (%k) = (0) to (20) step (2) shared_outs(%of_wave = %wave) -> tensor<20xf32> {
        %from = affine.apply affine_map<(i, j, k) -> (238 - i - j - k)>(%i, %j, %k)
        %x = tensor.extract_slice %in[%from] [2] [1] : tensor<240xf32> to tensor<2xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %x into %of_wave[%k] [2] [1] : tensor<2xf32> into tensor<20xf32>
        }
      } {mapping = [#gpu.lane<linear_dim_0>]}
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %2 into %of_block[%j] [20] [1] : tensor<20xf32> into tensor<80xf32>
      }
    } {mapping = [#gpu.warp<x>]}
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %1 into %all[%i] [80] [1] : tensor<80xf32> into tensor<240xf32>
    }
  } {mapping = [#gpu.block<x>]}
  return %0 : tensor<240xf32>
}
