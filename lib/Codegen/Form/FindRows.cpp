// An elementwise op that needs reductions along its own rows, as a norm or a
// softmax does, becomes a root whose lanes make those themselves.

#include "Analysis/Reduction.h"
#include "Analysis/RootLoops.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/Space.h"
#include "Codegen/Plan/Plan.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/IndexProver.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
class RowFinder {
public:
  RowFinder(linalg::LinalgOp root, const Target &target)
      : root(root), target(target), ranges(root.getStaticLoopRanges()),
        prover(root.getContext()), formulas(root.getContext(), ranges) {}

  void run();

private:
  AffineExpr getLoopSize(linalg::LinalgOp op, unsigned loop);
  Formulas::Indices locate(const Formulas::Element &element);
  void visit(linalg::LinalgOp op, ArrayRef<AffineExpr> point);
  SetVector<Operation *> findInner(Operation *reduction);

  linalg::LinalgOp root;
  const Target &target;
  SmallVector<int64_t> ranges;
  IndexProver prover;
  Formulas formulas;
  /// The root's loops along a row.
  SmallVector<unsigned> columns;
  /// With their loops in the root's. Empty if one is needed for several rows.
  llvm::MapVector<Operation *, Formulas::Indices> reductions;
  /// The ops that have been looked through, and those that somewhere have not.
  DenseSet<Operation *> traced, opaque;
};
} // namespace

AffineExpr RowFinder::getLoopSize(linalg::LinalgOp op, unsigned loop) {
  auto [operand, dim] = getLoopSource(op, loop);
  return prover.getSize(operand, dim);
}

/// The loops of the reduction that makes `element`, if those go along a row.
Formulas::Indices RowFinder::locate(const Formulas::Element &element) {
  auto op = element.tensor.getDefiningOp<linalg::LinalgOp>();
  auto isFree = [&](unsigned loop) {
    return llvm::none_of(element.indices, [&](AffineExpr index) {
      return index.isFunctionOfDim(loop);
    });
  };
  auto free = llvm::filter_to_vector(getResultLoops(root), [&](unsigned loop) {
    return ranges[loop] != 1 && isFree(loop);
  });
  auto loops =
      llvm::filter_to_vector(getReductionLoops(op), [&](unsigned loop) {
        return op.getStaticLoopRanges()[loop] != 1;
      });
  if (free.empty() || (!columns.empty() && free != columns) ||
      !llvm::equal(loops, free, [&](unsigned own, unsigned loop) {
        return prover.isEqual(getLoopSize(op, own), getLoopSize(root, loop));
      }))
    return {};
  columns = free;
  return getPoint(op, element, llvm::map_to_vector(free, [&](unsigned loop) {
                    return getAffineDimExpr(loop, root.getContext());
                  }));
}

/// Adds the reductions that the body of `op` needs.
void RowFinder::visit(linalg::LinalgOp op, ArrayRef<AffineExpr> point) {
  constexpr size_t kMaxReductions = 8;
  SetVector<Value> parts;
  for (OpOperand &operand : op->getOpOperands())
    if (Value formula =
            op.payloadUsesValueFromOperand(&operand)
                ? formulas.get(op, op.getMatchingBlockArgument(&operand), point)
                : Value())
      parts.insert_range(formulas.listParts(formula));
  for (Value part : parts) {
    const Formulas::Element *leaf = formulas.getLeaf(part);
    for (const Formulas::Element &element : formulas.getElements(part))
      (&element == leaf ? opaque : traced)
          .insert(element.tensor.getDefiningOp());
    auto source =
        leaf ? leaf->tensor.getDefiningOp<linalg::LinalgOp>() : nullptr;
    if (!source || isMarkedRoot(source) || !Reduction::match(source) ||
        !isMemoryEffectFree(source))
      continue;
    Formulas::Indices place = reductions.size() < kMaxReductions
                                  ? locate(*leaf)
                                  : Formulas::Indices();
    if (auto [known, isNew] = reductions.try_emplace(source, place);
        !isNew && known->second != place)
      known->second.clear();
    else if (isNew && !place.empty())
      visit(source, place);
  }
}

