// Chooses the instruction, the tile, the waves and the stages of a matrix
// kernel.

#include "Analysis/Functions.h"
#include "Codegen/Plan/MatrixShape.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/IndexProver.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;
using pcf_gpu::InstructionAttrInterface;

/// One K step reads whole cache lines.
constexpr int64_t kStepBytes = 128;
/// Addresses, masks and the loop's counters.
constexpr int64_t kOtherRegisters = 24;

static int64_t ceilDiv(int64_t a, int64_t b) {
  return llvm::divideCeilSigned(a, b);
}

/// The instructions that lose nothing of the factors or of the sum, best first.
/// The columns are the first operand, so that a lane ends with part of a row.
static SmallVector<InstructionAttrInterface>
findInstructions(const Problem &problem, const Contraction &contraction) {
  Contraction::Product product = contraction.products.front();
  Type sum = getElementTypeOrSelf(problem.root->getResult(0));
  return llvm::filter_to_vector(
      problem.target.getInstructions(sum.getContext()),
      [&](InstructionAttrInterface attr) {
        Instruction instruction = attr.describe();
        return sum.isInteger() == instruction.accType.isInteger() &&
               Factor{0, sum}.fitsIn(instruction.accType) &&
               product.column.fitsIn(instruction.lhs.type) &&
               product.row.fitsIn(instruction.rhs.type) &&
               (!problem.given.instruction ||
                problem.given.instruction == attr);
      });
}

std::optional<std::string>
pcf::findMatrixObstacle(const Problem &problem,
                        const Contraction &contraction) {
  linalg::LinalgOp root = problem.root;
  if (contraction.rows.empty() || contraction.columns.empty())
    return "one of its inputs is a vector";
  for (const Factor &factor : contraction.getFactors())
    for (unsigned loop : contraction.depth)
      if (!root.getIndexingMapsArray()[factor.input].isFunctionOfDim(loop))
        return "one of its reductions runs over a single input";
  if (!findInstructions(problem, contraction).empty())
    return std::nullopt;
  Contraction::Product product = contraction.products.front();
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << problem.target.getChip().target << " has no "
         << (problem.given.instruction ? "such " : "")
         << "instruction that multiplies " << product.row.type << " by "
         << product.column.type << " into "
         << getElementTypeOrSelf(root->getResult(0));
  return text;
}

namespace {
class MatrixPlanner {
public:
  MatrixPlanner(const Problem &problem, const Contraction &contraction)
      : problem(problem), contraction(contraction), root(problem.root),
        resources(problem.target.getResources()),
        instructions(findInstructions(problem, contraction)),
        bytes(getElementBytes(instructions.front().describe().lhs.type)) {}

  FailureOr<Candidate> run();

private:
  using Tile = SmallVector<int64_t>;

  static int64_t getArea(const Tile &tile, ArrayRef<unsigned> loops);
  int64_t sumOverInputs(const MatrixShape &shape) const;
  int64_t getSharedBytes(const MatrixShape &shape) const;
  int64_t estimateRegisters(const MatrixShape &shape) const;
  int64_t countNarrowLoads(const MatrixShape &shape) const;
  Cost estimate(const MatrixShape &shape) const;
  std::optional<std::string> findExcess(const MatrixShape &shape) const;

  void setDepth(Tile &tile, int64_t depth) const;
  bool canCopyDirectly(const MatrixShape &shape) const;
  void chooseWaves(MatrixShape &shape) const;
  MatrixShape complete(const Tile &tile) const;
  MatrixShape completeWithDepth(Tile tile) const;
  MatrixShape chooseTile() const;
  int64_t getGiven(DenseI64ArrayAttr sizes, unsigned loop) const;
  MatrixShape completeWithHints(Tile tile) const;

