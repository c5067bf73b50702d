#include "Analysis/Contraction.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A tensor and the map by which a generic indexes it.
struct Operand {
  Value value;
  AffineMap map;

  bool operator==(const Operand &) const = default;
};

/// All of a body that one value needs.
struct Expression {
  SmallVector<Operation *> ops;
  SetVector<BlockArgument> arguments;
  llvm::SmallBitVector loops;
};
} // namespace

static Operand getOperand(linalg::LinalgOp op, unsigned number) {
  return {op->getOperand(number), op.getIndexingMapsArray()[number]};
}

static linalg::GenericOp buildGeneric(
    OpBuilder &builder, Location loc, ArrayRef<Operand> inputs,
    ArrayRef<Operand> inits, ArrayRef<utils::IteratorType> iterators,
    function_ref<SmallVector<Value>(OpBuilder &, ValueRange)> buildBody) {
  SmallVector<Value> values;
  SmallVector<AffineMap> maps;
  for (const Operand &operand : llvm::concat<const Operand>(inputs, inits)) {
    values.push_back(operand.value);
    maps.push_back(operand.map);
  }
  ValueRange outputs = ValueRange(values).take_back(inits.size());
  return linalg::GenericOp::create(
      builder, loc, outputs.getTypes(),
      ValueRange(values).take_front(inputs.size()), outputs, maps, iterators,
      [&](OpBuilder &body, Location, ValueRange arguments) {
        linalg::YieldOp::create(body, loc, buildBody(body, arguments));
      });
}

//===----------------------------------------------------------------------===//
// Factors that are more than an input
//===----------------------------------------------------------------------===//

static Expression findExpression(linalg::LinalgOp op, Value value) {
  Expression expression;
  expression.loops.resize(op.getNumLoops());
  SetVector<Value> needed;
  needed.insert(value);
  for (Operation &nested : llvm::reverse(*op.getBlock())) {
    if (llvm::none_of(nested.getResults(),
                      [&](Value v) { return needed.contains(v); }))
      continue;
    expression.ops.insert(expression.ops.begin(), &nested);
    needed.insert_range(getInputs(&nested));
    nested.walk(
        [&](linalg::IndexOp index) { expression.loops.set(index.getDim()); });
  }
  for (BlockArgument argument : op.getBlock()->getArguments())
    if (needed.contains(argument)) {
      expression.arguments.insert(argument);
      expression.loops |=
          getUnusedDimsBitVector(getOperand(op, argument.getArgNumber()).map)
              .flip();
    }
  return expression;
}

/// An elementwise op that computes `value` of the body for the `loops` that it
/// varies along. For a convolution's input, that is its im2col form.
static Operand buildProducer(RewriterBase &rewriter, linalg::LinalgOp op,
                             Value value, const Expression &expression) {
  MLIRContext *context = op.getContext();
  // The loops that walk an input's last dimension come last.
  auto loops = llvm::to_vector_of<unsigned>(expression.loops.set_bits());
  if (!expression.arguments.empty()) {
    AffineMap first =
        getOperand(op, expression.arguments.front().getArgNumber()).map;
    auto lastUse = [&](unsigned loop) {
      auto uses = [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); };
      return first.getResults().rend() -
             llvm::find_if(llvm::reverse(first.getResults()), uses);
    };
    llvm::stable_sort(
        loops, [&](unsigned a, unsigned b) { return lastUse(a) < lastUse(b); });
  }
  AffineMap toProducer =
      AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops, context);
  AffineMap fromProducer = inverseAndBroadcastProjectedPermutation(toProducer);

  SmallVector<Range, 4> ranges = op.createLoopRanges(rewriter, op.getLoc());
  SmallVector<int64_t> known = op.getStaticLoopRanges();
  auto sizes = llvm::map_to_vector(loops, [&](unsigned loop) -> OpFoldResult {
    return ShapedType::isStatic(known[loop])
               ? rewriter.getIndexAttr(known[loop])
               : ranges[loop].size;
  });
  Operand init{
      tensor::EmptyOp::create(rewriter, op.getLoc(), sizes, value.getType()),
      rewriter.getMultiDimIdentityMap(loops.size())};
  auto inputs =
      llvm::map_to_vector(expression.arguments, [&](BlockArgument argument) {
        Operand input = getOperand(op, argument.getArgNumber());
        return Operand{input.value, input.map.compose(fromProducer)};
      });
  SmallVector<utils::IteratorType> parallel(loops.size(),
                                            utils::IteratorType::parallel);
  auto producer = buildGeneric(
      rewriter, op.getLoc(), inputs, init, parallel,
      [&](OpBuilder &body, ValueRange arguments) {
        IRMapping mapping;
        mapping.map(expression.arguments, arguments);
        for (Operation *nested : expression.ops)
          body.clone(*nested, mapping)->walk([&](linalg::IndexOp index) {
            index.setDim(llvm::find(loops, index.getDim()) - loops.begin());
          });
        return SmallVector{mapping.lookupOrDefault(value)};
      });
  return {producer.getResult(0), toProducer};
}

