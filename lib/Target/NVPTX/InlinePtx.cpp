#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::pcf;

Value nvptx::buildPtx(OpBuilder &builder, Location loc, const Twine &text,
                      const Twine &constraints, ValueRange operands,
                      Type result) {
  std::string all = constraints.str();
  all += all.empty() ? "~{memory}" : ",~{memory}";
  return LLVM::InlineAsmOp::create(
             builder, loc, result, operands, text.str(), all,
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

void nvptx::awaitEarlierKernel(RewriterBase &rewriter, gpu::GPUFuncOp kernel) {
  Location loc = kernel.getLoc();
  buildPtx(rewriter, loc, "griddepcontrol.launch_dependents;");
  buildPtx(rewriter, loc, "griddepcontrol.wait;");
  // LLVM takes a load of what the kernel never writes to be free to go
  // anywhere, so each address comes out of something that stays after the wait.
  for (Value buffer : kernel.getArguments())
    for (Operation *user : llvm::to_vector(buffer.getUsers())) {
      auto cast = dyn_cast<UnrealizedConversionCastOp>(user);
      if (!cast || !isa<MemRefType>(buffer.getType()))
        continue;
      Value pointer = rewriter.clone(*cast)->getResult(0);
      rewriter.replaceAllOpUsesWith(cast, buildPtx(rewriter, loc, "", "=l,0",
                                                   pointer, pointer.getType()));
    }
}
