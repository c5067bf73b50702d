// Building and inspecting pcf.generic and pcf.loop.

#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::pcf;

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

OpOperand *ParallelOpInterface::getInit(unsigned result) {
  if (!getTied()[result])
    return nullptr;
  return &getInitsMutable()[llvm::count(getTied().take_front(result), true)];
}

OpResult ParallelOpInterface::getTiedResult(OpOperand &init) {
  for (OpResult result : getOperation()->getResults())
    if (getInit(result.getResultNumber()) == &init)
      return result;
  return {};
}

ValueRange ParallelOpInterface::getResultSizes(unsigned result) {
  auto countSizes = [&](unsigned index) {
    auto type = cast<ShapedType>(getOperation()->getResult(index).getType());
    return getTied()[index] ? 0 : type.getNumDynamicDims();
  };
  size_t start = 0;
  for (unsigned earlier : llvm::seq(result))
    start += countSizes(earlier);
  return OperandRange(getDynamicSizesMutable())
      .slice(start, countSizes(result));
}

std::optional<int64_t> ParallelOpInterface::getRequestedWorkers() {
  PCFDialect::WorkersAttrHelper helper(getOperation()->getContext());
  if (IntegerAttr workers = helper.getAttr(getOperation()))
    return workers.getInt();
  return std::nullopt;
}

static SmallVector<ResultSpec> getResultSpecs(ParallelOpInterface op) {
  return llvm::map_to_vector(op->getResults(), [&](OpResult result) {
    OpOperand *init = op.getInit(result.getResultNumber());
    return ResultSpec{result.getType(), init ? init->get() : Value(),
                      op.getResultSizes(result.getResultNumber())};
  });
}

static RefType getRefType(const ResultSpec &result, ScopeAttrInterface scope) {
  auto type = cast<ShapedType>(result.type);
  return RefType::get(type.getShape(), type.getElementType(), scope,
                      SyncOnReturnAttr::get(type.getContext()));
}

/// Adds to `state` all that the two ops share, but for the regions.
static void addResults(OpBuilder &builder, OperationState &state,
                       ScopeAttrInterface scope, ArrayRef<ResultSpec> results,
                       SmallVector<int32_t> segmentSizes) {
  SmallVector<Value> inits, sizes;
  SmallVector<bool> tied;
  for (const ResultSpec &result : results) {
    state.addTypes(result.type);
    tied.push_back(result.init != nullptr);
    if (result.init)
      inits.push_back(result.init);
    else
      llvm::append_range(sizes, result.dynamicSizes);
  }
  state.addOperands(inits);
  state.addOperands(sizes);
  segmentSizes.push_back(static_cast<int32_t>(inits.size()));
  segmentSizes.push_back(static_cast<int32_t>(sizes.size()));
  state.addAttribute("operandSegmentSizes",
                     builder.getDenseI32ArrayAttr(segmentSizes));
  state.addAttribute("tied", builder.getDenseBoolArrayAttr(tied));
  state.addAttribute("scope", scope);
}

static void addBody(OpBuilder &builder, OperationState &state,
                    ScopeAttrInterface scope, ArrayRef<ResultSpec> results,
                    size_t indexArguments) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(state.addRegion());
  for (const ResultSpec &result : results)
    block->addArgument(getRefType(result, scope), state.location);
  for (size_t i = 0; i < indexArguments; ++i)
    block->addArgument(builder.getIndexType(), state.location);
  ReturnOp::create(builder, state.location);
}

void GenericOp::build(OpBuilder &builder, OperationState &state,
                      ScopeAttrInterface scope, ArrayRef<ResultSpec> results) {
  addResults(builder, state, scope, results, {});
  state.addRegion();
  addBody(builder, state, scope, results, /*indexArguments=*/2);
}

void LoopOp::build(OpBuilder &builder, OperationState &state,
                   ScopeAttrInterface scope, ValueRange counts,
                   ArrayRef<ResultSpec> results) {
  state.addOperands(counts);
  addResults(builder, state, scope, results,
             {static_cast<int32_t>(counts.size())});
  addBody(builder, state, scope, results, counts.size());
}

/// A copy of `op` with other results. It takes the regions as they are.
static ParallelOpInterface takeRegions(RewriterBase &rewriter,
                                       ParallelOpInterface op,
                                       ArrayRef<ResultSpec> results) {
  OperationState state(op.getLoc(), op->getName());
  SmallVector<int32_t> segmentSizes;
  if (auto loop = dyn_cast<LoopOp>(*op)) {
    state.addOperands(loop.getCounts());
    segmentSizes.push_back(static_cast<int32_t>(loop.getCounts().size()));
  }
  addResults(rewriter, state, op.getScope(), results, segmentSizes);
  state.addAttributes(op->getDiscardableAttrDictionary().getValue());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);

  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  auto copy = cast<ParallelOpInterface>(rewriter.create(state));
  copy.setSync(op.getSync());
  return copy;
}

static unsigned getFirstRefIndex(ParallelOpInterface op) {
  auto generic = dyn_cast<GenericOp>(*op);
  return generic ? generic.getInitialValues().size() : 0;
}

