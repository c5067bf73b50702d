#include "Codegen/Distribute/LaneBuilder.h"

#include "Analysis/RootLoops.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Problem.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

Location LaneBuilder::named(const Twine &name) const {
  return NameLoc::get(rewriter.getStringAttr(name), loc);
}

LaneBuilder::LaneBuilder(RewriterBase &rewriter, linalg::LinalgOp root,
                         ArrayRef<Allocation> tiles)
    : rewriter(rewriter), root(root), loc(root.getLoc()),
      plan(pcf_gpu::getPlan(root)), tile(plan.getTile().asArrayRef()),
      evaluator(std::make_shared<VectorEvaluator>(rewriter, loc)),
      math(*evaluator) {
  MLIRContext *context = rewriter.getContext();
  rewriter.setInsertionPoint(root);
  findSizes();
  auto results = llvm::map_to_vector(root->getResults(), [&](Value result) {
    return getUntiedResult(rewriter, loc, result.getType(),
                           buildSizes(rewriter, loc, result));
  });
  subgroups = GenericOp::create(rewriter, loc, SubgroupScopeAttr::get(context),
                                results);
  PCFDialect::WorkersAttrHelper(context).setAttr(
      subgroups, rewriter.getI64IntegerAttr(
                     llvm::product_of(plan.getWaves().asArrayRef()) +
                     (plan.getRoles() ? plan.getRoles().getProducers() : 0)));

  if (!tiles.empty()) {
    rewriter.createBlock(&subgroups.getInitializer());
    SmallVector<Value> allocs;
    for (auto [index, shared] : llvm::enumerate(tiles)) {
      auto alloc = AllocOp::create(rewriter, loc, shared.type, ValueRange());
      alloc->setDiscardableAttrs(shared.attributes);
      allocs.push_back(alloc);
      sharedTiles.push_back(subgroups.getBody().insertArgument(
          index, shared.type,
          named(Twine(static_cast<char>('a' + index % 26)) + "_tile")));
    }
    YieldOp::create(rewriter, loc, allocs);
  }
  rewriter.setInsertionPointToStart(&subgroups.getBody().front());
  auto lanes = GenericOp::create(rewriter, loc, LaneScopeAttr::get(context));
  // So that a target with another number of lanes refuses this code.
  PCFDialect::WorkersAttrHelper(context).setAttr(
      lanes, rewriter.getI64IntegerAttr(
                 plan.getAccumulator().getValue().domain[kLaneDim]));
  rewriter.setInsertionPointToStart(&lanes.getBody().front());
  wave = math.getExpr(subgroups.getIds().front());
  lane = math.getExpr(lanes.getIds().front());
  buildPartLoops();
}

LaneBuilder::LaneBuilder(LaneBuilder &outer, linalg::LinalgOp op,
                         pcf_gpu::PlanAttr plan)
    : rewriter(outer.rewriter), root(op), loc(op.getLoc()), plan(plan),
      tile(plan.getTile().asArrayRef()), evaluator(outer.evaluator),
      math(*evaluator), subgroups(outer.subgroups), wave(outer.wave),
      lane(outer.lane) {
  findSizes();
}

void LaneBuilder::findSizes() {
  for (auto [loop, step] : llvm::enumerate(tile)) {
    sizes.push_back(math.getExpr(buildLoopExtent(rewriter, loc, root, loop)));
    inside.push_back(step && sizes.back().isMultipleOf(step) &&
                     isa<AffineConstantExpr>(sizes.back()));
  }
  origin.assign(sizes.size(), rewriter.getAffineConstantExpr(0));
  ends = sizes;
}

void LaneBuilder::buildPartLoops() {
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  SmallVector<int64_t> bounds = getLoopBounds(root);
  for (unsigned loop : getResultLoops(root)) {
    if (!tile[loop] ||
        (ShapedType::isStatic(bounds[loop]) && bounds[loop] <= tile[loop]))
      continue;
    Value first = math.buildValue(zero), end = math.buildValue(sizes[loop]);
    auto parts = scf::ForOp::create(rewriter, loc, first, end,
                                    math.buildValue(zero + tile[loop]));
    parts.getInductionVar().setLoc(named("part"));
    rewriter.setInsertionPointToStart(parts.getBody());
    origin[loop] = math.getExpr(parts.getInductionVar());
    ends[loop] = origin[loop] +
                 (inside[loop] ? zero + tile[loop]
                               : math.getExpr(buildClamped(
                                     origin[loop], tile[loop], sizes[loop])));
  }
}

void LaneBuilder::finish() { rewriter.replaceOp(root, subgroups); }

void LaneBuilder::advance(Point &point, ArrayRef<unsigned> loops,
                          AffineExpr index) const {
  SmallVector<unsigned> spanned = getSpannedLoops(loops, tile);
  for (unsigned loop : llvm::reverse(spanned)) {
    point[loop] =
        point[loop] + (loop == spanned.front() ? index : index % tile[loop]);
    index = index.floorDiv(tile[loop]);
  }
}

