// Integers become floats without a conversion: in the low bits of a power of
// two whose last place is 1, a byte is that power plus itself.
//
//   %pair = the bytes [b0, 0x64, b1, 0x64] as two f16    // 1024 + b
//   %both = arith.subf %pair, 1024 + zero

#include "Analysis/ElementTypes.h"
#include "Conversion/Conversion.h"
#include "Conversion/Elements.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kEachByte = 0x01010101;

namespace {
class Decoder {
public:
  Decoder(pcf_gpu::DecodeOp op, const Target &target)
      : op(op), builder(op.getLoc(), op),
        element(op.getType().getElementType()), target(target),
        zero(static_cast<int64_t>(op.getZero())) {}

  Value build();

private:
  Value reinterpret(Value vector, Type type) {
    auto from = cast<VectorType>(vector.getType());
    return builder.createOrFold<vector::BitCastOp>(
        VectorType::get(from.getNumElements() * from.getElementTypeBitWidth() /
                            type.getIntOrFloatBitWidth(),
                        type),
        vector);
  }
  Value word(int64_t bits) {
    return createScalarOrSplatConstant(builder, op.getLoc(),
                                       VectorType::get(1, builder.getI32Type()),
                                       llvm::SignExtend64<32>(bits));
  }
  template <typename Op>
  Value apply(Value bits, int64_t constant) {
    return builder.createOrFold<Op>(bits, word(constant));
  }
  /// Byte `i` of the result is byte `picks[i]` of the two words.
  Value permute(Value low, Value high, ArrayRef<int64_t> picks) {
    auto getScalar = [&](Value vector) {
      return builder.createOrFold<vector::ExtractOp>(vector, int64_t{0});
    };
    Value first = getScalar(low), second = getScalar(high);
    if (Value own =
            target.permuteBytes(builder, op.getLoc(), first, second, picks))
      return vector::BroadcastOp::create(builder, low.getType(), own);
    Type byte = builder.getI8Type();
    return reinterpret(
        vector::ShuffleOp::create(builder, reinterpret(low, byte),
                                  reinterpret(high, byte), picks),
        builder.getI32Type());
  }
  Value subtract(Value numbers, int64_t amount);
  SmallVector<Value> decodeFloats(Value codes);
  SmallVector<Value> decodeIntegers(Value codes);
  SmallVector<Value> widenInPairs(ArrayRef<Value> words, int64_t bias);
  SmallVector<Value> widenThroughF32(ArrayRef<Value> words, int64_t bias);
  SmallVector<Value> interleave(ArrayRef<Value> words);

  pcf_gpu::DecodeOp op;
  ImplicitLocOpBuilder builder;
  Type element;
  const Target &target;
  int64_t zero;
};
} // namespace

Value Decoder::subtract(Value numbers, int64_t amount) {
  auto type = cast<VectorType>(numbers.getType());
  return arith::SubFOp::create(
      builder, numbers,
      arith::ConstantOp::create(
          builder,
          DenseElementsAttr::get(
              type, builder.getFloatAttr(type.getElementType(),
                                         static_cast<double>(amount)))));
}

SmallVector<Value> Decoder::decodeFloats(Value codes) {
  Value narrow = reinterpret(codes, op.getCode());
  Value wide = arith::ExtFOp::create(
      builder, cast<VectorType>(narrow.getType()).clone(element), narrow);
  if (op.getHighFirst())
    wide = vector::ShuffleOp::create(builder, wide, wide,
                                     ArrayRef<int64_t>{1, 0, 3, 2, 5, 4, 7, 6});
  return {wide};
}

/// Two words take turns at giving a byte.
SmallVector<Value> Decoder::interleave(ArrayRef<Value> words) {
  if (words.size() == 1)
    return {words.front()};
  return {permute(words[0], words[1], {0, 4, 1, 5}),
          permute(words[0], words[1], {2, 6, 3, 7})};
}

SmallVector<Value> Decoder::widenInPairs(ArrayRef<Value> words, int64_t bias) {
  // The upper bytes of 1024 and of 128.
  Value power = word((element.isF16() ? 0x64 : 0x43) * kEachByte);
  SmallVector<Value> pairs;
  for (Value bytes : interleave(words))
    for (int64_t first : {0, 2})
      pairs.push_back(subtract(
          reinterpret(permute(bytes, power, {first, 4, first + 1, 4}), element),
          (element.isF16() ? 1024 : 128) + bias));
  return pairs;
}

/// What is left has 8 bits at most, so its upper half is a bf16.
SmallVector<Value> Decoder::widenThroughF32(ArrayRef<Value> words,
                                            int64_t bias) {
  constexpr int64_t kPower = 1 << 23, kPowerBits = 0x4B000000;
  auto lift = [&](size_t index) {
    return permute(words[index % words.size()], word(kPowerBits),
                   {static_cast<int64_t>(index / words.size()), 5, 6, 7});
  };
  SmallVector<Value> pairs;
  for (size_t first = 0; first < 4 * words.size(); first += 2) {
    Value both = vector::ShuffleOp::create(
        builder, lift(first), lift(first + 1), ArrayRef<int64_t>{0, 1});
    both = reinterpret(
        subtract(reinterpret(both, builder.getF32Type()), kPower + bias),
        element);
    pairs.push_back(vector::ShuffleOp::create(builder, both, both,
                                              ArrayRef<int64_t>{1, 3}));
  }
  return pairs;
}

SmallVector<Value> Decoder::decodeIntegers(Value codes) {
  bool hasNibbles = isPacked(op.getCode());
  int64_t bias = zero;
  // With its sign flipped, a signed code is an unsigned one with a zero point.
  if (!op.getIsUnsigned()) {
    codes = apply<arith::XOrIOp>(codes, (hasNibbles ? 0x88 : 0x80) * kEachByte);
    bias += hasNibbles ? 8 : 128;
  }
  SmallVector<Value> words{codes};
  if (hasNibbles)
    words = {
        apply<arith::AndIOp>(codes, 15 * kEachByte),
        apply<arith::AndIOp>(apply<arith::ShRUIOp>(codes, 4), 15 * kEachByte)};
  if (op.getHighFirst())
    std::ranges::reverse(words);
  if (element.isInteger())
    return llvm::map_to_vector(interleave(words), [&](Value bytes) {
      // No byte borrows from the next.
      if (bias)
        bytes = apply<arith::XOrIOp>(
            apply<arith::AddIOp>(bytes, (128 - bias) * kEachByte),
            128 * kEachByte);
      return reinterpret(bytes, element);
    });
  return element.isF16() || (hasNibbles && target.hasPackedArithmetic(element))
             ? widenInPairs(words, bias)
             : widenThroughF32(words, bias);
}

Value Decoder::build() {
  SmallVector<Element> bytes = traceElements(op.getBytes()), decoded;
  for (ArrayRef<Element> rest = bytes; !rest.empty();
       rest = rest.drop_front(4)) {
    Value codes =
        reinterpret(buildVector(builder, op.getLoc(), rest.take_front(4)),
                    builder.getI32Type());
    for (Value part :
         op.getCode().isInteger() ? decodeIntegers(codes) : decodeFloats(codes))
      decoded.append(traceElements(part));
  }
  return buildVector(builder, op.getLoc(), op.getType(), decoded);
}

void pcf::lowerDecodes(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                       const Target &target) {
  kernel.walk([&](pcf_gpu::DecodeOp op) {
    rewriter.replaceOp(op, Decoder(op, target).build());
  });
}
