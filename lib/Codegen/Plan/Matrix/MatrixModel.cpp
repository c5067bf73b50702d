#include "Codegen/Plan/Matrix/MatrixModel.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Nibbles.h"
#include "Codegen/Plan/Matrix/TileSource.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;
using pcf_gpu::Schedule;

/// Addresses, masks and the loop's counters.
constexpr int64_t kOtherRegisters = 24;

MatrixModel::MatrixModel(const Problem &problem, const Contraction &contraction)
    : problem(problem), contraction(contraction), root(problem.root),
      resources(problem.target.getResources()),
      sources(root.getNumDpsInputs()) {
  for (const Factor &factor : contraction.getFactors())
    sources[factor.input] = OperandSource::of(root->getOperand(factor.input));
}

int64_t MatrixModel::getStepBytes(const MatrixShape &shape,
                                  bool withSpareRows) const {
  SmallVector<unsigned> inputs = contraction.getScales();
  for (const Factor &factor : contraction.getFactors())
    inputs.push_back(factor.input);
  return llvm::sum_of(llvm::map_range(inputs, [&](unsigned input) {
    Feed feed = getFeed(shape, input);
    return (withSpareRows
                ? feed.rows
                : shape.getSide(contraction.isRowInput(input)).getExtent()) *
           feed.getRowBytes();
  }));
}

int64_t MatrixModel::getSharedBytes(const MatrixShape &shape) const {
  return getStepBytes(shape, /*withSpareRows=*/true) *
         std::max<int64_t>(shape.stages - 1, 1);
}

int64_t MatrixModel::estimateRegisters(const MatrixShape &shape) const {
  Instruction instruction = shape.instruction.describe();
  int64_t threads = shape.getWaves() * resources.lanes;
  int64_t sums = shape.rows.getExtent() * shape.columns.getExtent() *
                 std::ssize(contraction.products) *
                 getElementBytes(instruction.accType) / threads;
  // One block of rows is live at a time, and all of the columns. Or else all of
  // two rounds.
  int64_t operands = 0, rounds = 1;
  for (const Factor &factor : contraction.getFactors()) {
    Feed feed = getFeed(shape, factor.input);
    rounds = feed.rounds;
    int64_t fragments = contraction.isRowInput(factor.input)
                            ? shape.rows.fragments
                            : shape.columns.fragments * shape.columns.blocks;
    int64_t live =
        rounds > 1 || instruction.maxRoundDepth <= shape.depth ? 2 : 1;
    operands +=
        fragments * live * feed.getRowBytes() / rounds / instruction.parts;
    if (feed.isDecoded)
      operands += fragments * instruction.getOperandElements() *
                  getElementBytes(instruction.lhs.type);
  }
  // The sums of a stretch: of one block, unless it takes several rounds.
  if (std::optional<int64_t> stretch =
          getStretch(contraction, instruction, shape.tile)) {
    sums += *stretch > shape.depth / rounds
                ? sums
                : sums / (shape.rows.blocks * shape.columns.blocks);
    operands += std::ssize(contraction.getScales()) * shape.columns.fragments *
                shape.columns.blocks * instruction.getResultElements() *
                kWordBytes;
  }
  int64_t staged = shape.stages == 2 ? getStepBytes(shape) / threads : 0;
  // Where no compile can show a spill, leave room for each narrow load's value
  // and address.
  int64_t narrow =
      resources.allocatesRegisters
          ? 0
          : 3 * countNarrowLoads(shape, /*withOddRows=*/true) / threads;
  return (sums + operands + staged) / 4 + narrow + kOtherRegisters;
}

std::optional<std::string>
MatrixModel::findMismatch(const MatrixShape &shape,
                          const Instruction &instruction) const {
  int64_t last = shape.tile[contraction.depth.back()];
  if (shape.depth % instruction.depth)
    return llvm::formatv(
        "a K step of {0} is no multiple of the instruction's {1}", shape.depth,
        instruction.depth);
  if (instruction.scaledDepth &&
      (contraction.hasScales() ? last != instruction.scaledDepth : last % 2))
    return llvm::formatv(
        "the instruction cannot take {0} of the last reduction", last);
  if (getStretch(contraction, instruction, shape.tile).value_or(0) %
      instruction.depth)
    return llvm::formatv("the {0} elements that share a scale are no multiple "
                         "of the instruction's {1}",
                         last, instruction.depth);
  return std::nullopt;
}

