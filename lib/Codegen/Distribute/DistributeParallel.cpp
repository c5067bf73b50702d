#include "Analysis/Contraction.h"
#include "Codegen/Distribute/LaneBuilder.h"
#include "Codegen/Plan/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

static Value convertFloat(OpBuilder &builder, Location loc, Value vector,
                          Type elementType) {
  auto type = cast<VectorType>(vector.getType());
  if (type.getElementType() == elementType)
    return vector;
  if (type.getElementTypeBitWidth() < elementType.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(builder, loc, type.clone(elementType), vector);
  return arith::TruncFOp::create(builder, loc, type.clone(elementType), vector);
}

/// One step of a contraction with a narrow result, which is summed in f32.
static SmallVector<Value> addWideProducts(LaneBuilder &lane,
                                          const Contraction &contraction,
                                          const Window &window,
                                          ValueRange sums) {
  RewriterBase &rewriter = lane.rewriter;
  auto read = [&](const Factor &factor) {
    OpOperand *input = lane.root.getDpsInputOperand(factor.input);
    Value vector = lane.math.read(
        input->get(), window.through(lane.root.getMatchingIndexingMap(input)));
    return factor.convert(rewriter, lane.loc, vector, rewriter.getF32Type());
  };
  SmallVector<Value> next;
  for (auto [product, sum] : llvm::zip_equal(contraction.products, sums)) {
    Value row = read(product.row);
    Value term =
        arith::MulFOp::create(rewriter, lane.loc, row, read(product.column));
    next.push_back(arith::AddFOp::create(rewriter, lane.loc, sum, term));
  }
  return next;
}

/// The body applied over all reductions, for the run of `window`.
static SmallVector<Value> reduce(LaneBuilder &lane, Window window) {
  linalg::LinalgOp root = lane.root;
  RewriterBase &rewriter = lane.rewriter;
  Type resultType = getElementTypeOrSelf(root->getResult(0));
  std::optional<Contraction> narrow;
  if (isa<FloatType>(resultType) && resultType.getIntOrFloatBitWidth() < 32)
    narrow = Contraction::match(root);

  SmallVector<Value> sums;
  for (OpOperand &init : root.getDpsInitsMutable()) {
    Value first = lane.math.read(
        init.get(), window.through(root.getMatchingIndexingMap(&init)));
    sums.push_back(
        narrow ? convertFloat(rewriter, lane.loc, first, rewriter.getF32Type())
               : first);
  }
  SmallVector<unsigned> loops;
  root.getReductionDims(loops);
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto ends = llvm::map_to_vector(loops, [&](unsigned loop) {
    return lane.math.buildValue(lane.sizes[loop]);
  });
  SmallVector<Value> starts(loops.size(), lane.math.buildValue(zero));
  SmallVector<Value> steps(loops.size(), lane.math.buildValue(zero + 1));
  sums =
      scf::buildLoopNest(
          rewriter, lane.loc, starts, ends, steps, sums,
          [&](OpBuilder &, Location, ValueRange indices, ValueRange carried) {
            for (auto [loop, index] : llvm::zip_equal(loops, indices))
              window.coordinates[loop] =
                  window.coordinates[loop] + lane.math.getExpr(index);
            if (narrow)
              return addWideProducts(lane, *narrow, window, carried);
            SmallVector<Value> operands(root.getNumDpsInputs());
            llvm::append_range(operands, carried);
            return lane.math.apply(root, window, operands);
          })
          .results;
  if (narrow)
    for (Value &sum : sums)
      sum = convertFloat(rewriter, lane.loc, sum, resultType);
  return sums;
}

void pcf::distributeParallel(RewriterBase &rewriter, linalg::LinalgOp root) {
  LaneBuilder lane(rewriter, root);
  Layout layout = lane.plan.getAccumulator().getValue();
  SmallVector<unsigned> loops = getResultLoops(root);
  AffineExpr index = lane.locate(layout, {}).front();
  LaneBuilder::Point point = lane.getOrigin();
  SmallVector<int64_t> shape(root.getNumLoops(), 1);
  if (loops.empty()) {
    // A result of rank 0 has no edge to mask at.
    Value first = lane.math.buildValue(index),
          zero = lane.math.buildValue(index * 0);
    Value isFirst = arith::CmpIOp::create(
        rewriter, lane.loc, arith::CmpIPredicate::eq, first, zero);
    rewriter.setInsertionPointToStart(
        scf::IfOp::create(rewriter, lane.loc, isFirst).thenBlock());
  } else {
    lane.setExtent(loops, layout.getSize());
    lane.advance(point, loops, index);
    shape[getSpannedLoops(loops, lane.tile).back()] = layout.domain.back();
  }

  Window window{shape};
  for (auto [loop, start] : llvm::enumerate(point))
    window.coordinates.push_back(lane.math.getExpr(lane.math.build(start)) +
                                 rewriter.getAffineDimExpr(loop));
  for (unsigned loop : loops)
    if (!lane.isInside(loop))
      window.bounds.push_back({window.coordinates[loop], lane.sizes[loop]});
  // A vector needs a dimension, even if the op has no loop.
  if (shape.empty())
    window.shape.push_back(1);

  SmallVector<Value> results =
      root.getNumReductionLoops()
          ? reduce(lane, window)
          : lane.math.apply(root, window,
                            SmallVector<Value>(root->getNumOperands()));
  for (auto [result, vector] : llvm::enumerate(results))
    lane.write(result, vector, point, shape);
  lane.finish();
}
