// Assertions on data move to an op of their own, which becomes a kernel. So
// each runs once, and the op that had it can be fused and tiled like any other:
//
//   generic (i, j) {                  generic (i, j < 1) {
//     assert %tokens[i] < 8     =>      assert %tokens[i] < 8 }
//     yield %table[tokens[i], j] }    generic (i, j) { yield %table[...] }

#include "Analysis/SizeReader.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Form/Scalarizer.h"
#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Builds the checks of one op. Loops count from zero, in steps of one.
class CheckBuilder {
public:
  CheckBuilder(RewriterBase &rewriter, Operation *op)
      : rewriter(rewriter), op(op), loc(op->getLoc()) {}

  LogicalResult build();
  /// Takes no part of `op` apart.
  LogicalResult buildWhole();

private:
  FailureOr<SmallVector<Value>> getCounts(Scalarizer &values, Operation *loop);
  LogicalResult buildBlock(Scalarizer values, Block &block);
  LogicalResult buildBody(Scalarizer values, Operation *loop, ValueRange ids);
  LogicalResult buildNested(Scalarizer &values, Operation *nested);
  linalg::GenericOp buildGeneric(ArrayRef<OpFoldResult> sizes, Region &body);
  /// A loop whose index nothing reads runs once, if it runs at all.
  OpFoldResult shorten(Value count);

  RewriterBase &rewriter;
  Operation *op;
  Location loc;
};
} // namespace

static SmallVector<cf::AssertOp> findAssertions(Operation *op) {
  SmallVector<cf::AssertOp> assertions;
  op->walk([&](cf::AssertOp assertion) { assertions.push_back(assertion); });
  return assertions;
}

OpFoldResult CheckBuilder::shorten(Value count) {
  return affine::makeComposedFoldedAffineMin(
      rewriter, loc, rewriter.getMultiDimIdentityMap(2),
      {getAsOpFoldResult(count), rewriter.getIndexAttr(1)});
}

FailureOr<SmallVector<Value>> CheckBuilder::getCounts(Scalarizer &values,
                                                      Operation *loop) {
  SmallVector<Value> counts;
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(loop)) {
    for (unsigned index : llvm::seq(linalgOp.getNumLoops())) {
      SmallVector<std::pair<Value, unsigned>> dims;
      linalgOp.mapIterationSpaceDimToAllOperandDims(index, dims);
      counts.push_back(dims.empty()
                           ? Value()
                           : values.getSize(dims[0].first, dims[0].second));
    }
  } else if (isa<scf::ForOp, scf::ForallOp>(loop)) {
    auto range = cast<LoopLikeOpInterface>(loop);
    if (!llvm::all_of(*range.getLoopLowerBounds(), isZeroInteger) ||
        !llvm::all_of(*range.getLoopSteps(), isOneInteger) ||
        !llvm::all_of(*range.getLoopInductionVars(),
                      [](Value id) { return id.getType().isIndex(); }))
      return failure();
    counts = llvm::map_to_vector(*range.getLoopUpperBounds(), [&](auto count) {
      return values.getScalar(count, loc);
    });
  } else {
    return failure();
  }
  if (llvm::is_contained(counts, Value()))
    return failure();
  return counts;
}

LogicalResult CheckBuilder::buildBlock(Scalarizer values, Block &block) {
  return success(llvm::all_of(block, [&](Operation &nested) {
    return findAssertions(&nested).empty() ||
           succeeded(buildNested(values, &nested));
  }));
}

LogicalResult CheckBuilder::buildBody(Scalarizer values, Operation *loop,
                                      ValueRange ids) {
  Block &body = loop->getRegion(0).front();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(loop))
    values.bind(linalgOp, ids);
  else
    for (auto [argument, id] : llvm::zip(body.getArguments(), ids))
      values.bind(argument, id);
  return buildBlock(values, body);
}