  const Problem &problem;
  const Contraction &contraction;
  mutable linalg::LinalgOp root;
  Resources resources;
  SmallVector<InstructionAttrInterface> instructions;
  /// Of an element in shared memory.
  int64_t bytes;
  /// The grid of the caller's inner tiles, while that is being tried.
  mutable std::optional<std::array<int64_t, 2>> hintedWaves;
};
} // namespace

//===----------------------------------------------------------------------===//
// What a shape costs
//===----------------------------------------------------------------------===//

int64_t MatrixPlanner::getArea(const Tile &tile, ArrayRef<unsigned> loops) {
  int64_t area = 1;
  for (unsigned loop : loops)
    area = std::min(area * tile[loop], kMaxTileSize * kMaxTileSize);
  return area;
}

/// The rows of all operand tiles together.
int64_t MatrixPlanner::sumOverInputs(const MatrixShape &shape) const {
  int64_t rows = 0;
  for (const Factor &factor : contraction.getFactors())
    rows += shape.getSide(contraction.isRowInput(factor.input)).getExtent();
  return rows;
}

int64_t MatrixPlanner::getSharedBytes(const MatrixShape &shape) const {
  return sumOverInputs(shape) * shape.depth * bytes *
         std::max<int64_t>(shape.stages - 1, 1);
}

int64_t MatrixPlanner::estimateRegisters(const MatrixShape &shape) const {
  Instruction instruction = shape.instruction.describe();
  int64_t threads = shape.getWaves() * resources.lanes;
  int64_t sums = shape.rows.getExtent() * shape.columns.getExtent() *
                 std::ssize(contraction.products) *
                 getElementBytes(instruction.accType) / threads;
  // One block of rows is live at a time, and all of the columns. Or else all of
  // two rounds.
  int64_t fragments = 0;
  for (const Factor &factor : contraction.getFactors())
    fragments += contraction.isRowInput(factor.input)
                     ? shape.rows.fragments
                     : shape.columns.fragments * shape.columns.blocks;
  int64_t operands = fragments *
                     (instruction.run ? 2 * instruction.depth : shape.depth) *
                     bytes / instruction.parts;
  int64_t staged = shape.stages == 2
                       ? sumOverInputs(shape) * shape.depth * bytes / threads
                       : 0;
  return (sums + operands + staged) / 4 + kOtherRegisters;
}

std::optional<std::string>
MatrixPlanner::findExcess(const MatrixShape &shape) const {
  StringRef target = problem.target.getChip().target;
  if (shape.depth % shape.instruction.describe().depth)
    return llvm::formatv(
        "a K step of {0} is no multiple of the instruction's {1}", shape.depth,
        shape.instruction.describe().depth);
  if (shape.getWaves() > resources.maxWaves ||
      shape.getWaves() != problem.waves.value_or(shape.getWaves()))
    return llvm::formatv("it has {0} waves but the workgroup can have {1}",
                         shape.getWaves(),
                         problem.waves.value_or(resources.maxWaves));
  if (getSharedBytes(shape) > resources.sharedBytes)
    return llvm::formatv("operand tiles need {0} bytes of LDS but {1} has {2}",
                         getSharedBytes(shape), target, resources.sharedBytes);
  int64_t budget =
      std::min(resources.maxRegisters,
               resources.processorRegisters /
                   ceilDiv(shape.getWaves(), resources.processors));
  if (estimateRegisters(shape) > budget)
    return llvm::formatv("a lane needs about {0} registers but has {1}",
                         estimateRegisters(shape), budget);
  int64_t stages = canCopyDirectly(shape) ? resources.maxStages : 2;
  if (shape.stages < 1 || shape.stages > stages)
    return llvm::formatv("it has {0} stages, but can have 1 to {1}; more than "
                         "2 need a target and inputs that copy straight to LDS",
                         shape.stages, stages);
  return std::nullopt;
}

