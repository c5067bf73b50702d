#ifndef PCF_DIALECT_PCFGPU_PCFGPUINTERFACES_TD
#define PCF_DIALECT_PCFGPU_PCFGPUINTERFACES_TD

include "mlir/IR/OpBase.td"

def PCFGPU_InstructionAttrInterface : AttrInterface<"InstructionAttrInterface"> {
  let cppNamespace = "::mlir::pcf_gpu";
  let description = "A matrix instruction. Each target brings its own.";
  let methods = [
    InterfaceMethod<"Its shape, types and layouts.",
      "::mlir::pcf_gpu::Instruction", "describe">,
    InterfaceMethod<"Builds one such instruction, on vectors of one lane's share.",
      "::mlir::Value", "build",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc,
           "::mlir::Value":$lhs, "::mlir::Value":$rhs, "::mlir::Value":$acc)>,
    InterfaceMethod<"Likewise with the scales of `lhs` and of `rhs`, if it takes any.",
      "::mlir::Value", "buildScaled",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc,
           "::mlir::Value":$lhs, "::mlir::Value":$rhs, "::mlir::Value":$acc,
           "::llvm::ArrayRef<::mlir::pcf_gpu::Instruction::Scale>":$scales),
      [{}], [{ return $_attr.build(builder, loc, lhs, rhs, acc); }]>
  ];
}

#endif // PCF_DIALECT_PCFGPU_PCFGPUINTERFACES_TD
