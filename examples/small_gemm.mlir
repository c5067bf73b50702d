// A @ transpose(B) by one workgroup. Each of two waves takes 16 rows of A, and
// both share B through LDS. In an MFMA, lane l holds 4 adjacent k of row l % 16.
!tile = !pcf.sref<32x16xf16, #pcf.subgroup>
!out = !pcf.sref<32x32xf32, sync(#pcf.subgroup)>

func.func @main(%a: tensor<32x64xf16>, %b: tensor<32x64xf16>) -> tensor<32x32xf32> {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %pad = arith.constant 0.0 : f16
  %zeros = arith.constant dense<0.0> : vector<2x1x4xf32>
  %result = pcf.generic scope(#pcf.subgroup) initialize {
      %0 = pcf.alloc() : !tile
      pcf.yield %0 : !tile
    } -> (%b_tile: !tile)
    execute(%out)[%wave: index, %waves: index] : (!out) -> (tensor<32x32xf32>) {
    pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
      %t = affine.apply affine_map<(l) -> (l mod 16)>(%lane)
      %quad = affine.apply affine_map<(l) -> (l floordiv 16 * 4)>(%lane)
      %row = affine.apply affine_map<(w, t) -> (w * 16 + t)>(%wave, %t)
      %acc = scf.for %step = %c0 to %c64 step %c16 iter_args(%sum = %zeros) -> vector<2x1x4xf32> {
        %k = arith.addi %step, %quad : index
        %part = vector.transfer_read %b[%row, %k], %pad : tensor<32x64xf16>, vector<1x4xf16>
        pcf.write_slice %part into %b_tile[%row, %quad] [1, 4] [1, 1] : vector<1x4xf16> into !tile
        pcf.barrier scope(#pcf.subgroup)
        %rows = vector.transfer_read %a[%row, %k], %pad : tensor<32x64xf16>, vector<1x4xf16>
        %columns = pcf.read_slice %b_tile[%t, %quad] [2, 4] [16, 1] : !tile to vector<2x4xf16>
        // With B first, a lane ends with 4 adjacent columns of one row.
        %next = pcf_gpu.mma #pcf_amdgpu.mfma<16x16x16, f16, f16> %columns, %rows, %sum
            : vector<2x4xf16>, vector<1x4xf16>, vector<2x1x4xf32>
        pcf.barrier scope(#pcf.subgroup)
        scf.yield %next : vector<2x1x4xf32>
      }
      %left = vector.extract %acc[0] : vector<1x4xf32> from vector<2x1x4xf32>
      %right = vector.extract %acc[1] : vector<1x4xf32> from vector<2x1x4xf32>
      %right_quad = arith.addi %quad, %c16 : index
      pcf.write_slice %left into %out[%row, %quad] [1, 4] [1, 1] : vector<1x4xf32> into !out
      pcf.write_slice %right into %out[%row, %right_quad] [1, 4] [1, 1] : vector<1x4xf32> into !out
      pcf.return
    }
    pcf.return
  } {pcf.workers = 2}
  return %result : tensor<32x32xf32>
}
