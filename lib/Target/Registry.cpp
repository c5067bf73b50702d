#include "Target/AMDGPU/AMDGPU.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::pcf;

const Target *pcf::findTarget(StringRef name, StringRef chip,
                              function_ref<InFlightDiagnostic()> emitError) {
  SetVector<StringRef> names, chips;
  for (const Target *target : llvm::concat<const Target *const>(
           amd::getTargets(), nvptx::getTargets())) {
    names.insert(target->getChip().target);
    if (target->getChip().target != name)
      continue;
    if (chip.empty() || chip == target->getChip().name)
      return target;
    chips.insert(target->getChip().name);
  }
  if (chips.empty())
    emitError() << "unknown target '" << name << "'; choose one of "
                << llvm::join(names, ", ");
  else
    emitError() << "unknown chip '" << chip << "' for " << name
                << "; choose one of " << llvm::join(chips, ", ");
  return nullptr;
}

void pcf::registerTargetDialects(DialectRegistry &registry) {
  registry.insert<LLVM::LLVMDialect>();
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  amd::registerDialects(registry);
  nvptx::registerDialects(registry);
}

std::optional<int64_t>
pcf::countLibraryCall(Operation *op, ArrayRef<LibraryFunction> library) {
  if (!isa<math::MathDialect>(op->getDialect()) &&
      !isa<arith::DivFOp, arith::RemFOp>(op))
    return std::nullopt;
  Type type = op->getResult(0).getType();
  if (!isa<FloatType>(type) ||
      isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::FloorOp,
          math::FmaOp, math::RoundEvenOp, math::TruncOp>(op))
    return std::nullopt;
  const LibraryFunction *function =
      llvm::find_if(library.drop_back(), [&](const LibraryFunction &row) {
        return row.op == op->getName().stripDialect();
      });
  return type.isF64() ? function->wide : function->single;
}
