#include "Conversion/Elements.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

static VectorType getVectorType(Value vector) {
  return cast<VectorType>(vector.getType());
}

/// The row-major index at which a static position of a vector starts.
static int64_t getStart(VectorType type, ArrayRef<int64_t> position) {
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  return linearize(position, ArrayRef(strides).take_front(position.size()));
}

static std::optional<Element> traceOnce(Element element) {
  Operation *op = element.vector.getDefiningOp();
  int64_t index = element.index;
  auto isKnown = [](ArrayRef<int64_t> position) {
    return llvm::all_of(position, [](int64_t value) { return value >= 0; });
  };
  if (auto cast = dyn_cast_if_present<vector::ShapeCastOp>(op))
    return Element{cast.getSource(), index};
  if (auto shuffle = dyn_cast_if_present<vector::ShuffleOp>(op);
      shuffle && shuffle.getV1().getType().getRank() == 1 &&
      isKnown(shuffle.getMask())) {
    int64_t source = shuffle.getMask()[index],
            split = shuffle.getV1().getType().getNumElements();
    return source < split ? Element{shuffle.getV1(), source}
                          : Element{shuffle.getV2(), source - split};
  }
  if (auto insert = dyn_cast_if_present<vector::InsertOp>(op);
      insert && isKnown(insert.getStaticPosition()) &&
      isa<VectorType>(insert.getValueToStoreType())) {
    int64_t inner =
        index - getStart(insert.getType(), insert.getStaticPosition());
    if (inner >= 0 &&
        inner < getVectorType(insert.getValueToStore()).getNumElements())
      return Element{insert.getValueToStore(), inner};
    return Element{insert.getDest(), index};
  }
  return std::nullopt;
}

SmallVector<Element> pcf::traceElements(Value vector) {
  return llvm::map_to_vector(
      llvm::seq(getVectorType(vector).getNumElements()), [&](int64_t index) {
        Element element{vector, index};
        while (std::optional<Element> earlier = traceOnce(element))
          element = *earlier;
        return element;
      });
}

/// Shuffles elements of vectors of rank 1, by halves if there are more than
/// two.
static Value shuffle(OpBuilder &builder, Location loc,
                     ArrayRef<Element> elements) {
  SetVector<Value> sources;
  for (const Element &element : elements)
    sources.insert(element.vector);
  if (sources.size() > 2) {
    size_t half = llvm::PowerOf2Ceil(elements.size()) / 2;
    Value low = shuffle(builder, loc, elements.take_front(half));
    Value high = shuffle(builder, loc, elements.drop_front(half));
    return vector::ShuffleOp::create(
        builder, loc, low, high,
        llvm::to_vector(llvm::seq<int64_t>(std::ssize(elements))));
  }
  int64_t split = getVectorType(sources.front()).getNumElements();
  auto mask = llvm::map_to_vector(elements, [&](const Element &element) {
    return element.index + (element.vector == sources.front() ? 0 : split);
  });
  return builder.createOrFold<vector::ShuffleOp>(loc, sources.front(),
                                                 sources.back(), mask);
}

Value pcf::buildVector(OpBuilder &builder, Location loc,
                       ArrayRef<Element> elements) {
  DenseMap<std::pair<Value, int64_t>, Value> rows;
  return shuffle(
      builder, loc, llvm::map_to_vector(elements, [&](const Element &element) {
        VectorType type = getVectorType(element.vector);
        if (type.getRank() == 1)
          return element;
        int64_t length = type.getRank() ? type.getShape().back() : 1;
        Value &row = rows[{element.vector, element.index / length}];
        if (!row && type.getRank() == 0)
          row = vector::BroadcastOp::create(
              builder, loc, VectorType::get(1, type.getElementType()),
              element.vector);
        else if (!row)
          row = builder.createOrFold<vector::ExtractOp>(
              loc, element.vector,
              delinearize(element.index / length,
                          computeStrides(type.getShape().drop_back())));
        return Element{row, element.index % length};
      }));
}

Value pcf::buildVector(OpBuilder &builder, Location loc, VectorType type,
                       ArrayRef<Element> elements) {
  if (type.getRank() == 1)
    return buildVector(builder, loc, elements);
  if (type.getRank() == 0) {
    Value scalar = vector::ExtractOp::create(
        builder, loc, buildVector(builder, loc, elements), 0);
    return vector::BroadcastOp::create(builder, loc, type, scalar);
  }
  Value result = ub::PoisonOp::create(builder, loc, type);
  int64_t length = type.getShape().back();
  SmallVector<int64_t> strides = computeStrides(type.getShape().drop_back());
  for (int64_t row : llvm::seq(type.getNumElements() / length))
    result = vector::InsertOp::create(
        builder, loc,
        buildVector(builder, loc, elements.slice(row * length, length)), result,
        delinearize(row, strides));
  return result;
}
