// Tiled IR whose loop has been edited, so that a root is larger than its plan's tile.
// DEFINE: %{tile} = pcf-opt --pcf-form-kernels=target=gfx942 --pcf-plan=target=gfx942 --pcf-tile

// Rows are walked in parts, which take turns with the same shared memory.
// RUN: %{tile} %s | sed 's/in (4)/in (1)/; s/\[1, 4096\]/[4, 4096]/; s/<1x4096x/<4x4096x/g' > %t.rows
// RUN: grep -F 'in (1)' %t.rows && pcf-run %t.rows --reference=%s

// Attention cannot be.
// RUN: %{tile} %{corpus}/attention/masked_row.mlir \
// RUN:   | sed -E 's/(strategy = attention, tile = \[([0-9]+, )*)[0-9]+(, [0-9]+, [0-9]+\])/\11\3/' > %t.attention
// RUN: not pcf-opt %t.attention --pcf-distribute-and-promote="target=gfx942 formed" 2>&1 | grep "larger than its plan's tile"

!t = tensor<4x4096xf32>
func.func @main(%x: !t) -> !t {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %sums = linalg.reduce {arith.addf} ins(%x : !t) outs(%zeros : tensor<4xf32>) dimensions = [1]
  %empty = tensor.empty() : !t
  %spread = linalg.broadcast ins(%sums : tensor<4xf32>) outs(%empty : !t) dimensions = [1]
  %0 = arith.subf %x, %spread : !t
  return %0 : !t
}
