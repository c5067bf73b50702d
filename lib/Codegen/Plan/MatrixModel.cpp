#include "Codegen/Plan/MatrixModel.h"

#include "Analysis/Functions.h"
#include "Dialect/PCF/Transforms/FuseViews.h"
#include "Dialect/PCF/Transforms/IndexProver.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;

/// Addresses, masks and the loop's counters.
constexpr int64_t kOtherRegisters = 24;

/// The rows of all operand tiles together.
int64_t MatrixModel::sumOverInputs(const MatrixShape &shape) const {
  int64_t rows = 0;
  for (const Factor &factor : contraction.getFactors())
    rows += shape.getSide(contraction.isRowInput(factor.input)).getExtent();
  return rows;
}

int64_t MatrixModel::getSharedBytes(const MatrixShape &shape) const {
  return sumOverInputs(shape) * shape.depth * bytes *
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
  // Where no compile can show a spill, leave room for each narrow load's value
  // and address.
  int64_t narrow =
      resources.allocatesRegisters
          ? 0
          : 3 * countNarrowLoads(shape, /*withOddRows=*/true) / threads;
  return (sums + operands + staged) / 4 + narrow + kOtherRegisters;
}

std::optional<std::string>
MatrixModel::findExcess(const MatrixShape &shape) const {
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
  int64_t budget = std::min(
      resources.maxRegisters,
      resources.processorRegisters /
          llvm::divideCeilSigned(shape.getWaves(), resources.processors));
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

/// The loads of a step that are narrow, since their rows may end anywhere, or
/// do end at odd places.
int64_t MatrixModel::countNarrowLoads(const MatrixShape &shape,
                                      bool withOddRows) const {
  int64_t loads = 0;
  for (const Factor &factor : contraction.getFactors()) {
    Value input = root->getOperand(factor.input);
    while (auto slice = input.getDefiningOp<tensor::ExtractSliceOp>())
      input = slice.getSource();
    int64_t row = cast<ShapedType>(input.getType()).getShape().back(),
            longest = kMaxAccessBytes / bytes;
    int64_t run = ShapedType::isDynamic(row) ? 1 : std::gcd(row, longest);
    if (ShapedType::isDynamic(row) || (withOddRows && run < longest))
      loads += shape.depth *
               shape.getSide(contraction.isRowInput(factor.input)).getExtent() /
               run;
  }
  return loads;
}

Cost MatrixModel::estimate(const MatrixShape &shape) const {

  Pace pace = problem.target.getPace();
  int64_t waves = shape.getWaves(),
          area = shape.rows.getExtent() * shape.columns.getExtent();
  double matrix =
      real(2 * area * shape.depth * std::ssize(contraction.products) *
           problem.target.getCycles(shape.instruction)) /
      real(shape.instruction.describe().countFlops()) / pace.matrixShare;
  double allMatrix = matrix / real(resources.processors),
         ownMatrix = matrix / real(std::min(waves, resources.processors));
  double tileBytes = real(sumOverInputs(shape) * shape.depth * bytes);
  Demand demand;
  if (shape.isDirect() && !resources.takesTurns) {
    // In a ring all overlaps, and the steps in flight share one latency.
    double sharedBytes = tileBytes;
    for (const Factor &factor : contraction.getFactors()) {
      const Side &side = shape.getSide(contraction.isRowInput(factor.input));
      sharedBytes +=
          real(side.getExtent() / side.waves * waves * shape.depth * bytes);
    }
    double accesses = sharedBytes / real(16 * waves * resources.lanes);
    demand.busy.perStep =
        std::max(std::hypot(allMatrix, sharedBytes / pace.sharedBytesPerCycle),
                 tileBytes / pace.loadBytesPerCycle);
    demand.alone.perStep =
        std::hypot(pace.latency / real(shape.stages - 2),
                   ownMatrix + accesses * pace.waveIssue + pace.barrier);
    // Nothing hides the filling of the ring.
    constexpr double kFillingSteps = 3;
    demand.alone.once = kFillingSteps * tileBytes / pace.loadBytesPerCycle;
  } else {
    // Loads are taken not to overlap with the matrix work, which stands for all
    // else that grows with the tile's sides.
    demand.busy.perStep =
        allMatrix +
        tileBytes * (1 / pace.loadBytesPerCycle + 1 / pace.sharedBytesPerCycle);
    demand.alone.perStep = std::max(pace.latency, ownMatrix) + pace.barrier;
  }
  double sums = real(area / (waves * resources.lanes));
  demand.alone.once +=
      pace.latency +
      pace.waveIssue * (kStartInstructions + sums * kEpilogueInstructions);
  demand.resident = resources.countResident(
      shape.getWaves(), estimateRegisters(shape), getSharedBytes(shape));
  Contraction::Product product = contraction.products.front();
  bool isTall = problem.getExtent(contraction.rows) >
                problem.getExtent(contraction.columns);
  demand.rowBytes =
      bytes * (isDepthStrided(root, contraction,
                              (isTall ? product.row : product.column).input)
                   ? shape.getSide(isTall).getExtent()
                   : shape.depth);
  return estimateCost(problem, shape.tile, demand);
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
bool MatrixModel::canCopyDirectly(const MatrixShape &shape) const {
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
