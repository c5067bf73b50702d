// Works back from each piece that the loop writes. Given where the tiles of a
// value lie in a whole, the op that computes it says where those of its
// operands must lie, and a slice either agrees or the loop is no tiling.

#include "Codegen/Form/Loops.h"
#include "Codegen/Form/Scalarizer.h"
#include "Codegen/Plan/PlanFields.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/AffineBuilder.h"
#include "Support/Coverage.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Where a tile lies along one dimension of the whole. It is null if each tile
/// has all of that dimension.
struct Span {
  AffineExpr shift, extent;
  /// The size of a tile, if it is constant.
  int64_t hint = 0;
  /// Whether an index tells which tile it is in.
  bool isApart = true;

  explicit operator bool() const { return shift != nullptr; }
  bool operator==(const Span &) const = default;
};
using Spans = SmallVector<Span>;

/// Each function gives null if it fails.
class Untiler {
public:
  Untiler(RewriterBase &rewriter, const TiledLoop &loop)
      : rewriter(rewriter), loop(loop), loc(loop.op->getLoc()),
        prover(rewriter.getContext()) {}

  Value buildResult(const TiledLoop::Output &output);

private:
  OpFoldResult build(AffineExpr expr);
  std::optional<Span> findSpan(OpFoldResult offset, OpFoldResult size);
  std::optional<Span> findSpan(Value tile, unsigned dim);
  std::optional<Spans> mapSpans(linalg::LinalgOp op, AffineMap map,
                                ArrayRef<Span> loops);

  Value widen(Value tile, ArrayRef<Span> spans);
  Value widenUniform(Value tile, ArrayRef<Span> spans);
  Value widenSlice(tensor::ExtractSliceOp slice, ArrayRef<Span> spans);
  Operation *widenOp(linalg::LinalgOp op, const Spans &loops);
  linalg::LinalgOp cloneOn(linalg::LinalgOp op, ArrayRef<Value> operands);
  LogicalResult captureLoopValues(linalg::LinalgOp op, linalg::LinalgOp whole,
                                  ArrayRef<Value> operands);
  void shiftIndices(linalg::LinalgOp whole, ArrayRef<Span> loops);
  LogicalResult replaceIds(linalg::LinalgOp whole, ArrayRef<Span> loops);
  Value widenReduction(const TiledLoop::Output &output);

  RewriterBase &rewriter;
  const TiledLoop &loop;
  Location loc;
  IndexProver prover;
  DenseMap<Operation *, std::pair<Spans, Operation *>> widened;
};
} // namespace

OpFoldResult Untiler::build(AffineExpr expr) {
  return prover.variesIn(expr, loop.op) ? OpFoldResult()
                                        : prover.build(rewriter, loc, expr);
}

std::optional<Span> Untiler::findSpan(OpFoldResult offset, OpFoldResult size) {
  std::optional<Tiling> tiling = loop.findTiling(prover, offset, size);
  if (!tiling || !tiling->extent)
    return std::nullopt;
  return Span{prover.expand(loop.ids[tiling->id]) * tiling->step,
              tiling->extent, prover.getConstant(tiling->step).value_or(0)};
}

/// The span of the slice that a dimension of `tile` comes from.
std::optional<Span> Untiler::findSpan(Value tile, unsigned dim) {
  if (!loop.contains(tile))
    return std::nullopt;
  if (auto cast = tile.getDefiningOp<tensor::CastOp>())
    return findSpan(cast.getSource(), dim);
  if (auto slice = tile.getDefiningOp<tensor::ExtractSliceOp>()) {
    llvm::SmallBitVector kept = slice.getDroppedDims().flip();
    dim = llvm::to_vector(kept.set_bits())[dim];
    OpFoldResult offset = slice.getMixedOffsets()[dim];
    OpFoldResult size = slice.getMixedSizes()[dim];
    bool isWhole = isZeroInteger(offset) &&
                   prover.isEqual(prover.expand(size),
                                  prover.getSize(slice.getSource(), dim));
    if (!isOneInteger(slice.getMixedStrides()[dim]))
      return std::nullopt;
    return isWhole ? findSpan(slice.getSource(), dim) : findSpan(offset, size);
  }
  if (!pcf::isElementwise(tile.getDefiningOp()))
    return std::nullopt;
  auto op = tile.getDefiningOp<linalg::LinalgOp>();
  SmallVector<std::pair<Value, unsigned>> dims;
  op.mapIterationSpaceDimToAllOperandDims(
      op.getIndexingMapMatchingResult(cast<OpResult>(tile)).getDimPosition(dim),
      dims);
  for (auto [operand, position] : dims)
    if (std::optional<Span> span = findSpan(operand, position))
      return span;
  return std::nullopt;
}

