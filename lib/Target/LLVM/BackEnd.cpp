#include "Target/LLVM/BackEnd.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Passes/PassBuilder.h"

using namespace mlir;
using namespace mlir::pcf;

LogicalResult pcf::optimize(llvm::Module &module, llvm::TargetMachine &machine,
                            StringRef passes, StringRef libraries,
                            Location loc) {
  for (llvm::Function &function : module) {
    // NVPTX's passes replace calls of this one with the target's settings.
    if (function.isDeclaration() && !function.isIntrinsic() &&
        !function.use_empty() && function.getName() != "__nvvm_reflect")
      return emitError(loc) << "the device libraries in " << libraries
                            << " lack " << function.getName();
    if (function.isDeclaration() || function.hasKernelCallingConv())
      continue;
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  // Our IR arrives hoisted, unrolled and vectorized, so most of -O3 would find
  // nothing.
  llvm::ModulePassManager pipeline;
  llvm::cantFail(builder.parsePassPipeline(
      pipeline,
      (passes + ",globaldce,function(sroa,early-cse,simplifycfg,loop(loop-"
                "rotate),instcombine<no-verify-fixpoint>,simplifycfg)")
          .str()));
  pipeline.run(module, modules);
  return success();
}

FailureOr<SmallVector<char, 0>> pcf::emitCode(llvm::Module &module,
                                              llvm::TargetMachine &machine,
                                              CodeFormat format, Location loc) {
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (format == CodeFormat::LLVM) {
    stream << module;
    return bytes;
  }
  // Without a handler, LLVM ends the process on an error.
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo *info, void *text) {
        llvm::raw_string_ostream out(*static_cast<std::string *>(text));
        llvm::DiagnosticPrinterRawOStream printer(out);
        if (info->getSeverity() == llvm::DS_Error)
          info->print(printer);
      },
      &errors);
  {
    // Assembly is whole only once its printer is gone.
    llvm::legacy::PassManager passes;
    machine.Options.MCOptions.AsmVerbose = true;
    if (machine.addPassesToEmitFile(passes, stream, nullptr,
                                    format == CodeFormat::Binary
                                        ? llvm::CodeGenFileType::ObjectFile
                                        : llvm::CodeGenFileType::AssemblyFile))
      return emitError(loc) << "this LLVM has no back end for "
                            << machine.getTargetTriple().str();
    passes.run(module);
  }
  if (!errors.empty())
    return emitError(loc) << "LLVM's back end failed: " << errors;
  return bytes;
}

void pcf::warnOfSpills(gpu::GPUModuleOp kernels, const Code &code) {
  for (auto kernel : kernels.getOps<FunctionOpInterface>())
    if (int64_t spills = code.usage.lookup(kernel.getName()).spills)
      emitWarning(kernel.getLoc())
          << "kernel " << kernel.getName() << " spills " << spills
          << " registers; give it a smaller tile or more waves, or leave its "
             "plan to pcf-compile";
}
