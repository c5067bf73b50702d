// Plans for an instruction that reads shared memory. One group of waves fills a
// ring, and up to three others multiply.

#include "Analysis/ElementTypes.h"
#include "Analysis/Operand.h"
#include "Codegen/Plan/Matrix/MatrixShape.h"
#include "Codegen/Plan/Matrix/TileSource.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Copies;
using pcf_gpu::kLineBytes;

/// Beside a consumer's sums: addresses, counters and the epilogue's values.
constexpr int64_t kOtherRegisters = 48;
constexpr int64_t kMaxSlots = 8, kMaxGroups = 3;

namespace {
struct Choice {
  MatrixShape shape;
  Cost cost;
};

class RolePlanner {
public:
  RolePlanner(const Problem &problem, const Contraction &contraction,
              pcf_gpu::InstructionAttrInterface attribute)
      : problem(problem), contraction(contraction), root(problem.root),
        resources(problem.target.getResources()), attribute(attribute),
        instruction(attribute.describe()), factors(contraction.getFactors()),
        bytes(getElementBytes(instruction.lhs.type)) {}

  /// For each tile that can work, its best shape. The cheapest comes first.
  SmallVector<Choice, 0> list() const;

private:
  using Tile = SmallVector<int64_t>;

  SmallVector<Tile, 0> listTiles() const;
  bool hasPanels(bool isRow) const;
  /// Whether the sums of each stretch start from zero, and are added to others.
  bool restarts() const {
    return instruction.maxSumDepth || contraction.hasScales();
  }
  bool isTileGiven() const {
    return problem.given.tile || problem.options.tile;
  }
  int64_t getTileBytes(const MatrixShape &shape, const Factor &factor) const;
  bool suitsScales(const MatrixShape &shape, ArrayRef<Copies> fills) const;
  int64_t countProducerRegisters(const MatrixShape &shape,
                                 ArrayRef<Copies> fills) const;
  std::optional<int64_t> findSpareRegisters(const MatrixShape &shape,
                                            int64_t kept) const;
  std::optional<MatrixShape> complete(const Tile &tile, ArrayRef<Copies> fills,
                                      int64_t rowGroups,
                                      int64_t columnGroups) const;
  Cost estimate(const MatrixShape &shape) const;

  const Problem &problem;
  const Contraction &contraction;
  mutable linalg::LinalgOp root;
  Resources resources;
  pcf_gpu::InstructionAttrInterface attribute;
  pcf_gpu::Instruction instruction;
  SmallVector<Factor> factors;
  /// Of an element in shared memory.
  int64_t bytes;
};
} // namespace

SmallVector<RolePlanner::Tile, 0> RolePlanner::listTiles() const {
  auto getGiven = [&](unsigned loop) {
    return problem.given.tile ? problem.given.tile[loop] : 0;
  };
  auto sides = llvm::to_vector_of<unsigned>(
      llvm::concat<const unsigned>(contraction.rows, contraction.columns));
  SmallVector<Tile, 0> tiles;
  for (int64_t rows : {64, 128, 192, 256})
    for (int64_t columns : {16, 32, 48, 64, 96, 128, 160, 192, 224, 256})
      for (int64_t lines : {1, 2}) {
        Tile tile(root.getNumLoops(), 1);
        problem.splitOverLoops(rows, contraction.rows, tile);
        problem.splitOverLoops(columns, contraction.columns, tile);
        if (problem.options.tile && !problem.isTiled)
          setAskedSides(problem, contraction, tile);
        // A caller's tile stands, unless it is too large.
        if (problem.isTiled && problem.getExtent(sides) <= rows * columns)
          for (unsigned loop : sides)
            tile[loop] = problem.getExtent(loop);
        tile[contraction.depth.back()] = problem.options.tile
                                             ? problem.options.tile->back()
                                             : lines * kLineBytes / bytes;
        for (auto [loop, size] : llvm::enumerate(tile))
          size = getGiven(loop) ? getGiven(loop) : size;
        if (!llvm::is_contained(tiles, tile))
          tiles.push_back(tile);
      }
  return tiles;
}