LogicalResult CheckBuilder::buildNested(Scalarizer &values, Operation *nested) {
  OpBuilder::InsertionGuard guard(rewriter);
  if (isa<cf::AssertOp, scf::IfOp>(nested)) {
    Value condition = values.getScalar(nested->getOperand(0));
    if (!condition)
      return failure();
    if (isa<cf::AssertOp>(nested)) {
      rewriter.clone(*nested)->setOperand(0, condition);
      return success();
    }
    auto branch = scf::IfOp::create(rewriter, loc, condition, true);
    for (auto [from, to] :
         llvm::zip_equal(nested->getRegions(), branch->getRegions())) {
      rewriter.setInsertionPointToStart(&to.front());
      if (!from.empty() && failed(buildBlock(values, from.front())))
        return failure();
    }
    return success();
  }
  FailureOr<SmallVector<Value>> counts = getCounts(values, nested);
  if (failed(counts))
    return failure();
  Value zero = arith::ConstantIndexOp::create(rewriter, loc, 0),
        one = arith::ConstantIndexOp::create(rewriter, loc, 1);
  SmallVector<Value> ids;
  for (Value count : *counts) {
    auto loop = scf::ForOp::create(rewriter, loc, zero, count, one);
    ids.push_back(loop.getInductionVar());
    rewriter.setInsertionPointToStart(loop.getBody());
  }
  if (failed(buildBody(values, nested, ids)))
    return failure();
  for (Value id : ids) {
    scf::ForOp loop = scf::getForInductionVarOwner(id);
    rewriter.setInsertionPoint(loop);
    if (id.use_empty())
      loop.setUpperBound(getValueOrCreateConstantIndexOp(
          rewriter, loc, shorten(loop.getUpperBound())));
  }
  return success();
}

/// Its result is only there to give the loops their sizes.
linalg::GenericOp CheckBuilder::buildGeneric(ArrayRef<OpFoldResult> sizes,
                                             Region &body) {
  Type byte = rewriter.getI8Type();
  Value empty = tensor::EmptyOp::create(rewriter, loc, sizes, byte);
  auto check = linalg::GenericOp::create(
      rewriter, loc, empty.getType(), ValueRange(), empty,
      rewriter.getMultiDimIdentityMap(sizes.size()),
      SmallVector(sizes.size(), utils::IteratorType::parallel));
  check.getRegion().takeBody(body);
  check.getBody()->addArgument(byte, loc);
  rewriter.setInsertionPointToEnd(check.getBody());
  linalg::YieldOp::create(
      rewriter, loc, Value(arith::ConstantIntOp::create(rewriter, loc, 0, 8)));
  return check;
}

LogicalResult CheckBuilder::build() {
  rewriter.setInsertionPoint(op);
  Scalarizer values(rewriter, op);
  FailureOr<SmallVector<Value>> counts = getCounts(values, op);
  if (failed(counts))
    return failure();
  Region body(op);
  rewriter.createBlock(&body);
  auto ids = llvm::map_to_vector(llvm::seq(counts->size()), [&](size_t dim) {
    return Value(linalg::IndexOp::create(rewriter, loc, dim));
  });
  if (failed(buildBody(values, op, ids)))
    return failure();
  rewriter.setInsertionPoint(op);
  SmallVector<OpFoldResult> sizes;
  for (auto [id, count] : llvm::zip_equal(ids, *counts))
    sizes.push_back(id.use_empty() ? shorten(count) : getAsOpFoldResult(count));
  buildGeneric(sizes, body);
  return success();
}

LogicalResult CheckBuilder::buildWhole() {
  rewriter.setInsertionPoint(op);
  if (isa<linalg::LinalgOp>(op)) {
    rewriter.clone(*op);
    return success();
  }
  if (op->walk([](Operation *nested) {
          return llvm::any_of(nested->getResultTypes(),
                              llvm::IsaPred<TensorType>)
                     ? WalkResult::interrupt()
                     : WalkResult::advance();
        }).wasInterrupted())
    return failure();
  Region body(op);
  rewriter.createBlock(&body);
  rewriter.clone(*op);
  rewriter.setInsertionPoint(op);
  buildGeneric({}, body);
  return success();
}

LogicalResult pcf::splitChecks(RewriterBase &rewriter, func::FuncOp function) {
  function.walk([&](cf::AssertOp assertion) {
    if (matchPattern(assertion.getArg(), m_One()))
      rewriter.eraseOp(assertion);
  });
  SizeReader sizes(function);
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(function.front()))) {
    SmallVector<cf::AssertOp> assertions = findAssertions(op);
    if (assertions.empty() || isa<ParallelOpInterface>(op))
      continue;
    bool isOnSizes = isa<cf::AssertOp>(op) && sizes.read(op->getOperand(0));
    bool isSplit =
        isa<linalg::LinalgOp>(op) && op->use_empty() && pcf_gpu::getPlan(op);
    if (isOnSizes || isSplit)
      continue;
    CheckBuilder builder(rewriter, op);
    if (failed(builder.build()) && failed(builder.buildWhole()))
      return assertions.front().emitError()
             << "cannot compile an assertion on what '" << op->getName()
             << "' sums up or carries; assert on its result instead";
    for (cf::AssertOp assertion : assertions)
      rewriter.eraseOp(assertion);
  }
  return success();
}