ParallelOpInterface pcf::appendResults(RewriterBase &rewriter,
                                       ParallelOpInterface op,
                                       ArrayRef<ResultSpec> results) {
  unsigned position = getFirstRefIndex(op) + op->getNumResults();
  for (const ResultSpec &result : results)
    op.getBody().insertArgument(position++, getRefType(result, op.getScope()),
                                op.getLoc());
  SmallVector<ResultSpec> all = getResultSpecs(op);
  llvm::append_range(all, results);
  ParallelOpInterface copy = takeRegions(rewriter, op, all);
  rewriter.replaceOp(op, copy->getResults().drop_back(results.size()));
  return copy;
}

ParallelOpInterface pcf::eraseResults(RewriterBase &rewriter,
                                      ParallelOpInterface op,
                                      const BitVector &erased) {
  SmallVector<ResultSpec> all = getResultSpecs(op), kept;
  SmallVector<Value> keptResults;
  unsigned position = getFirstRefIndex(op);
  for (auto [index, result] : llvm::enumerate(all)) {
    if (erased[index]) {
      op.getBody().eraseArgument(position);
      continue;
    }
    ++position;
    kept.push_back(result);
    keptResults.push_back(op->getResult(index));
  }
  ParallelOpInterface copy = takeRegions(rewriter, op, kept);
  rewriter.replaceAllUsesWith(keptResults, copy->getResults());
  rewriter.eraseOp(op);
  return copy;
}

ParallelOpInterface pcf::getEnclosingOp(Operation *op,
                                        ScopeAttrInterface scope) {
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion()) {
    auto parent =
        dyn_cast_if_present<ParallelOpInterface>(region->getParentOp());
    if (parent && parent.getScope() == scope && region == &parent.getBody())
      return parent;
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Block arguments
//===----------------------------------------------------------------------===//

Value pcf::getOrigin(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto generic = dyn_cast<GenericOp>(value.getParentRegion()->getParentOp());
  if (argument && generic &&
      llvm::is_contained(generic.getInitializedArgs(), argument))
    return getOrigin(generic.getInitialValues()[argument.getArgNumber()]);
  return value;
}

ValueRange GenericOp::getInitialValues() {
  if (getInitializer().empty())
    return {};
  return getInitializer().front().getTerminator()->getOperands();
}

Block::BlockArgListType GenericOp::getInitializedArgs() {
  return getBody().getArguments().take_front(getInitialValues().size());
}

Block::BlockArgListType GenericOp::getRefs() {
  return getBody().getArguments().slice(getInitialValues().size(),
                                        getNumResults());
}

Block::BlockArgListType GenericOp::getIds() {
  Block::BlockArgListType indices = getBody().getArguments().drop_front(
      getInitialValues().size() + getNumResults());
  return indices.take_front(indices.size() / 2);
}

Block::BlockArgListType GenericOp::getWorkerCounts() {
  return getBody().getArguments().take_back(getIds().size());
}

Block::BlockArgListType LoopOp::getRefs() {
  return getBody().getArguments().take_front(getNumResults());
}

Block::BlockArgListType LoopOp::getIds() {
  return getBody().getArguments().drop_front(getNumResults());
}

//===----------------------------------------------------------------------===//
// Interfaces
//===----------------------------------------------------------------------===//

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

/// What the op does besides what its regions do.
static void getOwnEffects(ParallelOpInterface op, Effects &effects) {
  if (op.getSync()) {
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
  for (OpResult result : op->getResults()) {
    if (!isa<MemRefType>(result.getType()))
      continue;
    if (OpOperand *init = op.getInit(result.getResultNumber())) {
      effects.emplace_back(MemoryEffects::Read::get(), init);
      effects.emplace_back(MemoryEffects::Write::get(), init);
    } else {
      effects.emplace_back(MemoryEffects::Allocate::get(), result);
    }
  }
}

void GenericOp::getEffects(Effects &effects) { getOwnEffects(*this, effects); }
void LoopOp::getEffects(Effects &effects) { getOwnEffects(*this, effects); }

static LogicalResult reifyShapes(OpBuilder &builder, ParallelOpInterface op,
                                 ReifiedRankedShapedTypeDims &shapes) {
  for (const ResultSpec &result : getResultSpecs(op)) {
    auto type = cast<ShapedType>(result.type);
    SmallVector<Value> sizes = result.dynamicSizes;
    if (result.init)
      for (int64_t dim : llvm::seq(type.getRank()))
        if (type.isDynamicDim(dim))
          sizes.push_back(linalg::createOrFoldDimOp(builder, op.getLoc(),
                                                    result.init, dim));
    shapes.push_back(getMixedValues(type.getShape(), sizes, builder));
  }
  return success();
}

LogicalResult
GenericOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapes(builder, *this, shapes);
}

LogicalResult LoopOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapes(builder, *this, shapes);
}

SuccessorOperands CondReturnOp::getSuccessorOperands(unsigned) {
  return SuccessorOperands(getDestOperandsMutable());
}