Copies pcf::chooseFill(const Problem &problem, const Contraction &contraction,
                       const pcf_gpu::Instruction &instruction,
                       const Factor &factor, ArrayRef<int64_t> tile) {
  linalg::LinalgOp root = problem.root;
  Resources resources = problem.target.getResources();
  int64_t bytes = getElementBytes(instruction.lhs.type);
  OpOperand *input = root.getDpsInputOperand(factor.input);
  SmallVector<unsigned> side = getSpannedLoops(
      contraction.isRowInput(factor.input) ? contraction.rows
                                           : contraction.columns,
      tile);
  SmallVector<unsigned> depth = getSpannedLoops(contraction.depth, tile);
  unsigned along = liesInPanels(root, contraction, factor.input, instruction)
                       ? side.back()
                       : depth.back();
  std::optional<TileSource> rows = TileSource::findRows(input, tile);
  bool isWidened =
      factor.type !=
      instruction.getSide(contraction.isRowInput(factor.input)).type;
  bool isBox =
      (side.size() == 1 || (rows && rows->window)) && depth.size() == 1;
  bool hasWideRuns = getInnermostLoop(root, input) == along &&
                     tile[along] * bytes % kMaxAccessBytes == 0;
  if (isWidened || !isBox || !hasWideRuns)
    return Copies::Registers;
  if (std::optional<TileSource> source = TileSource::find(input, tile);
      source && side.size() == 1 && resources.tileCopies &&
      std::ssize(source->loops) <= resources.tileCopies->maxRank)
    return Copies::Tile;
  return OperandSource::of(rows ? rows->whole : input->get()).run * bytes %
                 kMaxAccessBytes
             ? Copies::Registers
             : Copies::Async;
}

bool RolePlanner::hasPanels(bool isRow) const {
  return llvm::any_of(factors, [&](const Factor &factor) {
    return contraction.isRowInput(factor.input) == isRow &&
           liesInPanels(root, contraction, factor.input, instruction);
  });
}

int64_t RolePlanner::getTileBytes(const MatrixShape &shape,
                                  const Factor &factor) const {
  return shape.getSide(contraction.isRowInput(factor.input)).getExtent() *
         shape.depth * bytes;
}

/// A step has one scale, and is not worth having if lanes must widen it.
bool RolePlanner::suitsScales(const MatrixShape &shape,
                              ArrayRef<Copies> fills) const {
  if (!contraction.hasScales())
    return true;
  unsigned stretch = contraction.depth.back();
  bool hasOneScale = shape.depth == shape.tile[stretch] &&
                     problem.getExtent(stretch) % shape.depth == 0;
  bool hasOffsets = llvm::any_of(
      factors, [](const Factor &factor) { return factor.offset.has_value(); });
  return hasOneScale && !hasOffsets &&
         !llvm::is_contained(fills, Copies::Registers);
}

int64_t RolePlanner::countProducerRegisters(const MatrixShape &shape,
                                            ArrayRef<Copies> fills) const {
  // For addresses and masks, by how the tiles are copied.
  constexpr int64_t kForTiles = 32, kForAsync = 88, kForLoads = 72;
  int64_t threads = instruction.groupWaves * resources.lanes;
  int64_t kept =
      llvm::is_contained(fills, Copies::Async) ? kForAsync : kForTiles;
  for (auto [factor, fill] : llvm::zip_equal(factors, fills))
    if (fill == Copies::Registers)
      kept = std::max(kept, kForLoads) +
             std::min(getTileBytes(shape, factor) / threads, kBatchBytes) / 4;
  return roundUp(kept, resources.registerGranule);
}

/// What a consumer has beside its sums, if a producer has `kept`. Nothing if
/// either would spill.
std::optional<int64_t> RolePlanner::findSpareRegisters(const MatrixShape &shape,
                                                       int64_t kept) const {
  int64_t waves = shape.getWaves(), group = instruction.groupWaves;
  int64_t sums = shape.rows.getExtent() * shape.columns.getExtent() *
                 std::ssize(contraction.products) / (waves * resources.lanes);
  int64_t block = shape.columns.fragments * shape.columns.length *
                  shape.rows.fragments * shape.rows.length / resources.lanes;
  // The sums of a stretch leave their registers to the epilogue.
  if (restarts())
    sums += std::max<int64_t>(
        block + (contraction.products.front().column.scale ? block / 2 : 0) -
            kOtherRegisters / 2,
        0);
  int64_t spare =
      resources.shareRegisters(waves, group, kept) - sums - kOtherRegisters;
  // One instruction must also fit the registers that the launch gives.
  bool fitsLaunch =
      block + 32 <= resources.shareRegisters(waves, group, INT32_MAX) &&
      kept <= 3 * resources.simdRegisters * group / (waves + group) / 2;
  // ptxas interleaves the elements of a long epilogue, and would then spill.
  constexpr int64_t kLongEpilogue = 20, kInterleavedRegisters = 64;
  bool isInterleaved =
      problem.epilogueInstructions > kLongEpilogue && !isTileGiven();
  if (!fitsLaunch || spare < (isInterleaved ? kInterleavedRegisters : 0))
    return std::nullopt;
  return spare;
}