/// The elements of a step that are loaded one by one, since their rows may end
/// anywhere.
int64_t MatrixPlanner::countNarrowLoads(const MatrixShape &shape) const {
  int64_t loads = 0;
  for (const Factor &factor : contraction.getFactors()) {
    Value input = root->getOperand(factor.input);
    while (auto slice = input.getDefiningOp<tensor::ExtractSliceOp>())
      input = slice.getSource();
    if (ShapedType::isDynamic(
            cast<ShapedType>(input.getType()).getShape().back()))
      loads += shape.depth *
               shape.getSide(contraction.isRowInput(factor.input)).getExtent();
  }
  return loads;
}

/// Loads are taken not to overlap with the matrix work, which stands for all
/// else that grows with the tile's sides.
Cost MatrixPlanner::estimate(const MatrixShape &shape) const {
  auto real = [](int64_t value) { return static_cast<double>(value); };
  double matrix = real(2 * shape.rows.getExtent() * shape.columns.getExtent() *
                       shape.depth * std::ssize(contraction.products) *
                       problem.target.getCycles(shape.instruction)) /
                  real(shape.instruction.describe().countFlops());
  double tileBytes = real(sumOverInputs(shape) * shape.depth * bytes);
  Pace pace = problem.target.getPace();
  Demand demand;
  demand.busy.perStep =
      matrix / real(resources.processors) +
      tileBytes * (1 / pace.loadBytesPerCycle + 1 / pace.sharedBytesPerCycle);
  double sums = real(shape.rows.getExtent() * shape.columns.getExtent() /
                     (shape.getWaves() * resources.lanes));
  demand.alone = {
      std::max(pace.latency, matrix / real(std::min(shape.getWaves(),
                                                    resources.processors))) +
          pace.barrier,
      pace.latency + 4 * (kStartInstructions + sums * kEpilogueInstructions)};
  demand.resident = resources.countResident(
      shape.getWaves(), estimateRegisters(shape), getSharedBytes(shape));
  return estimateCost(problem, shape.tile, demand);
}

//===----------------------------------------------------------------------===//
// Choices
//===----------------------------------------------------------------------===//

/// Spreads at most `depth` over the reductions, in powers of two.
void MatrixPlanner::setDepth(Tile &tile, int64_t depth) const {
  int64_t left = depth;
  for (unsigned loop : llvm::reverse(contraction.depth)) {
    int64_t size = problem.getExtent(loop);
    int64_t step =
        std::min(left, static_cast<int64_t>(llvm::PowerOf2Ceil(size)));
    // A shorter step is better than padding a fifth of the work.
    while (step > 16 && ceilDiv(size, step) * step * 4 > size * 5)
      step /= 2;
    tile[loop] = step;
    left /= step;
  }
  int64_t least = instructions.front().describe().depth;
  for (InstructionAttrInterface instruction : instructions)
    if (instruction.describe().lhs.type ==
        instructions.front().describe().lhs.type)
      least = std::min(least, instruction.describe().depth);
  tile[contraction.depth.back()] *=
      ceilDiv(least, getArea(tile, contraction.depth));
}

/// Whether the rows of `tensor` lie in memory as whole, aligned runs of `run`
/// elements, and close enough for 32-bit offsets to span a tile.
static bool hasWholeRuns(Value tensor, int64_t run) {
  constexpr int64_t kMaxStride = 1 << 19;
  if (isComputedOnRead(tensor))
    return false;
  auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
  if (BlockArgument argument = getArgument(tensor))
    if (auto type = dyn_cast<MemRefType>(argument.getType())) {
      // That such a copy takes a misaligned address is not confirmed.
      SmallVector<int64_t> strides = type.getStridesAndOffset().first;
      if (getAlignment(argument) % (run * getElementBytes(type)) ||
          strides.pop_back_val() != 1 ||
          llvm::any_of(strides, [&](int64_t stride) {
            return stride < 0 || stride > kMaxStride || stride % run;
          }))
        return false;
    }
  if (!slice) {
    ArrayRef<int64_t> inner =
        cast<ShapedType>(tensor.getType()).getShape().drop_front();
    return !inner.empty() && ShapedType::isStaticShape(inner) &&
           inner.back() % run == 0 && llvm::product_of(inner) <= kMaxStride &&
           !isReshape(tensor.getDefiningOp());
  }
  IndexProver prover(tensor.getContext());
  SmallVector<AffineExpr> indices =
      prover.getLowerBounds(slice.getMixedSizes().back());
  indices.push_back(prover.expand(slice.getMixedOffsets().back()));
  return slice.hasUnitStride() &&
         !slice.getDroppedDims()[slice.getSourceType().getRank() - 1] &&
         llvm::all_of(
             indices,
             [&](AffineExpr index) { return index.isMultipleOf(run); }) &&
         hasWholeRuns(slice.getSource(), run);
}

