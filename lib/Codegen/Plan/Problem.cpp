#include "Codegen/Plan/Problem.h"
#include "Analysis/ElementTypes.h"

using namespace mlir;
using namespace mlir::pcf;
using llvm::divideCeilSigned;

int64_t Problem::getExtent(ArrayRef<unsigned> loops) const {
  constexpr double kMaxExtent = 1e15;
  double extent = 1;
  for (unsigned loop : loops)
    extent *= static_cast<double>(
        ShapedType::isDynamic(sizes[loop]) ? kAssumedSize : sizes[loop]);
  return static_cast<int64_t>(std::clamp(extent, 1.0, kMaxExtent));
}

void Problem::assume(unsigned loop, int64_t size) {
  // The kernel's bytes are taken to change as those of its root do.
  auto countBytes = [&] {
    double bytes = 0;
    for (OpOperand &operand : root->getOpOperands()) {
      AffineMap map = root.getMatchingIndexingMap(&operand);
      auto loops = llvm::filter_to_vector(
          llvm::seq(root.getNumLoops()),
          [&](unsigned one) { return map.isFunctionOfDim(one); });
      // Results are mostly stored as narrow as the inputs are.
      Value like =
          root.isDpsInit(&operand) ? root->getOperand(0) : operand.get();
      bytes += static_cast<double>(getExtent(loops)) *
               getElementSize(like.getType());
    }
    return bytes;
  };
  double before = countBytes();
  sizes[loop] = size;
  memorySeconds *= countBytes() / before;
}

void Problem::splitOverLoops(int64_t extent, ArrayRef<unsigned> loops,
                             MutableArrayRef<int64_t> tile) const {
  for (unsigned loop : llvm::reverse(loops)) {
    tile[loop] = std::min(extent, getExtent(loop));
    extent /= tile[loop];
  }
}

double Problem::countTiles(ArrayRef<int64_t> tile) const {
  double tiles = 1;
  for (unsigned loop : getResultLoops(root))
    tiles *= static_cast<double>(divideCeilSigned(getExtent(loop), tile[loop]));
  return tiles;
}

bool Problem::padsMuch(ArrayRef<int64_t> tile) const {
  constexpr double kLeastUsed = 0.9;
  double used = 1 / countTiles(tile);
  for (unsigned loop : getResultLoops(root))
    used *=
        static_cast<double>(getExtent(loop)) / static_cast<double>(tile[loop]);
  return used < kLeastUsed;
}

double Problem::countSteps(ArrayRef<int64_t> tile, int64_t split) const {
  unsigned cut = split > 1 ? getSplitLoop(root, sizes, tile) : 0;
  double steps = 1;
  for (unsigned loop : getReductionLoops(root))
    steps *= static_cast<double>(divideCeilSigned(
        getExtent(loop), tile[loop] * (loop == cut ? split : 1)));
  return steps;
}

void pcf::setAskedSides(const Problem &problem, const Contraction &contraction,
                        MutableArrayRef<int64_t> tile) {
  // M is the side of the first input, whichever way the result is stored.
  auto [m, n, k] = *problem.options.tile;
  if (!contraction.isRowInput(0))
    std::swap(m, n);
  for (auto [extent, loops] :
       {std::pair(m, contraction.rows), std::pair(n, contraction.columns)}) {
    problem.splitOverLoops(extent, loops, tile);
    if (loops.size() == 1)
      tile[loops.front()] = extent;
  }
}

unsigned pcf::getSplitLoop(linalg::LinalgOp op, ArrayRef<int64_t> bounds,
                           ArrayRef<int64_t> tile) {
  return std::ranges::max(getReductionLoops(op), {}, [&](unsigned loop) {
    return divideCeilSigned(ShapedType::isDynamic(bounds[loop]) ? kAssumedSize
                                                                : bounds[loop],
                            tile[loop]);
  });
}