std::optional<MatrixShape> RolePlanner::complete(const Tile &tile,
                                                 ArrayRef<Copies> fills,
                                                 int64_t rowGroups,
                                                 int64_t columnGroups) const {
  int64_t group = instruction.groupWaves, length = instruction.lhs.rows;
  int64_t height = group * instruction.rhsFragments * instruction.rhs.rows;
  // The copies of lanes cover 16 lines at once, and a group starts at a panel.
  int64_t width = roundUp(
      llvm::divideCeilSigned(getArea(tile, contraction.columns), columnGroups),
      hasPanels(/*isRow=*/false) ? kLineBytes / bytes : 16);
  MatrixShape shape{attribute,
                    tile,
                    {rowGroups * group,
                     llvm::divideCeilSigned(getArea(tile, contraction.rows),
                                            rowGroups * height),
                     instruction.rhsFragments, instruction.rhs.rows},
                    {columnGroups, 1, width / length, length},
                    getArea(tile, contraction.depth)};
  int64_t waves = shape.getWaves();
  DenseI64ArrayAttr given = problem.given.waves;
  bool hasWholeLines = shape.depth * bytes % kLineBytes == 0 &&
                       shape.depth <= resources.tileCopies->maxSide;
  bool hasOtherWaves =
      given && given.asArrayRef() != ArrayRef{shape.rows.waves, columnGroups};
  if (!hasWholeLines || hasOtherWaves ||
      shape.columns.fragments > instruction.maxLhsFragments ||
      !suitsScales(shape, fills))
    return std::nullopt;
  int64_t kept = countProducerRegisters(shape, fills);
  std::optional<int64_t> spare = findSpareRegisters(shape, kept);
  if (!spare)
    return std::nullopt;

  int64_t slotBytes = 0;
  for (const Factor &factor : factors)
    slotBytes += getTileBytes(shape, factor);
  // A wave's rows of the result, in one line or in two that take turns.
  int64_t staging = 2 * height / group * kLineBytes;
  auto countSlots = [&] {
    return (resources.sharedBytes - pcf_gpu::kTileAlignment - waves * staging) /
           slotBytes;
  };
  int64_t slots = problem.given.stages.value_or(1) - 1;
  if (countSlots() < (slots ? slots : 4))
    staging /= 2;
  shape.stages =
      1 + (problem.given.stages ? slots : std::min(countSlots(), kMaxSlots));
  if (shape.stages < 3 || shape.stages > 1 + std::min(countSlots(), kMaxSlots))
    return std::nullopt;
  // A second line in each step is not worth the third slot, or the registers
  // of producers that load it themselves.
  if ((shape.stages < 4 || llvm::is_contained(fills, Copies::Registers)) &&
      shape.depth * bytes > kLineBytes && !isTileGiven())
    return std::nullopt;
  // Groups take turns at the matrix unit. A lone one must keep it busy itself.
  int64_t inFlight = waves == group && shape.stages > 3 && !restarts();
  shape.roles = pcf_gpu::RolesAttr::get(root.getContext(), group, kept, fills,
                                        inFlight, *spare, staging);
  return shape;
}

Cost RolePlanner::estimate(const MatrixShape &shape) const {
  CostParams params = problem.target.getCostParams();
  int64_t products = std::ssize(contraction.products);
  int64_t area = shape.rows.getExtent() * shape.columns.getExtent();
  double matrix = real(2 * area * shape.depth * products *
                       problem.target.getCycles(attribute)) /
                  real(instruction.countFlops() * resources.simds);
  // A lone group cannot add while another multiplies.
  if (restarts() && shape.getWaves() == instruction.groupWaves)
    matrix = 1.5 * matrix + params.barrier / 2;
  double tileBytes = 0, filling = 0;
  for (auto [factor, fill] : llvm::zip_equal(factors, shape.roles.getFills())) {
    tileBytes += real(getTileBytes(shape, factor));
    if (fill != Copies::Registers)
      continue;
    OperandSource source = OperandSource::of(root->getOperand(factor.input));
    int64_t run = source.isComputed && ShapedType::isStatic(source.rowLength)
                      ? source.rowLength
                      : source.run;
    double each = problem.producerInstructions[factor.input] +
                  4 / real(std::gcd(run, kMaxAccessBytes / bytes));
    filling = std::max(filling, 3 * params.latency) +
              real(getTileBytes(shape, factor) / bytes) * each *
                  params.waveIssue /
                  real(shape.roles.getProducers() * resources.lanes);
  }
  const TileCopies &copies = *resources.tileCopies;
  // Each instruction reads both of its operands, and the copies write them.
  int64_t height =
      instruction.groupWaves * instruction.rhsFragments * instruction.rhs.rows;
  int64_t width = shape.columns.getExtent() / shape.columns.waves;
  int64_t reads = area / (height * width) * products * (height + width) *
                  shape.depth * bytes;
  Demand demand;
  demand.busy.perStep =
      std::max({filling, (tileBytes + real(reads)) / params.sharedBytesPerCycle,
                std::hypot(matrix / copies.matrixShare,
                           tileBytes / copies.busyBytesPerCycle)});
  // All slots but the one in use are on their way.
  demand.alone.perStep = std::max(
      demand.busy.perStep, std::hypot(tileBytes / copies.loadBytesPerCycle,
                                      copies.latency / real(shape.stages - 2)));
  double sums = real(area * products / (shape.getWaves() * resources.lanes));
  // One group cannot issue in each cycle, and more than two take turns.
  double groups =
      real(std::max<int64_t>(shape.getWaves() / instruction.groupWaves, 2));
  demand.alone.once = demand.busy.once =
      params.latency + sums * groups * (3 + problem.epilogueInstructions);
  demand.rowBytes = shape.depth * bytes;
  Cost cost = estimateCost(problem, shape.tile, demand);
  // The producers then fill the ring for the next tile during the epilogue.
  cost.prefersPersistent = problem.isTiled ||
                           ShapedType::isDynamicShape(problem.sizes) ||
                           problem.countTiles(shape.tile) * real(cost.split) >
                               real(problem.target.getChip().computeUnits);
  return cost;
}

