#include "Codegen/Form/FusionCost.h"

#include "Analysis/Attention.h"
#include "Analysis/Contraction.h"
#include "Analysis/ElementTypes.h"
#include "Analysis/Operand.h"
#include "Codegen/Plan/Cost.h"
#include "Codegen/Plan/Roofline.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Numerics/Numerics.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

/// The adjacent elements that a lane takes at once. What does not vary along
/// them is done once for all.
constexpr double kRun = 8;
/// What an access costs the caches if its neighbours are not used.
constexpr double kSectorBytes = 64;
/// For each element of a pad or a join, to choose among its parts.
constexpr double kChoosingInstructions = 2;
/// More than a reader will ever be left to compute.
constexpr size_t kMaxComputed = 256;

struct FusionCost::Walk {
  const Reading &reading;
  /// The root of the reader's kernel.
  Operation *root;
  Route route;
};

FusionCost::FusionCost(const Target &target, const Holders &holders,
                       const DenseSet<Value> &inMemory)
    : target(target), holders(holders), inMemory(inMemory),
      sizes([](unsigned, int64_t) { return kAssumedSize; }) {
  double cycles =
      real(target.getChip().computeUnits) * target.getChip().clockHz;
  instructionRate = cycles * real(target.getResources().lanes) /
                    target.getCostParams().unitIssue;
  cacheRate = cycles * target.getCostParams().loadBytesPerCycle;
}

double FusionCost::countElements(Value tensor) {
  auto [entry, isNew] = elements.try_emplace(tensor);
  return entry->second = isNew ? sizes.countElements(tensor) : entry->second;
}

double FusionCost::getWriteSeconds(Value tensor) {
  return countElements(tensor) * getElementSize(tensor.getType()) /
         target.getChip().bytesPerSecond;
}

double FusionCost::getLaunchSeconds() const {
  return (target.getCostParams().launch + 2 * target.getCostParams().latency) /
         target.getChip().clockHz;
}

/// Whether `tensor` is whole rows of another, which are copied as they are.
static bool picksRows(Value tensor) {
  if (std::optional<WindowView> view = WindowView::match(tensor))
    return view->hasWholeRows(tensor);
  std::optional<Gather> gather = Gather::match(tensor);
  return gather && !gather->passed.empty() &&
         gather->passed.back() ==
             cast<ShapedType>(tensor.getType()).getRank() - 1;
}

bool FusionCost::isLoaded(Value tensor) const {
  Operation *op = tensor.getDefiningOp();
  return !op || inMemory.contains(tensor) || holders.roots.contains(op) ||
         isMarkedRoot(op) || !(isTensorView(op) || isComputedOnRead(tensor));
}

bool FusionCost::isViewOfMemory(Value tensor) const {
  // A reshape cannot join the dimensions of a slice, which lie apart.
  for (bool isJoined = false; !isLoaded(tensor);
       tensor = tensor.getDefiningOp()->getOperand(0)) {
    Operation *op = tensor.getDefiningOp();
    if (!isTensorView(op) || (isJoined && isa<tensor::ExtractSliceOp>(op)))
      return false;
    isJoined |= isa<tensor::CollapseShapeOp>(op);
  }
  return true;
}

/// The dimension along which elements are adjacent in memory.
static std::optional<unsigned> getContiguousDim(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  while (!shape.empty() && shape.back() == 1)
    shape = shape.drop_back();
  return shape.empty() ? std::nullopt
                       : std::optional<unsigned>(shape.size() - 1);
}

void FusionCost::addLoad(Walk &walk, Value tensor, double count,
                         bool isContiguous) {
  // If the kernel's lanes hold the tensor, it is the stores that are scattered.
  if (!isContiguous)
    walk.route.seconds += count * kSectorBytes / cacheRate;
  if (holders.getHolder(tensor) == walk.root ||
      !walk.route.loaded.insert(tensor))
    return;
  double size = getElementSize(tensor.getType()),
         distinct = std::min(count, countElements(tensor));
  walk.route.seconds += size * (distinct / target.getChip().bytesPerSecond +
                                (count - distinct) / cacheRate);
}

