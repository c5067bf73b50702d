#include "Codegen/Form/Form.h"
#include "Codegen/Plan/Plan.h"

using namespace mlir;
using namespace mlir::pcf;

void pcf::annotateWrittenKernel(ParallelOpInterface op) {
  op->walk([&](pcf_gpu::MmaOp product) {
    if (isa<LoopOp>(op) && !op->hasAttr(pcf_gpu::kBandAttr))
      pcf_gpu::setNumber(op, pcf_gpu::kBandAttr, kUsualBand);
    auto read = product.getRhs().getDefiningOp<ReadSliceOp>();
    auto tile =
        read ? getOrigin(read.getRef()).getDefiningOp<AllocOp>() : nullptr;
    if (tile && product.getInstruction().describe().rhsFragments == 2)
      pcf_gpu::setNumber(
          tile, pcf_gpu::kPairedRowsAttr,
          llvm::product_of(product.getRhs().getType().getShape().drop_front()));
  });
}
