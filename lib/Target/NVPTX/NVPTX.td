#ifndef PCF_TARGET_NVPTX_NVPTX_TD
#define PCF_TARGET_NVPTX_NVPTX_TD

include "mlir/IR/AttrTypeBase.td"
include "pcf/Dialect/PCFGPU/PCFGPUInterfaces.td"

def PCFNVPTX_Dialect : Dialect {
  let name = "pcf_nvptx";
  let cppNamespace = "::mlir::pcf::nvptx";
  let summary = "The matrix instructions of NVIDIA's GPUs";
  let useDefaultAttributePrinterParser = 1;
}

def NVPTX_MmaAttr : AttrDef<PCFNVPTX_Dialect, "Mma", [
    DeclareAttrInterfaceMethods<PCFGPU_InstructionAttrInterface>]> {
  let mnemonic = "mma";
  let summary = "The deepest `mma.sync` that multiplies a type, as in `#pcf_nvptx.mma<f16>`";
  let parameters = (ins "::mlir::Type":$element);
  let genVerifyDecl = 1;
  let assemblyFormat = "`<` $element `>`";
}

def NVPTX_FmaAttr : AttrDef<PCFNVPTX_Dialect, "Fma", [
    DeclareAttrInterfaceMethods<PCFGPU_InstructionAttrInterface>]> {
  let mnemonic = "fma";
  let summary = "A 4x8x4 product of f32 by plain FMAs, since `mma.sync` would round to tf32";
}

#endif // PCF_TARGET_NVPTX_NVPTX_TD