void FusionCost::visitLinalg(Walk &walk, OpResult result, double count,
                             std::optional<unsigned> along) {
  auto op = cast<linalg::LinalgOp>(result.getOwner());
  auto [entry, isNew] = instructions.try_emplace(op);
  if (isNew)
    entry->second = op->hasAttr(pcf_gpu::kNibblesAttr) || picksRows(result)
                        ? 0
                        : countInstructions(op, target);
  walk.route.instructions += entry->second * count;

  std::optional<unsigned> loop =
      along
          ? std::optional(
                op.getIndexingMapMatchingResult(result).getDimPosition(*along))
          : std::nullopt;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!op.payloadUsesValueFromOperand(&operand) ||
        !isa<TensorType>(operand.get().getType()))
      continue;
    std::optional<unsigned> dim;
    for (auto [position, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (loop && expr.isFunctionOfDim(*loop))
        dim = position;
    if (loop && !dim)
      visit(walk, operand.get(), count / kRun, getContiguousDim(operand.get()));
    else
      visit(walk, operand.get(), count, dim);
  }
  op->walk([&](tensor::ExtractOp gather) {
    visit(walk, gather.getTensor(), count,
          getContiguousDim(gather.getTensor()));
  });
}

/// A lane takes its runs `along` a dimension of the tensor, if along any.
void FusionCost::visit(Walk &walk, Value tensor, double count,
                       std::optional<unsigned> along) {
  if (!isa<TensorType>(tensor.getType()) || getSplat(tensor))
    return;
  Operation *op = tensor.getDefiningOp();
  bool isContiguous = along == getContiguousDim(tensor);
  if ((isLoaded(tensor) && op != walk.reading.reader) ||
      walk.route.computed.size() > kMaxComputed)
    return addLoad(walk, tensor, count, isContiguous);
  if (!walk.route.computed.insert(tensor))
    return;
  if (std::optional<WindowView> view = WindowView::match(tensor);
      view && view->hasWholeRows(tensor) && isContiguous)
    return visit(walk, view->whole, count, getContiguousDim(view->whole));
  if (isa<linalg::LinalgOp>(op))
    return visitLinalg(walk, cast<OpResult>(tensor), count, along);
  for (Value input : op->getOperands()) {
    auto type = dyn_cast<RankedTensorType>(input.getType());
    if (!type)
      continue;
    if (!isTensorView(op))
      walk.route.instructions += kChoosingInstructions * count;
    bool keepsDims =
        type.getRank() == cast<ShapedType>(tensor.getType()).getRank() &&
        (!along || type.getDimSize(*along) != 1);
    visit(walk, input, count,
          keepsDims      ? along
          : isContiguous ? getContiguousDim(input)
                         : std::nullopt);
  }
}

Route FusionCost::trace(const Reading &reading) {
  Operation *holder =
      reading.isStoring() ? holders.getHolder(reading.tensor) : nullptr;
  Walk walk{reading, holder ? holder : reading.reader};
  visit(walk, reading.tensor, reading.count, getContiguousDim(reading.tensor));
  walk.route.seconds += walk.route.instructions / instructionRate;
  if (!isViewOfMemory(reading.tensor) &&
      (!picksRows(reading.tensor) || isLoaded(reading.tensor)))
    walk.route.seconds += reading.stagingSeconds;
  return std::move(walk.route);
}

Reading FusionCost::getStoring(Value tensor) {
  return {tensor, tensor.getDefiningOp(), countElements(tensor)};
}

