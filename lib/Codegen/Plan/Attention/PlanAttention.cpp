// Each wave has rows of its own, so no reduction crosses waves. Its scores stay
// in its registers, and are the second product's operand as they lie.

#include "Codegen/Plan/Attention/PlanAttention.h"

#include "Analysis/ElementTypes.h"
#include "Codegen/Plan/Matrix/MatrixModel.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using llvm::divideCeilSigned;
using pcf_gpu::Copies;
using pcf_gpu::Instruction;
using pcf_gpu::InstructionAttrInterface;

constexpr int64_t kMaxHeadSize = 256;
/// Fewer keys than the first are not split, and no part has fewer than the
/// second.
constexpr int64_t kMinSplitKeys = 1024, kMinPartKeys = 64;

/// One instruction serves both products, and keeps subnormals.
static InstructionAttrInterface
findInstruction(const Target &target, ArrayRef<Type> types, bool readsShared) {
  for (InstructionAttrInterface attribute :
       target.getInstructions(types.front().getContext()))
    if (Instruction instruction = attribute.describe();
        instruction.readsShared() == readsShared &&
        instruction.accType.isF32() &&
        instruction.lhs.type.getIntOrFloatBitWidth() >= 16 &&
        !target.flushesFactors(instruction.lhs.type) &&
        llvm::all_of(types, [&](Type type) {
          return isa<FloatType>(type) &&
                 Factor{0, type}.fitsIn(instruction.lhs.type);
        }))
      return attribute;
  return {};
}

const char *pcf::findAttentionObstacle(const Target &target,
                                       ArrayRef<Type> types, int64_t depth,
                                       int64_t features) {
  if (std::min(depth, features) < 1 || std::max(depth, features) > kMaxHeadSize)
    return "its head sizes are not static and at most 256";
  InstructionAttrInterface attribute =
      findInstruction(target, types, /*readsShared=*/false);
  if (!attribute)
    return "no instruction multiplies its types into f32";
  Instruction instruction = attribute.describe();
  if (depth / instruction.parts * getElementBytes(instruction.lhs.type) / 4 >
      target.getResources().waveRegisters / 2)
    return "a row of its queries does not fit a lane's registers";
  return nullptr;
}

int64_t pcf::countTerms(const Attention &attention,
                        const Instruction &instruction) {
  return divideCeilSigned(
      attention.attribute.getBits(),
      cast<FloatType>(instruction.lhs.type).getFPMantissaWidth());
}

namespace {
/// The shapes of both products. With roles, the `stages` of the first are those
/// of the queries.
struct Shapes {
  MatrixShape first, second;
};

class AttentionPlanner {
public:
  AttentionPlanner(const Problem &problem, const Attention &attention);
  FailureOr<Candidate> run();

private:
  Shapes build(InstructionAttrInterface attribute, int64_t waves,
               int64_t fragments, int64_t step) const;
  int64_t getStepBytes(const Shapes &shapes) const;
  int64_t getGivenRows() const;
  int64_t getGivenStep() const {
    return problem.given.tile ? problem.given.tile.asArrayRef().back() : 0;
  }
  double countTiles(const Shapes &shapes) const {
    return problem.countTiles(shapes.second.tile);
  }
  int64_t chooseSplit(const Shapes &shapes, int64_t resident) const;
  bool hasTileCopies(const Shapes &shapes) const;
  std::optional<Shapes> planRoles() const;
  std::optional<Shapes> planLockstep(int64_t &resident) const;

  const Problem &problem;
  Attention attention;
  /// Of the inner product.
  Problem inner;
  Resources resources;
  SmallVector<Type> types;
  int64_t rows, keys, depth, features, units;
};
} // namespace

AttentionPlanner::AttentionPlanner(const Problem &problem,
                                   const Attention &attention)
    : problem(problem), attention(attention),
      inner{attention.product,
            problem.target,
            problem.options,
            {},
            getLoopBounds(attention.product)},
      resources(problem.target.getResources()),
      types{attention.first.products[0].row.type,
            attention.first.products[0].column.type,
            attention.second.products[0].column.type},
      rows(problem.getExtent(attention.second.rows)),
      keys(problem.getExtent(attention.second.depth)),
      depth(inner.sizes.back()),
      features(problem.sizes[attention.countOuterLoops()]),
      units(problem.target.getChip().computeUnits) {}