std::optional<std::string>
MatrixModel::findExcess(const MatrixShape &shape) const {
  StringRef target = problem.target.getChip().target;
  if (std::optional<std::string> mismatch =
          findMismatch(shape, shape.instruction.describe()))
    return mismatch;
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
               resources.simdRegisters /
                   llvm::divideCeilSigned(shape.getWaves(), resources.simds));
  if (estimateRegisters(shape) > budget)
    return llvm::formatv("a lane needs about {0} registers but has {1}",
                         estimateRegisters(shape), budget);
  int64_t stages = canCopyDirectly(shape) ? resources.getMaxStages() : 2;
  if (shape.stages < 1 || shape.stages > stages)
    return llvm::formatv("it has {0} stages, but can have 1 to {1}; more than "
                         "2 need a target and inputs that copy straight to LDS",
                         shape.stages, stages);
  return std::nullopt;
}

/// The loads of a step that are narrow, since their rows may end anywhere, or
/// do end at odd places.
int64_t MatrixModel::countNarrowLoads(const MatrixShape &shape,
                                      bool withOddRows) const {
  int64_t loads = 0;
  for (const Factor &factor : contraction.getFactors()) {
    Feed feed = getFeed(shape, factor.input);
    int64_t row = sources[factor.input].rowLength,
            longest = getElementsPerAccess(feed.element) * feed.packing;
    int64_t run = std::gcd(
        ShapedType::isDynamic(row) ? sources[factor.input].run : row, longest);
    if ((ShapedType::isDynamic(row) || withOddRows) && run < longest)
      loads += shape.depth *
               shape.getSide(contraction.isRowInput(factor.input)).getExtent() /
               run;
  }
  return loads;
}

/// The instructions of all waves in a step that compute, decode and scale.
double MatrixModel::countVectorWork(const MatrixShape &shape) const {
  double work = 0;
  for (const Factor &factor : contraction.getFactors()) {
    const Side &side = shape.getSide(contraction.isRowInput(factor.input));
    double each =
        TileSource::findRows(root.getDpsInputOperand(factor.input), shape.tile)
            ? 0
            : problem.producerInstructions[factor.input];
    // The chip's own conversion takes a pair.
    bool converts = factor.type.isFloat(8) &&
                    problem.target.hasConversion(
                        factor.type, Float32Type::get(root.getContext()));
    if (getFeed(shape, factor.input).isDecoded)
      each += (converts ? 0.5 : kDecodingInstructions) *
              real(shape.getWaves() / side.waves);
    else if (factor.decodesTo(shape.instruction.describe().lhs.type))
      each += kDecodingInstructions;
    work += each * real(side.getExtent() * shape.depth);
  }
  if (std::optional<int64_t> stretch =
          getStretch(contraction, shape.instruction.describe(), shape.tile))
    work += real(std::ssize(contraction.getScales()) * shape.rows.getExtent() *
                 shape.columns.getExtent() * shape.depth / *stretch);
  return work / real(resources.lanes);
}

