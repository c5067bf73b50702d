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

def NVPTX_WgmmaAttr : AttrDef<PCFNVPTX_Dialect, "Wgmma", [
    DeclareAttrInterfaceMethods<PCFGPU_InstructionAttrInterface>]> {
  let mnemonic = "wgmma";
  let summary = "The `wgmma` that multiplies a type, 64 rows by up to 256 columns";
  let description = "The rows may be of the `other` fp8.";
  let parameters = (ins "::mlir::Type":$element, OptionalParameter<"::mlir::Type">:$other);
  let genVerifyDecl = 1;
  let assemblyFormat = "`<` $element (`,` $other^)? `>`";
}

def NVPTX_FmaAttr : AttrDef<PCFNVPTX_Dialect, "Fma", [
    DeclareAttrInterfaceMethods<PCFGPU_InstructionAttrInterface>]> {
  let mnemonic = "fma";
  let summary = "A 4x8 block of f32 or f64 by plain FMAs; `mma.sync` would round f32 to tf32";
  let parameters = (ins "::mlir::Type":$element);
  let genVerifyDecl = 1;
  let assemblyFormat = "`<` $element `>`";
}

#endif // PCF_TARGET_NVPTX_NVPTX_TD