int64_t AttentionPlanner::getGivenRows() const {
  return problem.given.tile
             ? llvm::product_of(llvm::map_range(
                   attention.second.rows,
                   [&](unsigned loop) { return problem.given.tile[loop]; }))
             : 0;
}

Shapes AttentionPlanner::build(InstructionAttrInterface attribute,
                               int64_t waves, int64_t fragments,
                               int64_t step) const {
  Instruction instruction = attribute.describe();
  int64_t bytes = getElementBytes(instruction.lhs.type),
          length = instruction.lhs.rows;
  // Rows of a tile are whole lines, or else whole loads for each part of a row.
  int64_t unit = instruction.readsShared()
                     ? pcf_gpu::kLineBytes / bytes
                     : std::max(instruction.depth, 4 * kMaxAccessBytes / bytes);
  Side side{waves, 1, fragments, instruction.rhs.rows};
  SmallVector<int64_t> tile(attention.countOuterLoops(), 1);
  problem.splitOverLoops(side.getExtent(), attention.second.rows, tile);
  if (problem.given.tile)
    tile.assign(problem.given.tile.asArrayRef().drop_back(2));

  Shapes shapes{{attribute,
                 tile,
                 side,
                 {1, 1, step / length, length},
                 roundUp(depth, unit)}};
  shapes.first.tile.append({step, shapes.first.depth});
  shapes.first.columnRun = instruction.parts > 1
                               ? instruction.getRun(step)
                               : instruction.getResultElements();
  int64_t columns = roundUp(features, unit) / length;
  int64_t block = instruction.readsShared()
                      ? columns
                      : std::gcd(columns, 8 / instruction.getResultElements());
  shapes.second = {
      attribute, tile, side, {1, columns / block, block, length}, step};
  shapes.second.sparesReads = true;
  shapes.second.tile.append({columns * length, step});
  return shapes;
}

int64_t AttentionPlanner::getStepBytes(const Shapes &shapes) const {
  return shapes.second.depth *
         (shapes.first.depth + shapes.second.columns.getExtent()) *
         getElementBytes(shapes.first.instruction.describe().lhs.type);
}

int64_t AttentionPlanner::chooseSplit(const Shapes &shapes,
                                      int64_t resident) const {
  if (problem.given.split || keys < kMinSplitKeys)
    return problem.given.split.value_or(1);
  int64_t steps = divideCeilSigned(keys, shapes.second.depth);
  int64_t parts = std::clamp<int64_t>(
      static_cast<int64_t>(real(units * resident) / countTiles(shapes)), 1,
      std::min(steps, keys / kMinPartKeys));
  return divideCeilSigned(steps, divideCeilSigned(steps, parts));
}

bool AttentionPlanner::hasTileCopies(const Shapes &shapes) const {
  Instruction instruction = shapes.first.instruction.describe();
  auto isTile = [&](const Problem &of, const Contraction &contraction,
                    const Factor &factor, const MatrixShape &shape) {
    return chooseFill(of, contraction, instruction, factor, shape.tile) ==
           Copies::Tile;
  };
  return isTile(inner, attention.first, attention.first.products[0].row,
                shapes.first) &&
         isTile(inner, attention.first, attention.first.products[0].column,
                shapes.first) &&
         isTile(problem, attention.second, attention.second.products[0].column,
                shapes.second);
}

