// Finds the accesses that different workers may make to one element with no
// barrier in between. Placement and removal both rest on that.

#include "Dialect/PCF/Transforms/Utils.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct Access {
  Operation *op;
  /// The ref's origin, or null for memory that may be any.
  Value ref;
  bool writes;
  /// Made on an earlier iteration of a loop, so its operands had other values.
  Operation *earlierIn = nullptr;

  bool operator==(const Access &) const = default;
};

/// `second` may overtake `first`, unless a barrier goes before `position`. That
/// is null if the workers do not pass any such place together.
struct Hazard {
  Operation *first, *second, *position;
};

/// Walks one op in program order, for the workers of one scope.
class HazardFinder {
public:
  explicit HazardFinder(ScopeAttrInterface scope, Operation *ignored = nullptr)
      : scope(scope), ignored(ignored) {}

  SmallVector<Hazard> run(Operation *root) {
    Pending pending;
    visit(root, pending);
    return hazards;
  }

  /// Likewise with the ops around `root`, which its workers run too unless it
  /// is a whole kernel.
  SmallVector<Hazard> runInContext(Operation *root);

  /// Whether the workers get from the start of `root` to `op` together.
  bool reaches(Operation *op, Operation *root) {
    while (op != root)
      if (op = op->getParentOp(); !keepsWorkersTogether(op))
        return false;
    return true;
  }

private:
  using Pending = SmallVector<Access>;

  bool isAtLeastAsWide(ScopeAttrInterface other) const {
    return other == scope ||
           (other.getDepth() && other.getDepth() < scope.getDepth());
  }
  bool differsByWorker(ParallelOpInterface op) const {
    return op.getScope() == scope ||
           (scope.getDepth() && op.getScope().getDepth() > scope.getDepth());
  }
  bool isUniform(Value value);
  bool keepsWorkersTogether(Operation *op);
  std::optional<Access> getAccess(Operation *op) const;
  Value getNamedRef(const Access &access) const;
  bool staysWithWorker(const Access &first, const Access &second);
  bool conflict(const Access &first, const Access &second);
  void visit(Operation *op, Pending &pending);
  void visitAsUnit(Operation *op, Pending &pending);

  ScopeAttrInterface scope;
  Operation *ignored;
  DenseMap<Value, bool> uniform;
  SmallVector<Hazard> hazards;
};
} // namespace

bool HazardFinder::isUniform(Value value) {
  if (auto known = uniform.find(value); known != uniform.end())
    return known->second;
  bool result = false;
  Operation *owner = value.getParentRegion()->getParentOp();
  if (getOrigin(value) != value) {
    result = isUniform(getOrigin(value));
  } else if (Operation *op = value.getDefiningOp()) {
    // An op without operands may be a thread's id.
    result = !getEnclosingOp(op, scope) ||
             op->hasTrait<OpTrait::ConstantLike>() ||
             (op->getNumOperands() && isMemoryEffectFree(op) &&
              llvm::all_of(getInputs(op),
                           [&](Value input) { return isUniform(input); }));
  } else if (auto parallel = dyn_cast<ParallelOpInterface>(owner)) {
    auto generic = dyn_cast<GenericOp>(owner);
    result =
        value.getParentBlock()->isEntryBlock() &&
        (!differsByWorker(parallel) ||
         (generic && llvm::is_contained(generic.getWorkerCounts(), value)));
  } else if (auto loop = dyn_cast<scf::ForOp>(owner);
             loop && value == loop.getInductionVar()) {
    result = keepsWorkersTogether(loop);
  } else {
    result = !getEnclosingOp(owner, scope);
  }
  return uniform[value] = result;
}

/// Whether all workers take the same path through the regions of `op`.
bool HazardFinder::keepsWorkersTogether(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return isUniform(loop.getLowerBound()) && isUniform(loop.getUpperBound()) &&
           isUniform(loop.getStep());
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return isUniform(branch.getCondition());
  auto parallel = dyn_cast<ParallelOpInterface>(op);
  if (!parallel || !parallel.getBody().hasOneBlock())
    return false;
  auto loop = dyn_cast<LoopOp>(op);
  return !loop || (!differsByWorker(parallel) &&
                   llvm::all_of(loop.getCounts(),
                                [&](Value count) { return isUniform(count); }));
}

