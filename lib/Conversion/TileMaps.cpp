// A copy of a tile names its view of global memory by a map that the host
// makes for each call:
//
//   load_tile %view[...]   =>   %map = pcf_gpu.tile_map %buffer[%offset] ...
//                               load_tile %map[...]

#include "Analysis/Buffers.h"
#include "Analysis/ElementTypes.h"
#include "Analysis/Functions.h"
#include "Analysis/SizeReader.h"
#include "Conversion/Conversion.h"
#include "Support/AffineBuilder.h"
#include "Support/IndexProver.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Where the elements of a memref lie in an argument or an allocation.
struct View {
  Value buffer;
  AffineExpr offset;
  SmallVector<AffineExpr> strides;

  static std::optional<View> of(IndexProver &prover, Value memref);
  /// How many elements its start and all of its lines' are multiples of.
  int64_t getAlignedElements(IndexProver &prover) const;
};
} // namespace

static std::optional<View> describeBuffer(IndexProver &prover, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  // A workspace may have the place of an earlier one.
  auto reuse = buffer.getDefiningOp<memref::ReinterpretCastOp>();
  Value owner =
      reuse && type.getLayout().isIdentity() ? reuse.getSource() : buffer;
  if (!getArgument(buffer) && !owner.getDefiningOp<memref::AllocOp>())
    return std::nullopt;
  View view{owner, getAffineConstantExpr(0, type.getContext())};
  AffineExpr dense = view.offset + 1;
  SmallVector<int64_t> known = type.getStridesAndOffset().first;
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank()))) {
    if (!type.getLayout().isIdentity() && ShapedType::isDynamic(known[dim]))
      return std::nullopt;
    view.strides.insert(view.strides.begin(), type.getLayout().isIdentity()
                                                  ? dense
                                                  : view.offset + known[dim]);
    dense = dense * prover.getSize(buffer, dim);
  }
  return view;
}

std::optional<View> View::of(IndexProver &prover, Value memref) {
  Operation *op = memref.getDefiningOp();
  if (!isa_and_present<memref::SubViewOp, memref::ExpandShapeOp,
                       memref::CollapseShapeOp, memref::CastOp>(op))
    return describeBuffer(prover, memref);
  std::optional<View> source = of(prover, op->getOperand(0));
  if (!source || isa<memref::CastOp>(op))
    return source;
  View view{source->buffer, source->offset};
  if (auto subview = dyn_cast<memref::SubViewOp>(op)) {
    llvm::SmallBitVector dropped = getDroppedDims(subview);
    for (auto [dim, stride, offset, step] :
         llvm::enumerate(source->strides, subview.getMixedOffsets(),
                         subview.getMixedStrides())) {
      view.offset = view.offset + prover.expand(offset) * stride;
      if (!dropped[dim])
        view.strides.push_back(stride * prover.expand(step));
    }
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op)) {
    view.strides.assign(expand.getResultType().getRank(), view.offset * 0 + 1);
    for (auto [group, inner] :
         llvm::zip_equal(expand.getReassociationIndices(), source->strides))
      for (AffineExpr stride = inner; int64_t dim : llvm::reverse(group))
        view.strides[dim] =
            std::exchange(stride, stride * prover.getSize(memref, dim));
  } else {
    auto collapse = cast<memref::CollapseShapeOp>(op);
    for (ArrayRef<int64_t> group : collapse.getReassociationIndices()) {
      while (group.size() > 1 &&
             collapse.getSrcType().getDimSize(group.back()) == 1)
        group = group.drop_back();
      view.strides.push_back(source->strides[group.back()]);
    }
  }
  return view;
}

int64_t View::getAlignedElements(IndexProver &prover) const {
  if (strides.back() != 1)
    return 1;
  BlockArgument argument = getArgument(buffer);
  int64_t count =
      std::gcd((argument ? getAlignment(argument) : kBufferAlignment) /
                   getElementBytes(buffer.getType()),
               prover.simplify(offset).getLargestKnownDivisor());
  for (AffineExpr stride : ArrayRef(strides).drop_back())
    count = std::gcd(count, prover.simplify(stride).getLargestKnownDivisor());
  return count;
}

namespace {
class MapBuilder {
public:
  MapBuilder(RewriterBase &rewriter, Operation *kernel, const Target &target)
      : rewriter(rewriter), kernel(kernel), prover(kernel->getContext()),
        copies(target.getResources().tileCopies) {}

