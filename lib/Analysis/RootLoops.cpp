#include "Analysis/RootLoops.h"

#include "Support/TensorSizes.h"

#include "mlir/Interfaces/ValueBoundsOpInterface.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

SmallVector<int64_t> pcf::getLoopBounds(linalg::LinalgOp op) {
  SmallVector<int64_t> bounds = op.getStaticLoopRanges();
  for (auto [loop, bound] : llvm::enumerate(bounds)) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(loop, dims);
    for (auto [operand, dim] : dims) {
      if (ShapedType::isStatic(bound))
        break;
      bound = ValueBoundsConstraintSet::computeConstantBound(
                  presburger::BoundType::UB, {operand, dim}, nullptr,
                  /*closedUB=*/true)
                  .value_or(ShapedType::kDynamic);
      if (bound >= kLooseBound)
        bound = ShapedType::kDynamic;
    }
  }
  return bounds;
}

std::pair<Value, unsigned> pcf::getLoopSource(linalg::LinalgOp op,
                                              unsigned loop) {
  SmallVector<std::pair<Value, unsigned>> dims;
  op.mapIterationSpaceDimToAllOperandDims(loop, dims);
  // Upstream leaves out the operands that have a window too.
  for (OpOperand &operand : op->getOpOperands())
    if (std::optional<unsigned> dim =
            op.getMatchingIndexingMap(&operand).getResultPosition(
                getAffineDimExpr(loop, op.getContext())))
      dims.emplace_back(operand.get(), *dim);
  return dims.front();
}

OpFoldResult pcf::buildLoopExtent(OpBuilder &builder, Location loc,
                                  linalg::LinalgOp op, unsigned loop) {
  if (int64_t known = op.getStaticLoopRanges()[loop];
      ShapedType::isStatic(known))
    return builder.getIndexAttr(known);
  auto [operand, dim] = getLoopSource(op, loop);
  return buildSizes(builder, loc, operand)[dim];
}

SmallVector<unsigned> pcf::getResultLoops(linalg::LinalgOp op) {
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  return llvm::map_to_vector(
      llvm::seq(map.getNumResults()),
      [&](unsigned position) { return map.getDimPosition(position); });
}

SmallVector<unsigned> pcf::getReductionLoops(linalg::LinalgOp op) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  return loops;
}

int64_t pcf::getArea(ArrayRef<int64_t> tile, ArrayRef<unsigned> loops) {
  constexpr int64_t kMaxArea = 1 << 24;
  int64_t area = 1;
  for (unsigned loop : loops)
    area = std::min(area * std::min(tile[loop], kMaxArea), kMaxArea);
  return area;
}

SmallVector<unsigned> pcf::getSpannedLoops(ArrayRef<unsigned> loops,
                                           ArrayRef<int64_t> tile) {
  auto spanned = llvm::filter_to_vector(
      loops, [&](unsigned loop) { return tile[loop] > 1; });
  return spanned.empty() ? llvm::to_vector(loops.take_back()) : spanned;
}

int64_t pcf::getRunLimit(ArrayRef<unsigned> loops, ArrayRef<int64_t> tile,
                         int64_t limit) {
  SmallVector<unsigned> spanned = getSpannedLoops(loops, tile);
  return spanned.size() > 1 ? std::gcd(tile[spanned.back()], limit) : limit;
}
