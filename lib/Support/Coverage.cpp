#include "Support/Coverage.h"

#include "Support/IndexProver.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;

static bool mentions(AffineExpr expr, AffineExpr symbol) {
  return expr.isFunctionOfSymbol(cast<AffineSymbolExpr>(symbol).getPosition());
}

bool pcf::tilesCover(ValueRange ids, ArrayRef<OpFoldResult> counts,
                     const Slice &slice, Value shaped) {
  MLIRContext *context = shaped.getContext();
  IndexProver prover(context);
  AffineExpr zero = getAffineConstantExpr(0, context);
  AffineExpr one = zero + 1;
  auto symbols =
      llvm::map_to_vector(ids, [&](Value id) { return prover.expand(id); });
  BitVector used(ids.size());

  // Each dimension needs tiles that abut, from an id that no other one uses.
  for (auto [dim, start, size, stride] :
       llvm::enumerate(slice.offsets, slice.sizes, slice.strides)) {
    AffineExpr extent = prover.getSize(shaped, static_cast<int64_t>(dim));
    AffineExpr offset = prover.expand(start);
    AffineExpr step = extent, count = one, first = offset;
    for (auto [index, id] : llvm::enumerate(symbols)) {
      if (!mentions(offset, id))
        continue;
      if (used[index])
        return false;
      used.set(index);
      first = offset.replace(id, zero);
      step = prover.simplify(offset.replace(id, one));
      count = prover.expand(counts[index]);
      if (!prover.isEqual(offset, id * step))
        return false;
    }
    bool abut = llvm::all_of(prover.getLimits(size), [&](AffineExpr bound) {
      return prover.isAtLeast(bound, step) ||
             prover.isAtLeast(bound, extent - offset);
    });
    bool reachEnd = prover.isAtLeast(count * step, extent) ||
                    prover.isEqual(count, extent.ceilDiv(step)) ||
                    prover.isEqual(step, extent.ceilDiv(count));
    if (!isOneInteger(stride) || !prover.isEqual(first, zero) || !abut ||
        !reachEnd)
      return false;
  }
  return llvm::all_of(llvm::seq(ids.size()), [&](size_t index) {
    return used[index] || getConstantIntValue(counts[index]) >= 1;
  });
}

bool pcf::tilesAreApart(ValueRange ids, const Slice &slice) {
  return llvm::all_of(ids, [&](Value id) {
    IndexProver prover(id.getContext());
    AffineExpr symbol = prover.expand(id);
    return llvm::any_of(
        llvm::zip_equal(slice.offsets, slice.sizes, slice.strides),
        [&](auto dim) {
          auto [offset, size, stride] = dim;
          AffineExpr step =
              prover.expand(offset).replace(symbol, symbol * 0 + 1);
          // A size is at most each of the bounds that it is the minimum of.
          return isOneInteger(stride) &&
                 prover.isEqual(prover.expand(offset), symbol * step) &&
                 llvm::any_of(prover.getLimits(size), [&](AffineExpr bound) {
                   return prover.isAtLeast(step, bound);
                 });
        });
  });
}

bool pcf::writesCoverResult(ParallelOpInterface op, unsigned result) {
  return llvm::any_of(op.getRefs()[result].getUsers(), [&](Operation *user) {
    auto write = dyn_cast<WriteSliceOp>(user);
    if (!write)
      return false;
    // The write must run on every iteration of every loop around it.
    SmallVector<Value> ids;
    SmallVector<OpFoldResult> counts;
    for (Operation *inner = write; inner != op; inner = inner->getParentOp()) {
      auto parent = dyn_cast<ParallelOpInterface>(inner->getParentOp());
      if (!parent || inner->getBlock() != &parent.getBody().front())
        return false;
      if (auto loop = dyn_cast<LoopOp>(*parent)) {
        llvm::append_range(ids, loop.getIds());
        llvm::append_range(counts, loop.getCounts());
      }
    }
    return tilesCover(ids, counts, Slice::of(write), op->getResult(result));
  });
}

bool pcf::isUndefined(Value tensor) {
  return stripViews(tensor).getDefiningOp<tensor::EmptyOp>() != nullptr;
}

bool pcf::initIsIrrelevant(ParallelOpInterface op, unsigned result) {
  OpOperand *init = op.getInit(result);
  return !init || isUndefined(init->get()) || writesCoverResult(op, result);
}