/// A fill, or a tensor that is undefined, is alike wherever its tiles lie.
Value Untiler::widenUniform(Value tile, ArrayRef<Span> spans) {
  OpFoldResult scalar = getSplat(tile);
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, span] : llvm::enumerate(spans))
    sizes.push_back(build(span ? span.extent : prover.getSize(tile, dim)));
  if (llvm::is_contained(sizes, OpFoldResult()))
    return {};
  Value empty =
      tensor::EmptyOp::create(rewriter, loc, sizes, getElementTypeOrSelf(tile));
  if (isUndefined(tile))
    return empty;
  Value value = dyn_cast<Value>(scalar);
  if (!value)
    value = arith::ConstantOp::create(rewriter, loc,
                                      cast<TypedAttr>(cast<Attribute>(scalar)));
  return linalg::FillOp::create(rewriter, loc, value, empty).getResult(0);
}

Value Untiler::widenSlice(tensor::ExtractSliceOp slice, ArrayRef<Span> spans) {
  Slice whole = Slice::of(slice);
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  Spans inSource;
  SmallVector<int64_t> shape;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(whole.offsets, whole.sizes, whole.strides)) {
    Span span = dropped[dim] ? Span() : spans.consume_front();
    AffineExpr start = prover.expand(offset), step = prover.expand(stride);
    // Either this slice moves with the tile, or its source does.
    bool moves = prover.variesIn(start, loop.op);
    inSource.push_back(span && !moves
                           ? Span{span.shift * step,
                                  start + (span.extent - 1) * step + 1,
                                  span.hint, span.isApart && start == 0}
                           : Span());
    offset = build(span && moves ? start - span.shift * step : start);
    size = build(span ? span.extent : prover.expand(size));
    stride = build(step);
    if (!offset || !size || !stride)
      return {};
    if (!dropped[dim])
      shape.push_back(getConstantIntValue(size).value_or(ShapedType::kDynamic));
  }
  Value source = widen(slice.getSource(), inSource);
  return source ? rewriter.createOrFold<tensor::ExtractSliceOp>(
                      loc, slice.getType().clone(shape), source, whole.offsets,
                      whole.sizes, whole.strides)
                : source;
}

/// The spans of an operand that `map` indexes.
std::optional<Spans> Untiler::mapSpans(linalg::LinalgOp op, AffineMap map,
                                       ArrayRef<Span> loops) {
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  SmallVector<AffineExpr> shifts, lasts, zeros(loops.size(), zero);
  for (auto [index, span] : llvm::enumerate(loops)) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(index, dims);
    if (dims.empty())
      return std::nullopt;
    shifts.push_back(span ? span.shift : zero);
    lasts.push_back(
        (span ? span.extent : prover.getSize(dims[0].first, dims[0].second)) -
        1);
  }
  Spans spans;
  for (AffineExpr expr : map.getResults()) {
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      spans.push_back(loops[dim.getPosition()]);
    else if (expr.replaceDims(shifts) == expr.replaceDims(zeros))
      spans.emplace_back();
    else if (canTile(map))
      spans.push_back({expr.replaceDims(shifts) - expr.replaceDims(zeros),
                       expr.replaceDims(lasts) + 1, 0, false});
    else
      return std::nullopt;
  }
  return spans;
}

