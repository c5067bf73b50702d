#include "Codegen/Plan/Matrix/TileSource.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Operand.h"
#include "Analysis/SizeReader.h"
#include "Codegen/Form/Scalarizer.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Layout/SharedAccess.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

/// Whether the host can tell where all of `tensor` lies.
static bool isKnownToHost(Value tensor) {
  SizeReader sizes(tensor.getParentRegion()->getParentOfType<func::FuncOp>());
  for (;; tensor = tensor.getDefiningOp()->getOperand(0)) {
    Operation *op = tensor.getDefiningOp();
    // Constants lie in the binary.
    if (isa<scf::ForallOp>(tensor.getParentBlock()->getParentOp()) ||
        isa_and_present<arith::ConstantOp>(op))
      return false;
    if (!isTensorView(op))
      return true;
    if (!llvm::all_of(op->getOperands().drop_front(), [&](Value index) {
          return sizes.read(index).has_value();
        }))
      return false;
  }
}

/// Whether steps of a reduction along `dim` leave `slice` only where they leave
/// its source.
static bool endsCleanly(tensor::ExtractSliceOp slice, unsigned dim,
                        int64_t step) {
  IndexProver prover(slice.getContext());
  AffineExpr first = prover.expand(slice.getMixedOffsets()[dim]);
  AffineExpr left = prover.getSize(slice.getSource(), dim) - first;
  return llvm::all_of(
      prover.getLimits(slice.getMixedSizes()[dim]), [&](AffineExpr size) {
        return size.isMultipleOf(step) || prover.isEqual(size, left);
      });
}

TileSource::TileSource(OpOperand *input, ArrayRef<int64_t> tile)
    : whole(input->get()), input(input), tile(tile) {
  for (AffineExpr expr : cast<linalg::LinalgOp>(input->getOwner())
                             .getMatchingIndexingMap(input)
                             .getResults())
    loops.push_back(cast<AffineDimExpr>(expr).getPosition());
}

bool TileSource::isReduction(std::optional<unsigned> loop) const {
  return loop && cast<linalg::LinalgOp>(input->getOwner())
                         .getIteratorTypesArray()[*loop] ==
                     utils::IteratorType::reduction;
}

/// Goes from a slice to its source, unless that could show.
bool TileSource::enterSlice() {
  auto slice = whole.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || !slice.hasUnitStride() || slice.getStaticOffsets().empty() ||
      !IndexProver(slice.getContext())
           .expand(slice.getMixedOffsets().back())
           .isMultipleOf(getElementsPerAccess(whole.getType())))
    return false;
  for (unsigned dim : llvm::to_vector(slice.getDroppedDims().set_bits()))
    loops.insert(loops.begin() + dim, std::nullopt);
  for (auto [dim, loop] : llvm::enumerate(loops))
    if (isSpanned(loop) && isReduction(loop) &&
        !endsCleanly(slice, dim, tile[*loop]))
      return false;
  slices.push_back(slice);
  whole = slice.getSource();
  return true;
}

void TileSource::enterGather(const Gather &found) {
  loops = llvm::map_to_vector(found.passed, [&](std::optional<unsigned> dim) {
    return dim ? loops[*dim] : std::nullopt;
  });
  gather = found.read;
  whole = gather.getTensor();
}

/// A lane's piece must lie in one row, so a step may span no other reduction.
bool TileSource::enterWindow() {
  std::optional<WindowView> view = WindowView::match(whole);
  if (!view || !view->hasWholeRows(whole) || isComputedOnRead(view->whole) ||
      !isReduction(loops.back()) || !isSpanned(loops.back()) ||
      llvm::any_of(ArrayRef(loops).drop_back(),
                   [&](std::optional<unsigned> loop) {
                     return isSpanned(loop) && isReduction(loop);
                   }))
    return false;
  std::optional<unsigned> along = loops.back();
  loops.assign(view->indices.getNumResults(), std::nullopt);
  loops.back() = along;
  whole = view->whole;
  window = view->indices;
  return true;
}

