#include "Codegen/Plan/Matrix/TileSource.h"

#include "Analysis/Functions.h"
#include "Analysis/Operand.h"
#include "Analysis/SizeReader.h"
#include "Codegen/Form/Scalarizer.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Layout/SharedAccess.h"
#include "Support/IndexProver.h"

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
    if (!isReshape(op) && !isa_and_present<tensor::ExtractSliceOp>(op))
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
      prover.getLowerBounds(slice.getMixedSizes()[dim]), [&](AffineExpr size) {
        return size.isMultipleOf(step) || prover.isEqual(size, left);
      });
}

std::optional<TileSource> TileSource::find(OpOperand *input,
                                           ArrayRef<int64_t> tile) {
  auto root = cast<linalg::LinalgOp>(input->getOwner());
  SmallVector<utils::IteratorType> kinds = root.getIteratorTypesArray();
  int64_t run = kMaxAccessBytes / getElementBytes(input->get().getType());
  TileSource source{.whole = input->get(), .input = input};
  for (AffineExpr expr : root.getMatchingIndexingMap(input).getResults())
    source.loops.push_back(cast<AffineDimExpr>(expr).getPosition());
  auto isSpanned = [&](std::optional<unsigned> loop) {
    return loop && tile[*loop] > 1;
  };

  while (!isKnownToHost(source.whole) ||
         (OperandSource::of(source.whole).isComputed &&
          source.whole.getDefiningOp<tensor::ExtractSliceOp>())) {
    auto slice = source.whole.getDefiningOp<tensor::ExtractSliceOp>();
    if (!slice || !slice.hasUnitStride() ||
        !IndexProver(root.getContext())
             .expand(slice.getMixedOffsets().back())
             .isMultipleOf(run))
      return std::nullopt;
    for (unsigned dim : llvm::to_vector(slice.getDroppedDims().set_bits()))
      source.loops.insert(source.loops.begin() + dim, std::nullopt);
    for (auto [dim, loop] : llvm::enumerate(source.loops))
      if (isSpanned(loop) && kinds[*loop] == utils::IteratorType::reduction &&
          !endsCleanly(slice, dim, tile[*loop]))
        return std::nullopt;
    source.slices.push_back(slice);
    source.whole = slice.getSource();
  }

  if (std::optional<Gather> gather = Gather::match(source.whole)) {
    for (auto [dim, loop] : llvm::enumerate(source.loops))
      if (isSpanned(loop) && !llvm::is_contained(gather->passed, dim))
        return std::nullopt;
    source.loops =
        llvm::map_to_vector(gather->passed, [&](std::optional<unsigned> dim) {
          return dim ? source.loops[*dim] : std::nullopt;
        });
    source.gather = gather->read;
    source.whole = gather->read.getTensor();
  }
  OperandSource memory = OperandSource::of(source.whole);
  if (memory.run % run || !isKnownToHost(source.whole) ||
      !isSpanned(source.loops.back()) ||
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
  auto values = llvm::map_to_vector(
      indices, [&](AffineExpr index) { return math.buildValue(index); });
  if (!gather)
    return values;
  auto producer = cast<linalg::LinalgOp>(gather->getParentOp());
  Scalarizer body(builder, producer);
  body.bind(producer, values);
  return llvm::map_to_vector(
      gather->getOperands().drop_front(),
      [&](Value index) { return body.getScalar(index); });
}
