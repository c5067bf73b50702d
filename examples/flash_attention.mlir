// softmax(Q K^T / 4) V for a head of 16. Each wave takes 16 queries, and walks the keys 16 at a time.
// With the keys first in the MFMA, lane l gets 4 adjacent scores of query l % 16. That is
// just what the second MFMA takes, so the weights never leave their registers.
!rows = tensor<64x16xf16>
!out = !pcf.sref<64x16xf16, sync(#pcf.workgroup)>
!run = vector<4xf32>
#mfma = #pcf_amdgpu.mfma<16x16x16, f16, f16>

func.func @main(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %i16 = arith.constant 16 : i32
  %i32 = arith.constant 32 : i32
  %width = arith.constant 64 : i32
  %pad = arith.constant 0.0 : f16
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %scale = arith.constant dense<0.25> : !run
  %zeros = arith.constant dense<0.0> : vector<1x1x4xf32>
  %result = pcf.loop scope(#pcf.workgroup) count(%c4) execute(%out)[%block: index] : (!out) -> (!rows) {
    pcf.generic scope(#pcf.subgroup) execute[%wave: index, %waves: index] {
      pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
        %t = affine.apply affine_map<(l) -> (l mod 16)>(%lane)
        %quad = affine.apply affine_map<(l) -> (l floordiv 16 * 4)>(%lane)
        %query = affine.apply affine_map<(b, t) -> (b * 16 + t)>(%block, %t)
        %queries = vector.transfer_read %q[%query, %quad], %pad : !rows, vector<1x4xf16>
        %end:3 = scf.for %first = %c0 to %c64 step %c16 iter_args(%max = %lowest, %total = %zero, %sums = %zeros)
            -> (f32, f32, vector<1x1x4xf32>) {
          %key = arith.addi %first, %t : index
          %keys = vector.transfer_read %k[%key, %quad], %pad : !rows, vector<1x4xf16>
          %dots = pcf_gpu.mma #mfma %keys, %queries, %zeros : vector<1x4xf16>, vector<1x4xf16>, vector<1x1x4xf32>
          %flat = vector.shape_cast %dots : vector<1x1x4xf32> to !run
          %scores = arith.mulf %flat, %scale : !run

          // Four lanes, 16 apart, share a query.
          %own = vector.reduction <maximumf>, %scores, %max : !run into f32
          %near, %_0 = gpu.shuffle xor %own, %i16, %width : f32
          %half = arith.maximumf %own, %near : f32
          %far, %_1 = gpu.shuffle xor %half, %i32, %width : f32
          %new_max = arith.maximumf %half, %far : f32

          // What has been summed so far shrinks to the new maximum.
          %drop = arith.subf %max, %new_max : f32
          %shrink = math.exp %drop : f32
          %shrinks = vector.broadcast %shrink : f32 to vector<1x1x4xf32>
          %old_sums = arith.mulf %sums, %shrinks : vector<1x1x4xf32>
          %old_total = arith.mulf %total, %shrink : f32

          %maxima = vector.broadcast %new_max : f32 to !run
          %below = arith.subf %scores, %maxima : !run
          %weights = math.exp %below : !run
          %new_total = vector.reduction <add>, %weights, %old_total : !run into f32
          %narrow = arith.truncf %weights : !run to vector<4xf16>
          %weight_row = vector.shape_cast %narrow : vector<4xf16> to vector<1x4xf16>
          %own_keys = arith.addi %first, %quad : index
          %values = vector.transfer_read %v[%own_keys, %t], %pad
              {permutation_map = affine_map<(key, feature) -> (feature, key)>} : !rows, vector<1x4xf16>
          %new_sums = pcf_gpu.mma #mfma %values, %weight_row, %old_sums
              : vector<1x4xf16>, vector<1x4xf16>, vector<1x1x4xf32>
          scf.yield %new_max, %new_total, %new_sums : f32, f32, vector<1x1x4xf32>
        }
        %near, %_0 = gpu.shuffle xor %end#1, %i16, %width : f32
        %half = arith.addf %end#1, %near : f32
        %far, %_1 = gpu.shuffle xor %half, %i32, %width : f32
        %total = arith.addf %half, %far : f32
        %totals = vector.broadcast %total : f32 to vector<1x4xf32>
        %sums = vector.extract %end#2[0] : vector<1x4xf32> from vector<1x1x4xf32>
        %means = arith.divf %sums, %totals : vector<1x4xf32>
        %rounded = arith.truncf %means : vector<1x4xf32> to vector<1x4xf16>
        pcf.write_slice %rounded into %out[%query, %quad] [1, 4] [1, 1] : vector<1x4xf16> into !out
        pcf.return
      }
      pcf.return
    }
    pcf.return
  }
  return %result : !rows
}
