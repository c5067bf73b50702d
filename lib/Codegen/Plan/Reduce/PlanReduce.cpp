// The threads of a workgroup lie along one reduction and one loop of the
// result, and each streams its own part of the largest input into registers.

#include "Analysis/ElementTypes.h"
#include "Analysis/Operand.h"
#include "Codegen/Plan/Plan.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kLineBytes = 128;
/// How often a lane can use an element without running out of registers.
constexpr int64_t kMaxReuse = 8;
/// What a lane's unrolled step may hold, and take.
constexpr int64_t kUsualRegisters = 128, kMaxTerms = 1024;

namespace {
struct Input {
  unsigned number;
  /// Without those of one iteration, which say nothing about memory.
  SmallVector<unsigned> loops;
  /// Of an element as it is stored, before any producer.
  int64_t bytes;
};

struct ReduceShape {
  /// For each loop.
  SmallVector<int64_t> tile, threads;

  int64_t getShare(unsigned loop) const { return tile[loop] / threads[loop]; }
  int64_t getShare(ArrayRef<unsigned> loops) const {
    int64_t share = 1;
    for (unsigned loop : loops)
      share = std::min(share * getShare(loop), kMaxTileSize * kMaxTileSize);
    return share;
  }
};

class ReducePlanner {
public:
  explicit ReducePlanner(const Problem &problem);

  bool isSkinny() const { return problem.getExtent(reusing) <= kMaxReuse; }
  FailureOr<Candidate> run();
  SmallVector<Candidate, 0> list() const;

private:
  int64_t getRun(const ReduceShape &shape) const;
  int64_t countSharersInWave(const ReduceShape &shape) const;
  int64_t estimateRegisters(const ReduceShape &shape) const;
  std::optional<std::string> findFault(const ReduceShape &shape) const;
  Cost estimate(const ReduceShape &shape) const;

  std::optional<SmallVector<int64_t>> getAskedTile() const;
  SmallVector<SmallVector<int64_t>> listThreads() const;
  SmallVector<ReduceShape, 0> listShapes() const;
  Layout buildLayout(const ReduceShape &shape) const;

  const Problem &problem;
  mutable linalg::LinalgOp root;
  Resources resources;
  std::optional<Contraction> contraction;
  SmallVector<unsigned> results, reductions;
  SmallVector<Input> inputs;
  /// The largest of them.
  Input weights;
  /// The reduction that threads lie along.
  unsigned depth;
  /// The loop of the result that they lie along, if the weights have one.
  std::optional<unsigned> across;
  /// The loops of the result that use each weight again.
  SmallVector<unsigned> reusing;
};
} // namespace

ReducePlanner::ReducePlanner(const Problem &problem)
    : problem(problem), root(problem.root),
      resources(problem.target.getResources()),
      contraction(Contraction::match(root)), results(getResultLoops(root)),
      reductions(getReductionLoops(root)) {
  for (OpOperand *operand : root.getDpsInputOperands()) {
    if (!isa<ShapedType>(operand->get().getType()))
      continue;
    Input input{operand->getOperandNumber(),
                {},
                OperandSource::of(operand->get()).storedBytes};
    for (AffineExpr expr : root.getMatchingIndexingMap(operand).getResults())
      if (unsigned loop = cast<AffineDimExpr>(expr).getPosition();
          problem.sizes[loop] != 1)
        input.loops.push_back(loop);
    inputs.push_back(input);
  }
  weights = std::ranges::max(inputs, {}, [&](const Input &input) {
    return problem.getExtent(input.loops);
  });

  // The loop that walks memory goes first, and then the longest.
  auto rank = [&](unsigned loop) {
    return std::pair(!weights.loops.empty() && loop == weights.loops.back(),
                     problem.getExtent(loop));
  };
  depth = std::ranges::max(reductions, {}, rank);
  for (unsigned loop : results) {
    if (!llvm::is_contained(weights.loops, loop))
      reusing.push_back(loop);
    else if (!across || rank(loop) > rank(*across))
      across = loop;
  }
  // Two short loops would make a great many workgroups of one wave.
  if (across && std::max(problem.getExtent(*across), problem.getExtent(depth)) <
                    resources.lanes)
    for (unsigned loop : results)
      if (llvm::is_contained(weights.loops, loop) &&
          problem.getExtent(loop) > problem.getExtent(*across))
        across = loop;
  for (DenseI64ArrayAttr given : {problem.given.threads, problem.given.tile})
    if (given && llvm::any_of(reductions,
                              [&](unsigned loop) { return given[loop] > 1; }))
      depth = getSpannedLoops(reductions, given).back();
}