/// Whether all inputs can go from memory to shared memory untouched, each lane
/// moving 16 bytes at a time.
bool MatrixPlanner::canCopyDirectly(const MatrixShape &shape) const {
  Instruction instruction = shape.instruction.describe();
  int64_t run = 16 / bytes;
  return resources.hasAsyncCopies() && contraction.depth.size() == 1 &&
         llvm::all_of(contraction.getFactors(), [&](const Factor &factor) {
           bool isRow = contraction.isRowInput(factor.input);
           OpOperand *input = root.getDpsInputOperand(factor.input);
           std::optional<unsigned> innermost = getInnermostLoop(root, input);
           SmallVector<unsigned> side = getSpannedLoops(
               isRow ? contraction.rows : contraction.columns, shape.tile);
           int64_t extent = shape.getSide(isRow).getExtent();
           bool strided = isDepthStrided(root, contraction, factor.input);
           return innermost ==
                      (strided ? side.back() : contraction.depth.back()) &&
                  side.size() == 1 &&
                  factor.type ==
                      (isRow ? instruction.rhs.type : instruction.lhs.type) &&
                  (!strided || (bytes == 2 && resources.reads.canTranspose)) &&
                  extent * shape.depth %
                          (run * shape.getWaves() * resources.lanes) ==
                      0 &&
                  (strided ? shape.tile[side.back()] : shape.depth) % run ==
                      0 &&
                  hasWholeRuns(input->get(), run);
         });
}

void MatrixPlanner::chooseWaves(MatrixShape &shape) const {
  Instruction instruction = shape.instruction.describe();
  int64_t height = instruction.rhs.rows * instruction.rhsFragments,
          width = instruction.lhs.rows;
  int64_t rows = ceilDiv(getArea(shape.tile, contraction.rows), height);
  int64_t columns = ceilDiv(getArea(shape.tile, contraction.columns), width);
  auto products = std::ssize(contraction.products);
  // In squares of 16.
  int64_t fragments = rows * height * columns * width * products / 256;
  // Two waves on each processor for the largest tiles, else up to one.
  int64_t wanted = fragments >= 96 ? 2 * resources.processors
                                   : std::clamp<int64_t>(fragments / 4, 1,
                                                         resources.processors);
  std::array<int64_t, 2> best{1, problem.waves.value_or(1)};
  auto cost = [&](std::array<int64_t, 2> grid) {
    int64_t i = ceilDiv(rows, grid[0]), j = ceilDiv(columns, grid[1]);
    // Matrix work first, then reads, then pairs of columns for wide stores.
    return std::tuple(i * j, i * instruction.rhsFragments + j * products, j % 2,
                      grid[0]);
  };
  for (int64_t m = 1; m <= resources.maxWaves; ++m)
    for (int64_t n = 1; n <= resources.maxWaves; ++n)
      if ((problem.waves ? m * n == *problem.waves
                         : m * n <= wanted && llvm::isPowerOf2_64(m * n)) &&
          cost({m, n}) < cost(best))
        best = {m, n};
  if (DenseI64ArrayAttr given = problem.given.waves)
    best = {given[0], given[1]};
  else if (hintedWaves)
    best = *hintedWaves;

  // A block gives a lane 8 adjacent columns. Eight waves that take turns with
  // the loads multiply four blocks.
  int64_t i = ceilDiv(rows, best[0]), j = ceilDiv(columns, best[1]);
  int64_t block = std::gcd(j, 8 / instruction.getResultElements());
  int64_t halves = resources.takesTurns &&
                           best[0] * best[1] == 2 * resources.processors &&
                           i % 2 == 0
                       ? 2
                       : 1;
  shape.rows = {best[0], halves, i * instruction.rhsFragments / halves,
                instruction.rhs.rows};
  shape.columns = {best[1], j / block, block, width};
}