/// `op` on whole `operands`. Inputs that are null are left out, and the body
/// still has their arguments. Null if the others do not give the loops.
linalg::LinalgOp Untiler::cloneOn(linalg::LinalgOp op,
                                  ArrayRef<Value> operands) {
  ValueRange inits = operands.take_back(op->getNumResults());
  if (!llvm::is_contained(operands, Value()))
    return clone(rewriter, op, inits.getTypes(), operands);
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (auto [operand, map] :
       llvm::zip_equal(operands, op.getIndexingMapsArray()))
    if (operand) {
      inputs.push_back(operand);
      maps.push_back(map);
    }
  if (llvm::is_contained(inits, Value()) ||
      !inversePermutation(concatAffineMaps(maps, op.getContext())))
    return {};
  auto whole =
      linalg::GenericOp::create(rewriter, op.getLoc(), inits.getTypes(),
                                ArrayRef(inputs).drop_back(inits.size()), inits,
                                maps, op.getIteratorTypesArray());
  if (pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op))
    pcf_gpu::setPlan(whole, plan);
  IRMapping mapping;
  op->getRegion(0).cloneInto(&whole.getRegion(), mapping);
  return whole;
}

/// Has the body compute what it took from the loop, but for the loop's ids.
LogicalResult Untiler::captureLoopValues(linalg::LinalgOp op,
                                         linalg::LinalgOp whole,
                                         ArrayRef<Value> operands) {
  OpBuilder::InsertionGuard guard(rewriter);
  Block *body = whole.getBlock();
  SmallVector<OpOperand *> uses;
  // The loop is not around `whole`, so its values are not "defined above".
  body->walk([&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      if (loop.contains(use.get()))
        uses.push_back(&use);
  });
  Scalarizer start(rewriter, loop.op);
  for (Value id : loop.ids)
    start.bind(id, id);
  for (OpOperand *use : uses) {
    Scalarizer values = start;
    rewriter.setInsertionPoint(use->getOwner());
    auto extract = dyn_cast<tensor::ExtractOp>(use->getOwner());
    bool isTensor = extract && use == &extract.getTensorMutable();
    // The tensor comes after the indices, which must be in the body by then.
    if (isTensor)
      continue;
    Value value = values.getScalar(use->get());
    if (!value)
      return failure();
    use->set(value);
  }
  WalkResult result = body->walk([&](tensor::ExtractOp extract) {
    if (!loop.contains(extract.getTensor()))
      return WalkResult::advance();
    rewriter.setInsertionPoint(extract);
    Value value =
        Scalarizer(start).getElement(extract.getTensor(), extract.getIndices());
    if (value)
      rewriter.replaceOp(extract, value);
    return WalkResult(success(value));
  });
  if (result.wasInterrupted())
    return failure();

  rewriter.setInsertionPointToStart(body);
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (operand)
      continue;
    auto point = llvm::map_to_vector(llvm::seq(op.getNumLoops()), [&](int dim) {
      return Value(linalg::IndexOp::create(rewriter, loc, dim));
    });
    Value value = start.getElement(op->getOpOperand(index), point);
    if (!value)
      return failure();
    rewriter.replaceAllUsesWith(body->getArgument(index), value);
  }
  if (llvm::is_contained(operands, Value()))
    body->eraseArguments(
        [&, index = 0](BlockArgument) mutable { return !operands[index++]; });
  return success();
}

/// Has the body work out which tile a point was in, where it still asks.
LogicalResult Untiler::replaceIds(linalg::LinalgOp whole,
                                  ArrayRef<Span> loops) {
  OpBuilder::InsertionGuard guard(rewriter);
  auto isInBody = [&](OpOperand &use) {
    return whole->isProperAncestor(use.getOwner());
  };
  for (Value id : loop.ids) {
    if (llvm::none_of(id.getUses(), isInBody))
      continue;
    AffineExpr symbol = prover.expand(id), step;
    const Span *span = llvm::find_if(loops, [&](const Span &span) {
      step = span ? span.shift.replace(symbol, symbol * 0 + 1) : step;
      return span && span.isApart && !prover.variesIn(step, loop.op) &&
             prover.isEqual(span.shift, symbol * step);
    });
    if (span == loops.end())
      return failure();
    rewriter.setInsertionPointToStart(whole.getBlock());
    AffineBuilder math(rewriter, loc);
    AffineExpr index = math.getExpr(
        linalg::IndexOp::create(rewriter, loc, span - loops.begin())
            .getResult());
    rewriter.replaceUsesWithIf(
        id, math.buildValue(index.floorDiv(math.getExpr(build(step)))),
        isInBody);
  }
  return success();
}

