#include "Conversion/TileOrder.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Takes the coordinates off the number of an iteration, dimension by
/// dimension.
struct TileOrder {
  void takeLongestFirst(size_t dim, const Chip &chip, int64_t workers);
  void takeBands(int64_t bandHeight, const Chip &chip);
  void takeRowMajor();

  AffineBuilder &math;
  ArrayRef<AffineExpr> counts;
  /// What is left of the number, and the dimensions that it runs over.
  AffineExpr index;
  SmallVector<size_t> dims;
  SmallVector<AffineExpr> ids;
};
} // namespace

/// The work of a tile grows along `dim`, so that is walked backwards.
void TileOrder::takeLongestFirst(size_t dim, const Chip &chip,
                                 int64_t workers) {
  llvm::erase(dims, dim);
  AffineExpr one = math.getConstant(1);
  // Every other round is dealt backwards, which evens out the workers' sums.
  if (workers) {
    AffineExpr round = math.settle(index.floorDiv(workers)),
               place = math.settle(index % workers);
    AffineExpr width = math.min(llvm::product_of(counts, one) - round * workers,
                                math.getConstant(workers));
    index = math.settle(index + round % 2 * (width - 1 - 2 * place));
  }
  // Few enough others go along at once that several tiles share what they read.
  constexpr int64_t kSharing = 4;
  auto section = static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(chip.computeUnits / kSharing));
  AffineExpr others = one;
  for (size_t other : dims)
    others = others * counts[other];
  AffineExpr first =
      math.settle(index.floorDiv(counts[dim] * section) * section);
  AffineExpr inSection = math.settle(index % (counts[dim] * section));
  AffineExpr height = math.getConstant(section);
  if (!others.isMultipleOf(section))
    height = math.max(math.min(others - first, height), one);
  ids[dim] =
      counts[dim] - 1 - math.min(inSection.floorDiv(height), counts[dim] - 1);
  index = first + inSection % height;
}

/// Tiles share operands, so each die gets a compact block of them for its
/// cache.
void TileOrder::takeBands(int64_t bandHeight, const Chip &chip) {
  AffineExpr one = math.getConstant(1), total = llvm::product_of(counts, one);
  AffineExpr die = index % chip.dies, extra = total % chip.dies;
  index = math.settle(die * total.floorDiv(chip.dies) +
                      (extra == 0 ? extra : math.min(die, extra)) +
                      index.floorDiv(chip.dies));
  size_t column = dims.pop_back_val(), row = dims.pop_back_val();
  AffineExpr plane = math.settle(counts[row] * counts[column]),
             band = math.settle(counts[column] * bandHeight);
  AffineExpr inPlane = dims.empty() ? index : math.settle(index % plane);
  AffineExpr firstRow = math.settle(inPlane.floorDiv(band) * bandHeight),
             inBand = math.settle(inPlane % band);
  AffineExpr height = math.getConstant(bandHeight);
  if (!counts[row].isMultipleOf(bandHeight))
    height = math.max(math.min(counts[row] - firstRow, height), one);
  ids[row] = firstRow + inBand % height;
  ids[column] = inBand.floorDiv(height);
  index = index.floorDiv(plane);
}

void TileOrder::takeRowMajor() {
  for (size_t dim : llvm::reverse(dims)) {
    ids[dim] = dim == dims.front() ? index : index % counts[dim];
    index = index.floorDiv(counts[dim]);
  }
}

SmallVector<Value> pcf::buildTileIds(AffineBuilder &math, LoopOp loop,
                                     const Chip &chip,
                                     ArrayRef<AffineExpr> counts,
                                     AffineExpr index) {
  TileOrder order{math, counts, index};
  order.dims = llvm::filter_to_vector(
      llvm::seq(counts.size()), [&](size_t dim) { return counts[dim] != 1; });
  order.ids.assign(counts.size(), math.getConstant(0));
  size_t longest =
      pcf_gpu::getNumber(loop, pcf_gpu::kLongestLastAttr).value_or(0) - 1;
  int64_t bandHeight = pcf_gpu::getNumber(loop, pcf_gpu::kBandAttr).value_or(0);
  if (llvm::is_contained(order.dims, longest))
    order.takeLongestFirst(
        longest, chip,
        cast<ParallelOpInterface>(*loop).getRequestedWorkers().value_or(0));
  else if (bandHeight && order.dims.size() >= 2)
    order.takeBands(bandHeight, chip);
  order.takeRowMajor();
  // The clamp costs two scalar instructions, and lets range analysis drop
  // masks.
  return llvm::map_to_vector(llvm::seq(counts.size()), [&](size_t dim) {
    return math.buildValue(isa<AffineConstantExpr>(counts[dim])
                               ? math.min(order.ids[dim], counts[dim] - 1)
                               : order.ids[dim]);
  });
}