  /// Null if the host cannot describe the view, or the target not copy from it.
  Value get(Value memref, ArrayRef<int64_t> box);

private:
  RewriterBase &rewriter;
  Operation *kernel;
  IndexProver prover;
  std::optional<TileCopies> copies;
  /// By buffer, and by the numbers and the box.
  DenseMap<std::pair<Value, SmallVector<AffineExpr>>, Value> maps;
};
} // namespace

Value MapBuilder::get(Value memref, ArrayRef<int64_t> box) {
  std::optional<View> view = View::of(prover, memref);
  if (!view || !copies || std::ssize(box) > copies->maxRank ||
      *llvm::max_element(box) > copies->maxSide ||
      view->getAlignedElements(prover) * getElementBytes(memref.getType()) %
          kMaxAccessBytes ||
      llvm::any_of(view->strides, [&](AffineExpr stride) {
        return prover.getConstant(stride).value_or(1) <= 0;
      }))
    return {};
  SmallVector<AffineExpr> numbers{view->offset};
  for (int64_t dim : llvm::seq<int64_t>(std::ssize(box)))
    numbers.push_back(prover.getSize(memref, dim));
  numbers.append(view->strides);

  SmallVector<AffineExpr> key = numbers;
  key.append(getAffineConstantExprs(box, kernel->getContext()));
  Value argument = getArgument(view->buffer);
  Value &map = maps[{argument ? argument : view->buffer, key}];
  if (map)
    return map;

  Location loc = memref.getLoc();
  rewriter.setInsertionPoint(kernel);
  SizeReader sizes(cast<func::FuncOp>(kernel->getParentOp()));
  SmallVector<Value> values;
  for (AffineExpr number : numbers) {
    if (prover.variesIn(number, kernel))
      return {};
    values.push_back(getValueOrCreateConstantIndexOp(
        rewriter, loc, prover.build(rewriter, loc, number)));
    if (!sizes.read(values.back()))
      return {};
  }
  // A tensor's buffer may have been asked for inside the kernel.
  if (Operation *op = view->buffer.getDefiningOp();
      op && kernel->isAncestor(op))
    view->buffer = rewriter.clone(*op)->getResult(0);
  return map = pcf_gpu::TileMapOp::create(
             rewriter, loc, VectorType::get(16, rewriter.getI64Type()),
             view->buffer, values.front(),
             ArrayRef(values).slice(1, box.size()),
             ArrayRef(values).take_back(box.size()), box);
}

/// Adjacent lanes store adjacent runs, as long as the view's alignment allows.
static LogicalResult storeByLanes(RewriterBase &rewriter,
                                  pcf_gpu::StoreTileOp op, int64_t lanes) {
  auto type = cast<MemRefType>(op.getShared().getType());
  ArrayRef<int64_t> box = op.getBox();
  int64_t columns = box.back(), rows = llvm::product_of(box.drop_back(), 1L);
  size_t rowDim = llvm::max_element(box.drop_back()) - box.begin();
  if (type.getRank() != 3 ||
      type.getShape().drop_front() != ArrayRef{rows, columns} ||
      box[rowDim] != rows || rows * columns % lanes)
    return op.emitOpError("has no aligned view, and lanes can store only a box "
                          "that is one matrix of its buffer");
  IndexProver prover(op.getContext());
  std::optional<View> view = View::of(prover, op.getDest());
  int64_t run = std::gcd(std::gcd(view ? view->getAlignedElements(prover) : 1,
                                  rows * columns / lanes),
                         kMaxAccessBytes / getElementBytes(type));

  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  AffineBuilder math(rewriter, loc);
  auto build = [&](ArrayRef<AffineExpr> exprs) {
    return llvm::map_to_vector(
        exprs, [&](AffineExpr e) { return math.buildValue(e); });
  };
  AffineExpr lane = math.getExpr(
      gpu::LaneIdOp::create(rewriter, loc, IntegerAttr()).getResult());
  AffineExpr buffer = math.getExpr(op.getOffset()).floorDiv(rows * columns);
  SmallVector<int64_t> shape(box.size(), 1);
  shape.back() = run;
  for (int64_t first = 0; first < rows * columns; first += lanes * run) {
    AffineExpr element = lane * run + first;
    AffineExpr row = element.floorDiv(columns), column = element % columns;
    Value piece = vector::LoadOp::create(
        rewriter, loc, VectorType::get(run, type.getElementType()),
        op.getShared(), build({buffer, row, column}));
    auto place = llvm::map_to_vector(
        op.getIndices(), [&](Value index) { return math.getExpr(index); });
    place[rowDim] = place[rowDim] + row;
    place.back() = place.back() + column;
    piece = rewriter.createOrFold<vector::ShapeCastOp>(
        loc, VectorType::get(shape, type.getElementType()), piece);
    vector::TransferWriteOp::create(rewriter, loc, piece, op.getDest(),
                                    build(place));
  }
  rewriter.eraseOp(op);
  return success();
}