/// The narrowest value that `value` merely widens, and the casts in between.
static Value stripWidening(Value value, SmallVectorImpl<Operation *> &casts) {
  while (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(
      value.getDefiningOp())) {
    casts.insert(casts.begin(), value.getDefiningOp());
    value = value.getDefiningOp()->getOperand(0);
  }
  return value;
}

static void splitFactors(RewriterBase &rewriter, linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      !op.getNumReductionLoops() || !isMemoryEffectFree(op) ||
      Contraction::match(op))
    return;
  std::optional<std::array<Value, 2>> factors = matchProduct(op, 0);
  Operand init = getOperand(op, op.getNumDpsInputs());
  if (!factors || (*factors)[0] == (*factors)[1] ||
      !init.map.isProjectedPermutation())
    return;
  // A factor that spans all loops is used once, so there is nothing to gain.
  std::array<Expression, 2> expressions;
  std::array<SmallVector<Operation *>, 2> casts;
  for (size_t side : {0, 1}) {
    (*factors)[side] = stripWidening((*factors)[side], casts[side]);
    expressions[side] = findExpression(op, (*factors)[side]);
    if (expressions[side].loops.all() || expressions[side].loops.none())
      return;
  }
  // Only an input that the body does not use gives such a loop its size.
  if ((getUnusedDimsBitVector(init.map) &
       ~(expressions[0].loops | expressions[1].loops))
          .any())
    return;

  rewriter.setInsertionPoint(op);
  SmallVector<Operand> inputs;
  for (auto [value, expression] : llvm::zip_equal(*factors, expressions)) {
    auto argument = dyn_cast<BlockArgument>(value);
    bool isPlain =
        argument &&
        getOperand(op, argument.getArgNumber()).map.isProjectedPermutation();
    inputs.push_back(isPlain ? getOperand(op, argument.getArgNumber())
                             : buildProducer(rewriter, op, value, expression));
  }
  Location loc = op.getLoc();
  auto plain = buildGeneric(
      rewriter, loc, inputs, init, op.getIteratorTypesArray(),
      [&](OpBuilder &body, ValueRange arguments) {
        SmallVector<Value> wide;
        for (size_t side : {0, 1}) {
          IRMapping mapping;
          mapping.map((*factors)[side], wide.emplace_back(arguments[side]));
          for (Operation *cast : casts[side])
            wide.back() = body.clone(*cast, mapping)->getResult(0);
        }
        if (isa<FloatType>(arguments[2].getType()))
          return SmallVector<Value>{arith::AddFOp::create(
              body, loc, arguments[2],
              arith::MulFOp::create(body, loc, wide[0], wide[1]))};
        return SmallVector<Value>{arith::AddIOp::create(
            body, loc, arguments[2],
            arith::MulIOp::create(body, loc, wide[0], wide[1]))};
      });
  if (pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(op))
    pcf_gpu::setPlan(plain, plan);
  rewriter.replaceOp(op, plain);
}

//===----------------------------------------------------------------------===//
// Contractions that share an input and an epilogue
//===----------------------------------------------------------------------===//

/// The elementwise ops that follow `op`, each with the map from its loops to
/// the element of the result that it uses.
static DenseMap<Operation *, AffineMap> findFollowers(linalg::LinalgOp op) {
  DenseMap<Operation *, AffineMap> epilogue;
  SmallVector<std::pair<Value, AffineMap>> pending;
  for (Value result : op->getResults())
    pending.emplace_back(
        result, AffineMap::getMultiDimIdentityMap(
                    op.getRank(op.getDpsInitOperand(0)), op.getContext()));
  while (!pending.empty()) {
    auto [value, toRoot] = pending.pop_back_val();
    for (OpOperand &use : value.getUses()) {
      auto user = dyn_cast<linalg::LinalgOp>(use.getOwner());
      if (!isElementwise(use.getOwner()) ||
          !user.getMatchingIndexingMap(&use).isPermutation())
        continue;
      AffineMap fromLoops = toRoot.compose(user.getMatchingIndexingMap(&use));
      if (epilogue.try_emplace(user, fromLoops).second)
        for (OpResult result : user->getResults())
          pending.emplace_back(result,
                               fromLoops.compose(inversePermutation(
                                   user.getIndexingMapMatchingResult(result))));
    }
  }
  return epilogue;
}