//===----------------------------------------------------------------------===//
// What a shape costs
//===----------------------------------------------------------------------===//

int64_t ReducePlanner::getRun(const ReduceShape &shape) const {
  return problem.given.run.value_or(
      std::gcd(shape.getShare(depth), kMaxAccessBytes / weights.bytes));
}

/// How many of the threads that share a sum are lanes of one wave.
int64_t ReducePlanner::countSharersInWave(const ReduceShape &shape) const {
  int64_t before =
      across && weights.loops.back() == across ? shape.threads[*across] : 1;
  return std::clamp<int64_t>(resources.lanes / before, 1, shape.threads[depth]);
}

int64_t ReducePlanner::estimateRegisters(const ReduceShape &shape) const {
  constexpr int64_t kOtherRegisters = 16;
  int64_t bytes = 0;
  for (Type type : root->getResultTypes())
    bytes +=
        shape.getShare(results) * std::max<int64_t>(getElementBytes(type), 4);
  // What is computed has a register for each element, however narrow.
  for (const Input &input : inputs)
    bytes += shape.getShare(input.loops) *
             std::max<int64_t>(
                 getElementBytes(root->getOperand(input.number).getType()),
                 problem.producerInstructions[input.number] > 0 ? 4 : 1);
  return bytes / 4 + kOtherRegisters;
}

std::optional<std::string>
ReducePlanner::findFault(const ReduceShape &shape) const {
  int64_t threads = 1;
  for (auto [loop, size, count] : llvm::enumerate(shape.tile, shape.threads)) {
    if (size > 1 && loop != depth && llvm::is_contained(reductions, loop))
      return "it spans more than one reduction";
    if (!llvm::isPowerOf2_64(count) || size % count || size > kMaxTileSize)
      return llvm::formatv("{0} threads cannot share its side of {1}", count,
                           size);
    threads = std::min(threads * count, kMaxTileSize);
  }
  int64_t waves = threads / resources.lanes;
  if (!waves || waves > resources.maxWaves)
    return llvm::formatv("it has {0} threads, but needs {1} to {2}", threads,
                         resources.lanes, resources.lanes * resources.maxWaves);
  int64_t wanted = problem.waves.value_or(waves);
  if (problem.given.waves && waves == wanted)
    wanted = llvm::product_of(problem.given.waves.asArrayRef());
  if (waves != wanted)
    return llvm::formatv("it has {0} waves, but the workgroup has {1}", waves,
                         wanted);
  if (shape.getShare(depth) % getRun(shape))
    return llvm::formatv("runs of {0} do not make up a lane's {1} terms",
                         getRun(shape), shape.getShare(depth));
  int64_t budget = std::min(resources.waveRegisters,
                            resources.simdRegisters /
                                llvm::divideCeilSigned(waves, resources.simds));
  int64_t terms = shape.getShare(results) * shape.getShare(depth);
  if (terms > 1 && (estimateRegisters(shape) > budget || terms > kMaxTerms))
    return llvm::formatv("a lane needs about {0} registers for {1} terms, but "
                         "may have {2} and {3}",
                         estimateRegisters(shape), terms, budget, kMaxTerms);
  int64_t parts = shape.threads[depth] / countSharersInWave(shape), bytes = 0;
  for (Type type : root->getResultTypes())
    bytes += parts * shape.getShare(results) * threads / shape.threads[depth] *
             getElementBytes(type);
  if (parts > 1 && bytes > resources.sharedBytes)
    return llvm::formatv(
        "its waves need {0} bytes of LDS to join their sums, but have {1}",
        bytes, resources.sharedBytes);
  return std::nullopt;
}

