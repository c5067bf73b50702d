#include "Codegen/Plan/Matrix/TileChooser.h"

#include "Analysis/ElementTypes.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;

/// Of the tiles whose sides are multiples of 16, the few that a rough count
/// finds to fill the chip best.
SmallVector<TileChooser::Tile, 0> TileChooser::listFittingTiles() const {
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
bool TileChooser::hasGoodLoop(const MatrixShape &shape) const {
  constexpr int64_t kSmallArea = 4096;
  bool overlaps = shape.stages > 1 || problem.countSteps(shape.tile, 1) <= 2;
  bool reuses = shape.rows.blocks * shape.rows.fragments > 1 &&
                shape.columns.blocks * shape.columns.fragments > 1;
  return overlaps &&
         (reuses ||
          shape.rows.getExtent() * shape.columns.getExtent() <= kSmallArea);
}

/// The largest comes first. If none can work, the smallest.
SmallVector<MatrixShape, 0> TileChooser::listUsualShapes() const {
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

MatrixShape TileChooser::findLeanest() const {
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

/// Adds the ways to give `shape` waves and a ring of buffers.
void TileChooser::addRings(MatrixShape shape,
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
SmallVector<MatrixShape, 0> TileChooser::listRings() const {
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
MatrixShape TileChooser::chooseTile() const {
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

SmallVector<Candidate, 0> TileChooser::list() const {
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