/// Takes the offsets of the tile out of the body's index arithmetic.
void Untiler::shiftIndices(linalg::LinalgOp whole, ArrayRef<Span> loops) {
  OpBuilder::InsertionGuard guard(rewriter);
  IndexProver local = prover;
  DenseMap<AffineExpr, AffineExpr> shifted;
  whole->walk([&](linalg::IndexOp index) {
    AffineExpr symbol = local.expand(index.getResult());
    if (Span span = loops[index.getDim()])
      shifted[symbol] = symbol - span.shift;
  });
  auto isSum = [](Operation *op) {
    return isa<affine::AffineApplyOp, arith::AddIOp, arith::SubIOp,
               arith::MulIOp>(op) &&
           op->getResult(0).getType().isIndex();
  };
  SmallVector<OpOperand *> uses;
  whole.getBlock()->walk([&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      if (!isSum(user) && use.get().getType().isIndex())
        uses.push_back(&use);
  });
  for (OpOperand *use : uses) {
    AffineExpr before = local.expand(use->get()),
               after = before.replace(shifted);
    rewriter.setInsertionPoint(use->getOwner());
    if (after != before)
      use->set(getValueOrCreateConstantIndexOp(
          rewriter, loc, local.build(rewriter, loc, after)));
  }
  eraseDeadOps(rewriter, whole);
}

static void addHints(linalg::LinalgOp op, ArrayRef<Span> loops) {
  if (!op.getNumReductionLoops())
    return;
  pcf_gpu::PlanAttr given = pcf_gpu::getPlan(op);
  PlanFields plan = given ? PlanFields::of(given) : PlanFields();
  SmallVector<int64_t> hint;
  if (plan.hint)
    hint.assign(plan.hint.asArrayRef());
  hint.resize(loops.size(), 0);
  for (auto [size, span] : llvm::zip_equal(hint, loops))
    size = span ? span.hint : size;
  plan.hint = DenseI64ArrayAttr::get(op.getContext(), hint);
  pcf_gpu::setPlan(op, plan.toAttr(op.getContext()));
}

Operation *Untiler::widenOp(linalg::LinalgOp op, const Spans &loops) {
  if (auto known = widened.find(op); known != widened.end())
    return known->second.first == loops ? known->second.second : nullptr;
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<Spans> spans =
        mapSpans(op, op.getMatchingIndexingMap(&operand), loops);
    operands.push_back(spans ? widen(operand.get(), *spans) : Value());
  }
  linalg::LinalgOp whole = cloneOn(op, operands);
  if (!whole)
    return nullptr;
  LogicalResult result = captureLoopValues(op, whole, operands);
  if (succeeded(result)) {
    shiftIndices(whole, loops);
    result = replaceIds(whole, loops);
  }
  if (failed(result)) {
    rewriter.eraseOp(whole);
    return nullptr;
  }
  addHints(whole, loops);
  widened[op] = {loops, whole};
  return whole;
}

Value Untiler::widen(Value tile, ArrayRef<Span> spans) {
  for (const TiledLoop::Output &output : loop.outputs)
    if (tile == output.carried)
      tile = output.init;
  bool isTiled = llvm::any_of(spans, [](Span span) { return bool(span); });
  if (!isTiled && !loop.contains(tile))
    return tile;
  if (!isa<RankedTensorType>(tile.getType()))
    return {};
  if (OpFoldResult scalar = getSplat(tile);
      scalar && (isa<Attribute>(scalar) || !loop.contains(cast<Value>(scalar))))
    return widenUniform(tile, spans);
  if (auto cast = tile.getDefiningOp<tensor::CastOp>())
    return widen(cast.getSource(), spans);
  if (auto slice = tile.getDefiningOp<tensor::ExtractSliceOp>())
    return widenSlice(slice, spans);

  auto op = tile.getDefiningOp<linalg::LinalgOp>();
  if (!op)
    return {};
  auto result = cast<OpResult>(tile);
  AffineMap map = op.getIndexingMapMatchingResult(result);
  if (!map.isProjectedPermutation())
    return {};
  Spans loops(op.getNumLoops());
  for (auto [dim, span] : llvm::enumerate(spans))
    loops[map.getDimPosition(dim)] = span;
  Operation *whole = widenOp(op, loops);
  return whole ? whole->getResult(result.getResultNumber()) : Value();
}