Cost ReducePlanner::estimate(const ReduceShape &shape) const {
  CostParams params = problem.target.getCostParams();
  int64_t waves = llvm::product_of(shape.threads) / resources.lanes;
  // A wave's load counts each byte of a lane, at least 4, and 2 for
  // each line. What the workgroup has not loaded yet comes from further away,
  // in whole lines.
  bool decodes =
      contraction && !getElementTypeOrSelf(root->getResult(0)).isInteger();
  double nearCycles = 0, farBytes = 0, narrowFactors = 0, producers = 0;
  for (const Input &input : inputs) {
    if (input.loops.empty())
      continue;
    unsigned inner = input.loops.back();
    int64_t run = inner == depth ? getRun(shape) : shape.getShare(inner);
    int64_t width = std::gcd(run * input.bytes, kMaxAccessBytes);
    int64_t apart = 1;
    for (unsigned loop : input.loops)
      apart = std::min(apart * shape.threads[loop], resources.lanes);
    int64_t lines =
        apart * width / std::min(shape.threads[inner] * width, kLineBytes);
    narrowFactors += real(input.bytes == 2 ? shape.getShare(input.loops) : 0);
    producers += problem.producerInstructions[input.number] *
                 real(shape.getShare(input.loops));
    if (decodes && input.bytes == 1)
      producers += (kDecodingInstructions + params.widening) *
                   real(shape.getShare(input.loops));
    nearCycles += params.l1CyclesPerByte *
                  real(shape.getShare(input.loops) * input.bytes) /
                  real(width) * real(std::max({width, int64_t{4}, 2 * lines}));
    int64_t row = problem.getExtent(inner);
    double bytes =
        real(std::min(std::max(shape.tile[inner] * input.bytes, kLineBytes),
                      row * input.bytes));
    for (unsigned loop : ArrayRef(input.loops).drop_back())
      bytes *= real(std::min(shape.tile[loop], problem.getExtent(loop)));
    farBytes += bytes;
  }

  // Instructions of one wave.
  constexpr double kLoopInstructions = 4, kShuffleCycles = 30;
  double sums = real(shape.getShare(results) * root->getNumResults());
  double perInstruction = real(std::clamp<int64_t>(
      4 / getElementBytes(root->getOperand(weights.number).getType()), 1,
      contraction ? getRun(shape) : 1));
  if (decodes)
    perInstruction = std::min(perInstruction, 2.0);
  double inStep = sums * real(shape.getShare(depth)) / perInstruction +
                  narrowFactors * params.widening + producers +
                  kLoopInstructions;
  int64_t inWave = countSharersInWave(shape);
  double shuffles = std::log2(real(inWave)),
         parts = real(shape.threads[depth] / inWave);
  double atEnd =
      kStartInstructions +
      sums * (2 * shuffles + kStoreInstructions + problem.epilogueInstructions);

  Demand demand;
  demand.busy = {
      std::max(farBytes / params.loadBytesPerCycle, real(waves) * nearCycles) +
          real(waves) * inStep * params.unitIssue,
      real(waves) * atEnd * params.unitIssue};
  demand.alone = {params.latency + nearCycles + params.waveIssue * inStep,
                  params.latency + params.waveIssue * (atEnd + sums * parts) +
                      shuffles * kShuffleCycles +
                      (parts > 1 ? params.barrier : 0)};
  demand.resident = resources.getOccupancy(waves, estimateRegisters(shape), 0);
  if (!weights.loops.empty())
    demand.rowBytes =
        weights.bytes * std::min(shape.tile[weights.loops.back()],
                                 problem.getExtent(weights.loops.back()));
  return estimateCost(problem, shape.tile, demand);
}

