#include "Codegen/Schedule/KLoop.h"

#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

/// Adds to `ops` all of `filling`, which is in its order, that they depend on.
static void addDependences(DenseSet<Operation *> &ops,
                           ArrayRef<Operation *> filling) {
  for (Operation *op : llvm::reverse(filling))
    if (ops.contains(op))
      for (Value input : getInputs(op))
        ops.insert(input.getDefiningOp());
}

static TileCopy findCopy(Value tile, ArrayRef<Operation *> filling) {
  DenseSet<Operation *> all, loads;
  for (Operation *user : tile.getUsers())
    if (isa<WriteSliceOp>(user))
      all.insert(user);
  addDependences(all, filling);
  for (Operation *op : filling)
    if (isa<vector::TransferReadOp>(op) && all.contains(op))
      loads.insert(op);
  addDependences(loads, filling);
  TileCopy copy{tile};
  for (Operation *op : filling)
    if (all.contains(op))
      (loads.contains(op) ? copy.loads : copy.stores).push_back(op);
  return copy;
}

static bool isWorkgroupBarrier(Operation &op) {
  auto barrier = dyn_cast<BarrierOp>(op);
  return barrier && isa<SubgroupScopeAttr>(barrier.getScope());
}

std::optional<KLoop> KLoop::read(scf::ForOp loop) {
  Block &body = *loop.getBody();
  auto subgroups = dyn_cast_if_present<GenericOp>(
      getEnclosingOp(loop, SubgroupScopeAttr::get(loop.getContext()))
          .getOperation());
  KLoop plain{loop, getConstantIntValue(loop.getStep()).value_or(0), subgroups};
  auto ops = body.without_terminator();
  auto middle = llvm::find_if(ops, isWorkgroupBarrier);
  if (!subgroups || plain.step < 1 || !isZeroInteger(loop.getLowerBound()) ||
      !loop.getStep().getType().isIndex() || middle == ops.end() ||
      std::next(middle) == ops.end() ||
      !isWorkgroupBarrier(*std::prev(ops.end())))
    return std::nullopt;

  SmallVector<Operation *> filling;
  for (Operation &op : llvm::make_range(ops.begin(), middle))
    if (auto stage = dyn_cast<pcf_gpu::StageOp>(op))
      llvm::append_range(filling, llvm::make_pointer_range(*stage.getBody()));
    else
      filling.push_back(&op);
  SetVector<Value> tiles;
  for (Operation &op : llvm::make_pointee_range(filling)) {
    if (auto write = dyn_cast<WriteSliceOp>(op);
        write && isa<VectorType>(write.getValue().getType()))
      tiles.insert(write.getRef());
    else if (!isMemoryEffectFree(&op))
      return std::nullopt;
    if (llvm::any_of(getInputs(&op), [&](Value input) {
          return llvm::is_contained(loop.getRegionIterArgs(), input);
        }))
      return std::nullopt;
  }

  DenseSet<Operation *> needed;
  SmallVector<Operation *> uses;
  for (Operation &op :
       llvm::make_range(std::next(middle), std::prev(ops.end()))) {
    auto read = dyn_cast<ReadSliceOp>(op);
    if (read
            ? !tiles.contains(read.getRef()) || !isa<VectorType>(read.getType())
            : !isMemoryEffectFree(&op))
      return std::nullopt;
    uses.push_back(&op);
  }
  // What they share with the copies, which are steps ahead, is computed again.
  for (Operation *op : uses)
    for (Value input : getInputs(op))
      needed.insert(input.getDefiningOp());
  for (Value yielded : loop.getYieldedValues())
    needed.insert(yielded.getDefiningOp());
  addDependences(needed, filling);
  plain.compute = llvm::filter_to_vector(
      filling, [&](Operation *op) { return needed.contains(op); });
  plain.compute.append(uses);

  for (Value tile : tiles) {
    Value origin = getOrigin(tile);
    if (!llvm::is_contained(subgroups.getInitializedArgs(), tile) ||
        !origin.getDefiningOp<AllocOp>() || !origin.hasOneUse() ||
        llvm::any_of(tile.getUsers(), [&](Operation *user) {
          return user->getBlock() != &body &&
                 !llvm::is_contained(filling, user);
        }))
      return std::nullopt;
    plain.copies.push_back(findCopy(tile, filling));
    plain.copies.back().goesThroughRegisters =
        llvm::any_of(tile.getUsers(), [](Operation *user) {
          return isa<pcf_gpu::StageOp>(user) &&
                 !cast<pcf_gpu::StageOp>(user).getAsync();
        });
  }
  return plain;
}

bool KLoop::onlyMultiplies() const {
  return isStepInvariant() &&
         llvm::all_of(compute, llvm::IsaPred<ReadSliceOp, pcf_gpu::MmaOp>);
}

bool KLoop::isStepInvariant() const {
  scf::ForOp own = loop;
  Value step = own.getInductionVar();
  return !llvm::is_contained(own.getYieldedValues(), step) &&
         (compute.empty() || isa<ReadSliceOp>(compute.front())) &&
         llvm::all_of(compute, [&](Operation *op) {
           return !getInputs(op).contains(step) &&
                  (!isa<ReadSliceOp>(op) ||
                   llvm::all_of(op->getOperands(), [&](Value index) {
                     return own.isDefinedOutsideOfLoop(index);
                   }));
         });
}

bool KLoop::refillsTiles() const {
  return llvm::all_of(copies, [&](const TileCopy &copy) {
    DenseSet<Value> varying{scf::ForOp(loop).getInductionVar()};
    auto varies = [&](Value value) { return varying.contains(value); };
    for (Operation *op :
         llvm::concat<Operation *const>(copy.loads, copy.stores)) {
      if (isa<WriteSliceOp>(op) &&
          llvm::any_of(op->getOperands().drop_front(), varies))
        return false;
      if (llvm::any_of(getInputs(op), varies))
        varying.insert_range(op->getResults());
    }
    return true;
  });
}
