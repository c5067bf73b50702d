// A reader computes all that lies between memory and its input, once for each
// tile that needs it. So for each reading in turn, the one value on that route
// whose storing saves the most is stored, until none saves anything. It is then
// the epilogue of the kernel before, or else a kernel of its own.

#include "Analysis/ElementTypes.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/FusionCost.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
class FusionChooser {
public:
  FusionChooser(Block &block, const FormOptions &options, Fusion &fusion)
      : block(block), options(options), fusion(fusion),
        holders(findHolders(block, fusion.inMemory)),
        cost(options.target, holders, fusion.inMemory) {}

  void run();

private:
  bool canStore(Value tensor, const Reading &reading);
  SmallVector<Reading> findNeighbours(const Reading &reading,
                                      const Route &route);
  double estimate(ArrayRef<Reading> readings);
  double estimateWith(Value stored, SmallVector<Reading> readings);
  void decide(const Reading &reading);
  void explain(const Reading &reading, const Route &route, double ratio,
               double saving);

  Block &block;
  const FormOptions &options;
  Fusion &fusion;
  Holders holders;
  FusionCost cost;
  /// By tensor.
  DenseMap<Value, SmallVector<Reading, 1>> readings;
  /// What is loaded by the readings that have been decided, and so is written
  /// anyway.
  DenseSet<Value> written;
};
} // namespace

bool FusionChooser::canStore(Value tensor, const Reading &reading) {
  Operation *op = tensor.getDefiningOp();
  if (op == reading.reader || isPacked(tensor.getType()) ||
      pcf_gpu::isInner(stripViews(tensor).getDefiningOp()))
    return false;
  // A kernel of its own, after the root, would take the epilogue from that.
  if (Operation *root =
          reading.isStoring() ? holders.getHolder(reading.tensor) : nullptr;
      root && root->isBeforeInBlock(op) && !holders.getHolder(tensor))
    return false;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (options.keepsRoots)
    return linalgOp && holders.getHolder(tensor);
  if (!linalgOp)
    return tensor == reading.tensor || !isTensorView(op);
  // The windows of a convolution would take many times the memory of its input.
  return llvm::all_of(linalgOp.getDpsInputOperands(), [&](OpOperand *input) {
    return llvm::all_of(linalgOp.getMatchingIndexingMap(input).getResults(),
                        [](AffineExpr expr) {
                          int loops = 0;
                          expr.walk([&](AffineExpr part) {
                            loops += isa<AffineDimExpr>(part);
                          });
                          return loops < 2;
                        });
  });
}

/// The nearest readings that share a part of `route`, and would share what is
/// stored of it.
SmallVector<Reading> FusionChooser::findNeighbours(const Reading &reading,
                                                   const Route &route) {
  constexpr size_t kMaxReadings = 8, kMaxValues = 128;
  SmallVector<Reading> found{reading};
  SetVector<Value> values = route.computed;
  values.insert_range(llvm::make_filter_range(
      route.loaded, [&](Value tensor) { return holders.getHolder(tensor); }));
  for (size_t next = 0;
       next < values.size() && next < kMaxValues && found.size() < kMaxReadings;
       ++next) {
    Value tensor = values[next];
    for (const Reading &other : readings.lookup(tensor))
      if (other.tensor != reading.tensor || other.reader != reading.reader)
        found.push_back(other);
    if (!cost.isLoaded(tensor) || route.loaded.contains(tensor))
      for (Operation *user : tensor.getUsers())
        if (user->getBlock() == &block && !holders.roots.contains(user))
          values.insert_range(
              llvm::make_filter_range(user->getResults(), [](Value result) {
                return isa<TensorType>(result.getType());
              }));
  }
  return found;
}

double FusionChooser::estimate(ArrayRef<Reading> group) {
  double seconds = 0;
  SetVector<Value> loaded;
  for (const Reading &reading : group) {
    Route route = cost.trace(reading);
    seconds += route.seconds;
    loaded.insert_range(route.loaded);
  }
  for (Value tensor : loaded)
    if (!written.contains(tensor) &&
        (holders.getHolder(tensor) || fusion.inMemory.contains(tensor)))
      seconds += cost.getWriteSeconds(tensor);
  return seconds;
}

double FusionChooser::estimateWith(Value stored, SmallVector<Reading> group) {
  fusion.inMemory.insert(stored);
  group.push_back(cost.getStoring(stored));
  double seconds = estimate(group) +
                   (holders.getHolder(stored) ? 0 : cost.getLaunchSeconds());
  fusion.inMemory.erase(stored);
  return seconds;
}