std::optional<Shapes> AttentionPlanner::planRoles() const {
  constexpr int64_t kOtherRegisters = 40, kProducerRegisters = 32,
                    kMaxSlots = 4;
  InstructionAttrInterface attribute =
      findInstruction(problem.target, types, /*readsShared=*/true);
  if (!attribute ||
      (problem.given.instruction && problem.given.instruction != attribute))
    return std::nullopt;
  Instruction instruction = attribute.describe();
  int64_t group = instruction.groupWaves,
          height = group * instruction.rhsFragments * instruction.rhs.rows;
  int64_t bytes = getElementBytes(instruction.lhs.type);
  if (rows < height && !problem.given.instruction)
    return std::nullopt;
  // Two groups take turns at the matrix unit.
  int64_t groups = divideCeilSigned(
      getGivenRows() ? getGivenRows() : std::min(rows, 2 * height), height);
  for (int64_t step : {128, 64}) {
    Shapes shapes =
        build(attribute, groups * group, instruction.rhsFragments, step);
    int64_t held = (2 * shapes.second.columns.getExtent() +
                    (2 + countTerms(attention, instruction)) * step) /
                       4 +
                   (attention.scores ? kOtherRegisters / 2 : 0);
    int64_t spare =
        resources.shareRegisters(groups * group, group, kProducerRegisters) -
        held - kOtherRegisters;
    int64_t queries = groups * height * shapes.first.depth * bytes,
            staging = height / group * pcf_gpu::kLineBytes;
    // Each of the three rings starts at a multiple of a tile's alignment.
    int64_t room = resources.sharedBytes - 3 * pcf_gpu::kTileAlignment -
                   queries - groups * group * staging;
    int64_t most = std::min(room / getStepBytes(shapes), kMaxSlots);
    int64_t slots = problem.given.stages.value_or(most + 1) - 1;
    if (spare < 0 || slots < 2 || slots > most || groups > 2 ||
        (getGivenStep() && getGivenStep() != step) ||
        (!getGivenStep() && step / 2 >= keys && step > 64) ||
        !hasTileCopies(shapes))
      continue;
    room -= slots * getStepBytes(shapes);
    // With a second tile of queries, the next rows need not wait for theirs.
    int64_t spareQueries = room >= queries;
    if (room - spareQueries * queries >= groups * group * staging)
      staging *= 2;
    shapes.first.stages = 2 + spareQueries;
    shapes.second.stages = slots + 1;
    shapes.first.roles = shapes.second.roles = pcf_gpu::RolesAttr::get(
        attribute.getContext(), group, kProducerRegisters,
        {Copies::Tile, Copies::Tile}, 1, 0, staging);
    return shapes;
  }
  return std::nullopt;
}

