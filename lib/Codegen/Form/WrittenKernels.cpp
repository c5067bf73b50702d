#include "Analysis/ElementTypes.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/Loops.h"
#include "Codegen/Plan/Plan.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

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

/// Whether `op` is sure to compile inside a tile. Any other leaves its kernel
/// as it was written.
static bool suitsTile(Operation &op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return hasConstantBounds(loop) &&
           llvm::all_of(loop.getBody()->without_terminator(), suitsTile);
  bool isScalar =
      op.getNumRegions() == 0 &&
      llvm::none_of(op.getOperandTypes(), llvm::IsaPred<ShapedType>);
  return isMemoryEffectFree(&op) &&
         (isScalar || op.hasTrait<OpTrait::Elementwise>() ||
          isa<linalg::LinalgOp, tensor::ExtractSliceOp, tensor::InsertSliceOp,
              tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::PadOp,
              tensor::CastOp, tensor::DimOp>(op));
}

/// Whether the workgroups of `loop` only compute tensors with linalg, and write
/// those last.
static bool isTiledLinalg(LoopOp loop) {
  Block &body = loop.getBody().front();
  auto isPlain = [&](Operation &op) {
    if (auto write = dyn_cast<WriteSliceOp>(op))
      return isa<TensorType>(write.getValue().getType()) &&
             llvm::is_contained(loop.getRefs(), write.getRef());
    if (auto read = dyn_cast<ReadSliceOp>(op))
      return isa<TensorType>(read.getType()) &&
             llvm::is_contained(loop.getRefs(), read.getRef()) &&
             llvm::none_of(body.getOps<WriteSliceOp>(),
                           [&](WriteSliceOp write) {
                             return write.getRef() == read.getRef() &&
                                    write->isBeforeInBlock(read);
                           });
    return suitsTile(op);
  };
  return isa<WorkgroupScopeAttr>(loop.getScope()) &&
         loop.getBody().hasOneBlock() &&
         !cast<ParallelOpInterface>(*loop).getRequestedWorkers() &&
         llvm::all_of(loop.getResultTypes(), llvm::IsaPred<TensorType>) &&
         llvm::all_of(body.without_terminator(), isPlain) &&
         loop.walk([](linalg::LinalgOp) { return WalkResult::interrupt(); })
             .wasInterrupted();
}

static void convertToForall(RewriterBase &rewriter, LoopOp loop) {
  Location loc = loop.getLoc();
  auto parallel = cast<ParallelOpInterface>(*loop);
  rewriter.setInsertionPoint(loop);
  SmallVector<Value> inits(loop.getNumResults());
  for (OpOperand &init : parallel.getInitsMutable())
    inits[parallel.getTiedResult(init).getResultNumber()] = init.get();
  for (auto [index, init] : llvm::enumerate(inits))
    if (!init)
      init =
          tensor::EmptyOp::create(rewriter, loc, loop.getResultTypes()[index],
                                  parallel.getResultSizes(index));
  auto forall = scf::ForallOp::create(
      rewriter, loc, getAsOpFoldResult(loop.getCounts()), inits, std::nullopt);

  Block &body = loop.getBody().front();
  for (auto [ref, shared] :
       llvm::zip_equal(loop.getRefs(), forall.getRegionOutArgs()))
    for (Operation *user : llvm::to_vector(ref.getUsers())) {
      if (auto read = dyn_cast<ReadSliceOp>(user)) {
        Slice slice = Slice::of(read);
        rewriter.setInsertionPoint(read);
        rewriter.replaceOpWithNewOp<tensor::ExtractSliceOp>(
            read, cast<RankedTensorType>(read.getType()), shared, slice.offsets,
            slice.sizes, slice.strides);
        continue;
      }
      auto write = cast<WriteSliceOp>(user);
      Slice slice = Slice::of(write);
      rewriter.setInsertionPointToStart(forall.getTerminator().getBody());
      tensor::ParallelInsertSliceOp::create(
          rewriter, write.getLoc(), write.getValue(), shared, slice.offsets,
          slice.sizes, slice.strides);
      rewriter.eraseOp(write);
    }
  rewriter.eraseOp(body.getTerminator());
  auto arguments = llvm::to_vector_of<Value>(forall.getRegionOutArgs());
  arguments.append(forall.getInductionVars());
  rewriter.inlineBlockBefore(&body, forall.getTerminator(), arguments);
  rewriter.replaceOp(loop, forall);
}

void pcf::adoptWorkgroupLoops(RewriterBase &rewriter, Block &block) {
  for (auto loop : llvm::to_vector(block.getOps<LoopOp>()))
    if (isTiledLinalg(loop))
      convertToForall(rewriter, loop);
}

/// Null if no consumer can be fused.
static ParallelOpInterface fuseOneEpilogue(RewriterBase &rewriter,
                                           ParallelOpInterface kernel) {
  for (Operation *next = kernel->getNextNode(); next;
       next = next->getNextNode())
    if (isElementwise(next) &&
        llvm::none_of(next->getResultTypes(), isPacked) &&
        !isMarkedRoot(next) && isMemoryEffectFree(next) &&
        llvm::any_of(next->getOperands(), [&](Value operand) {
          return operand.getDefiningOp() == kernel;
        }))
      if (FailureOr<ParallelOpInterface> fused =
              fuseConsumer(rewriter, kernel, next);
          succeeded(fused))
        return ParallelOpInterface(*fused);
  return nullptr;
}

void pcf::fuseIntoWrittenKernels(RewriterBase &rewriter, Block &block) {
  for (ParallelOpInterface kernel :
       llvm::to_vector(block.getOps<ParallelOpInterface>()))
    while (kernel)
      kernel = fuseOneEpilogue(rewriter, kernel);
}
