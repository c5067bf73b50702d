#include "Codegen/Plan/Matrix/ShapeBuilder.h"

#include "Analysis/ElementTypes.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using llvm::divideCeilSigned;
using pcf_gpu::Instruction;
using pcf_gpu::InstructionAttrInterface;

/// One K step reads whole cache lines.
constexpr int64_t kStepBytes = 128;

/// Whether the two differ in their depth at most.
static bool isLike(const Instruction &a, const Instruction &b) {
  return a.lhs.type == b.lhs.type && a.rhs.type == b.rhs.type;
}

/// A plan with layouts keeps the place where it widens its factors.
bool ShapeBuilder::mayDecode() const {
  return !problem.given.promotions ||
         llvm::any_of(
             problem.given.promotions.getAsRange<pcf_gpu::PromotionAttr>(),
             [](pcf_gpu::PromotionAttr promotion) {
               return promotion.getElement();
             });
}

int64_t ShapeBuilder::getLineDepth(bool ofNarrowest) const {
  Instruction instruction = instructions.front().describe();
  int64_t depth = std::min(getElementsPerAccess(instruction.lhs.type),
                           getElementsPerAccess(instruction.rhs.type));
  for (const Factor &factor : contraction.getFactors())
    if (ofNarrowest && factor.decodesTo(instruction.lhs.type))
      depth = std::max(depth, getElementsPerAccess(factor.type));
  return depth * kStepBytes / kMaxAccessBytes;
}

void ShapeBuilder::setDepth(Tile &tile, int64_t depth) const {
  int64_t left = depth;
  bool hasLongLoop = !contraction.hasScales() &&
                     llvm::any_of(contraction.depth, [&](unsigned loop) {
                       return problem.getExtent(loop) >= 16;
                     });
  for (unsigned loop : llvm::reverse(contraction.depth)) {
    int64_t size = problem.getExtent(loop);
    // The taps of a filter are stepped over, and not rounded up.
    if (hasLongLoop && size < 16 && !llvm::isPowerOf2_64(size)) {
      tile[loop] = 1;
      continue;
    }
    int64_t step =
        std::min(left, static_cast<int64_t>(llvm::PowerOf2Ceil(size)));
    // A shorter step is better than padding a fifth of the work.
    while (step > 16 && divideCeilSigned(size, step) * step * 4 > size * 5)
      step /= 2;
    tile[loop] = step;
    left /= step;
  }
  Instruction first = instructions.front().describe();
  ArrayRef<unsigned> loops = contraction.depth;
  if (first.scaledDepth && contraction.hasScales()) {
    tile[loops.back()] = first.scaledDepth;
    tile[loops.drop_back().back()] *=
        divideCeilSigned(first.depth, getArea(tile, loops));
    return;
  }
  int64_t least = first.depth;
  for (InstructionAttrInterface instruction : instructions)
    if (isLike(instruction.describe(), first))
      least = std::min(least, instruction.describe().depth);
  tile[loops.back()] *= divideCeilSigned(
      least,
      getArea(tile, contraction.hasScales() ? loops.take_back() : loops));
}

void ShapeBuilder::chooseWaves(MatrixShape &shape,
                               std::optional<int64_t> waves) const {
  Instruction instruction = shape.instruction.describe();
  int64_t height = instruction.rhs.rows * instruction.rhsFragments,
          width = instruction.lhs.rows;
  int64_t rows =
      divideCeilSigned(getArea(shape.tile, contraction.rows), height);
  int64_t columns =
      divideCeilSigned(getArea(shape.tile, contraction.columns), width);
  auto products = std::ssize(contraction.products);
  // In squares of 16.
  int64_t fragments = rows * height * columns * width * products / 256;
  // Two waves on each SIMD for the largest tiles, else up to one.
  int64_t wanted = fragments >= 96
                       ? 2 * resources.simds
                       : std::clamp<int64_t>(fragments / 4, 1, resources.simds);
  std::array<int64_t, 2> best{1, waves.value_or(1)};
  auto cost = [&](std::array<int64_t, 2> grid) {
    int64_t i = divideCeilSigned(rows, grid[0]),
            j = divideCeilSigned(columns, grid[1]);
    // Matrix work first, then reads, then pairs of columns for wide stores.
    return std::tuple(i * j, i * instruction.rhsFragments + j * products, j % 2,
                      grid[0]);
  };
  for (int64_t m = 1; m <= resources.maxWaves; ++m)
    for (int64_t n = 1; n <= resources.maxWaves; ++n)
      if ((waves ? m * n == *waves
                 : m * n <= wanted && llvm::isPowerOf2_64(m * n)) &&
          cost({m, n}) < cost(best))
        best = {m, n};
  if (DenseI64ArrayAttr given = problem.given.waves)
    best = {given[0], given[1]};
  else if (hintedWaves)
    best = *hintedWaves;

  // A block gives a lane 8 adjacent columns. Eight waves that ping-pong
  // multiply four blocks.
  int64_t i = divideCeilSigned(rows, best[0]),
          j = divideCeilSigned(columns, best[1]);
  int64_t block = std::gcd(j, 8 / instruction.getResultElements());
  int64_t halves = resources.offers(pcf_gpu::Schedule::PingPong) &&
                           best[0] * best[1] == 2 * resources.simds &&
                           i % 2 == 0
                       ? 2
                       : 1;
  shape.rows = {best[0], halves, i * instruction.rhsFragments / halves,
                instruction.rhs.rows};
  shape.columns = {best[1], j / block, block, width};
}