void LaneBuilder::setExtent(ArrayRef<unsigned> loops, int64_t extent) {
  SmallVector<unsigned> spanned = getSpannedLoops(loops, tile);
  if (extent > getArea(tile, spanned) && !spanned.empty())
    inside[spanned.front()] = false;
}

SmallVector<AffineExpr> LaneBuilder::locate(const Layout &layout,
                                            ArrayRef<int64_t> indices) {
  SmallVector<AffineExpr> point{wave, lane};
  llvm::append_range(point,
                     getAffineConstantExprs(indices, rewriter.getContext()));
  point.resize(layout.domain.size(), rewriter.getAffineConstantExpr(0));
  return layout.at(point);
}

OpFoldResult LaneBuilder::buildClamped(AffineExpr index, int64_t length,
                                       AffineExpr end) {
  auto against = [&](int64_t bound) {
    return AffineMap::get(0, 1,
                          {rewriter.getAffineSymbolExpr(0),
                           rewriter.getAffineConstantExpr(bound)},
                          rewriter.getContext());
  };
  OpFoldResult left = affine::makeComposedFoldedAffineMin(
      rewriter, loc, against(length), math.build(end - index));
  return affine::makeComposedFoldedAffineMax(rewriter, loc, against(0), left);
}

Slice LaneBuilder::getSlice(OpOperand *operand, const Point &point,
                            ArrayRef<int64_t> shape) {
  SmallVector<OpFoldResult> offsets, lengths;
  for (AffineExpr expr : root.getMatchingIndexingMap(operand).getResults()) {
    unsigned loop = cast<AffineDimExpr>(expr).getPosition();
    offsets.push_back(math.build(point[loop]));
    lengths.push_back(inside[loop]
                          ? rewriter.getIndexAttr(shape[loop])
                          : buildClamped(point[loop], shape[loop], ends[loop]));
  }
  return Slice::dense(rewriter.getContext(), offsets, lengths);
}

Value LaneBuilder::read(OpOperand *operand, const Point &point,
                        ArrayRef<int64_t> shape, ArrayRef<unsigned> lastLoops,
                        bool mayOverrun) {
  return read(operand->get(), operand, point, shape, lastLoops, mayOverrun);
}

Value LaneBuilder::read(Value source, OpOperand *operand, const Point &point,
                        ArrayRef<int64_t> shape, ArrayRef<unsigned> lastLoops,
                        bool mayOverrun) {
  AffineMap map = root.getMatchingIndexingMap(operand);
  auto order = llvm::to_vector(llvm::seq(map.getNumResults()));
  llvm::stable_sort(order, [&](unsigned a, unsigned b) {
    auto rank = [&](unsigned position) {
      return lastLoops.rend() -
             llvm::find(llvm::reverse(lastLoops), map.getDimPosition(position));
    };
    return rank(a) < rank(b);
  });
  SmallVector<int64_t> vectorShape;
  SmallVector<bool> inBounds;
  for (unsigned position : order) {
    vectorShape.push_back(shape[map.getDimPosition(position)]);
    inBounds.push_back(isInside(map.getDimPosition(position)) && !mayOverrun);
  }
  auto indices = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return math.buildValue(expr.replaceDims(point));
  });
  Type type = getElementTypeOrSelf(source);
  Value zero =
      arith::ConstantOp::create(rewriter, loc, rewriter.getZeroAttr(type));
  if (root.isDpsInit(operand) && hasParts() &&
      llvm::is_contained(inBounds, false)) {
    auto kept = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
      return math.build(expr.replaceDims(ends));
    });
    SmallVector<OpFoldResult> zeros(kept.size(), rewriter.getIndexAttr(0));
    source = tensor::ExtractSliceOp::create(
        rewriter, loc, source, zeros, kept,
        Slice::dense(rewriter.getContext(), zeros, kept).strides);
  }
  return vector::TransferReadOp::create(
      rewriter, loc, VectorType::get(vectorShape, type), source, indices, zero,
      AffineMap::getPermutationMap(order, rewriter.getContext()),
      ArrayRef(inBounds));
}

void LaneBuilder::write(unsigned result, Value vector, const Point &point,
                        ArrayRef<int64_t> shape) {
  OpOperand *init = root.getDpsInitOperand(result);
  auto type = VectorType::get(
      applyPermutationMap(root.getMatchingIndexingMap(init), shape),
      getElementTypeOrSelf(vector));
  vector = rewriter.createOrFold<vector::ShapeCastOp>(loc, type, vector);
  WriteSliceOp::create(rewriter, loc, vector, subgroups.getRefs()[result],
                       getSlice(init, point, shape));
}