std::optional<Access> HazardFinder::getAccess(Operation *op) const {
  if (isa<BarrierOp>(op) || op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
    return std::nullopt;
  auto write = dyn_cast<WriteSliceOp>(op);
  if (isa<ReadSliceOp>(op) ||
      (write && !isa<MemRefType>(write.getValue().getType()))) {
    Value ref = getOrigin(write ? write.getRef() : op->getOperand(0));
    if (!isAtLeastAsWide(cast<RefType>(ref.getType()).getScope()))
      return std::nullopt;
    return Access{op, ref, write != nullptr};
  }
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  bool writes = !effects || effects.hasEffect<MemoryEffects::Write>();
  if (!writes && !effects.hasEffect<MemoryEffects::Read>())
    return std::nullopt;
  return Access{op, nullptr, writes};
}

/// The shared ref that `access` goes to, be it through a memref.
Value HazardFinder::getNamedRef(const Access &access) const {
  if (access.ref)
    return access.ref;
  for (Value value : access.op->getOperands()) {
    while (isa<MemRefType>(value.getType()) && value.getDefiningOp() &&
           isa<ViewLikeOpInterface, GetMemRefOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    if (auto type = dyn_cast<RefType>(value.getType());
        type && isAtLeastAsWide(type.getScope()))
      return getOrigin(value);
  }
  return nullptr;
}

/// Whether each worker touches only its own elements in both. Since a write
/// does not race with itself, that holds if the two slices are the same.
bool HazardFinder::staysWithWorker(const Access &first, const Access &second) {
  if (!first.ref || !second.ref ||
      first.op->getParentOfType<ParallelOpInterface>() !=
          second.op->getParentOfType<ParallelOpInterface>())
    return false;
  Slice slice = Slice::of(cast<OffsetSizeAndStrideOpInterface>(first.op));
  if (slice != Slice::of(cast<OffsetSizeAndStrideOpInterface>(second.op)))
    return false;
  auto changes = [&](OpFoldResult index) {
    auto value = dyn_cast<Value>(index);
    return value && first.earlierIn &&
           first.earlierIn->isAncestor(value.getParentRegion()->getParentOp());
  };
  // Under a condition, the slice may be the same for all and the workers
  // differ.
  Operation *owner = first.op->getParentOfType<ParallelOpInterface>();
  auto isUnconditional = [&](Operation *op) {
    for (; op != owner; op = op->getParentOp())
      if (isa<scf::IfOp>(op) || !op->getBlock()->isEntryBlock() ||
          (op->getNumRegions() && !keepsWorkersTogether(op)))
        return false;
    return true;
  };
  return llvm::none_of(llvm::concat<OpFoldResult>(slice.offsets, slice.sizes,
                                                  slice.strides),
                       changes) &&
         (first.op->getBlock() == second.op->getBlock() ||
          (isUnconditional(first.op) && isUnconditional(second.op)));
}

bool HazardFinder::conflict(const Access &first, const Access &second) {
  return (first.writes || second.writes) &&
         (!first.ref || !second.ref || first.ref == second.ref) &&
         !staysWithWorker(first, second);
}

void HazardFinder::visitAsUnit(Operation *op, Pending &pending) {
  Pending inside;
  op->walk([&](Operation *nested) {
    if (std::optional<Access> access = getAccess(nested))
      inside.push_back(*access);
  });
  for (auto [index, access] : llvm::enumerate(inside)) {
    for (const Access &earlier : pending)
      if (conflict(earlier, access))
        hazards.push_back({earlier.op, access.op, op});
    // Workers that share out writes among themselves keep them apart.
    for (const Access &earlier : ArrayRef(inside).take_front(index))
      if (earlier.writes != access.writes && getNamedRef(earlier) &&
          getNamedRef(earlier) == getNamedRef(access) &&
          conflict(earlier, access))
        hazards.push_back({earlier.op, access.op, nullptr});
  }
  llvm::append_range(pending, inside);
}

void HazardFinder::visit(Operation *op, Pending &pending) {
  if (auto barrier = dyn_cast<BarrierOp>(op)) {
    if (op != ignored && isAtLeastAsWide(barrier.getScope()))
      pending.clear();
    return;
  }
  auto parallel = dyn_cast<ParallelOpInterface>(op);
  bool syncs = parallel && parallel.getScope() == scope &&
               (parallel.getSync() || op->getNumResults());
  if (syncs)
    pending.clear();
  if (!keepsWorkersTogether(op)) {
    visitAsUnit(op, pending);
  } else if (isa<GenericOp>(op)) {
    for (Region &region : op->getRegions())
      for (Operation &nested : region.getOps())
        visit(&nested, pending);
  } else {
    // A region of a branch or a loop may not run at all.
    Pending before = pending;
    for (Region &region : op->getRegions()) {
      Pending state = before;
      for (int round = isa<scf::IfOp>(op) ? 1 : 2; round > 0; --round) {
        for (Operation &nested : region.getOps())
          visit(&nested, state);
        for (Access &access : state)
          if (op->isAncestor(access.op) && !isa<scf::IfOp>(op))
            access.earlierIn = op;
      }
      for (const Access &access : state)
        if (!llvm::is_contained(pending, access))
          pending.push_back(access);
    }
  }
  if (syncs)
    pending.clear();
}

SmallVector<Hazard> HazardFinder::runInContext(Operation *root) {
  auto isKernel = [](Operation *op) {
    auto parallel = dyn_cast<ParallelOpInterface>(op);
    return parallel && isa<WorkgroupScopeAttr>(parallel.getScope());
  };
  while (!isKernel(root) && root->getParentOp() &&
         keepsWorkersTogether(root->getParentOp()))
    root = root->getParentOp();
  if (isKernel(root) || !root->getParentOp())
    return run(root);
  Pending pending;
  for (Operation &op : root->getParentRegion()->getOps())
    visit(&op, pending);
  return hazards;
}

/// The scopes inside `op` whose workers can meet, the widest first.
static SmallVector<ScopeAttrInterface> findScopes(Operation *op) {
  SetVector<ScopeAttrInterface> scopes;
  op->walk<WalkOrder::PreOrder>([&](ParallelOpInterface nested) {
    if (!isa<WorkgroupScopeAttr, SequentialScopeAttr>(nested.getScope()))
      scopes.insert(nested.getScope());
  });
  return llvm::to_vector(scopes);
}

LogicalResult pcf::placeBarriers(RewriterBase &rewriter,
                                 ParallelOpInterface op) {
  SmallVector<ScopeAttrInterface> scopes = findScopes(op);
  for (ScopeAttrInterface scope : scopes)
    for (Hazard hazard : HazardFinder(scope).run(op))
      if (!hazard.position)
        return rewriter.notifyMatchFailure(
            hazard.second,
            "this access conflicts with an earlier one where the workers' "
            "control flow differs, so no barrier can go between them");

  OpBuilder::InsertionGuard guard(rewriter);
  for (ScopeAttrInterface scope : scopes) {
    auto findPosition = [&]() -> Operation * {
      for (const Hazard &hazard : HazardFinder(scope).runInContext(op))
        if (hazard.position && op->isAncestor(hazard.position))
          return hazard.position;
      return nullptr;
    };
    // One barrier may settle later hazards too, so look again after each.
    while (Operation *position = findPosition()) {
      rewriter.setInsertionPoint(position);
      if (getEnclosingOp(position, scope))
        BarrierOp::create(rewriter, position->getLoc(), scope);
      else
        GenericOp::create(rewriter, position->getLoc(), scope).setSync(true);
    }
  }
  return success();
}

void pcf::removeNeedlessBarriers(RewriterBase &rewriter,
                                 ParallelOpInterface op) {
  SmallVector<ScopeAttrInterface> scopes = findScopes(op);
  op->walk([&](BarrierOp barrier) {
    // Where the workers part, the walk does not see what a barrier orders.
    bool needed = !HazardFinder(barrier.getScope()).reaches(barrier, op);
    for (ScopeAttrInterface scope : scopes)
      needed = needed || HazardFinder(scope, barrier).runInContext(op).size() >
                             HazardFinder(scope).runInContext(op).size();
    if (!needed)
      rewriter.eraseOp(barrier);
  });
}
