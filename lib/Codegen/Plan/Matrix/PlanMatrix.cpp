// Plans a matrix kernel around as much of its tile as the caller has given.

#include "Analysis/ElementTypes.h"
#include "Codegen/Plan/Matrix/TileChooser.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;
using pcf_gpu::InstructionAttrInterface;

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

namespace {
class MatrixPlanner : TileChooser {
public:
  using TileChooser::TileChooser;

  FailureOr<Candidate> run() const;

private:
  int64_t getPlanned(unsigned loop) const {
    return getGiven(problem.given.tile, loop);
  }
  MatrixShape followCallersTile(ArrayRef<unsigned> sides) const;
  MatrixShape followHints(ArrayRef<unsigned> sides) const;
  MatrixShape findShape() const;
  std::optional<int64_t> findStreamed(const MatrixShape &shape) const;
};
} // namespace

/// The caller's tile stands. If it is too large, it is walked in parts.
MatrixShape MatrixPlanner::followCallersTile(ArrayRef<unsigned> sides) const {
  Tile tile(root.getNumLoops(), 1);
  bool isBounded = true;
  for (unsigned loop : sides) {
    isBounded &= ShapedType::isStatic(problem.sizes[loop]) &&
                 problem.sizes[loop] <= kMaxTileSize;
    tile[loop] = std::min(problem.getExtent(loop), kMaxTileSize);
  }
  MatrixShape shape = completeWithHints(tile);
  bool fits = isBounded && !model.findExcess(shape) && !problem.spills &&
              model.estimateRegisters(shape) <= resources.waveRegisters;
  return fits ? shape : chooseTile();
}

/// With no loop left around the root, the hints are for the workgroup.
MatrixShape MatrixPlanner::followHints(ArrayRef<unsigned> sides) const {
  Tile tile(root.getNumLoops(), 1);
  for (unsigned loop : sides)
    tile[loop] = getGiven(problem.given.hint, loop);
  if (llvm::is_contained(tile, 0) || problem.spills)
    return chooseTile();
  MatrixShape shape = completeWithDepth(tile);
  return model.findExcess(shape) ? chooseTile() : shape;
}

MatrixShape MatrixPlanner::findShape() const {
  auto sides = llvm::to_vector_of<unsigned>(
      llvm::concat<const unsigned>(contraction.rows, contraction.columns));
  auto isPlanned = [&](unsigned loop) { return getPlanned(loop) != 0; };
  Tile tile(root.getNumLoops(), 1);
  if (llvm::all_of(sides, isPlanned)) {
    for (unsigned loop : sides)
      tile[loop] = getPlanned(loop);
    return completeWithDepth(tile);
  }
  if (llvm::any_of(sides, isPlanned))
    return chooseTile();
  if (problem.isTiled)
    return followCallersTile(sides);
  if (!problem.options.tile)
    return followHints(sides);
  setAskedSides(problem, contraction, tile);
  return completeWithDepth(tile);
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

FailureOr<Candidate> MatrixPlanner::run() const {
  if (problem.given.waves && problem.given.waves.size() != 2)
    return root.emitError(
        "the waves of a matrix plan are two numbers, rows by columns");
  for (unsigned loop : contraction.batch)
    if (getPlanned(loop) > 1)
      return root.emitError()
             << "the plan's tile must be 1 along each batch dimension, but is "
             << getPlanned(loop) << " along loop " << loop;
  MatrixShape shape = findShape();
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

SmallVector<Candidate, 0> pcf::listMatrixPlans(const Problem &problem,
                                               const Contraction &contraction) {
  SmallVector<Candidate, 0> plans = listRolePlans(problem, contraction);
  if (!asksForRoles(problem))
    plans.append(TileChooser(problem, contraction).list());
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
  if (asksForRoles(problem))
    return std::nullopt;
  TileChooser tiles(problem, contraction);
  return tiles.model.findExcess(tiles.findLeanest());
}
