// The rules on scopes and refs. Those on slices are with the slice ops.

#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult verifyNesting(ParallelOpInterface op) {
  std::optional<unsigned> depth = op.getScope().getDepth();
  if (!depth)
    return success();
  for (auto outer = op->getParentOfType<ParallelOpInterface>(); outer;
       outer = outer->getParentOfType<ParallelOpInterface>()) {
    std::optional<unsigned> outerDepth = outer.getScope().getDepth();
    if (!outerDepth || *outerDepth < *depth)
      continue;
    InFlightDiagnostic error =
        op->emitOpError() << "of scope " << op.getScope()
                          << " cannot be nested in one of scope "
                          << outer.getScope()
                          << "; scopes nest from the widest inwards, each once";
    error.attachNote(outer.getLoc()) << "the enclosing op";
    return error;
  }
  return success();
}

/// Every ref must trace to one allocation or result, and end with its region.
static LogicalResult verifyStaysPut(Value ref) {
  for (Operation *user : ref.getUsers())
    if (user->hasTrait<OpTrait::IsTerminator>() && !isa<YieldOp>(user)) {
      InFlightDiagnostic error =
          user->emitOpError("lets a ref escape; read its contents, or use it "
                            "where it is defined");
      error.attachNote(ref.getLoc()) << "the ref";
      return error;
    }
  return success();
}

static LogicalResult verifyRef(ParallelOpInterface op, OpResult result) {
  unsigned index = result.getResultNumber();
  Value ref = op.getRefs()[index];
  auto type = dyn_cast<RefType>(ref.getType());
  auto resultType = cast<ShapedType>(result.getType());
  auto fail = [&] {
    return op->emitOpError()
           << "ref #" << index << " of type " << ref.getType();
  };
  if (!type || type.getScope() != op.getScope())
    return fail() << " must be a !pcf.sref of the op's scope, "
                  << op.getScope();
  if (type.getSync() && !isa<SyncOnReturnAttr>(type.getSync()))
    return fail() << " must sync on return, or say nothing of syncing";
  if (type.getShape() != resultType.getShape() ||
      type.getElementType() != resultType.getElementType())
    return fail() << " must have the shape and element type of its result, "
                  << resultType;
  OpOperand *init = op.getInit(index);
  if (init && init->get().getType() != resultType)
    return op->emitOpError()
           << "result #" << index << " must have the type of its init";
  return verifyStaysPut(ref);
}

static LogicalResult verifyOperandCounts(ParallelOpInterface op) {
  if (op.getTied().size() != op->getNumResults() ||
      llvm::count(op.getTied(), true) != op.getInitsMutable().size())
    return op->emitOpError("needs a 'tied' flag for each result, and an init "
                           "for each flag that is set");
  size_t sizes = 0;
  for (auto [type, tied] : llvm::zip_equal(op->getResultTypes(), op.getTied()))
    sizes += tied ? 0 : cast<ShapedType>(type).getNumDynamicDims();
  if (sizes != op.getDynamicSizesMutable().size())
    return op->emitOpError()
           << "needs " << sizes << " dynamic sizes for its untied results";
  return success();
}

/// `indices` are the body's arguments after the refs.
static LogicalResult verifyParallelOp(ParallelOpInterface op,
                                      ValueRange indices) {
  if (failed(verifyOperandCounts(op)) || failed(verifyNesting(op)))
    return failure();
  if (!llvm::all_of(indices.getTypes(), llvm::IsaPred<IndexType>))
    return op->emitOpError("ids and counts must be of type index");
  for (Block &block : op.getBody())
    if (!isa<ReturnOp>(block.back()) && block.back().getNumSuccessors() == 0)
      return block.back().emitOpError(
          "cannot end a worker's region; use pcf.return");
  for (OpResult result : op->getResults())
    if (failed(verifyRef(op, result)))
      return failure();
  return success();
}

LogicalResult GenericOp::verifyRegions() {
  if (!getInitializer().empty() &&
      (getInitializer().getNumArguments() ||
       !isa<YieldOp>(getInitializer().front().back())))
    return emitOpError(
        "initializer must take no arguments and end in pcf.yield");
  size_t leading = getInitialValues().size() + getNumResults();
  size_t arguments = getBody().getNumArguments();
  if (arguments <= leading || (arguments - leading) % 2)
    return emitOpError("body must take the initializer's values, a ref for "
                       "each result, one or more ids and as many counts");
  if (!llvm::equal(getInitialValues().getTypes(),
                   ValueRange(getInitializedArgs()).getTypes()))
    return emitOpError("initializer yields other types than the body takes");
  for (Value argument : getInitializedArgs())
    if (isa<RefType>(argument.getType()) && failed(verifyStaysPut(argument)))
      return failure();
  return verifyParallelOp(*this, getBody().getArguments().drop_front(leading));
}

LogicalResult LoopOp::verifyRegions() {
  if (getCounts().empty())
    return emitOpError("needs at least one count");
  if (getBody().getNumArguments() != getNumResults() + getCounts().size())
    return emitOpError(
        "body must take a ref for each result and an id for each count");
  return verifyParallelOp(*this, getIds());
}

LogicalResult YieldOp::verify() {
  if ((*this)->getParentRegion() != &(*this)->getParentOp()->getRegion(0))
    return emitOpError("only ends an initializer; use pcf.return");
  return success();
}

LogicalResult BarrierOp::verify() {
  ParallelOpInterface owner = getEnclosingOp(*this, getScope());
  if (!owner && !(*this)->getParentOfType<gpu::GPUFuncOp>())
    return emitOpError() << "must be inside a pcf.generic of scope "
                         << getScope() << ", whose workers it holds";
  if (isa_and_present<LoopOp>(owner.getOperation()))
    return emitOpError()
           << "cannot hold the workers of a pcf.loop, which run different "
              "numbers of iterations; use a pcf.generic";
  return success();
}

LogicalResult AllocOp::verify() {
  auto type = cast<ShapedType>(getType());
  if (getDynamicSizes().size() != type.getNumDynamicDims())
    return emitOpError() << "needs " << type.getNumDynamicDims()
                         << " dynamic sizes, but has "
                         << getDynamicSizes().size();
  ScopeAttrInterface scope = getType().getScope();
  std::optional<unsigned> depth = scope.getDepth();
  for (Region *region = (*this)->getParentRegion(); depth && region;
       region = region->getParentRegion()) {
    auto outer =
        dyn_cast_if_present<ParallelOpInterface>(region->getParentOp());
    if (outer && region == &outer.getBody() &&
        outer.getScope().getDepth() >= depth)
      return emitOpError() << "of scope " << scope
                           << " would run once on each worker of "
                           << outer.getScope()
                           << "; move it to that op's initializer, or above it";
  }
  return verifyStaysPut(getResult());
}
