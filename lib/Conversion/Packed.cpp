#include "Conversion/Packed.h"

#include "Analysis/ElementTypes.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

/// Term by term where that is exact, so that the lanes' part of an address
/// stays apart from the rest.
Value pcf::halve(IndexBuilder &builder, const LinearForm &offset) {
  LinearForm half{offset.constant >> 1}, odd{offset.constant & 1};
  for (auto [value, factor] : offset.terms)
    if (factor % 2 == 0)
      half.add(LinearForm::of(value), factor / 2);
    else if (builder.facts.get(value).isMultipleOf(2))
      half.add(LinearForm::of(
                   builder.build<arith::ShRSIOp>(value, builder.constant(1))),
               factor);
    else
      odd.terms[value] = factor;
  half.add(LinearForm::of(
      builder.build<arith::ShRSIOp>(builder.build(odd), builder.constant(1))));
  return builder.build(half);
}

Value pcf::loadPacked(IndexBuilder &builder, Value buffer, const Run &run,
                      Value condition, bool keepsBytes) {
  RewriterBase &rewriter = builder.rewriter;
  Location loc = builder.loc;
  auto getType = [&](int64_t count, unsigned bits) {
    return VectorType::get(count, rewriter.getIntegerType(bits));
  };
  auto load = [&](const LinearForm &offset, int64_t bytes) {
    return pcf_gpu::LoadOp::create(rewriter, loc, getType(bytes, 8), buffer,
                                   halve(builder, offset), condition,
                                   std::gcd(run.alignment, bytes));
  };
  int64_t count = std::ssize(run.elements);
  LinearForm offset = LinearForm::of(run.offset);
  bool isWhole = count % 2 == 0 && builder.facts.get(offset).isMultipleOf(2);
  Value bytes = isWhole ? load(offset, count / 2) : Value();
  auto type = VectorType::get(count, getElementTypeOrSelf(buffer));
  // Floats are converted by the word.
  if (isWhole && (isSmallFloat(type) || keepsBytes) && count % 8 == 0)
    return vector::BitCastOp::create(rewriter, loc, type, bytes);
  SmallVector<Value> elements;
  for (int64_t index = 0; index < count; ++index, ++offset.constant) {
    Value byte = vector::ExtractOp::create(rewriter, loc,
                                           isWhole ? bytes : load(offset, 1),
                                           isWhole ? index / 2 : 0);
    Value shift = builder.build(rewriter.getAffineDimExpr(0) % 2 * 4,
                                isWhole ? builder.constant(index)
                                        : builder.build(offset));
    shift =
        rewriter.createOrFold<arith::IndexCastOp>(loc, byte.getType(), shift);
    elements.push_back(arith::TruncIOp::create(
        rewriter, loc, rewriter.getI4Type(),
        rewriter.createOrFold<arith::ShRUIOp>(loc, byte, shift)));
  }
  return rewriter.createOrFold<arith::BitcastOp>(
      loc, type,
      vector::FromElementsOp::create(rewriter, loc, getType(count, 4),
                                     elements));
}

Value pcf::packNibbles(OpBuilder &builder, Location loc,
                       ArrayRef<Element> elements) {
  std::array<SmallVector<Element>, 2> halves;
  for (auto [index, element] : llvm::enumerate(elements))
    halves[index % 2].push_back(element);
  auto bytes = VectorType::get(std::ssize(elements) / 2, builder.getI8Type());
  auto widen = [&](ArrayRef<Element> half) {
    return arith::ExtUIOp::create(builder, loc, bytes,
                                  builder.createOrFold<arith::BitcastOp>(
                                      loc, bytes.clone(builder.getI4Type()),
                                      buildVector(builder, loc, half)));
  };
  Value low = widen(halves[0]), high = widen(halves[1]);
  return arith::OrIOp::create(
      builder, loc, low,
      arith::ShLIOp::create(
          builder, loc, high,
          createScalarOrSplatConstant(builder, loc, bytes, int64_t{4})));
}

Value pcf::findBytes(OpBuilder &builder, Location loc, Value packed,
                     VectorType type) {
  SmallVector<Element> nibbles = traceElements(packed), bytes;
  for (size_t first = 0; first < nibbles.size(); first += 2) {
    auto [vector, index] = nibbles[first];
    auto loaded = vector.getDefiningOp<vector::BitCastOp>();
    if (!loaded ||
        !loaded.getSourceVectorType().getElementType().isInteger(8) ||
        index % 2 || nibbles[first + 1].vector != vector ||
        nibbles[first + 1].index != index + 1)
      return buildVector(builder, loc, type,
                         traceElements(packNibbles(builder, loc, nibbles)));
    bytes.push_back({loaded.getSource(), index / 2});
  }
  return buildVector(builder, loc, type, bytes);
}

bool pcf::isPacking(Operation *op) {
  auto cast = dyn_cast<vector::BitCastOp>(op);
  return cast && isPacked(cast.getSourceVectorType()) &&
         cast.getType().getElementType().isInteger(8);
}

bool pcf::isOnlyPacked(Operation *op) {
  return llvm::all_of(op->getUsers(), [](Operation *user) {
    return isPacking(user) ||
           (isa<vector::ShapeCastOp>(user) && isOnlyPacked(user));
  });
}