//===----------------------------------------------------------------------===//
// Choices
//===----------------------------------------------------------------------===//

std::optional<SmallVector<int64_t>> ReducePlanner::getAskedTile() const {
  if (problem.given.tile)
    return llvm::to_vector(problem.given.tile.asArrayRef());
  if (!problem.options.tile || !contraction || !problem.given.strategy ||
      problem.isTiled)
    return std::nullopt;
  SmallVector<int64_t> tile(root.getNumLoops(), 1);
  setAskedSides(problem, *contraction, tile);
  tile[depth] = problem.options.tile->back();
  return tile;
}

static SmallVector<int64_t> listPowersOfTwo(int64_t limit) {
  SmallVector<int64_t> powers;
  for (int64_t power = 1; power <= limit; power *= 2)
    powers.push_back(power);
  return powers;
}

SmallVector<SmallVector<int64_t>> ReducePlanner::listThreads() const {
  if (problem.given.threads)
    return {llvm::to_vector(problem.given.threads.asArrayRef())};
  SmallVector<SmallVector<int64_t>> all;
  for (int64_t waves : listPowersOfTwo(resources.maxWaves))
    for (int64_t sides :
         listPowersOfTwo(across ? waves * resources.lanes : 1)) {
      SmallVector<int64_t> &threads = all.emplace_back(root.getNumLoops(), 1);
      threads[across.value_or(depth)] = sides;
      threads[depth] = waves * resources.lanes / sides;
    }
  return all;
}

SmallVector<ReduceShape, 0> ReducePlanner::listShapes() const {
  // A lane takes a few rows, so that they share its loads of the other input,
  // or else as many adjacent columns as one load holds.
  int64_t longest = kMaxAccessBytes / weights.bytes, widest = across ? 4 : 1;
  if (across && weights.loops.back() == across)
    widest = ShapedType::isDynamic(problem.sizes[*across])
                 ? 1
                 : std::gcd(problem.sizes[*across], longest);
  SmallVector<ReduceShape, 0> shapes;
  std::optional<SmallVector<int64_t>> asked = getAskedTile();
  for (const SmallVector<int64_t> &threads : listThreads()) {
    if (asked) {
      shapes.push_back({*asked, threads});
      continue;
    }
    for (int64_t width : listPowersOfTwo(widest))
      for (int64_t terms : listPowersOfTwo(4 * longest)) {
        ReduceShape shape{SmallVector<int64_t>(threads.size(), 1), threads};
        problem.splitOverLoops(kMaxReuse, reusing, shape.tile);
        shape.tile[across.value_or(depth)] = width;
        shape.tile[depth] = terms * problem.given.run.value_or(1);
        for (auto [size, count] : llvm::zip_equal(shape.tile, threads))
          size *= count;
        if (width * terms == 1 ||
            estimateRegisters(shape) <= kUsualRegisters >> problem.spills)
          shapes.push_back(shape);
      }
  }
  return shapes;
}