std::optional<Shapes> AttentionPlanner::planLockstep(int64_t &resident) const {
  InstructionAttrInterface attribute =
      findInstruction(problem.target, types, /*readsShared=*/false);
  if (problem.given.instruction && problem.given.instruction != attribute)
    return std::nullopt;
  Instruction instruction = attribute.describe();
  int64_t bytes = getElementBytes(instruction.lhs.type),
          lanes = resources.lanes;
  int64_t height = instruction.rhsFragments * instruction.rhs.rows,
          full = 2 * resources.simds;
  int64_t least = std::max(instruction.depth, instruction.lhs.rows);

  // A second fragment of rows halves the reads of shared memory, if a lane has
  // room for its queries and its sums.
  constexpr int64_t kHeldRegisters = 96;
  int64_t held =
      (depth * bytes / 4 / instruction.parts * instruction.rhsFragments +
       height * features / lanes);
  int64_t blocks = 2 * held <= kHeldRegisters && problem.spills < 2 ? 2 : 1,
          waves = full;
  auto isTooLarge = [&] {
    int64_t tile = waves * blocks * height;
    return tile / 2 >= rows ||
           (keys < kMinSplitKeys && tile > 4 * height &&
            real(divideCeilSigned(rows, tile) *
                 problem.getExtent(attention.second.batch)) < real(units));
  };
  while (waves * blocks > 1 && isTooLarge())
    (waves > resources.simds || blocks == 1 ? waves : blocks) /= 2;
  if (problem.given.waves)
    waves = llvm::product_of(problem.given.waves.asArrayRef());
  if (getGivenRows())
    blocks = divideCeilSigned(getGivenRows(), waves * height);
  if (waves > resources.maxWaves || blocks * held > resources.maxRegisters)
    return std::nullopt;

  for (int64_t step = getGivenStep() ? getGivenStep()
                                     : std::max<int64_t>(
                                           64 >> (problem.spills > 0), least);
       ; step /= 2) {
    if (step % least)
      return std::nullopt;
    Shapes shapes =
        build(attribute, waves, blocks * instruction.rhsFragments, step);
    // Enough waves to keep memory busy, as far as there is work for them.
    int64_t wanted = std::max<int64_t>(full / waves, 1),
            stepBytes = getStepBytes(shapes);
    resident =
        std::min(wanted, static_cast<int64_t>(std::ceil(
                             countTiles(shapes) *
                             real(chooseSplit(shapes, wanted)) / real(units))));
    bool usesAsyncCopies =
        MatrixModel(inner, attention.first)
            .canCopyDirectly(shapes.first,
                             attention.first.products[0].column) &&
        MatrixModel(problem, attention.second)
            .canCopyDirectly(shapes.second,
                             attention.second.products[0].column);
    int64_t stages = problem.given.stages.value_or(usesAsyncCopies ? 3 : 2),
            buffers = std::max<int64_t>(stages - 1, 1);
    if (stages > (usesAsyncCopies ? 3 : 2))
      return std::nullopt;
    // A round's fragments, and a step on its way through registers.
    constexpr int64_t kMaxLaneBytes = 256;
    bool isLean =
        instruction.getRoundDepth(step) * std::max(depth, features) * bytes <=
            kMaxLaneBytes * lanes &&
        (stages > 2 || stepBytes <= kMaxLaneBytes / 2 * waves * lanes) &&
        resident * buffers * stepBytes <= resources.sharedBytes &&
        step / 2 < keys;
    if (!isLean && !getGivenStep() && step > least)
      continue;
    if (buffers * stepBytes > resources.sharedBytes)
      return std::nullopt;
    shapes.first.stages = shapes.second.stages = stages;
    resident = std::min(wanted, resources.sharedBytes / (buffers * stepBytes));
    return shapes;
  }
}

FailureOr<Candidate> AttentionPlanner::run() {
  linalg::LinalgOp root = problem.root;
  const PlanFields &given = problem.given;
  if (const char *obstacle =
          findAttentionObstacle(problem.target, types, depth, features))
    return root.emitError() << "cannot plan this attention, as " << obstacle
                            << "; compile the program that it was made from";
  int64_t resident = 1;
  std::optional<Shapes> shapes = planRoles();
  if (!shapes)
    shapes = planLockstep(resident);
  if (!shapes || (given.tile &&
                  (given.tile.asArrayRef() != ArrayRef(shapes->second.tile) ||
                   getGivenRows() < 1 ||
                   llvm::any_of(attention.second.batch, [&](unsigned loop) {
                     return given.tile[loop] != 1;
                   }))))
    return root.emitError("the plan's tile, waves, instruction or stages do "
                          "not suit this attention; start from those of "
                          "--report=json, and change the rows or the step");

  PlanFields first = buildMatrixPlan(inner, attention.first, shapes->first);
  PlanFields plan = buildMatrixPlan(problem, attention.second, shapes->second);
  plan.strategy = pcf_gpu::Strategy::Attention;
  plan.roles = shapes->second.roles;
  first.copies = plan.copies = plan.roles ? Copies::Tile
                               : shapes->second.usesAsyncCopies()
                                   ? Copies::Async
                                   : Copies::Registers;
  plan.schedule = plan.roles        ? pcf_gpu::Schedule::Roles
                  : plan.stages > 1 ? pcf_gpu::Schedule::Lockstep
                                    : pcf_gpu::Schedule::Plain;
  plan.band = 1;
  attention.product->setDiscardableAttr(pcf_gpu::kInnerAttr,
                                        first.toAttr(root.getContext()));
  int64_t split = chooseSplit(*shapes, resident);
  return Candidate{
      plan,
      {.split = split,
       .prefersPersistent =
           plan.roles && countTiles(*shapes) * real(split) > real(units),
       .resident = resident}};
}

FailureOr<Candidate> pcf::planAttention(const Problem &problem,
                                        const Attention &attention) {
  return AttentionPlanner(problem, attention).run();
}