/// All from `reduction` to the root, or nothing if any of that is needed
/// elsewhere.
SetVector<Operation *> RowFinder::findInner(Operation *reduction) {
  SetVector<Operation *> inner;
  inner.insert(reduction);
  for (size_t next = 0; next < inner.size(); ++next)
    for (Operation *user : inner[next]->getUsers()) {
      if (user == root || isa<tensor::DimOp>(user))
        continue;
      // A gather has no window on a row, and its user is no op of the block.
      if ((!traced.contains(user) || opaque.contains(user)) &&
          reductions.lookup(user).empty())
        return {};
      if (auto op = dyn_cast<linalg::LinalgOp>(user);
          op && op.getNumReductionLoops() &&
          llvm::any_of(op.getDpsInits(), [&](Value init) {
            return init.getDefiningOp() == inner[next];
          }))
        return {};
      inner.insert(user);
    }
  return inner;
}

void RowFinder::run() {
  visit(root,
        AffineMap::getMultiDimIdentityMap(ranges.size(), root.getContext())
            .getResults());
  if (columns.empty() || !suitsRows(root, columns, target))
    return;
  // One that stays apart takes those with it that it needs.
  for (bool isSettled = false; !std::exchange(isSettled, true);)
    for (auto &[reduction, place] : reductions)
      if (!place.empty() && findInner(reduction).empty()) {
        place.clear();
        isSettled = false;
      }

  MLIRContext *context = root.getContext();
  SetVector<Operation *> inner;
  for (auto &[reduction, place] : reductions)
    if (!place.empty())
      inner.insert_range(findInner(reduction));
  for (Operation *op : inner)
    if (isa<linalg::LinalgOp>(op))
      op->setDiscardableAttr(
          pcf_gpu::kInnerAttr,
          isElementwise(op) ? Attribute(UnitAttr::get(context))
                            : AffineMapAttr::get(AffineMap::get(
                                  ranges.size(), 0, reductions[op], context)));
  if (!inner.empty())
    pcf_gpu::setPlan(
        root, PlanFields{.strategy = pcf_gpu::Strategy::Rows}.toAttr(context));
}

static bool isBroadcast(linalg::LinalgOp op, OpOperand *input) {
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  return llvm::any_of(llvm::seq(ranges.size()), [&](size_t loop) {
    return ranges[loop] != 1 &&
           !op.getMatchingIndexingMap(input).isFunctionOfDim(loop);
  });
}

void pcf::findRows(Block &block, const Target &target) {
  // What follows from a reduction, and of that what only repeats its elements.
  DenseSet<Value> reduced, repeated;
  SmallVector<linalg::LinalgOp> candidates;
  for (Operation &op : block) {
    auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
    auto takes = [&](const DenseSet<Value> &set) {
      return llvm::any_of(op.getOperands(),
                          [&](Value operand) { return set.contains(operand); });
    };
    if (isMarkedRoot(&op) || pcf_gpu::isInner(&op))
      continue;
    if ((linalgOp && linalgOp.getNumReductionLoops()) || takes(reduced))
      reduced.insert_range(op.getResults());
    if (!linalgOp && takes(repeated))
      repeated.insert_range(op.getResults());
    if (!isElementwise(&op))
      continue;
    auto repeats = [&](OpOperand *input) {
      return repeated.contains(input->get()) || isBroadcast(linalgOp, input);
    };
    if (llvm::none_of(linalgOp.getDpsInputOperands(), [&](OpOperand *input) {
          return reduced.contains(input->get()) && repeats(input);
        }))
      continue;
    candidates.push_back(linalgOp);
    if (llvm::all_of(linalgOp.getDpsInputOperands(), repeats))
      repeated.insert_range(op.getResults());
  }
  for (linalg::LinalgOp op : llvm::reverse(candidates))
    if (!pcf_gpu::isInner(op))
      RowFinder(op, target).run();
}