/// (wave, lane, an index of the lane's run along each loop) to the loops.
/// Adjacent lanes take adjacent runs of whichever loop walks memory.
Layout ReducePlanner::buildLayout(const ReduceShape &shape) const {
  MLIRContext *context = root.getContext();
  SmallVector<unsigned> order = results;
  auto *rest =
      std::stable_partition(order.begin(), order.end(), [&](unsigned loop) {
        return llvm::any_of(root.getDpsInputOperands(), [&](OpOperand *input) {
          return getInnermostLoop(root, input) == loop &&
                 root.getMatchingIndexingMap(input).isFunctionOfDim(depth);
        });
      });
  order.insert(rest, reductions.begin(), reductions.end());

  int64_t lanes = resources.lanes, before = 1;
  Layout layout{{llvm::product_of(shape.threads) / lanes, lanes}};
  for (unsigned loop : llvm::seq(root.getNumLoops()))
    layout.domain.push_back(loop == depth ? getRun(shape)
                                          : shape.getShare(loop));
  AffineExpr wave, lane;
  bindDims(context, wave, lane);
  SmallVector<AffineExpr> coordinates(order.size());
  for (unsigned loop : order) {
    // The wave's part is kept apart, since it is the same on all lanes.
    int64_t count = shape.threads[loop];
    int64_t inWave = std::clamp<int64_t>(lanes / before, 1, count);
    AffineExpr id = lane.floorDiv(before) % inWave +
                    wave.floorDiv(std::max<int64_t>(before / lanes, 1)) %
                        (count / inWave) * inWave;
    coordinates[loop] =
        id * layout.domain[2 + loop] + getAffineDimExpr(2 + loop, context);
    before *= count;
  }
  layout.map = AffineMap::get(layout.domain.size(), 0, coordinates, context);
  return layout;
}

FailureOr<Candidate> ReducePlanner::run() {
  SmallVector<ReduceShape, 0> shapes = listShapes();
  std::optional<std::pair<ReduceShape, Cost>> best;
  for (const ReduceShape &shape : shapes)
    if (!findFault(shape))
      if (Cost cost = estimate(shape);
          !best || cost.cycles < best->second.cycles)
        best = {shape, cost};
  if (!best) {
    // Threads that do share the tile have the most telling fault.
    const ReduceShape &closest =
        *std::ranges::max_element(shapes, {}, [](const ReduceShape &shape) {
          bool divides = llvm::equal(
              shape.tile, shape.threads,
              [](int64_t size, int64_t count) { return size % count == 0; });
          return divides ? llvm::sum_of(shape.threads) : 0;
        });
    return root.emitError()
           << "cannot use a tile of [" << ArrayRef(closest.tile)
           << "] with threads [" << ArrayRef(closest.threads)
           << "] to reduce: " << findFault(closest).value_or("")
           << "; change the tile, or leave it to the planner";
  }

  const auto &[shape, cost] = *best;
  Builder builder(root.getContext());
  Layout layout = buildLayout(shape);
  PlanFields plan{.strategy = pcf_gpu::Strategy::Reduce,
                  .tile = builder.getDenseI64ArrayAttr(shape.tile),
                  .waves = builder.getDenseI64ArrayAttr(layout.domain.front()),
                  .threads = builder.getDenseI64ArrayAttr(shape.threads),
                  .run = getRun(shape),
                  .stages = 1,
                  .streamed = problem.given.streamed,
                  .accumulator =
                      pcf_gpu::LayoutAttr::get(root.getContext(), layout)};
  if (!plan.streamed && !problem.isTiled && across && contraction &&
      llvm::all_of(reusing, [&](unsigned loop) {
        return problem.getExtent(loop) <= best->first.tile[loop];
      }))
    plan.streamed = weights.number;
  return Candidate{plan, cost};
}

SmallVector<Candidate, 0> ReducePlanner::list() const {
  Builder builder(root.getContext());
  SmallVector<Candidate, 0> plans;
  for (const ReduceShape &shape : listShapes())
    if (!findFault(shape))
      plans.push_back({{.strategy = pcf_gpu::Strategy::Reduce,
                        .tile = builder.getDenseI64ArrayAttr(shape.tile),
                        .threads = builder.getDenseI64ArrayAttr(shape.threads)},
                       estimate(shape)});
  return plans;
}

SmallVector<Candidate, 0> pcf::listReducePlans(const Problem &problem) {
  return ReducePlanner(problem).list();
}

bool pcf::isSkinny(const Problem &problem) {
  return ReducePlanner(problem).isSkinny();
}

FailureOr<Candidate> pcf::planReduce(const Problem &problem) {
  return ReducePlanner(problem).run();
}
