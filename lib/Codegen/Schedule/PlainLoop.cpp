#include "Codegen/Schedule/PlainLoop.h"

#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

bool TileCopy::isDirect() const {
  return llvm::all_of(stores, [](Operation *op) {
    auto write = dyn_cast<WriteSliceOp>(op);
    if (!write)
      return isa<vector::ShapeCastOp>(op);
    Value value = write.getValue();
    if (auto cast = value.getDefiningOp<vector::ShapeCastOp>())
      value = cast.getSource();
    return value.getDefiningOp<vector::TransferReadOp>() &&
           write.getSizes().empty();
  });
}

/// Adds to `ops` all of their block that they depend on.
static void addDependences(DenseSet<Operation *> &ops, Block &block) {
  for (Operation &op : llvm::reverse(block))
    if (ops.contains(&op))
      for (Value input : getInputs(&op))
        if (input.getDefiningOp() && input.getParentBlock() == &block)
          ops.insert(input.getDefiningOp());
}

static TileCopy findCopy(Value tile, Block &body) {
  DenseSet<Operation *> all, loads;
  for (Operation *user : tile.getUsers())
    if (isa<WriteSliceOp>(user))
      all.insert(user);
  addDependences(all, body);
  for (Operation *op : all)
    if (isa<vector::TransferReadOp>(op))
      loads.insert(op);
  addDependences(loads, body);

  TileCopy copy{tile};
  for (Operation &op : body)
    if (all.contains(&op))
      (loads.contains(&op) ? copy.loads : copy.stores).push_back(&op);
  return copy;
}

static bool isWorkgroupBarrier(Operation &op) {
  auto barrier = dyn_cast<BarrierOp>(op);
  return barrier && isa<SubgroupScopeAttr>(barrier.getScope());
}

std::optional<PlainLoop> PlainLoop::match(scf::ForOp loop) {
  Block &body = *loop.getBody();
  auto subgroups = dyn_cast_if_present<GenericOp>(
      getEnclosingOp(loop, SubgroupScopeAttr::get(loop.getContext()))
          .getOperation());
  PlainLoop plain{loop, getConstantIntValue(loop.getStep()).value_or(0),
                  subgroups};
  auto ops = body.without_terminator();
  auto middle = llvm::find_if(ops, isWorkgroupBarrier);
  if (!subgroups || plain.step < 1 || !isZeroInteger(loop.getLowerBound()) ||
      !loop.getStep().getType().isIndex() || middle == ops.end() ||
      std::next(middle) == ops.end() ||
      !isWorkgroupBarrier(*std::prev(ops.end())))
    return std::nullopt;

  SetVector<Value> tiles;
  for (Operation &op : llvm::make_range(ops.begin(), middle)) {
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

  auto isFromCopy = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return value == loop.getInductionVar() ||
           (op && op->getBlock() == &body && op->isBeforeInBlock(&*middle));
  };
  for (Operation &op :
       llvm::make_range(std::next(middle), std::prev(ops.end()))) {
    auto read = dyn_cast<ReadSliceOp>(op);
    bool readsTile = read && tiles.contains(read.getRef()) &&
                     isa<VectorType>(read.getType());
    if (!(readsTile || isa<pcf_gpu::MmaOp>(op)) ||
        llvm::any_of(op.getOperands(), isFromCopy))
      return std::nullopt;
    plain.compute.push_back(&op);
  }
  if (llvm::any_of(loop.getYieldedValues(), isFromCopy))
    return std::nullopt;

  for (Value tile : tiles) {
    Value origin = getOrigin(tile);
    if (!llvm::is_contained(subgroups.getInitializedArgs(), tile) ||
        !origin.getDefiningOp<AllocOp>() || !origin.hasOneUse() ||
        llvm::any_of(tile.getUsers(), [&](Operation *user) {
          return user->getBlock() != &body;
        }))
      return std::nullopt;
    plain.copies.push_back(findCopy(tile, body));
  }
  return plain;
}
