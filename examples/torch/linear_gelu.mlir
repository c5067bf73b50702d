// What torch-mlir prints for the layer in README.md.

#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @main(%arg0: tensor<64x32xf16>) -> tensor<64x16xf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f16
    %cst_1 = arith.constant 2.000000e+00 : f16
    %cst_2 = arith.constant 5.000000e-01 : f16
    %cst_3 = arith.constant dense_resource<torch_tensor_16_torch.float16> : tensor<16xf16>
    %cst_4 = arith.constant dense_resource<torch_tensor_16_32_torch.float16> : tensor<16x32xf16>
    %0 = tensor.empty() : tensor<32x16xf16>
    %transposed = linalg.transpose ins(%cst_4 : tensor<16x32xf16>) outs(%0 : tensor<32x16xf16>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<16xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_3 : tensor<16xf16>) outs(%1 : tensor<16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %14 = arith.extf %in : f16 to f32
      linalg.yield %14 : f32
    } -> tensor<16xf32>
    %3 = tensor.empty() : tensor<64x32xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<64x32xf16>) outs(%3 : tensor<64x32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %14 = arith.extf %in : f16 to f32
      linalg.yield %14 : f32
    } -> tensor<64x32xf32>
    %5 = tensor.empty() : tensor<32x16xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%transposed : tensor<32x16xf16>) outs(%5 : tensor<32x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %14 = arith.extf %in : f16 to f32
      linalg.yield %14 : f32
    } -> tensor<32x16xf32>
    %7 = tensor.empty() : tensor<64x16xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<64x16xf32>) -> tensor<64x16xf32>
    %9 = linalg.matmul ins(%4, %6 : tensor<64x32xf32>, tensor<32x16xf32>) outs(%8 : tensor<64x16xf32>) -> tensor<64x16xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %2 : tensor<64x16xf32>, tensor<16xf32>) outs(%7 : tensor<64x16xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %14 = arith.addf %in, %in_5 : f32
      linalg.yield %14 : f32
    } -> tensor<64x16xf32>
    %11 = tensor.empty() : tensor<64x16xf16>
    %12 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<64x16xf32>) outs(%11 : tensor<64x16xf16>) {
    ^bb0(%in: f32, %out: f16):
      %14 = arith.truncf %in : f32 to f16
      linalg.yield %14 : f16
    } -> tensor<64x16xf16>
    %13 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<64x16xf16>) outs(%11 : tensor<64x16xf16>) {
    ^bb0(%in: f16, %out: f16):
      %14 = math.sqrt %cst_1 : f16
      %15 = arith.divf %in, %14 : f16
      %16 = math.erf %15 : f16
      %17 = arith.addf %16, %cst_0 : f16
      %18 = arith.mulf %17, %cst_2 : f16
      %19 = arith.mulf %in, %18 : f16
      linalg.yield %19 : f16
    } -> tensor<64x16xf16>
    return %13 : tensor<64x16xf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_torch.float16: "0x0200000047AA38ACB229032C87AD00248F2E81A4E32A75A9EE2B19B0A7AEBEAD333117AA",
      torch_tensor_16_32_torch.float16: "0x020000006C95122EA8B02AB05CAC112A2C9B7C3004A4FD29D7AA73A867B17EAFAAACB51E792CCA2EACAFEDAC1C2CB330A8A83C304BA7CA241F313FB11FAFBAA969ACE33055AF35ADE7AF4CB19BAEDD300C2D7C2DC320CDADA82748B116B0D5AD232FA22E04AD889E3C2FA0317D2C1D26962FA9AE372863B0D7AFD8AD1F2D8D2CB4AED62A362EB6A5E91E3E29052F6F315CB025AC722CB030EC30FE308128EBB02A2414AF46B107314D30A5B13C28A0A772A72EAD5A2CB3AE262CB92D0D303B2C99B157AFA62DBC286AB084AE5231A02FEFACB2A964B1829A43B05DB0FDA0CB26A2ACB72EE3AE2231C12FC5B0A2A916209A265E29712C6C2185AD5B2D6DB1B5AEAAA983ADEAABA3B0D0A8D6285FAFA5A00D30A7A4081DCFA39428322F5C312F2F5F318CA215B15DADB42FB294A0AD56B04BB1C6B097A8342E1E2E75B10F2F6DB0C9A896AC5CA871A814B1E2B015A7AF1824AD432C17B11CA2FA309DAC1C31192C1BB1282F39A50DAD863092B0DB24BDA80A30512A702DFE2B71A9C2A8A9B0212E7E30BE2FFBAF0920FAAF3AAE98AEBC2BBEAEE69B9D1F4B2F47B0C4AF92AEEB2F11ACC630172CBB25649579A8AE252BA91695C6256DB0EEAD913097B080A29931162C201DE7B09B2D07B06CAA98ABB4A6EC17AA30A6251131EC2E27AF132DFFAFCCACA82A792B3E3049ABA30CD32D78B11730AEB0FD18B2A7F5ADFB25AE309DAAB8AE2FAC9BB11B2D6FAD8DAF85AE812EFE2D57301B2C8FAB53AAAF2AA630272A5AAD51AD59B1E32859AE0BB1F63059AF26A57C2AC41D9DAF93B082305F27B13096ABAA2A2DA906A0E4AEA72B272B789B17A9F9AED32F36B0A32C9CAB75AD1128E1AD3729722833B08927D22C7A2CB2A5A3B0FAA6DC2B21AC4B2C892FE8AD2417AE2C18238F23A72572B01D23D62F1931A62E1026492D81ADB0B0DDB0A5312F2FD2AF6D2C4630A831F230623030A9F1ABA530572ECFAE1631772D2B2E17AF7E2AEFAB6C3012A8682C0528D02CB0AB842DE7AF1C29A8AF95B18BB077301F2E4F3188300DB1B9AF50A759AFDB2F47B085AD77B16CAEA730A2300D305E300831CBA9FA2C0A317C2BA831DE2D082FEBAB6E2D332567A961AE59AE5AB0982F063027A58CAE5F303C2FBA2257AD3331A02C4BB06A314C3020AC5C2E6EAE18A7CE307B1F00B090AB24AA5EA855243B31D920FCAEA4206D2D9D2D2CB10DA834B0D4AC142C04B0352CCD30F0218AAF0EACF12850B09F2D23B170B17FB197A89C2F5BB1B43087ACA12A21201AB1B130172E9F31B72D78AFB930DD205D2D89B082AA8EB168ACE22871B0362B132E4E2692AF63B0FBAAF72C9431812E19A5EF2B8DB1D5B0472D69AE712DFDAF9BADA9B0E72D9CA45B30002F432ED21DFFAAEBA804269C2DEDAFBF30ECA4BDB01FAE01312C313DB1FB2FAC2DB22ECA3019AE252BA12CB0AA932B83AAFF2E"
    }
  }
#-}
