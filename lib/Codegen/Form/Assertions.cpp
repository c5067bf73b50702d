// What a program needs of its sizes becomes `cf.assert` ops at the start of
// the function, where the manifest and a host's lowering find them:
//
//   %y = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
//   =>  cf.assert (dim %x == 4), "tensor.cast at 2:8 needs ..."

#include "Analysis/SizeReader.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/IndexProver.h"
#include "Support/TensorSizes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;

std::string pcf::describeNeed(Operation *op, StringRef need) {
  // With no file name, so that the output does not depend on where it was made.
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return llvm::formatv(
      "{0}{1} needs {2}", op->getName(),
      place ? llvm::formatv(" at {0}:{1}", place.getLine(), place.getColumn())
            : std::string(),
      need);
}

namespace {
class NeedWriter {
public:
  NeedWriter(RewriterBase &rewriter, func::FuncOp function)
      : rewriter(rewriter), prover(function.getContext()), reader(function) {}

  void visit(Operation *next);

private:
  /// `lhs <= rhs`, or else `lhs == rhs`, unless one of the `excuses` is zero.
  void require(AffineExpr lhs, AffineExpr rhs, bool isOrder, StringRef need,
               ArrayRef<AffineExpr> excuses = {});
  void requireSameShape(Value a, Value b, int64_t but = -1);
  void requireInside(const Slice &slice, Value whole, Value part);
  void requireProducts(Value joined, Value split,
                       ArrayRef<ReassociationIndices> groups);
  void requireLoops(linalg::LinalgOp linalgOp);
  AffineExpr getZero() { return rewriter.getAffineConstantExpr(0); }

  RewriterBase &rewriter;
  IndexProver prover;
  SizeReader reader;
  Operation *op = nullptr;
  DenseSet<std::pair<AffineExpr, int>> seen;
};
} // namespace

void NeedWriter::require(AffineExpr lhs, AffineExpr rhs, bool isOrder,
                         StringRef need, ArrayRef<AffineExpr> excuses) {
  AffineExpr slack = prover.simplify(rhs - lhs);
  if (slack == 0 || (isOrder && prover.isNatural(slack)) ||
      llvm::is_contained(excuses, 0) || seen.contains({slack, isOrder}))
    return;
  auto compare = [&](arith::CmpIPredicate predicate, AffineExpr a,
                     AffineExpr b) {
    auto [x, y] = std::array{prover.build(rewriter, op->getLoc(), a),
                             prover.build(rewriter, op->getLoc(), b)};
    Value first = getValueOrCreateConstantIndexOp(rewriter, op->getLoc(), x);
    return rewriter.createOrFold<arith::CmpIOp>(
        op->getLoc(), predicate, first,
        getValueOrCreateConstantIndexOp(rewriter, op->getLoc(), y));
  };
  Value holds = compare(
      isOrder ? arith::CmpIPredicate::sle : arith::CmpIPredicate::eq, lhs, rhs);
  bool isExcused = false;
  for (AffineExpr excuse : excuses)
    if (!prover.getConstant(excuse)) {
      isExcused = true;
      holds = arith::OrIOp::create(
          rewriter, op->getLoc(), holds,
          compare(arith::CmpIPredicate::eq, excuse, getZero()));
    }
  if (!isExcused)
    seen.insert({slack, isOrder});
  // What depends on data is masked where it is read.
  if (reader.read(holds))
    cf::AssertOp::create(rewriter, op->getLoc(), holds, describeNeed(op, need));
}

void NeedWriter::requireSameShape(Value a, Value b, int64_t but) {
  for (int64_t dim : llvm::seq(cast<ShapedType>(a.getType()).getRank()))
    if (dim != but)
      require(prover.getSize(a, dim), prover.getSize(b, dim), false,
              "the sizes of dimension " + std::to_string(dim) + " to agree");
}

void NeedWriter::requireInside(const Slice &slice, Value whole, Value part) {
  auto sizes = llvm::map_to_vector(
      slice.sizes, [&](OpFoldResult size) { return prover.expand(size); });
  llvm::SmallBitVector dropped =
      getDroppedDims(slice.sizes, cast<ShapedType>(part.getType()).getShape());
  int64_t kept = 0;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.offsets, sizes, slice.strides)) {
    std::string need = "to lie inside dimension " + std::to_string(dim);
    require(getZero(), size, true, "sizes that are not negative");
    if (!dropped[dim])
      require(prover.getSize(part, kept++), size, false,
              "a source of the size of its slice");
    AffineExpr first = prover.expand(offset), step = prover.expand(stride);
    AffineExpr last = first + (size - 1) * step;
    AffineExpr end = prover.getSize(whole, static_cast<int64_t>(dim));
    require(getZero(), first, true, need, sizes);
    require(last + 1, end, true, need, sizes);
    if (prover.isNatural(step))
      continue;
    require(getZero(), last, true, need, sizes);
    require(first + 1, end, true, need, sizes);
  }
}

void NeedWriter::requireProducts(Value joined, Value split,
                                 ArrayRef<ReassociationIndices> groups) {
  for (auto [dim, group] : llvm::enumerate(groups)) {
    AffineExpr product = getZero() + 1;
    for (int64_t part : group)
      product = product * prover.getSize(split, part);
    require(prover.getSize(joined, static_cast<int64_t>(dim)), product, false,
            "to keep the number of elements");
  }
}

