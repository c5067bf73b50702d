#include "Emulator/HostCode.h"

#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;
namespace emulator = mlir::pcf::emulator;

void emulator::addPackedEntry(Function &function, const Twine &name) {
  IRBuilder<> builder(function.getContext());
  Function *entry = Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false),
      Function::ExternalLinkage, name, function.getParent());
  builder.SetInsertPoint(BasicBlock::Create(function.getContext(), "", entry));
  SmallVector<llvm::Value *> arguments;
  for (Argument &argument : function.args()) {
    llvm::Value *slot = builder.CreateConstGEP1_64(
        builder.getPtrTy(), entry->getArg(0), argument.getArgNo());
    arguments.push_back(builder.CreateLoad(
        argument.getType(), builder.CreateLoad(builder.getPtrTy(), slot)));
  }
  builder.CreateCall(&function, arguments);
  builder.CreateRetVoid();
}

static void guardDivision(Instruction &division) {
  IRBuilder<> builder(&division);
  Type *type = division.getType();
  Value *divisor = builder.CreateFreeze(division.getOperand(1));
  Value *isUndefined = builder.CreateIsNull(divisor);
  if (division.getOpcode() == Instruction::SDiv ||
      division.getOpcode() == Instruction::SRem) {
    Value *least = ConstantInt::get(
        type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
    isUndefined = builder.CreateOr(
        isUndefined,
        builder.CreateAnd(
            builder.CreateICmpEQ(division.getOperand(0), least),
            builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type))));
  }
  division.setOperand(
      1, builder.CreateSelect(isUndefined, ConstantInt::get(type, 1), divisor));
}

mlir::pcf::runtime::Result<std::unique_ptr<orc::LLJIT>>
emulator::compileForHost(orc::ThreadSafeModule module, CodeGenOptLevel level) {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  auto describe = [](Error error) {
    return runtime::Error{"cannot compile for this CPU: " +
                          toString(std::move(error))};
  };
  Expected<orc::JITTargetMachineBuilder> machine =
      orc::JITTargetMachineBuilder::detectHost();
  if (!machine)
    return describe(machine.takeError());
  // Their conversions to bf16 flush subnormals.
  if (machine->getTargetTriple().isX86())
    machine->addFeatures({"-avx512bf16", "-avxneconvert"});
  machine->setCodeGenOptLevel(level);
  machine->getOptions().AllowFPOpFusion = FPOpFusion::Strict;
  Expected<std::unique_ptr<orc::LLJIT>> jit =
      orc::LLJITBuilder().setJITTargetMachineBuilder(*machine).create();
  if (!jit)
    return describe(jit.takeError());
  // It has the conversions of narrow floats, and copies of memrefs.
  auto runtimeLibrary = orc::DynamicLibrarySearchGenerator::Load(
      PCF_RUNNER_UTILS, (*jit)->getDataLayout().getGlobalPrefix());
  if (!runtimeLibrary)
    return describe(runtimeLibrary.takeError());
  (*jit)->getMainJITDylib().addGenerator(std::move(*runtimeLibrary));

  module.withModuleDo([&](Module &code) {
    code.setDataLayout((*jit)->getDataLayout());
    code.setTargetTriple((*jit)->getTargetTriple());
    for (Function &function : code)
      for (Instruction &instruction : instructions(function))
        if (instruction.isIntDivRem())
          guardDivision(instruction);
  });
  if (Error error = (*jit)->addIRModule(std::move(module)))
    return describe(std::move(error));
  return std::move(*jit);
}