MatrixShape MatrixPlanner::complete(const Tile &tile) const {
  MatrixShape shape{instructions.front(), tile};
  shape.depth = getArea(tile, contraction.depth);
  // Prefer a shallower instruction of the same types to none.
  for (InstructionAttrInterface instruction : llvm::reverse(instructions))
    if (shape.depth % instruction.describe().depth == 0 &&
        instruction.describe().lhs.type ==
            instructions.front().describe().lhs.type)
      shape.instruction = instruction;
  chooseWaves(shape);

  int64_t steps = 1;
  for (unsigned loop : contraction.depth)
    steps *= std::min(ceilDiv(problem.getExtent(loop), tile[loop]),
                      resources.maxStages);
  shape.stages = problem.given.stages.value_or(std::min<int64_t>(
      steps,
      canCopyDirectly(shape) ? std::min<int64_t>(resources.maxStages, 5) : 2));
  while (!problem.given.stages && shape.stages > 1 && findExcess(shape))
    --shape.stages;
  return shape;
}

/// An entry of the given tile or hint, or 0.
int64_t MatrixPlanner::getGiven(DenseI64ArrayAttr sizes, unsigned loop) const {
  return sizes && sizes.size() == root.getNumLoops()
             ? std::clamp<int64_t>(sizes[loop], 0, kMaxTileSize)
             : 0;
}

/// Takes the K step from the plan, the options or the caller's own K loop, or
/// else the longest that fits.
MatrixShape MatrixPlanner::completeWithDepth(Tile tile) const {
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
      hinted && !findExcess(*hinted) && !problem.spills)
    return *hinted;
  for (int64_t depth = kStepBytes / bytes;; depth /= 2) {
    setDepth(tile, depth);
    MatrixShape shape = complete(tile);
    // Each narrow load holds a register, an address and a mask.
    constexpr int64_t kMaxNarrowLoads = 32;
    bool isLean = countNarrowLoads(shape) <=
                      kMaxNarrowLoads * shape.getWaves() * resources.lanes ||
                  shape.depth * bytes <= kStepBytes / 4;
    if (depth <= 4 || (isLean && !findExcess(shape)))
      return shape;
  }
}

/// Gives each wave one of the caller's inner tiles, if those suit waves.
MatrixShape MatrixPlanner::completeWithHints(Tile tile) const {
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
    hintedWaves = {ceilDiv(getArea(tile, contraction.rows), rows),
                   ceilDiv(getArea(tile, contraction.columns), columns)};
    MatrixShape shape = completeWithDepth(tile);
    hintedWaves.reset();
    if (!findExcess(shape) &&
        estimateRegisters(shape) <= resources.waveRegisters)
      return shape;
  }
  return completeWithDepth(tile);
}

