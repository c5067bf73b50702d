// A transpose through LDS, so that both the reads and the writes of global
// memory go along rows. Each workgroup takes 64x64 elements.
!tile = !pcf.sref<64x65xf32, #pcf.subgroup>  // One spare column spreads a column over the banks.
!out = !pcf.sref<192x128xf32, sync(#pcf.workgroup)>
#element = affine_map<(block, index) -> (block * 64 + index)>

func.func @main(%in: tensor<128x192xf32>) -> tensor<192x128xf32> {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  %result = pcf.loop scope(#pcf.workgroup) count(%c2, %c3)
    execute(%out)[%i: index, %j: index] : (!out) -> (tensor<192x128xf32>) {
    pcf.generic scope(#pcf.subgroup) initialize {
      %0 = pcf.alloc() : !tile
      pcf.yield %0 : !tile
    } -> (%tile: !tile)
      execute[%wave: index, %waves: index] {
      pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
        scf.for %row = %wave to %c64 step %waves {
          scf.for %column = %lane to %c64 step %lanes {
            %m = affine.apply #element(%i, %row)
            %n = affine.apply #element(%j, %column)
            %v = vector.transfer_read %in[%m, %n], %zero : tensor<128x192xf32>, vector<1x1xf32>
            pcf.write_slice %v into %tile[%row, %column] [1, 1] [1, 1] : vector<1x1xf32> into !tile
          }
        }
        pcf.barrier scope(#pcf.subgroup)
        scf.for %column = %wave to %c64 step %waves {
          scf.for %row = %lane to %c64 step %lanes {
            %v = pcf.read_slice %tile[%row, %column] [1, 1] [1, 1] : !tile to vector<1x1xf32>
            %n = affine.apply #element(%j, %column)
            %m = affine.apply #element(%i, %row)
            pcf.write_slice %v into %out[%n, %m] [1, 1] [1, 1] : vector<1x1xf32> into !out
          }
        }
        pcf.return
      }
      pcf.return
    } {pcf.workers = 4}
    pcf.return
  }
  return %result : tensor<192x128xf32>
}