static void fillWithZeros(RewriterBase &rewriter, pcf_gpu::LoadTileOp op,
                          int64_t lanes) {
  Location loc = op.getLoc();
  auto type = cast<MemRefType>(op.getShared().getType());
  AffineBuilder math(rewriter, loc);
  auto number = [&](int64_t value) {
    return math.buildValue(rewriter.getAffineConstantExpr(value));
  };
  Value lane = gpu::LaneIdOp::create(rewriter, loc, IntegerAttr());
  Value zero = arith::ConstantOp::create(
      rewriter, loc,
      rewriter.getZeroAttr(VectorType::get(1, type.getElementType())));
  scf::ForOp::create(
      rewriter, loc, lane, number(llvm::product_of(op.getBox())), number(lanes),
      ValueRange(), [&](OpBuilder &body, Location, Value element, ValueRange) {
        Value place = arith::AddIOp::create(body, loc, op.getOffset(), element);
        auto indices = affine::AffineDelinearizeIndexOp::create(
            body, loc, place, type.getShape());
        vector::StoreOp::create(body, loc, zero, op.getShared(),
                                indices.getResults());
        scf::YieldOp::create(body, loc);
      });
  pcf_gpu::FenceOp::create(rewriter, loc);
}

/// An empty buffer may have any address, and a copy faults on a bad one even if
/// its box lies outside. So then the lanes write the zeros.
static void avoidEmptyViews(RewriterBase &rewriter, pcf_gpu::LoadTileOp op,
                            int64_t lanes) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  Value isEmpty;
  for (Value size :
       op.getSource().getDefiningOp<pcf_gpu::TileMapOp>().getSizes()) {
    if (getConstantIntValue(size).value_or(0) > 0)
      continue;
    Value isZero =
        arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, size,
                              arith::ConstantIndexOp::create(rewriter, loc, 0));
    isEmpty =
        isEmpty ? arith::OrIOp::create(rewriter, loc, isEmpty, isZero) : isZero;
  }
  if (!isEmpty)
    return;
  auto branch =
      scf::IfOp::create(rewriter, loc, isEmpty, /*withElseRegion=*/true);
  rewriter.moveOpBefore(op, branch.elseYield());
  rewriter.setInsertionPoint(branch.thenYield());
  fillWithZeros(rewriter, op, lanes);
}

LogicalResult pcf::mapTiles(RewriterBase &rewriter, ParallelOpInterface kernel,
                            const Target &target) {
  MapBuilder maps(rewriter, kernel, target);
  auto replace = [&](OpOperand &view, ArrayRef<int64_t> box) {
    Value map = isa<MemRefType>(view.get().getType())
                    ? maps.get(view.get(), box)
                    : Value();
    if (map)
      view.set(map);
    return map != nullptr;
  };
  int64_t lanes = target.getResources().lanes;
  WalkResult result = kernel->walk([&](Operation *op) -> WalkResult {
    if (auto load = dyn_cast<pcf_gpu::LoadTileOp>(op);
        load && !replace(load.getSourceMutable(), load.getBox()))
      return op->emitOpError(
          "needs a target with such copies, and an aligned view that follows "
          "from the function's arguments; copy with lanes instead");
    if (auto store = dyn_cast<pcf_gpu::StoreTileOp>(op);
        store && !replace(store.getDestMutable(), store.getBox()))
      return storeByLanes(rewriter, store, lanes);
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  kernel->walk([&](pcf_gpu::LoadTileOp load) {
    avoidEmptyViews(rewriter, load, lanes);
  });
  return success();
}