/// A factor is read again for each tile along the other one.
void FusionCost::addMatrixCosts(linalg::LinalgOp root, OpOperand &input,
                                Reading &reading) {
  // A kernel of a few rows streams the other factor, and a lane takes as few of
  // its rows.
  constexpr double kMostVectorRows = 8, kStreamedRows = 4, kLeastSide = 32,
                   kLargestSide = 256;
  std::optional<Contraction> contraction = Contraction::match(root);
  std::optional<Attention> attention = Attention::match(root);
  if (attention && input.getOperandNumber() == Attention::Values)
    contraction = attention->second;
  else if (attention)
    reading.count = countElements(input.get());
  if (!contraction)
    return;
  auto getExtent = [&](ArrayRef<unsigned> loops) {
    SmallVector<int64_t> tile(root.getNumLoops(), 0);
    for (unsigned loop : loops)
      tile[loop] = 1;
    return std::max(sizes.countPoints(root, tile) /
                        std::max(sizes.countIterations(root->getBlock()), 1.0),
                    1.0);
  };
  double own = getExtent(contraction->rows),
         other = getExtent(contraction->columns);
  if (!contraction->isRowInput(input.getOperandNumber()))
    std::swap(own, other);
  // Tiles are about as large as still fills the chip.
  double side = std::clamp(std::sqrt(countElements(root->getResult(0)) /
                                     real(target.getChip().computeUnits)),
                           kLeastSide, kLargestSide);
  double points = sizes.countPoints(root);
  if (llvm::is_contained(contraction->getScales(), input.getOperandNumber()))
    points /= getExtent(contraction->depth.back());
  reading.count =
      points / std::min(other, own <= kMostVectorRows ? kStreamedRows : side);

  auto type = cast<ShapedType>(input.get().getType());
  auto takesType = [&](pcf_gpu::InstructionAttrInterface instruction) {
    return instruction.describe().lhs.type == type.getElementType();
  };
  bool canCopy =
      target.getResources().asyncCopies &&
      std::min(own, other) > kMostVectorRows &&
      contraction->depth.size() == 1 && type.getShape().back() > 0 &&
      type.getShape().back() * getElementBytes(type) % kMaxAccessBytes == 0 &&
      llvm::any_of(target.getInstructions(root.getContext()), takesType);
  if (canCopy)
    reading.stagingSeconds =
        target.getCostParams().stagedLoss *
        std::max(2 * points * real(std::ssize(contraction->products)) /
                     getPeakMatrixRate(target, type.getElementType()),
                 getWriteSeconds(input.get()));
}

SmallVector<Reading> FusionCost::listReadings(Operation *root) {
  SmallVector<Reading> readings;
  if (isa<ParallelOpInterface>(root)) {
    for (Value input : getInputs(root))
      if (isa<RankedTensorType>(input.getType()))
        readings.push_back({input, root, countElements(input)});
    return readings;
  }
  if (auto op = dyn_cast<linalg::LinalgOp>(root))
    if (std::optional<Attention> attention = Attention::match(op)) {
      readings = listReadings(attention->product);
      for (Reading &reading : readings)
        reading.reader = root;
    }
  root->walk([&](linalg::LinalgOp op) {
    for (OpOperand &operand : op->getOpOperands()) {
      Value source = operand.get();
      while (isTensorView(source.getDefiningOp()) &&
             root->isAncestor(source.getDefiningOp()))
        source = source.getDefiningOp()->getOperand(0);
      if (!isa<TensorType>(source.getType()) ||
          source.getParentBlock() != root->getBlock() ||
          !op.payloadUsesValueFromOperand(&operand))
        continue;
      bool isTerm =
          op.isDpsInput(&operand) && op.getRank(&operand) == op.getNumLoops();
      double count = countElements(operand.get());
      Reading reading{source, root,
                      isTerm || op.isDpsInit(&operand)
                          ? count
                          : std::max(count, sizes.countPoints(op) / kRun)};
      if (op.isDpsInput(&operand))
        addMatrixCosts(op, operand, reading);
      readings.push_back(reading);
    }
    op->walk([&](tensor::ExtractOp gather) {
      if (gather.getTensor().getParentBlock() == root->getBlock())
        readings.push_back({gather.getTensor(), root, sizes.countPoints(op)});
    });
  });
  return readings;
}