/// The largest tile that is nearly as fast as the fastest.
MatrixShape MatrixPlanner::chooseTile() const {
  constexpr double kNearly = 1.1;
  constexpr std::array<int64_t, 2> kSides[] = {
      {256, 256}, {256, 128}, {128, 256}, {128, 128}, {128, 64},
      {64, 128},  {64, 64},   {32, 64},   {64, 32},   {32, 32}};
  SmallVector<MatrixShape> shapes;
  for (auto [rows, columns] : kSides) {
    Tile tile(root.getNumLoops(), 1);
    problem.spread(rows, contraction.rows, tile);
    problem.spread(columns, contraction.columns, tile);
    for (unsigned loop : getResultLoops(root))
      if (int64_t given = getGiven(problem.given.tile, loop))
        tile[loop] = given;
    MatrixShape shape = completeWithDepth(tile);
    bool isLast = rows == std::rbegin(kSides)->front() && columns == rows;
    if (!findExcess(shape) || (isLast && shapes.empty()))
      shapes.push_back(shape);
  }
  ArrayRef<MatrixShape> candidates = shapes;
  for (int64_t spills = problem.spills;; --spills) {
    double fastest = estimate(candidates.back()).cycles;
    for (const MatrixShape &shape : candidates)
      fastest = std::min(fastest, estimate(shape).cycles);
    candidates = candidates.drop_while([&](const MatrixShape &shape) {
      return estimate(shape).cycles > kNearly * fastest;
    });
    int64_t registers = estimateRegisters(candidates.front());
    ArrayRef<MatrixShape> smaller =
        candidates.drop_while([&](const MatrixShape &shape) {
          return estimateRegisters(shape) >= registers;
        });
    if (!spills || smaller.empty())
      return candidates.front();
    candidates = smaller;
  }
}

FailureOr<Candidate> MatrixPlanner::run() {
  if (problem.given.waves && problem.given.waves.size() != 2)
    return root.emitError(
        "the waves of a matrix plan are two numbers, rows by columns");

  MatrixShape shape;
  Tile tile(root.getNumLoops(), 1);
  auto isGiven = [&](unsigned loop) {
    return getGiven(problem.given.tile, loop);
  };
  auto sides = llvm::to_vector_of<unsigned>(
      llvm::concat<const unsigned>(contraction.rows, contraction.columns));
  for (unsigned loop : contraction.batch)
    if (isGiven(loop) > 1)
      return root.emitError() << "the plan's tile must be 1 along each batch "
                                 "dimension, but is "
                              << isGiven(loop) << " along loop " << loop;
  if (llvm::all_of(sides, isGiven)) {
    for (unsigned loop : sides)
      tile[loop] = isGiven(loop);
    shape = completeWithDepth(tile);
  } else if (llvm::any_of(sides, isGiven)) {
    shape = chooseTile();
  } else if (problem.isTiled) {
    // The caller's tile stands. If it is too large, it is walked in parts.
    bool isBounded = true;
    for (unsigned loop : sides) {
      isBounded &= ShapedType::isStatic(problem.sizes[loop]) &&
                   problem.sizes[loop] <= kMaxTileSize;
      tile[loop] = std::min(problem.getExtent(loop), kMaxTileSize);
    }
    shape = completeWithHints(tile);
    if (!isBounded || findExcess(shape) || problem.spills ||
        estimateRegisters(shape) > resources.waveRegisters)
      shape = chooseTile();
  } else if (problem.options.tile) {
    setAskedSides(problem, contraction, tile);
    shape = completeWithDepth(tile);
  } else {
    // With no loop left around the root, the hints are for the workgroup.
    for (unsigned loop : sides)
      tile[loop] = getGiven(problem.given.hint, loop);
    bool isHinted = !llvm::is_contained(tile, 0) && !problem.spills;
    if (isHinted)
      shape = completeWithDepth(tile);
    if (!isHinted || findExcess(shape))
      shape = chooseTile();
  }

  if (std::optional<std::string> excess = findExcess(shape))
    return root.emitError()
           << "cannot use a tile of " << getArea(shape.tile, contraction.rows)
           << 'x' << getArea(shape.tile, contraction.columns) << 'x'
           << shape.depth << ": " << *excess
           << "; change the tile, or leave it to the planner";
  return Candidate{buildMatrixPlan(problem, contraction, shape),
                   estimate(shape)};
}

FailureOr<Candidate> pcf::planMatrix(const Problem &problem,
                                     const Contraction &contraction) {
  return MatrixPlanner(problem, contraction).run();
}