/// The piece goes to the same place each time, so it must be a reduction that
/// starts from what is there, and that nothing else looks into.
Value Untiler::widenReduction(const TiledLoop::Output &output) {
  auto getSum = [](const TiledLoop::Output &of) {
    auto cast = of.piece.getDefiningOp<tensor::CastOp>();
    return cast && cast->hasOneUse() ? cast.getSource() : of.piece;
  };
  auto op = getSum(output).getDefiningOp<linalg::LinalgOp>();
  if (!op || !isa<scf::ForOp>(loop.op))
    return {};
  for (OpResult result : op->getResults())
    if (llvm::none_of(loop.outputs, [&](const TiledLoop::Output &other) {
          Value init = op.getDpsInits()[result.getResultNumber()];
          return getSum(other) == result && result.hasOneUse() &&
                 other.isOwnPart(init) && init.hasOneUse() &&
                 other.carried.hasNUses(other.insert ? 2 : 1);
        }))
      return {};
  for (auto [index, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    SmallVector<std::pair<Value, unsigned>> dims;
    if (kind == utils::IteratorType::reduction)
      op.mapIterationSpaceDimToAllOperandDims(index, dims);
    for (auto [operand, dim] : dims)
      if (std::optional<Span> span = findSpan(operand, dim)) {
        Spans loops(op.getNumLoops());
        loops[index] = *span;
        Operation *whole = widenOp(op, loops);
        return whole ? whole->getResult(
                           cast<OpResult>(getSum(output)).getResultNumber())
                     : Value();
      }
  }
  return {};
}

Value Untiler::buildResult(const TiledLoop::Output &output) {
  Type type = output.init.getType();
  if (!output.insert) {
    Value whole = widenReduction(output);
    return whole ? castTensor(rewriter, loc, whole, type) : whole;
  }
  Slice place = Slice::of(output.insert);
  bool isParallel = loop.keepsApart(place);
  if (isa<scf::ForOp>(loop.op) && !output.readsOnlyOwnPart())
    return {};
  llvm::SmallBitVector dropped =
      TypeSwitch<Operation *, llvm::SmallBitVector>(output.insert)
          .Case<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>(
              [](auto insert) { return insert.getDroppedDims(); });
  Spans spans;
  SmallVector<int64_t> shape;
  bool isAll = true;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(place.offsets, place.sizes, place.strides)) {
    Span span = isParallel && !dropped[dim] && isOneInteger(stride)
                    ? findSpan(offset, size).value_or(Span())
                    : Span();
    AffineExpr start = prover.expand(offset);
    start = span ? start - span.shift : start;
    AffineExpr extent = span ? span.extent : prover.expand(size);
    isAll &= prover.getConstant(start) == 0 && !dropped[dim] &&
             prover.isEqual(extent, prover.getSize(output.init, dim));
    offset = build(start);
    size = build(extent);
    stride = build(prover.expand(stride));
    if (!offset || !size || !stride)
      return {};
    if (dropped[dim])
      continue;
    spans.push_back(span);
    shape.push_back(getConstantIntValue(size).value_or(ShapedType::kDynamic));
  }
  Value whole =
      isParallel ? widen(output.piece, spans) : widenReduction(output);
  if (!whole)
    return {};
  if (isAll)
    return castTensor(rewriter, loc, whole, type);
  return tensor::InsertSliceOp::create(
      rewriter, loc,
      castTensor(rewriter, loc, whole, cast<ShapedType>(type).clone(shape)),
      output.init, place.offsets, place.sizes, place.strides);
}

LogicalResult pcf::untile(RewriterBase &rewriter, const TiledLoop &loop) {
  rewriter.setInsertionPoint(loop.op);
  Untiler untiler(rewriter, loop);
  SmallVector<Value> results;
  for (const TiledLoop::Output &output : loop.outputs) {
    results.push_back(untiler.buildResult(output));
    if (!results.back())
      return failure();
  }
  rewriter.replaceOp(loop.op, results);
  return success();
}
