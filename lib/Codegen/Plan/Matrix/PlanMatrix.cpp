// Chooses the instruction, the tile, the waves and the stages of a matrix
// kernel.

#include "Analysis/Functions.h"
#include "Codegen/Plan/Matrix/MatrixModel.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;
using pcf_gpu::InstructionAttrInterface;

/// One K step reads whole cache lines.
constexpr int64_t kStepBytes = 128;
static int64_t ceilDiv(int64_t a, int64_t b) {
  return llvm::divideCeilSigned(a, b);
}

static bool asksForRoles(const Problem &problem) {
  return problem.given.instruction &&
         problem.given.instruction.describe().readsShared();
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
  if (!findInstructions(problem, contraction, asksForRoles(problem)).empty())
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

/// The instruction that stands in where scaling cannot save subnormals, if they
/// need saving. What is widened has none.
static InstructionAttrInterface findRedo(const Problem &problem,
                                         const Contraction &contraction,
                                         const Instruction &instruction) {
  Type type = instruction.lhs.type;
  if (!problem.target.flushesFactors(type) ||
      llvm::none_of(contraction.getFactors(),
                    [&](const Factor &factor) { return factor.type == type; }))
    return {};
  return *llvm::find_if(problem.target.getInstructions(type.getContext()),
                        [&](InstructionAttrInterface wide) {
                          return wide.describe().lhs.type ==
                                 instruction.accType;
                        });
}

static int64_t getArea(ArrayRef<int64_t> tile, ArrayRef<unsigned> loops) {
  int64_t area = 1;
  for (unsigned loop : loops)
    area = std::min(area * tile[loop], kMaxTileSize * kMaxTileSize);
  return area;
}

/// Whether the two differ in their depth at most.
static bool isLike(const Instruction &a, const Instruction &b) {
  return a.lhs.type == b.lhs.type && a.rhs.type == b.rhs.type;
}

namespace {
class MatrixPlanner {
public:
  MatrixPlanner(const Problem &problem, const Contraction &contraction)
      : problem(problem), contraction(contraction), root(problem.root),
        resources(problem.target.getResources()),
        instructions(findInstructions(problem, contraction)),
        model(problem, contraction) {}

  FailureOr<Candidate> run();
  SmallVector<Candidate, 0> list() const;
  std::optional<std::string> findLeastExcess() const;

private:
  using Tile = SmallVector<int64_t>;

  void setDepth(Tile &tile, int64_t depth) const;
  bool mayDecode() const;
  int64_t getLineDepth(bool ofNarrowest) const;

  void chooseWaves(MatrixShape &shape, std::optional<int64_t> waves) const;
  MatrixShape complete(const Tile &tile) const;
  bool hasManyNarrowLoads(const MatrixShape &shape) const;
  MatrixShape completeWithDepth(Tile tile) const;
  Tile makeTile(int64_t rows, int64_t columns) const;
  SmallVector<Tile, 0> listFittingTiles() const;
  bool hasGoodLoop(const MatrixShape &shape) const;
  SmallVector<MatrixShape, 0> listUsualShapes() const;
  MatrixShape findLeanest() const;
  void addRings(MatrixShape shape, SmallVectorImpl<MatrixShape> &rings) const;
  SmallVector<MatrixShape, 0> listRings() const;
  MatrixShape chooseTile() const;
  std::optional<int64_t> findStreamed(const MatrixShape &shape) const;
  int64_t getGiven(DenseI64ArrayAttr sizes, unsigned loop) const;
  MatrixShape completeWithHints(Tile tile) const;

  const Problem &problem;
  const Contraction &contraction;
  mutable linalg::LinalgOp root;
  Resources resources;
  SmallVector<InstructionAttrInterface> instructions;
  MatrixModel model;
  /// The grid of the caller's inner tiles, while that is being tried.
  mutable std::optional<std::array<int64_t, 2>> hintedWaves;
};
} // namespace

/// A plan with layouts keeps the place where it widens its factors.
bool MatrixPlanner::mayDecode() const {
  return !problem.given.promotions ||
         llvm::any_of(
             problem.given.promotions.getAsRange<pcf_gpu::PromotionAttr>(),
             [](pcf_gpu::PromotionAttr promotion) {
               return promotion.getElement();
             });
}

/// The elements in a cache line, of what the instruction takes or of the
/// narrowest factor.
int64_t MatrixPlanner::getLineDepth(bool ofNarrowest) const {
  Instruction instruction = instructions.front().describe();
  int64_t depth = std::min(getElementsPerAccess(instruction.lhs.type),
                           getElementsPerAccess(instruction.rhs.type));
  for (const Factor &factor : contraction.getFactors())
    if (ofNarrowest && factor.decodesTo(instruction.lhs.type))
      depth = std::max(depth, getElementsPerAccess(factor.type));
  return depth * kStepBytes / kMaxAccessBytes;
}

/// Spreads at most `depth` over the reductions, in powers of two.
void MatrixPlanner::setDepth(Tile &tile, int64_t depth) const {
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
    while (step > 16 && ceilDiv(size, step) * step * 4 > size * 5)
      step /= 2;
    tile[loop] = step;
    left /= step;
  }
  Instruction first = instructions.front().describe();
  ArrayRef<unsigned> loops = contraction.depth;
  if (first.scaledDepth && contraction.hasScales()) {
    tile[loops.back()] = first.scaledDepth;
    tile[loops.drop_back().back()] *=
        ceilDiv(first.depth, getArea(tile, loops));
    return;
  }
  int64_t least = first.depth;
  for (InstructionAttrInterface instruction : instructions)
    if (isLike(instruction.describe(), first))
      least = std::min(least, instruction.describe().depth);
  tile[loops.back()] *=
      ceilDiv(least, getArea(tile, contraction.hasScales() ? loops.take_back()
                                                           : loops));
}