Cost MatrixModel::estimate(const MatrixShape &shape) const {
  CostParams params = problem.target.getCostParams();
  int64_t waves = shape.getWaves(),
          area = shape.rows.getExtent() * shape.columns.getExtent();
  double matrix =
      real(2 * area * shape.depth * std::ssize(contraction.products) *
           problem.target.getCycles(shape.instruction)) /
      real(shape.instruction.describe().countFlops()) / params.matrixShare;
  double allMatrix = matrix / real(resources.simds),
         ownMatrix = matrix / real(std::min(waves, resources.simds));
  double tileBytes = real(getStepBytes(shape));
  Demand demand;
  if (chooseSchedule(shape) == Schedule::Ring) {
    // In a ring all overlaps, and the steps in flight share one latency.
    double sharedBytes = tileBytes;
    for (const Factor &factor : contraction.getFactors()) {
      const Side &side = shape.getSide(contraction.isRowInput(factor.input));
      sharedBytes += real(side.getExtent() / side.waves * waves *
                          getFeed(shape, factor.input).getRowBytes());
    }
    double accesses = sharedBytes / real(16 * waves * resources.lanes);
    demand.busy.perStep = std::max(
        std::hypot(allMatrix, sharedBytes / params.sharedBytesPerCycle),
        tileBytes / params.loadBytesPerCycle);
    demand.alone.perStep =
        std::hypot(params.latency / real(shape.stages - 2),
                   ownMatrix + accesses * params.waveIssue + params.barrier);
    // Nothing hides the filling of the ring.
    constexpr double kFillingSteps = 3;
    demand.alone.once = kFillingSteps * tileBytes / params.loadBytesPerCycle;
  } else {
    // Loads are taken not to overlap with the matrix work, which stands for all
    // else that grows with the tile's sides.
    demand.busy.perStep =
        allMatrix + tileBytes * (1 / params.loadBytesPerCycle +
                                 1 / params.sharedBytesPerCycle);
    // Two buffers keep two steps in flight.
    demand.alone.perStep =
        std::max(params.latency / (shape.usesAsyncCopies() ? 2 : 1),
                 ownMatrix) +
        params.barrier;
  }
  double sums = real(area / (waves * resources.lanes));
  demand.alone.once +=
      params.latency +
      params.waveIssue *
          (kStartInstructions +
           sums * (kStoreInstructions + problem.epilogueInstructions));
  double producers = countVectorWork(shape);
  demand.busy.perStep += producers * params.unitIssue;
  demand.alone.perStep += producers / real(waves) * params.waveIssue;
  demand.resident = resources.getOccupancy(
      shape.getWaves(), estimateRegisters(shape), getSharedBytes(shape));
  // While waves in lockstep meet, only another workgroup can use their unit.
  if (demand.resident == 1 && chooseSchedule(shape) == Schedule::Lockstep)
    demand.busy.perStep += params.barrier;
  Contraction::Product product = contraction.products.front();
  bool isTall = problem.getExtent(contraction.rows) >
                problem.getExtent(contraction.columns);
  unsigned larger = (isTall ? product.row : product.column).input;
  Feed feed = getFeed(shape, larger);
  demand.rowBytes = isDepthStrided(root, contraction, larger)
                        ? feed.getBytes() * shape.getSide(isTall).getExtent()
                        : feed.getRowBytes();
  return estimateCost(problem, shape.tile, demand);
}

/// Whether all inputs can go from memory to shared memory untouched, each lane
/// moving 16 bytes at a time.
bool MatrixModel::canCopyDirectly(const MatrixShape &shape) const {
  return llvm::all_of(contraction.getFactors(), [&](const Factor &factor) {
    return canCopyDirectly(shape, factor);
  });
}

