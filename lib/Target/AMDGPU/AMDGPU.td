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

#endif // PCF_TARGET_AMDGPU_AMDGPU_TD
