#include "Codegen/Form/Form.h"
#include "Codegen/Form/Loops.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pcf;

static void insertAsSlice(RewriterBase &rewriter, tensor::InsertOp op) {
  SmallVector<OpFoldResult> ones(op.getIndices().size(),
                                 rewriter.getIndexAttr(1));
  Value single =
      tensor::SplatOp::create(rewriter, op.getLoc(), op.getScalar(), ones);
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
      op, single, op.getDest(), getAsOpFoldResult(op.getIndices()), ones, ones);
}

static LogicalResult reshapeInSteps(RewriterBase &rewriter,
                                    tensor::ReshapeOp op) {
  auto from = cast<RankedTensorType>(op.getSource().getType()),
       to = cast<RankedTensorType>(op.getType());
  if (!from.hasStaticShape() || !to.hasStaticShape())
    return failure();
  auto all = [](RankedTensorType type) {
    return SmallVector<ReassociationIndices>(
        type.getRank() ? 1 : 0, llvm::to_vector<2>(llvm::seq(type.getRank())));
  };
  Value flat = op.getSource();
  if (from.getRank() > 1 || !to.getRank())
    flat = tensor::CollapseShapeOp::create(rewriter, op.getLoc(), flat,
                                           all(to.getRank() ? from : to));
  if (flat.getType() != to)
    flat = tensor::ExpandShapeOp::create(rewriter, op.getLoc(), to, flat,
                                         all(from.getRank() ? to : from));
  rewriter.replaceOp(op, flat);
  return success();
}

static LogicalResult decomposeOp(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](linalg::PackOp pack) {
        return linalg::lowerPack(rewriter, pack);
      })
      .Case([&](linalg::UnPackOp unpack) {
        return linalg::lowerUnPack(rewriter, unpack);
      })
      .Case([&](linalg::AggregatedOpInterface aggregate) {
        FailureOr<SmallVector<Value>> parts =
            aggregate.decomposeOperation(rewriter);
        if (succeeded(parts))
          rewriter.replaceOp(op, *parts);
        return LogicalResult(parts);
      })
      .Case<tensor::GenerateOp, tensor::FromElementsOp>([&](auto producer) {
        return linalg::rewriteInDestinationPassingStyle(rewriter, producer);
      })
      .Case([&](tensor::ReshapeOp reshape) {
        return reshapeInSteps(rewriter, reshape);
      })
      .Case([&](tensor::PadOp pad) -> LogicalResult {
        if (pad.getConstantPaddingValue())
          return success();
        return linalg::rewriteInDestinationPassingStyle(rewriter, pad);
      })
      .Case<scf::ForallOp, scf::ForOp>([&](auto loop) {
        if (!loop->template getParentOfType<linalg::LinalgOp>())
          normalizeLoop(rewriter, loop);
        return success();
      })
      .Default(success());
}

/// Front ends index a dimension of one element with 0. A loop of one iteration
/// says the same, and shows that the op keeps its operand's elements apart.
static void nameUnitDimensions(RewriterBase &rewriter, linalg::GenericOp op) {
  MLIRContext *context = op.getContext();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  SmallVector<utils::IteratorType> kinds = op.getIteratorTypesArray();
  // Results come first, since they may add loops that the inputs can use.
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    AffineMap &map = maps[operand.getOperandNumber()];
    SmallVector<AffineExpr> indices(map.getResults());
    for (auto [index, size] : llvm::zip_equal(indices, op.getShape(&operand))) {
      if (size != 1 || index != 0)
        continue;
      auto isFree = [&](size_t loop) {
        return ranges[loop] == 1 && linalg::isParallelIterator(kinds[loop]) &&
               llvm::none_of(indices, [&](AffineExpr other) {
                 return other.isFunctionOfDim(loop);
               });
      };
      size_t loop = 0;
      while (loop < ranges.size() && !isFree(loop))
        ++loop;
      if (loop == ranges.size() && op.isDpsInit(&operand)) {
        ranges.push_back(1);
        kinds.push_back(utils::IteratorType::parallel);
      }
      if (loop < ranges.size())
        index = rewriter.getAffineDimExpr(loop);
    }
    map = AffineMap::get(ranges.size(), 0, indices, context);
  }
  for (AffineMap &map : maps)
    map = AffineMap::get(ranges.size(), 0, map.getResults(), context);
  rewriter.modifyOpInPlace(op, [&] {
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    op.setIteratorTypesAttr(rewriter.getArrayAttr(
        llvm::map_to_vector(kinds, [&](auto kind) -> Attribute {
          return linalg::IteratorTypeAttr::get(context, kind);
        })));
  });
}

/// Cuts the dependences that are only in the text: on inits that are not read,
/// and on tensors without elements.
static void simplify(RewriterBase &rewriter, linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return;
  rewriter.setInsertionPoint(op);
  if (llvm::is_contained(op.getStaticLoopRanges(), 0))
    return rewriter.replaceOp(op, op.getDpsInits());
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    nameUnitDimensions(rewriter, generic);
  if (!pcf::isElementwise(op))
    return;
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!op.payloadUsesValueFromOperand(&init) &&
        !init.get().getDefiningOp<tensor::EmptyOp>()) {
      Value empty = buildEmptyLike(rewriter, op.getLoc(), init.get());
      rewriter.modifyOpInPlace(op, [&] { init.set(empty); });
    }
}

/// Hand-written kernels are left as they are.
static SmallVector<Operation *> collectOutsideKernels(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) {
    if (!op->getParentOfType<ParallelOpInterface>())
      ops.push_back(op);
  });
  return ops;
}

LogicalResult pcf::decompose(RewriterBase &rewriter, func::FuncOp function) {
  inlineBranches(rewriter, function);
  RewritePatternSet patterns(function.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(function, std::move(patterns));

  for (Operation *op : collectOutsideKernels(function))
    if (failed(decomposeOp(rewriter, op)))
      return op->emitError()
             << "cannot take this '" << op->getName()
             << "' apart; write it as linalg.generic and reshapes";
  for (Operation *op : collectOutsideKernels(function)) {
    rewriter.setInsertionPoint(op);
    if (auto insert = dyn_cast<tensor::InsertOp>(op))
      insertAsSlice(rewriter, insert);
    else if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
      simplify(rewriter, linalgOp);
  }
  return success();
}
