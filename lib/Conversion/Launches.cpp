// Makes launches fit for upstream's host lowering with its default options.

#include "Analysis/ElementTypes.h"
#include "Conversion/Conversion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

static Value getFirstAddress(OpBuilder &builder, Location loc, Value buffer) {
  Value start =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, loc, buffer);
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity())
    return start;
  Value offset = memref::ExtractStridedMetadataOp::create(builder, loc, buffer)
                     .getOffset();
  Value bytes = arith::ConstantIndexOp::create(
      builder, loc, getElementBytes(type.getElementType()));
  return arith::AddIOp::create(
      builder, loc, start, arith::MulIOp::create(builder, loc, offset, bytes));
}

void pcf::prepareLaunch(RewriterBase &rewriter, gpu::LaunchFuncOp launch,
                        const Target &target) {
  Location loc = launch.getLoc();
  rewriter.setInsertionPoint(launch);
  // Upstream would pass all the fields of a memref, or ignore its offset.
  for (OpOperand &operand : launch.getKernelOperandsMutable())
    if (isa<MemRefType>(operand.get().getType()))
      rewriter.modifyOpInPlace(launch, [&] {
        operand.set(getFirstAddress(rewriter, loc, operand.get()));
      });
  for (Value operand : llvm::to_vector(launch.getKernelOperands()))
    if (auto map = operand.getDefiningOp<pcf_gpu::TileMapOp>())
      rewriter.replaceOp(
          map,
          target.buildTileMap(rewriter, map,
                              getFirstAddress(rewriter, loc, map.getBuffer())));
  // Drivers take an empty grid for an error. Ours is empty if its width is.
  Value width = launch.getGridSizeX();
  if (getConstantIntValue(width))
    return;
  Value hasWork =
      arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::sgt, width,
                            arith::ConstantIndexOp::create(rewriter, loc, 0));
  rewriter.moveOpBefore(launch,
                        scf::IfOp::create(rewriter, loc, hasWork).thenYield());
}

void pcf::clearWorkspaces(RewriterBase &rewriter, func::FuncOp function) {
  Type token = gpu::AsyncTokenType::get(function.getContext());
  for (auto alloc : function.getOps<memref::AllocOp>()) {
    if (!alloc->hasAttr(pcf_gpu::kZeroedAttr))
      continue;
    // Upstream lowers only the asynchronous form.
    ImplicitLocOpBuilder builder(alloc.getLoc(), alloc->getNextNode(),
                                 rewriter.getListener());
    Value zero = arith::ConstantOp::create(
        builder, builder.getZeroAttr(alloc.getType().getElementType()));
    Value stream =
        gpu::WaitOp::create(builder, token, ValueRange()).getAsyncToken();
    Value cleared = gpu::MemsetOp::create(builder, token, stream, alloc, zero)
                        .getAsyncToken();
    gpu::WaitOp::create(builder, Type(), cleared);
  }
}