void MatrixPlanner::chooseWaves(MatrixShape &shape,
                                std::optional<int64_t> waves) const {
  Instruction instruction = shape.instruction.describe();
  int64_t height = instruction.rhs.rows * instruction.rhsFragments,
          width = instruction.lhs.rows;
  int64_t rows = ceilDiv(getArea(shape.tile, contraction.rows), height);
  int64_t columns = ceilDiv(getArea(shape.tile, contraction.columns), width);
  auto products = std::ssize(contraction.products);
  // In squares of 16.
  int64_t fragments = rows * height * columns * width * products / 256;
  // Two waves on each SIMD for the largest tiles, else up to one.
  int64_t wanted = fragments >= 96
                       ? 2 * resources.simds
                       : std::clamp<int64_t>(fragments / 4, 1, resources.simds);
  std::array<int64_t, 2> best{1, waves.value_or(1)};
  auto cost = [&](std::array<int64_t, 2> grid) {
    int64_t i = ceilDiv(rows, grid[0]), j = ceilDiv(columns, grid[1]);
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
  int64_t i = ceilDiv(rows, best[0]), j = ceilDiv(columns, best[1]);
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

MatrixShape MatrixPlanner::complete(const Tile &tile) const {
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

/// An entry of the given tile or hint, or 0.
int64_t MatrixPlanner::getGiven(DenseI64ArrayAttr sizes, unsigned loop) const {
  return sizes && sizes.size() == root.getNumLoops()
             ? std::clamp<int64_t>(sizes[loop], 0, kMaxTileSize)
             : 0;
}

/// Each narrow load holds a register, an address and a mask.
bool MatrixPlanner::hasManyNarrowLoads(const MatrixShape &shape) const {
  constexpr int64_t kMaxNarrowLoads = 16;
  return model.countNarrowLoads(shape) >
         kMaxNarrowLoads * shape.getWaves() * resources.lanes;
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
    if (!model.findExcess(shape) &&
        model.estimateRegisters(shape) <= resources.waveRegisters)
      return shape;
  }
  return completeWithDepth(tile);
}

MatrixPlanner::Tile MatrixPlanner::makeTile(int64_t rows,
                                            int64_t columns) const {
  Tile tile(root.getNumLoops(), 1);
  problem.splitOverLoops(rows, contraction.rows, tile);
  problem.splitOverLoops(columns, contraction.columns, tile);
  for (unsigned loop : getResultLoops(root))
    if (int64_t given = getGiven(problem.given.tile, loop))
      tile[loop] = given;
  return tile;
}

/// Of the tiles whose sides are multiples of 16, the few that a rough count
/// finds to fill the chip best.
SmallVector<MatrixPlanner::Tile, 0> MatrixPlanner::listFittingTiles() const {
  constexpr int64_t kUnit = 16, kLongestSide = 256;
  constexpr size_t kFew = 8;
  Instruction instruction = instructions.front().describe();
  // The cycles for one of K, for each point of the tile and for each of its
  // sides.
  double perPoint = real(2 * std::ssize(contraction.products) *
                         problem.target.getCycles(instructions.front())) /
                    real(instruction.countFlops() * resources.simds);
  double perSide = getElementSize(instruction.lhs.type) /
                   problem.target.getCostParams().loadBytesPerCycle;
  std::multimap<double, Tile> byCost;
  for (int64_t rows = kUnit; rows <= kLongestSide; rows += kUnit)
    for (int64_t columns = kUnit; columns <= kLongestSide; columns += kUnit) {
      // Waves must share the fragments evenly.
      if (rows * columns % (resources.simds * kUnit * kUnit) &&
          rows * columns > 3 * kUnit * kUnit)
        continue;
      Tile tile = makeTile(rows, columns);
      double rounds = std::ceil(problem.countTiles(tile) /
                                real(problem.target.getChip().computeUnits));
      if (getArea(tile, contraction.rows) > rows - kUnit &&
          getArea(tile, contraction.columns) > columns - kUnit)
        byCost.emplace(rounds * (perPoint * real(rows * columns) +
                                 perSide * real(rows + columns)),
                       tile);
    }
  auto tiles = llvm::to_vector<0>(llvm::make_second_range(byCost));
  tiles.truncate(std::min(tiles.size(), kFew));
  return tiles;
}

/// The model takes it that loads overlap the matrix work, and that a large
/// tile's waves use each fragment that they read more than once.
bool MatrixPlanner::hasGoodLoop(const MatrixShape &shape) const {
  constexpr int64_t kSmallArea = 4096;
  bool overlaps = shape.stages > 1 || problem.countSteps(shape.tile, 1) <= 2;
  bool reuses = shape.rows.blocks * shape.rows.fragments > 1 &&
                shape.columns.blocks * shape.columns.fragments > 1;
  return overlaps &&
         (reuses ||
          shape.rows.getExtent() * shape.columns.getExtent() <= kSmallArea);
}

/// The largest comes first. If none can work, the smallest.
SmallVector<MatrixShape, 0> MatrixPlanner::listUsualShapes() const {
  constexpr std::array<int64_t, 2> kSides[] = {
      {256, 256}, {256, 128}, {128, 256}, {128, 128}, {128, 64},
      {64, 128},  {64, 64},   {32, 64},   {64, 32},   {32, 32}};
  SmallVector<MatrixShape, 0> shapes;
  for (auto [rows, columns] : kSides)
    if (MatrixShape shape = completeWithDepth(makeTile(rows, columns));
        !model.findExcess(shape) && !hasManyNarrowLoads(shape))
      shapes.push_back(shape);
  if (shapes.empty())
    return {findLeanest()};
  // Only where a compile shows a spill can shapes be tried that are seldom
  // used.
  if (!resources.allocatesRegisters || problem.isTiled)
    return shapes;
  if (ShapedType::isStaticShape(problem.sizes))
    for (const Tile &tile : listFittingTiles())
      if (MatrixShape shape = completeWithDepth(tile);
          !model.findExcess(shape) && hasGoodLoop(shape))
        shapes.push_back(shape);
  // The steps of a small tile wait for memory, so longer ones are better.
  constexpr int64_t kSmallSides = 192;
  for (size_t index : llvm::seq(shapes.size())) {
    Tile tile = shapes[index].tile;
    if (problem.given.tile || problem.given.hint || problem.options.tile ||
        shapes[index].rows.getExtent() + shapes[index].columns.getExtent() >
            kSmallSides ||
        shapes[index].depth != getLineDepth(/*ofNarrowest=*/false) ||
        model.countNarrowLoads(shapes[index], /*withOddRows=*/true))
      continue;
    setDepth(tile, 2 * shapes[index].depth);
    if (MatrixShape deeper = complete(tile);
        deeper.stages >= shapes[index].stages && !model.findExcess(deeper))
      shapes.push_back(deeper);
  }
  return shapes;
}

/// The last resort: small tiles, spread over ever more waves.
MatrixShape MatrixPlanner::findLeanest() const {
  MatrixShape shape;
  for (int64_t side : {32, 16}) {
    shape = completeWithDepth(makeTile(side, side));
    for (int64_t waves = 2 * shape.getWaves();
         !problem.waves && waves <= resources.simds && model.findExcess(shape);
         waves *= 2)
      chooseWaves(shape, waves);
    if (!model.findExcess(shape))
      break;
  }
  return shape;
}

std::optional<std::string> MatrixPlanner::findLeastExcess() const {
  return model.findExcess(findLeanest());
}

/// Adds the ways to give `shape` waves and a ring of buffers.
void MatrixPlanner::addRings(MatrixShape shape,
                             SmallVectorImpl<MatrixShape> &rings) const {
  // The unrolled step of a wave should stay in the instruction cache.
  constexpr int64_t kMaxInstructions = 256;
  int64_t flops = shape.instruction.describe().countFlops(), fewest = INT64_MAX;
  for (int64_t waves : {1, 2, 4, 8}) {
    chooseWaves(shape, waves);
    int64_t instructions = 2 * shape.rows.getExtent() *
                           shape.columns.getExtent() * shape.depth *
                           std::ssize(contraction.products) / (flops * waves);
    // More waves may only multiply padding.
    if (instructions >= std::exchange(fewest, instructions) ||
        instructions > kMaxInstructions)
      continue;
    for (int64_t stages : {3, 4, 5, 7}) {
      shape.stages = stages;
      if (model.findExcess(shape))
        break;
      // Copies should run ahead by no more steps than there are, and by one
      // only if they must.
      double steps =
          problem.countSteps(shape.tile, model.estimate(shape).split);
      if (static_cast<double>(stages - 2) <= steps &&
          (stages > 3 || steps <= 2))
        rings.push_back(shape);
    }
  }
}

/// Where copies can run far ahead, small tiles with long steps are of use too.
SmallVector<MatrixShape, 0> MatrixPlanner::listRings() const {
  SmallVector<MatrixShape, 0> rings;
  const PlanFields &given = problem.given;
  if (!resources.offers(pcf_gpu::Schedule::Ring) || given.tile || given.hint ||
      given.waves || given.stages || problem.options.tile)
    return rings;
  SmallVector<Tile, 0> tried;
  for (int64_t rows : {16, 32, 64, 128, 256})
    for (int64_t columns : {8, 16, 32, 64, 128, 256})
      for (int64_t depth = getLineDepth(/*ofNarrowest=*/false);
           depth <= 4 * getLineDepth(/*ofNarrowest=*/true); depth *= 2) {
        Tile tile = makeTile(rows, columns);
        setDepth(tile, depth);
        if (llvm::is_contained(tried, tile))
          continue;
        tried.push_back(tile);
        addRings(complete(tile), rings);
      }
  return rings;
}

/// The fastest ring, or else the fastest tile. The largest has the best loop,
/// so it is enough if that is nearly as fast with no split.
MatrixShape MatrixPlanner::chooseTile() const {
  constexpr double kNearly = 1.1;
  std::optional<std::pair<double, MatrixShape>> best;
  for (const MatrixShape &ring : listRings())
    if (double cycles = model.estimate(ring).cycles;
        !best || cycles < best->first)
      best = {cycles, ring};
  if (best)
    return best->second;

  SmallVector<MatrixShape, 0> shapes = listUsualShapes();
  std::multimap<double, const MatrixShape *> byCost;
  for (const MatrixShape &shape : shapes) {
    Cost cost = model.estimate(shape);
    bool isFavoured = &shape == shapes.begin() && cost.split == 1 &&
                      !cost.streamK && !problem.padsMuch(shape.tile);
    byCost.emplace(cost.cycles / (isFavoured ? kNearly : 1), &shape);
  }
  // After each spill comes the next best that needs clearly fewer registers.
  const MatrixShape *chosen = byCost.begin()->second;
  int64_t spills = problem.spills;
  for (const MatrixShape *shape : llvm::make_second_range(byCost))
    if (spills && kNearly * real(model.estimateRegisters(*shape)) <
                      real(model.estimateRegisters(*chosen))) {
      chosen = shape;
      --spills;
    }
  // Past the smallest, a shorter step holds fewer addresses and masks.
  if (spills) {
    Tile tile = chosen->tile;
    setDepth(tile, std::max<int64_t>(chosen->depth >> spills, 1));
    if (MatrixShape shorter = complete(tile); !model.findExcess(shorter))
      return shorter;
  }
  return *chosen;
}

/// A large factor that a ring reads once should not push all else from the
/// cache.
std::optional<int64_t>
MatrixPlanner::findStreamed(const MatrixShape &shape) const {
  constexpr double kLargeBytes = 8 << 20;
  if (problem.given.streamed || problem.isTiled ||
      model.chooseSchedule(shape) != pcf_gpu::Schedule::Ring)
    return problem.given.streamed;
  for (const Factor &factor : contraction.getFactors()) {
    bool isRow = contraction.isRowInput(factor.input);
    ArrayRef<unsigned> own = isRow ? contraction.rows : contraction.columns,
                       other = isRow ? contraction.columns : contraction.rows;
    if (contraction.batch.empty() &&
        problem.getExtent(other) <= getArea(shape.tile, other) &&
        real(problem.getExtent(own)) *
                real(problem.getExtent(contraction.depth)) *
                getElementSize(factor.type) >=
            kLargeBytes)
      return factor.input;
  }
  return std::nullopt;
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
    if (!isBounded || model.findExcess(shape) || problem.spills ||
        model.estimateRegisters(shape) > resources.waveRegisters)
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
    if (!isHinted || model.findExcess(shape))
      shape = chooseTile();
  }

  if (std::optional<std::string> excess = model.findExcess(shape))
    return root.emitError()
           << "cannot use a tile of " << getArea(shape.tile, contraction.rows)
           << 'x' << getArea(shape.tile, contraction.columns) << 'x'
           << shape.depth << ": " << *excess
           << "; change the tile, or leave it to the planner";
  PlanFields plan = buildMatrixPlan(problem, contraction, shape);
  plan.copies = shape.usesAsyncCopies() ? pcf_gpu::Copies::Async
                                        : pcf_gpu::Copies::Registers;
  plan.schedule = model.chooseSchedule(shape);
  plan.band = problem.given.band.value_or(kUsualBand);
  plan.streamed = findStreamed(shape);
  plan.redo = findRedo(problem, contraction, shape.instruction.describe());
  return Candidate{plan, model.estimate(shape)};
}

SmallVector<Candidate, 0> MatrixPlanner::list() const {
  SmallVector<MatrixShape, 0> shapes = listRings();
  SmallVector<Candidate, 0> plans;
  DenseSet<std::pair<Attribute, Attribute>> seen;
  if (shapes.empty())
    shapes = listUsualShapes();
  auto costs = llvm::map_to_vector(
      shapes, [&](const MatrixShape &shape) { return model.estimate(shape); });
  auto order = llvm::to_vector(llvm::seq(shapes.size()));
  llvm::stable_sort(order, [&](size_t a, size_t b) {
    return costs[a].cycles < costs[b].cycles;
  });
  for (size_t index : order) {
    const MatrixShape &shape = shapes[index];
    PlanFields plan = shape.toFields();
    // A trial is better spent on another tile than on another number of stages.
    if (!model.findExcess(shape) && seen.insert({plan.tile, plan.waves}).second)
      plans.push_back({plan, costs[index]});
  }
  return plans;
}

SmallVector<Candidate, 0> pcf::listMatrixPlans(const Problem &problem,
                                               const Contraction &contraction) {
  SmallVector<Candidate, 0> plans = listRolePlans(problem, contraction);
  if (!asksForRoles(problem))
    plans.append(MatrixPlanner(problem, contraction).list());
  return plans;
}

FailureOr<Candidate> pcf::planMatrix(const Problem &problem,
                                     const Contraction &contraction) {
  std::optional<Candidate> roles = planRoles(problem, contraction);
  if (roles &&
      (asksForRoles(problem) || problem.given.tile || problem.options.tile))
    return *roles;
  if (asksForRoles(problem))
    return problem.root.emitError()
           << "cannot use " << problem.given.instruction
           << " here: it needs a kernel of its own, a step of whole 128-byte "
              "lines, at least 3 stages, and a tile and waves that fit; leave "
              "more to the planner";
  FailureOr<Candidate> plain = MatrixPlanner(problem, contraction).run();
  return roles && succeeded(plain) && roles->cost.cycles < plain->cost.cycles
             ? *roles
             : plain;
}

std::optional<std::string>
pcf::findMatrixExcess(const Problem &problem, const Contraction &contraction) {
  return asksForRoles(problem)
             ? std::nullopt
             : MatrixPlanner(problem, contraction).findLeastExcess();
}
