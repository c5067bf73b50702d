// A lane cuts the taps of a row from aligned runs, with strides, dilation and any padding.
// RUN: for function in channels_last same strided dilated unpadded pooled; do for target in gfx942 sm_90; do \
// RUN:   pcf-run %s --function=$function --target=$target --check | grep passed || exit 1; \
// RUN: done; done

// RUN: pcf-compile %s --emit=asm | FileCheck %s
// CHECK-LABEL: {{^}}channels_last_0:
// CHECK-NOT:   load_ushort
// CHECK-LABEL: {{^}}same_0:
// CHECK:       buffer_load_dwordx4
// CHECK-LABEL: {{^}}strided_0:

func.func @channels_last(%x: tensor<2x5x6x16xf16>, %w: tensor<3x3x16xf16>, %init: tensor<2x5x6x16xf16>) -> tensor<2x5x6x16xf16> {
  %fill = arith.constant 0.0 : f16
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %fill : f16
  } : tensor<2x5x6x16xf16> to tensor<2x7x8x16xf16>
  %0 = linalg.depthwise_conv_2d_nhwc_hwc {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>,
      pcf_gpu.plan = #pcf_gpu.plan<strategy = parallel, run = 8>}
      ins(%padded, %w : tensor<2x7x8x16xf16>, tensor<3x3x16xf16>) outs(%init : tensor<2x5x6x16xf16>) -> tensor<2x5x6x16xf16>
  return %0 : tensor<2x5x6x16xf16>
}

func.func @same(%x: tensor<2x3x5x24xf16>, %w: tensor<3x3x3xf16>, %init: tensor<2x3x5x24xf16>) -> tensor<2x3x5x24xf16> {
  %fill = arith.constant 0.0 : f16
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %fill : f16
  } : tensor<2x3x5x24xf16> to tensor<2x3x7x26xf16>
  %0 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>,
      pcf_gpu.plan = #pcf_gpu.plan<strategy = parallel, run = 8>}
      ins(%padded, %w : tensor<2x3x7x26xf16>, tensor<3x3x3xf16>) outs(%init : tensor<2x3x5x24xf16>) -> tensor<2x3x5x24xf16>
  return %0 : tensor<2x3x5x24xf16>
}

func.func @strided(%x: tensor<1x3x6x32xf16>, %w: tensor<3x5x5xf16>, %init: tensor<1x3x3x16xf16>) -> tensor<1x3x3x16xf16> {
  %fill = arith.constant 0.0 : f16
  %padded = tensor.pad %x low[0, 0, 2, 2] high[0, 0, 2, 2] {
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %fill : f16
  } : tensor<1x3x6x32xf16> to tensor<1x3x10x36xf16>
  %0 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>,
      pcf_gpu.plan = #pcf_gpu.plan<strategy = parallel, run = 8>}
      ins(%padded, %w : tensor<1x3x10x36xf16>, tensor<3x5x5xf16>) outs(%init : tensor<1x3x3x16xf16>) -> tensor<1x3x3x16xf16>
  return %0 : tensor<1x3x3x16xf16>
}

func.func @dilated(%x: tensor<1x2x4x16xf16>, %w: tensor<2x3x3xf16>, %init: tensor<1x2x4x16xf16>) -> tensor<1x2x4x16xf16> {
  %fill = arith.constant 0.0 : f16
  %padded = tensor.pad %x low[0, 0, 3, 3] high[0, 0, 3, 3] {
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %fill : f16
  } : tensor<1x2x4x16xf16> to tensor<1x2x10x22xf16>
  %0 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<3> : vector<2xi64>, strides = dense<1> : vector<2xi64>,
      pcf_gpu.plan = #pcf_gpu.plan<strategy = parallel, run = 8>}
      ins(%padded, %w : tensor<1x2x10x22xf16>, tensor<2x3x3xf16>) outs(%init : tensor<1x2x4x16xf16>) -> tensor<1x2x4x16xf16>
  return %0 : tensor<1x2x4x16xf16>
}

func.func @unpadded(%x: tensor<1x3x7x18xf16>, %w: tensor<3x3x3xf16>, %init: tensor<1x3x5x16xf16>) -> tensor<1x3x5x16xf16> {
  %0 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>,
      pcf_gpu.plan = #pcf_gpu.plan<strategy = parallel, run = 8>}
      ins(%x, %w : tensor<1x3x7x18xf16>, tensor<3x3x3xf16>) outs(%init : tensor<1x3x5x16xf16>) -> tensor<1x3x5x16xf16>
  return %0 : tensor<1x3x5x16xf16>
}

func.func @pooled(%x: tensor<1x3x6x16xf16>, %w: tensor<3x3xf16>, %init: tensor<1x3x3x8xf16>) -> tensor<1x3x3x8xf16> {
  %fill = arith.constant 0xFC00 : f16
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %fill : f16
  } : tensor<1x3x6x16xf16> to tensor<1x3x8x18xf16>
  %0 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>,
      pcf_gpu.plan = #pcf_gpu.plan<strategy = parallel, run = 8>}
      ins(%padded, %w : tensor<1x3x8x18xf16>, tensor<3x3xf16>) outs(%init : tensor<1x3x3x8xf16>) -> tensor<1x3x3x8xf16>
  return %0 : tensor<1x3x3x8xf16>
}