SmallVector<Choice, 0> RolePlanner::list() const {
  SmallVector<Choice, 0> choices;
  for (const Tile &tile : listTiles()) {
    if (getArea(tile, contraction.batch) > 1)
      continue;
    auto fills = llvm::map_to_vector(factors, [&](const Factor &factor) {
      return chooseFill(problem, contraction, instruction, factor, tile);
    });
    std::optional<Choice> best;
    // Of equals, the one with the widest instructions.
    for (int64_t rows = kMaxGroups; rows; --rows)
      for (int64_t columns = 1; rows * columns <= kMaxGroups; ++columns)
        if (std::optional<MatrixShape> shape =
                complete(tile, fills, rows, columns))
          if (Cost cost = estimate(*shape);
              !best || cost.cycles < best->cost.cycles)
            best = {*shape, cost};
    if (best)
      choices.push_back(*best);
  }
  llvm::stable_sort(choices, [](const Choice &a, const Choice &b) {
    return a.cost.cycles < b.cost.cycles;
  });
  return choices;
}

static SmallVector<Choice, 0> listChoices(const Problem &problem,
                                          const Contraction &contraction) {
  const PlanFields &given = problem.given;
  auto instructions =
      findInstructions(problem, contraction, /*readShared=*/true);
  // The few producers cannot hold a mask for each element.
  bool isRagged =
      !given.tile && !problem.options.tile &&
      llvm::any_of(contraction.getFactors(), [&](const Factor &factor) {
        auto source = OperandSource::of(problem.root->getOperand(factor.input));
        return ShapedType::isDynamic(source.rowLength) &&
               source.run % getElementsPerAccess(factor.type);
      });
  // Waves and stages without an instruction are those of the usual one.
  if (instructions.empty() || !problem.isAlone ||
      (!given.instruction && (given.waves || given.stages || given.schedule ||
                              given.copies || isRagged)))
    return {};
  SmallVector<Choice, 0> choices =
      RolePlanner(problem, contraction, instructions.front()).list();
  // Padding is not what whoever asks for a tile means, and a tile that is half
  // padding is no faster.
  if (!given.instruction)
    llvm::erase_if(choices, [&](const Choice &choice) {
      int64_t rows = getArea(choice.shape.tile, contraction.rows),
              held = choice.shape.rows.getExtent();
      return given.tile || problem.options.tile ? rows != held
                                                : 2 * rows <= held;
    });
  return choices;
}

SmallVector<Candidate, 0> pcf::listRolePlans(const Problem &problem,
                                             const Contraction &contraction) {
  return llvm::map_to_vector<0>(
      listChoices(problem, contraction), [](const Choice &choice) {
        return Candidate{choice.shape.toFields(), choice.cost};
      });
}

std::optional<Candidate> pcf::planRoles(const Problem &problem,
                                        const Contraction &contraction) {
  SmallVector<Choice, 0> choices = listChoices(problem, contraction);
  if (choices.empty())
    return std::nullopt;
  auto &[shape, cost] = choices.front();
  PlanFields plan = buildMatrixPlan(problem, contraction, shape);
  plan.roles = shape.roles;
  plan.copies = *llvm::min_element(shape.roles.getFills());
  plan.schedule = pcf_gpu::Schedule::Roles;
  // The tiles that run at once should make a square, to share the most.
  double side = std::sqrt(
      real(problem.target.getChip().computeUnits * shape.columns.getExtent() *
           std::ssize(contraction.products)) /
      real(shape.rows.getExtent()));
  plan.band = problem.given.band.value_or(std::lround(side));
  return Candidate{plan, cost};
}
