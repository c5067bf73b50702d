// The sum of each row. A workgroup takes a row: its lanes add up their columns,
// each wave adds up its lanes, and the first lane adds up the waves.
!partials = !pcf.sref<4xf32, #pcf.subgroup>
!out = !pcf.sref<6xf32, sync(#pcf.workgroup)>

func.func @main(%in: tensor<6x1500xf32>) -> tensor<6xf32> {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %c1500 = arith.constant 1500 : index
  %zero = arith.constant 0.0 : f32
  %result = pcf.loop scope(#pcf.workgroup) count(%c6)
    execute(%out)[%row: index] : (!out) -> (tensor<6xf32>) {
    pcf.generic scope(#pcf.subgroup) initialize {
      %0 = pcf.alloc() : !partials
      pcf.yield %0 : !partials
    } -> (%partials: !partials)
      execute[%wave: index, %waves: index] {
      pcf.generic scope(#pcf.lane) execute[%lane: index, %lanes: index] {
        %first = affine.apply affine_map<(w, l)[n] -> ((w * n + l) * 4)>(%wave, %lane)[%lanes]
        %step = affine.apply affine_map<()[w, n] -> (w * n * 4)>()[%waves, %lanes]
        %of_lane = scf.for %column = %first to %c1500 step %step iter_args(%sum = %zero) -> f32 {
          %v = vector.transfer_read %in[%row, %column], %zero : tensor<6x1500xf32>, vector<4xf32>
          %next = vector.reduction <add>, %v, %sum : vector<4xf32> into f32
          scf.yield %next : f32
        }
        %of_wave = gpu.subgroup_reduce add %of_lane : (f32) -> f32
        %is_first_lane = arith.cmpi eq, %lane, %c0 : index
        scf.if %is_first_lane {
          %v = vector.broadcast %of_wave : f32 to vector<1xf32>
          pcf.write_slice %v into %partials[%wave] [1] [1] : vector<1xf32> into !partials
        }
        pcf.barrier scope(#pcf.subgroup)
        %is_idle = arith.cmpi ne, %first, %c0 : index
        pcf.br.cond_return %is_idle ^finish
      ^finish:
        %all = pcf.read_slice %partials[0] [4] [1] : !partials to vector<4xf32>
        %total = vector.reduction <add>, %all : vector<4xf32> into f32
        %v = vector.broadcast %total : f32 to vector<1xf32>
        pcf.write_slice %v into %out[%row] [1] [1] : vector<1xf32> into !out
        pcf.return
      }
      pcf.return
    } {pcf.workers = 4}
    pcf.return
  }
  return %result : tensor<6xf32>
}