MatrixShape ShapeBuilder::complete(const Tile &tile) const {
  MatrixShape shape{instructions.front(), tile};
  shape.depth = getArea(tile, contraction.depth);
  // Prefer a shallower instruction of the same types to none.
  for (InstructionAttrInterface instruction : llvm::reverse(instructions))
    if (isLike(instruction.describe(), instructions.front().describe()) &&
        !model.findMismatch(shape, instruction.describe()))
      shape.instruction = instruction;
  // A step that was asked for may be too short for all of those.
  for (InstructionAttrInterface instruction : instructions)
    if (shape.instruction.describe().scaledDepth &&
        model.findMismatch(shape, shape.instruction.describe()))
      shape.instruction = instruction;
  chooseWaves(shape, problem.waves);
  shape.mayDecode = mayDecode();
  if (model.findMismatch(shape, shape.instruction.describe()))
    return shape;

  constexpr double kUsualStages = 5;
  auto wanted =
      static_cast<int64_t>(std::min(problem.countSteps(tile, 1), kUsualStages));
  shape.stages = problem.given.stages.value_or(std::min(
      wanted, model.canCopyDirectly(shape) ? resources.getMaxStages() : 2));
  while (!problem.given.stages && shape.stages > 1 && model.findExcess(shape))
    --shape.stages;
  return shape;
}

int64_t ShapeBuilder::getGiven(DenseI64ArrayAttr sizes, unsigned loop) const {
  return sizes && sizes.size() == root.getNumLoops()
             ? std::clamp<int64_t>(sizes[loop], 0, kMaxTileSize)
             : 0;
}

bool ShapeBuilder::hasManyNarrowLoads(const MatrixShape &shape) const {
  constexpr int64_t kMaxNarrowLoads = 16;
  return model.countNarrowLoads(shape) >
         kMaxNarrowLoads * shape.getWaves() * resources.lanes;
}

MatrixShape ShapeBuilder::completeWithDepth(Tile tile) const {
  auto completeWith =
      [&](DenseI64ArrayAttr sizes) -> std::optional<MatrixShape> {
    if (llvm::none_of(contraction.depth,
                      [&](unsigned loop) { return getGiven(sizes, loop); }))
      return std::nullopt;
    for (unsigned loop : contraction.depth)
      tile[loop] = std::max<int64_t>(getGiven(sizes, loop), 1);
    return complete(tile);
  };
  if (std::optional<MatrixShape> given = completeWith(problem.given.tile))
    return *given;
  if (problem.options.tile) {
    int64_t depth = problem.options.tile->back();
    setDepth(tile, static_cast<int64_t>(llvm::bit_floor<uint64_t>(depth)));
    if (getArea(tile, contraction.depth) != depth) {
      for (unsigned loop : contraction.depth)
        tile[loop] = loop == contraction.depth.back() ? depth : 1;
    }
    return complete(tile);
  }
  if (std::optional<MatrixShape> hinted = completeWith(problem.given.hint);
      hinted && !model.findExcess(*hinted) && !problem.spills)
    return *hinted;
  int64_t usual = getLineDepth(/*ofNarrowest=*/false);
  for (int64_t depth = getLineDepth(/*ofNarrowest=*/true);; depth /= 2) {
    setDepth(tile, depth);
    MatrixShape shape = complete(tile);
    bool isLean = !hasManyNarrowLoads(shape) || shape.depth <= usual / 4;
    // Longer lines of a narrow factor are not worth a stage.
    if (real(shape.stages) < std::min(problem.countSteps(tile, 1), 2.0))
      isLean &= depth <= usual;
    if (depth <= 4 || (isLean && !model.findExcess(shape)))
      return shape;
  }
}

MatrixShape ShapeBuilder::completeWithHints(Tile tile) const {
  Tile inner = tile;
  for (unsigned loop : getResultLoops(root))
    if (int64_t size = getGiven(problem.given.hint, loop))
      inner[loop] = std::min(size, tile[loop]);
  Instruction instruction = instructions.front().describe();
  int64_t rows = getArea(inner, contraction.rows),
          columns = getArea(inner, contraction.columns);
  if (inner != tile &&
      rows % (instruction.rhs.rows * instruction.rhsFragments) == 0 &&
      columns % instruction.lhs.rows == 0) {
    hintedWaves = {
        divideCeilSigned(getArea(tile, contraction.rows), rows),
        divideCeilSigned(getArea(tile, contraction.columns), columns)};
    MatrixShape shape = completeWithDepth(tile);
    hintedWaves.reset();
    if (!model.findExcess(shape) &&
        model.estimateRegisters(shape) <= resources.waveRegisters)
      return shape;
  }
  return completeWithDepth(tile);
}

ShapeBuilder::Tile ShapeBuilder::makeTile(int64_t rows, int64_t columns) const {
  Tile tile(root.getNumLoops(), 1);
  problem.splitOverLoops(rows, contraction.rows, tile);
  problem.splitOverLoops(columns, contraction.columns, tile);
  for (unsigned loop : getResultLoops(root))
    if (int64_t given = getGiven(problem.given.tile, loop))
      tile[loop] = given;
  return tile;
}