static bool canMerge(linalg::LinalgOp first, linalg::LinalgOp second) {
  if (pcf_gpu::getPlan(first) != pcf_gpu::getPlan(second) ||
      first.getIteratorTypesArray() != second.getIteratorTypesArray() ||
      first->getResultTypes() != second->getResultTypes() ||
      first->getNumResults() != 1 || first.getNumDpsInputs() != 2 ||
      second.getNumDpsInputs() != 2 ||
      getOperand(first, 2).map != getOperand(second, 2).map)
    return false;
  DenseMap<Operation *, AffineMap> epilogue = findFollowers(first);
  return llvm::any_of(findFollowers(second), [&](auto entry) {
    return epilogue.lookup(entry.first) == entry.second;
  });
}

static LogicalResult merge(RewriterBase &rewriter, linalg::LinalgOp first,
                           linalg::LinalgOp second) {
  SmallVector<Operand> inputs{getOperand(first, 0), getOperand(first, 1)};
  for (unsigned number : {0, 1})
    if (!llvm::is_contained(inputs, getOperand(second, number)))
      inputs.push_back(getOperand(second, number));
  if (inputs.size() == 4 || !canMerge(first, second))
    return failure();
  FailureOr<SmallVector<Operation *>> hoisted =
      findOpsToHoist(getInputs(second).getArrayRef(), first);
  if (failed(hoisted))
    return failure();
  for (Operation *op : *hoisted)
    rewriter.moveOpBefore(op, first);

  rewriter.setInsertionPoint(first);
  auto both = buildGeneric(
      rewriter, first.getLoc(), inputs,
      {getOperand(first, 2), getOperand(second, 2)},
      first.getIteratorTypesArray(),
      [&](OpBuilder &body, ValueRange arguments) {
        SmallVector<Value> sums;
        for (linalg::LinalgOp op : {first, second}) {
          IRMapping mapping;
          for (unsigned number : {0, 1})
            mapping.map(op.getBlock()->getArgument(number),
                        arguments[llvm::find(inputs, getOperand(op, number)) -
                                  inputs.begin()]);
          mapping.map(op.getBlock()->getArgument(2),
                      arguments[inputs.size() + sums.size()]);
          for (Operation &nested : op.getBlock()->without_terminator())
            body.clone(nested, mapping);
          sums.push_back(
              mapping.lookup(op.getBlock()->getTerminator()->getOperand(0)));
        }
        return sums;
      });
  if (!Contraction::match(both)) {
    rewriter.eraseOp(both);
    return failure();
  }
  if (pcf_gpu::PlanAttr plan = pcf_gpu::getPlan(first))
    pcf_gpu::setPlan(both, plan);
  rewriter.replaceOp(first, both.getResult(0));
  rewriter.replaceOp(second, both.getResult(1));
  return success();
}

void pcf::normalizeContractions(RewriterBase &rewriter, Block &block) {
  for (auto op : llvm::to_vector(block.getOps<linalg::LinalgOp>()))
    splitFactors(rewriter, op);

  // The contractions so far that have no partner, by each of their inputs.
  DenseMap<Value, SetVector<Operation *>> readers;
  for (auto op : llvm::to_vector(block.getOps<linalg::LinalgOp>())) {
    if (op.getNumDpsInputs() != 2 || !Contraction::match(op))
      continue;
    SmallVector<Value> inputs = op.getDpsInputs();
    auto tryPartner = [&](Operation *other) {
      SmallVector<Value> otherInputs =
          cast<linalg::LinalgOp>(other).getDpsInputs();
      if (!other->isBeforeInBlock(op) ||
          failed(merge(rewriter, cast<linalg::LinalgOp>(other), op)))
        return false;
      for (Value input : otherInputs)
        readers[input].remove(other);
      return true;
    };
    if (llvm::none_of(inputs, [&](Value input) {
          return llvm::any_of(llvm::to_vector(readers[input]), tryPartner);
        }))
      for (Value input : inputs)
        readers[input].insert(op);
  }
}