void NeedWriter::requireLoops(linalg::LinalgOp linalgOp) {
  SmallVector<AffineExpr> loops(linalgOp.getNumLoops());
  SmallVector<std::pair<AffineExpr, AffineExpr>> windows;
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, index] : llvm::enumerate(
             linalgOp.getMatchingIndexingMap(&operand).getResults())) {
      AffineExpr size =
          prover.getSize(operand.get(), static_cast<int64_t>(dim));
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        windows.emplace_back(index, size);
      else if (AffineExpr &known = loops[loop.getPosition()]; known)
        require(known, size, false, kAgreeingOperands);
      else
        known = size;
    }
  auto lasts =
      llvm::map_to_vector(loops, [](AffineExpr size) { return size - 1; });
  for (auto [index, size] : windows)
    if (canTile(AffineMap::get(loops.size(), 0, index)))
      require(index.replaceDims(lasts) + 1, size, true,
              "operands that reach as far as it reads", loops);
}

void NeedWriter::visit(Operation *next) {
  op = next;
  rewriter.setInsertionPoint(op);
  TypeSwitch<Operation *>(op)
      .Case([&](linalg::LinalgOp linalgOp) { requireLoops(linalgOp); })
      .Case<tensor::CastOp, memref::CastOp>(
          [&](auto) { requireSameShape(op->getResult(0), op->getOperand(0)); })
      .Case<memref::CopyOp, bufferization::MaterializeInDestinationOp,
            linalg::SoftmaxOp>(
          [&](auto) { requireSameShape(op->getOperand(0), op->getOperand(1)); })
      .Case([&](tensor::ConcatOp concat) {
        auto along = static_cast<int64_t>(concat.getDim());
        AffineExpr sum = getZero();
        for (Value part : concat.getInputs()) {
          requireSameShape(concat, part, along);
          sum = sum + prover.getSize(part, along);
        }
        require(prover.getSize(concat, along), sum, false,
                "parts that add up to its result");
      })
      .Case([&](tensor::PadOp pad) {
        for (auto [dim, low, high] :
             llvm::enumerate(pad.getMixedLowPad(), pad.getMixedHighPad())) {
          auto position = static_cast<int64_t>(dim);
          AffineExpr added = prover.expand(low);
          added = added + prover.expand(high);
          require(prover.getSize(pad, position),
                  prover.getSize(pad.getSource(), position) + added, false,
                  "a source and padding that add up to its result");
        }
      })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto slice) {
        requireInside(Slice::of(slice), slice.getSource(), slice);
      })
      .Case([&](tensor::InsertSliceOp slice) {
        requireInside(Slice::of(slice), slice.getDest(), slice.getSource());
      })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto expand) {
        requireProducts(expand.getSrc(), expand,
                        expand.getReassociationIndices());
      })
      .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>([&](auto join) {
        requireProducts(join, join.getSrc(), join.getReassociationIndices());
      })
      .Default([&](Operation *) {
        if (OpTrait::hasElementwiseMappableTraits(op))
          for (Value operand : op->getOperands())
            if (isa<TensorType>(operand.getType()))
              requireSameShape(op->getResult(0), operand);
      });
}

void pcf::assertNeededSizes(RewriterBase &rewriter, func::FuncOp function) {
  NeedWriter writer(rewriter, function);
  for (Operation &op : function.front())
    writer.visit(&op);
}

/// Whether `condition` holds for all sizes.
static bool isEvident(IndexProver &prover, Value condition) {
  if (auto either = condition.getDefiningOp<arith::OrIOp>())
    return isEvident(prover, either.getLhs());
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare)
    return matchPattern(condition, m_One());
  auto expand = [&](Value value) {
    auto cast = value.getDefiningOp<arith::IndexCastOp>();
    return prover.expand(cast && cast.getType().isInteger(64) ? cast.getIn()
                                                              : value);
  };
  if (!compare.getLhs().getType().isIndex() &&
      !compare.getLhs().getType().isInteger(64))
    return false;
  AffineExpr lhs = expand(compare.getLhs()), rhs = expand(compare.getRhs());
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  return (predicate == eq && prover.isEqual(lhs, rhs)) ||
         (predicate == sle && prover.isNatural(rhs - lhs)) ||
         (predicate == sge && prover.isNatural(lhs - rhs));
}

void pcf::gatherAssertions(RewriterBase &rewriter, func::FuncOp function) {
  resolveSizes(rewriter, function);
  IndexProver prover(function.getContext());
  DenseSet<Value> asserted;
  // The ops before this one are the assertions so far, and what they need.
  Operation *rest = &function.front().front();
  for (auto assertion : llvm::to_vector(function.getOps<cf::AssertOp>())) {
    Value condition = assertion.getArg();
    bool isNeeded =
        !isEvident(prover, condition) && asserted.insert(condition).second;
    SetVector<Operation *> slice;
    slice.insert(assertion);
    for (size_t next = 0; isNeeded && next < slice.size(); ++next)
      for (Value input : getInputs(slice[next]))
        if (Operation *op = input.getDefiningOp();
            op && !op->isBeforeInBlock(rest))
          slice.insert(op);
    for (Operation *op : topologicalSort(slice)) {
      if (op == rest)
        rest = rest->getNextNode();
      else if (isNeeded)
        rewriter.moveOpBefore(op, rest);
    }
    if (!isNeeded)
      rewriter.eraseOp(assertion);
  }
}