/// `ratio` is the cost of the next best choice over that of `route`, and
/// `saving` that of storing nothing more.
void FusionChooser::explain(const Reading &reading, const Route &route,
                            double ratio, double saving) {
  auto &reasons = fusion.reasons[reading.reader];
  double each = route.instructions / std::max(reading.count, 1.0);
  if (reading.isStoring()) {
    if (holders.getHolder(reading.tensor))
      reasons.push_back(llvm::formatv(
          "A result is its epilogue, of {0:F1} instructions an element", each));
    else
      reasons.emplace_back(
          "It stores a value that would cost more to compute in its readers");
    return;
  }
  if (pcf_gpu::isInner(stripViews(reading.tensor).getDefiningOp()))
    return;
  std::string name = "An input";
  if (isa<linalg::LinalgOp>(reading.reader))
    if (auto operands = reading.reader->getOperands();
        llvm::is_contained(operands, reading.tensor))
      name = llvm::formatv("Operand {0}", llvm::find(operands, reading.tensor) -
                                              operands.begin());
  if (saving > 1)
    reasons.push_back(
        llvm::formatv("{0} comes through memory, as computing all of it in the "
                      "loads would cost {1:F2} times as much",
                      name, saving));
  if (llvm::any_of(route.computed, [](Value tensor) {
        return !isTensorView(tensor.getDefiningOp());
      }))
    reasons.push_back(llvm::formatv(
        "{0} is computed in the loads, {1:F0} times over at {2:F1} "
        "instructions an element, as {3}",
        name,
        std::max(reading.count /
                     std::max(cost.countElements(reading.tensor), 1.0),
                 1.0),
        each,
        std::isfinite(ratio)
            ? llvm::formatv("storing it would cost {0:F2} times as much", ratio)
                  .str()
            : "it cannot be stored"));
}

void FusionChooser::decide(const Reading &reading) {
  Route route = cost.trace(reading);
  constexpr double kWorthIt = 0.99;
  double ratio = INFINITY, saving = 1;
  while (!route.computed.empty()) {
    SmallVector<Reading> group = findNeighbours(reading, route);
    double now = estimate(group), least = INFINITY;
    Value best;
    // Of equals, the one nearest to the reader leaves it least to do.
    for (Value tensor : route.computed)
      if (canStore(tensor, reading))
        if (double seconds = estimateWith(tensor, group);
            seconds < least * (1 - 1e-9))
          std::tie(least, best) = std::pair(seconds, tensor);
    ratio = now > 0 ? least / now : INFINITY;
    if (least >= now * kWorthIt)
      break;
    saving *= now / least;
    fusion.inMemory.insert(best);
    Reading storing = cost.getStoring(best);
    readings[best].push_back(storing);
    decide(storing);
    route = cost.trace(reading);
  }
  written.insert_range(route.loaded);
  explain(reading, route, ratio, saving);
}

void FusionChooser::run() {
  SmallVector<Reading> all;
  for (Operation &op : block) {
    if (holders.roots.contains(&op))
      all.append(cost.listReadings(&op));
    for (Value result : op.getResults())
      if (fusion.inMemory.contains(result) && written.insert(result).second &&
          !holders.roots.contains(&op))
        all.push_back(cost.getStoring(result));
  }
  for (const Reading &reading : all)
    readings[reading.tensor].push_back(reading);
  for (const Reading &reading : all)
    decide(reading);
}

void pcf::chooseFusion(RewriterBase &rewriter, Block &block,
                       const FormOptions &options, Fusion &fusion) {
  FusionChooser(block, options, fusion).run();

  // Only a linalg op can be stored.
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (isa<linalg::LinalgOp>(op) || isMarkedRoot(op) || !op->getNumResults() ||
        !fusion.inMemory.erase(op->getResult(0)))
      continue;
    rewriter.setInsertionPointAfter(op);
    linalg::LinalgOp copy = buildCopy(rewriter, op->getResult(0));
    rewriter.replaceUsesWithIf(
        op->getResult(0), copy->getResult(0), [&](OpOperand &use) {
          return use.getOwner() != copy && !isa<tensor::DimOp>(use.getOwner());
        });
    fusion.inMemory.insert(copy->getResult(0));
    SmallVector<std::string> reasons = std::move(fusion.reasons[op]);
    fusion.reasons[copy] = std::move(reasons);
  }
}
