// Front ends flatten a batch before each product, and restore it after:
//
//   %p = matmul (collapse %x), %w        %p = matmul (collapse %x), %w
//   %y = relu (expand %p)           =>   %y = expand (relu %p)
//
// Moved out, such reshapes cancel, and an op meets its neighbours as they are.

#include "Analysis/Contraction.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/Regroup.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
class ReshapeMover {
public:
  explicit ReshapeMover(RewriterBase &rewriter) : rewriter(rewriter) {}
  void visit(Operation *op);

private:
  Operation *findLastReduction(Value value);
  bool tryRegroup(linalg::LinalgOp &op, OpOperand &operand, Operation *reshape);
  bool sinkBelow(linalg::LinalgOp &op);
  bool uncoverFactor(linalg::LinalgOp &op);

  RewriterBase &rewriter;
  DenseMap<Operation *, Operation *> lastReductions;
};
} // namespace

static Operation *getReshape(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op)
             ? op
             : nullptr;
}

static bool isLater(Operation *op, Operation *other) {
  return op && (!other || other->isBeforeInBlock(op));
}

/// The last op that `value` depends on and that is sure to be a root.
Operation *ReshapeMover::findLastReduction(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !isa<TensorType>(value.getType()))
    return nullptr;
  if (isMarkedRoot(op) || (isa<linalg::LinalgOp>(op) && !isElementwise(op)))
    return op;
  if (auto known = lastReductions.find(op); known != lastReductions.end())
    return known->second;
  Operation *last = nullptr;
  for (Value input : getInputs(op))
    if (Operation *reduction = findLastReduction(input);
        isLater(reduction, last))
      last = reduction;
  return lastReductions[op] = last;
}

bool ReshapeMover::tryRegroup(linalg::LinalgOp &op, OpOperand &operand,
                              Operation *reshape) {
  FailureOr<linalg::LinalgOp> regrouped = regroup(rewriter, operand, reshape);
  if (failed(regrouped))
    return false;
  lastReductions.erase(std::exchange(op, *regrouped));
  return true;
}

/// Has an elementwise op take the shape of the contraction that it follows.
bool ReshapeMover::sinkBelow(linalg::LinalgOp &op) {
  auto last = dyn_cast_if_present<linalg::LinalgOp>(
      findLastReduction(op->getResult(0)));
  if (!last || !Contraction::match(last))
    return false;
  for (OpOperand *input : op.getDpsInputOperands())
    if (findLastReduction(input->get()) == last) {
      Operation *reshape = getReshape(input->get());
      return reshape && op.getMatchingIndexingMap(input).isPermutation() &&
             tryRegroup(op, *input, reshape);
    }
  return false;
}

/// The one op of the body, if `tensor` is made of just one other, or else the
/// terminator if it only moves elements.
static Operation *findSoleStep(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!isElementwise(op) || isMarkedRoot(op) || pcf_gpu::isInner(op) ||
      op.getNumDpsInputs() != 1 || op->getNumResults() != 1 ||
      !isa<TensorType>(op->getOperand(0).getType()) ||
      op.getBlock()->getOperations().size() > 2)
    return nullptr;
  return &op.getBlock()->front();
}

/// Takes away a reshape that hides a widening, a transpose or a broadcast from
/// the contraction that could absorb it.
bool ReshapeMover::uncoverFactor(linalg::LinalgOp &op) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    Operation *reshape = getReshape(input->get());
    if (!reshape)
      continue;
    Value source = reshape->getOperand(0);
    if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(
            findSoleStep(source))) {
      // The copy leaves the widening as it is for its other users.
      rewriter.setInsertionPoint(op);
      auto widening =
          cast<linalg::LinalgOp>(rewriter.clone(*source.getDefiningOp()));
      Operation *copy = rewriter.clone(*reshape);
      copy->setOperand(0, widening->getResult(0));
      if (!tryRegroup(widening, *widening.getDpsInitOperand(0), copy))
        continue;
      input->set(widening->getResult(0));
      return true;
    }

    auto collapse = dyn_cast<tensor::CollapseShapeOp>(reshape);
    if (!collapse || !(source.getDefiningOp<tensor::ExtractSliceOp>() ||
                       isa_and_present<linalg::YieldOp>(findSoleStep(source))))
      continue;
    // A tile spans one loop of its rows at no cost, and any number of its
    // batch.
    Contraction contraction = Contraction::match(op).value_or(Contraction());
    AffineMap map = op.getMatchingIndexingMap(input);
    bool isFree = llvm::all_of(
        llvm::enumerate(collapse.getReassociationIndices()), [&](auto entry) {
          ArrayRef<int64_t> group = entry.value();
          unsigned loop = map.getDimPosition(entry.index());
          auto isUnit = [&](int64_t dim) {
            return collapse.getSrcType().getDimSize(dim) == 1;
          };
          return group.size() == 1 ||
                 llvm::is_contained(contraction.batch, loop) ||
                 (!llvm::is_contained(contraction.depth, loop) &&
                  llvm::all_of(group.drop_back(), isUnit));
        });
    if (isFree && tryRegroup(op, *input, reshape))
      return true;
  }
  return false;
}

void ReshapeMover::visit(Operation *op) {
  if (op->getNumResults() && getReshape(op->getResult(0))) {
    if (Value shorter = shortenReshapes(rewriter, op);
        shorter != op->getResult(0))
      rewriter.replaceAllUsesWith(op->getResult(0), shorter);
    return;
  }
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp || isMarkedRoot(op) || pcf_gpu::isInner(op) ||
      !op->getNumResults())
    return;
  auto step = isElementwise(op) ? &ReshapeMover::sinkBelow
                                : &ReshapeMover::uncoverFactor;
  if (!isElementwise(op) && !Contraction::match(linalgOp))
    return;
  // Operands that disagree on the shape could hand it back and forth.
  constexpr int kMaxSteps = 4;
  for (int count = 0; count < kMaxSteps && (this->*step)(linalgOp);)
    ++count;
}

void pcf::moveReshapes(RewriterBase &rewriter, Block &block) {
  ReshapeMover mover(rewriter);
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    mover.visit(op);
}
