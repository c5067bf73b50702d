// The chips convert floats of 8 bits or fewer in pairs, which lie in words.

#include "Target/LLVM/KernelConverter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;

static int64_t countElements(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

/// A scalar or any vector as one of `count` elements, of which the last may
/// repeat.
static Value flatten(OpBuilder &builder, Location loc, Value value,
                     int64_t count) {
  int64_t own = countElements(value.getType());
  auto flat = VectorType::get(own, getElementTypeOrSelf(value));
  value = isa<VectorType>(value.getType())
              ? builder.createOrFold<vector::ShapeCastOp>(loc, flat, value)
              : vector::BroadcastOp::create(builder, loc, flat, value);
  return builder.createOrFold<vector::ShuffleOp>(
      loc, value, value,
      llvm::map_to_vector(llvm::seq(count), [&](int64_t index) {
        return std::min(index, own - 1);
      }));
}

static Value unflatten(OpBuilder &builder, Location loc, Value flat,
                       Type type) {
  if (!isa<VectorType>(type))
    return vector::ExtractOp::create(builder, loc, flat, 0);
  return builder.createOrFold<vector::ShapeCastOp>(
      loc, type, flatten(builder, loc, flat, countElements(type)));
}

void KernelConverter::convertSmallFloats(gpu::GPUFuncOp kernel) {
  Type word = rewriter.getI32Type();
  kernel.walk([&](Operation *op) {
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      return;
    bool widens = isa<arith::ExtFOp>(op);
    Value source = op->getOperand(0), result = op->getResult(0);
    Type small = getElementTypeOrSelf(widens ? source : result);
    if (small.getIntOrFloatBitWidth() > 8)
      return;
    Location loc = op->getLoc();
    rewriter.setInsertionPoint(op);
    int64_t perWord = 32 / small.getIntOrFloatBitWidth(),
            count = countElements(result.getType()),
            words = llvm::divideCeilSigned(count, perWord);
    source = flatten(rewriter, loc, source, words * perWord);
    if (widens)
      source = vector::BitCastOp::create(rewriter, loc,
                                         VectorType::get(words, word), source);
    auto get = [&](Value vector, int64_t index) -> Value {
      return vector::ExtractOp::create(rewriter, loc, vector, index);
    };

    SmallVector<Value> parts;
    for (int64_t first = 0; first < count; first += 2) {
      int64_t pair = first % perWord / 2;
      if (widens) {
        Value both = widenPair(loc, get(source, first / perWord), pair, small);
        parts.append({get(both, 0), get(both, 1)});
        continue;
      }
      if (!pair)
        parts.push_back(arith::ConstantIntOp::create(rewriter, loc, word, 0));
      parts.back() =
          narrowPair(loc, {get(source, first), get(source, first + 1)},
                     parts.back(), pair, small);
    }
    Value flat = vector::FromElementsOp::create(
        rewriter, loc,
        VectorType::get(std::ssize(parts), parts.front().getType()), parts);
    if (!widens)
      flat = vector::BitCastOp::create(
          rewriter, loc, VectorType::get(words * perWord, small), flat);
    rewriter.replaceOp(op, unflatten(rewriter, loc, flat, result.getType()));
  });
}
