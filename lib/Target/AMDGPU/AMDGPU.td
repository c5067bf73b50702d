#ifndef PCF_TARGET_AMDGPU_AMDGPU_TD
#define PCF_TARGET_AMDGPU_AMDGPU_TD

include "mlir/IR/AttrTypeBase.td"
include "pcf/Dialect/PCFGPU/PCFGPUInterfaces.td"

def PCFAMDGPU_Dialect : Dialect {
  let name = "pcf_amdgpu";
  let cppNamespace = "::mlir::pcf::amd";
  let summary = "The matrix instructions of AMD's GPUs";
  let useDefaultAttributePrinterParser = 1;
}

def AMDGPU_MfmaAttr : AttrDef<PCFAMDGPU_Dialect, "Mfma", [
    DeclareAttrInterfaceMethods<PCFGPU_InstructionAttrInterface>]> {
  let mnemonic = "mfma";
  let summary = "An MFMA instruction, by its shape and the types that it multiplies";
  let description = [{
    ```
    #pcf_amdgpu.mfma<16x16x32, f8E4M3FN, f8E5M2>
    ```
  }];
  let parameters = (ins "int64_t":$depth, "::mlir::Type":$lhs, "::mlir::Type":$rhs);
  let genVerifyDecl = 1;
  let hasCustomAssemblyFormat = 1;
}

def AMDGPU_ScaledMfmaAttr : AttrDef<PCFAMDGPU_Dialect, "ScaledMfma", [
    DeclareAttrInterfaceMethods<PCFGPU_InstructionAttrInterface, ["buildScaled"]>]> {
  let mnemonic = "scaled_mfma";
  let summary = "The 16x16x128 MFMA on fp8 and fp4, with a power of two for each 32 of K";
  let description = [{
    ```
    #pcf_amdgpu.scaled_mfma<f4E2M1FN, f8E4M3FN>
    ```
  }];
  let parameters = (ins "::mlir::Type":$lhs, "::mlir::Type":$rhs);
  let genVerifyDecl = 1;
  let assemblyFormat = "`<` $lhs `,` $rhs `>`";
}

#endif // PCF_TARGET_AMDGPU_AMDGPU_TD