bool MatrixModel::canCopyDirectly(const MatrixShape &shape,
                                  const Factor &factor) const {
  SmallVector<unsigned> depth = getSpannedLoops(contraction.depth, shape.tile);
  if (!resources.asyncCopies ||
      (depth.front() != contraction.depth.back() && !contraction.hasScales() &&
       !shape.instruction.describe().scaledDepth))
    return false;
  Instruction instruction = shape.instruction.describe();
  Feed feed = getFeed(shape, factor.input);
  int64_t bytes = feed.getBytes(),
          run = getElementsPerAccess(feed.element) * feed.packing;
  bool isRow = contraction.isRowInput(factor.input);
  OpOperand *input = root.getDpsInputOperand(factor.input);
  std::optional<TileSource> rows = TileSource::findRows(input, shape.tile);
  OperandSource source =
      rows ? OperandSource::of(rows->whole) : sources[factor.input];
  SmallVector<unsigned> side = getSpannedLoops(
      isRow ? contraction.rows : contraction.columns, shape.tile);
  std::optional<Nibbles> nibbles =
      Nibbles::match(root->getOperand(factor.input));
  bool isUntouched =
      feed.isDecoded ||
      (factor.type == (isRow ? instruction.rhs.type : instruction.lhs.type) &&
       !(nibbles && nibbles->isHighFirst));
  // That such a copy takes a misaligned address is not confirmed.
  if (source.run % run || (side.size() != 1 && !(rows && rows->window)) ||
      !isUntouched)
    return false;

  // The tile is lines along one loop, which lie a stride apart along the
  // other.
  int64_t extent = shape.getSide(isRow).getExtent();
  bool isStrided = isDepthStrided(root, contraction, factor.input);
  unsigned along = contraction.depth.back(), across = side.back();
  if (isStrided)
    std::swap(along, across);
  auto getStride = [&](unsigned loop) {
    if (rows) {
      const auto *found = llvm::find(rows->loops, loop);
      return found == rows->loops.end()
                 ? 0
                 : source.maxStrides[found - rows->loops.begin()];
    }
    std::optional<unsigned> dim =
        root.getMatchingIndexingMap(input).getResultPosition(
            getAffineDimExpr(loop, root.getContext()));
    return dim ? source.maxStrides[*dim] : 0;
  };
  int64_t stride = getStride(across), lines = isStrided ? shape.depth : extent;
  // The stretches of a step must lie within its lines.
  for (unsigned loop : depth)
    if (loop != contraction.depth.back() &&
        (isStrided || getStride(loop) < 0 || getStride(loop) > stride))
      return false;

  bool hasWholeLines =
      getInnermostLoop(root, input) == along && shape.tile[along] % run == 0;
  bool isInReach =
      stride >= 0 &&
      stride <= resources.asyncCopies->maxSpanBytes / lines / bytes;
  // Gathered rows may be anywhere.
  if (rows && !llvm::is_contained(rows->loops, across) &&
      resources.asyncCopies->maxSpanBytes != INT64_MAX) {
    auto type = cast<ShapedType>(rows->whole.getType());
    isInReach = type.hasStaticShape() && source.strides.front() > 0 &&
                llvm::is_sorted(source.strides, std::greater()) &&
                type.getDimSize(0) + 2 <= resources.asyncCopies->maxSpanBytes /
                                              source.strides.front() / bytes;
  }
  bool canRead = !isStrided || (bytes == 2 && resources.reads.canTranspose);
  bool usesAllLanes =
      extent * shape.depth % (run * shape.getWaves() * resources.lanes) == 0;
  return hasWholeLines && isInReach && canRead && usesAllLanes;
}

Schedule MatrixModel::chooseSchedule(const MatrixShape &shape) const {
  if (shape.stages < 2)
    return Schedule::Plain;
  if (shape.usesAsyncCopies() && resources.offers(Schedule::Ring))
    return Schedule::Ring;
  // The blocks of a step, which are multiplied by rows, must make a 2x2 grid.
  SmallVector<Factor> factors = contraction.getFactors();
  int64_t rowInputs = llvm::count_if(factors, [&](const Factor &factor) {
    return contraction.isRowInput(factor.input);
  });
  int64_t columnInputs = std::ssize(factors) - rowInputs;
  bool isGrid = shape.rows.blocks * rowInputs == 2 &&
                shape.columns.blocks * columnInputs == 2 &&
                rowInputs * columnInputs == std::ssize(contraction.products) &&
                std::min(rowInputs, columnInputs) == 1;
  bool hasTwoGroups = shape.getWaves() == 2 * resources.simds;
  bool onlyMultiplies =
      !getStretch(contraction, shape.instruction.describe(), shape.tile) &&
      llvm::all_of(factors, [&](const Factor &factor) {
        Feed feed = getFeed(shape, factor.input);
        return !feed.isDecoded && feed.rounds == 1;
      });
  return isGrid && hasTwoGroups && onlyMultiplies &&
                 resources.offers(Schedule::PingPong)
             ? Schedule::PingPong
             : Schedule::Lockstep;
}