std::optional<TileSource> TileSource::findRows(OpOperand *input,
                                               ArrayRef<int64_t> tile) {
  // The keys of attention move on with its loop.
  Operation *root = input->getOwner();
  if (pcf_gpu::isInner(root) || root->hasAttr(pcf_gpu::kAttentionAttr) ||
      isPacked(input->get().getType()) ||
      (!Gather::match(stripViews(input->get())) &&
       !WindowView::match(stripViews(input->get()))))
    return std::nullopt;
  TileSource source(input, tile);
  while (source.whole != stripViews(input->get()))
    if (!source.enterSlice())
      return std::nullopt;
  if (WindowView::match(source.whole))
    return source.enterWindow() ? std::optional(source) : std::nullopt;
  Gather gather = Gather::match(source.whole).value_or(Gather());
  // A lane's piece must lie in one row. Unless it runs along K, it may span any
  // loop of the tile.
  bool runsAlongK = !source.loops.empty() &&
                    source.isReduction(source.loops.back()) &&
                    source.isSpanned(source.loops.back());
  for (auto [dim, loop] : llvm::enumerate(source.loops))
    if ((source.isReduction(loop) || (!runsAlongK && source.isSpanned(loop))) &&
        !llvm::is_contained(gather.passed, dim))
      return std::nullopt;
  if (gather.passed.empty() || gather.passed.back() != source.loops.size() - 1)
    return std::nullopt;
  source.enterGather(gather);
  return source.loops.back() ? std::optional(source) : std::nullopt;
}

std::optional<TileSource> TileSource::find(OpOperand *input,
                                           ArrayRef<int64_t> tile) {
  int64_t run = getElementsPerAccess(input->get().getType());
  TileSource source(input, tile);
  while (!isKnownToHost(source.whole) ||
         (OperandSource::of(source.whole).isComputed &&
          source.whole.getDefiningOp<tensor::ExtractSliceOp>()))
    if (!source.enterSlice())
      return std::nullopt;

  if (std::optional<Gather> gather = Gather::match(source.whole)) {
    for (auto [dim, loop] : llvm::enumerate(source.loops))
      if (source.isSpanned(loop) && !llvm::is_contained(gather->passed, dim))
        return std::nullopt;
    source.enterGather(*gather);
  }
  OperandSource memory = OperandSource::of(source.whole);
  if (memory.run % run || !isKnownToHost(source.whole) ||
      !source.isSpanned(source.loops.back()) ||
      llvm::any_of(memory.strides, [](int64_t stride) {
        return ShapedType::isStatic(stride) && stride <= 0;
      }))
    return std::nullopt;
  return source;
}

SmallVector<Value> TileSource::locate(OpBuilder &builder, AffineBuilder &math,
                                      ArrayRef<AffineExpr> point) const {
  AffineMap map =
      cast<linalg::LinalgOp>(input->getOwner()).getMatchingIndexingMap(input);
  auto indices = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return expr.replaceDims(point);
  });
  for (tensor::ExtractSliceOp slice : slices) {
    for (unsigned dim : llvm::to_vector(slice.getDroppedDims().set_bits()))
      indices.insert(indices.begin() + dim, builder.getAffineConstantExpr(0));
    for (auto [index, offset] :
         llvm::zip_equal(indices, slice.getMixedOffsets()))
      index = index + math.getExpr(offset);
  }
  if (window)
    indices = llvm::map_to_vector(window.getResults(), [&](AffineExpr index) {
      return index.replaceDims(indices);
    });
  auto values = llvm::map_to_vector(
      indices, [&](AffineExpr index) { return math.buildValue(index); });
  if (!gather)
    return values;

  Location loc = gather->getLoc();
  auto clamp = [&](Value index, OpFoldResult size, int64_t margin) {
    index = builder.createOrFold<arith::MinSIOp>(
        loc, index, math.buildValue(math.getExpr(size) - 1 + margin));
    return builder.createOrFold<arith::MaxSIOp>(
        loc, index, math.buildValue(builder.getAffineConstantExpr(-margin)));
  };
  auto producer = cast<linalg::LinalgOp>(gather->getParentOp());
  Gather found = Gather::match(producer->getResult(0)).value_or(Gather());
  // A row past the end of a tile takes the last one's index.
  for (auto [dim, value, size] : llvm::enumerate(
           values, buildSizes(builder, loc, producer->getResult(0))))
    if (!llvm::is_contained(found.passed, dim))
      value = clamp(value, size, 0);
  Scalarizer body(builder, producer);
  body.bind(producer, values);
  // Bounds let a target keep offsets in 32 bits. What is outside stays so.
  SmallVector<Value> place;
  for (auto [index, passed, size] :
       llvm::zip_equal(found.read.getIndices(), found.passed,
                       buildSizes(builder, loc, whole)))
    place.push_back(passed ? values[*passed]
                           : clamp(body.getScalar(index), size, 1));
  return place;
}
