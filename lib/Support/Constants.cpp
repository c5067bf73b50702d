#include "Support/Constants.h"

#include "Support/TensorViews.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::pcf;

/// As many as the largest input could spell out.
constexpr int64_t kMaxSparseBytes = int64_t{1} << 30;

/// From one byte, or several, for each element.
static DenseElementsAttr fromBytes(ShapedType type, ArrayRef<char> bytes) {
  if (!type.getElementType().isInteger(1))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  return DenseElementsAttr::get(type, llvm::to_vector_of<bool>(bytes));
}

static FailureOr<Attribute> densify(SparseElementsAttr sparse, Location loc) {
  ShapedType type = sparse.getType();
  Type element = type.getElementType();
  if (!element.isIntOrIndexOrFloat())
    return sparse;
  int64_t size = element.isIndex()
                     ? 8
                     : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
  if (type.getNumElements() > kMaxSparseBytes / size)
    return emitError(loc) << "this sparse constant is past the limit of 1 GiB "
                             "when it is dense; pass it as an argument";
  std::vector<char> bytes(type.getNumElements() * size);
  auto values = sparse.getValues().getValues<Attribute>();
  auto indices = llvm::to_vector(sparse.getIndices().getValues<uint64_t>());
  size_t rank = type.getRank();
  // Of two values for one place, the first counts.
  for (size_t index : llvm::reverse(llvm::seq(values.size()))) {
    uint64_t place = ElementsAttr::getFlattenedIndex(
        type, ArrayRef(indices).slice(index * rank, rank));
    Attribute value = values[index];
    APInt bits = isa<FloatAttr>(value)
                     ? cast<FloatAttr>(value).getValue().bitcastToAPInt()
                     : cast<IntegerAttr>(value).getValue();
    llvm::StoreIntToMemory(
        bits, reinterpret_cast<uint8_t *>(&bytes[place * size]), size);
  }
  return fromBytes(type, bytes);
}

/// From two elements in a byte, the first in its low bits.
static Attribute unpack(DenseResourceElementsAttr resource) {
  std::vector<char> bytes(resource.size());
  for (auto [index, byte] : llvm::enumerate(bytes))
    byte = static_cast<char>(resource.getData()[index / 2] >> (index % 2 * 4) &
                             15);
  return fromBytes(resource.getType(), bytes);
}

/// The name of the attribute with the elements, if `op` is a constant.
static StringAttr getValueName(Operation *op) {
  if (auto global = dyn_cast<memref::GlobalOp>(op))
    return global.getInitialValueAttrName();
  auto constant = dyn_cast<arith::ConstantOp>(op);
  return constant ? constant.getValueAttrName() : nullptr;
}

template <typename Attr>
static Attr findValue(Operation *op) {
  StringAttr name = getValueName(op);
  return name ? op->getAttrOfType<Attr>(name) : nullptr;
}

/// Moves constant tile sizes into `op`, and into the type of `packed`.
template <typename Op>
static void fixTiles(Op op, OpOperand &packed) {
  SmallVector<OpFoldResult> tiles = op.getMixedTiles();
  auto type = dyn_cast<RankedTensorType>(packed.get().getType());
  if (!type || failed(foldDynamicIndexList(tiles, /*onlyNonNegative=*/true,
                                           /*onlyNonZero=*/true)))
    return;
  auto [known, values] = decomposeMixedValues(tiles);
  SmallVector<int64_t> shape(type.getShape().drop_back(tiles.size()));
  shape.append(known);
  OpBuilder builder(op);
  packed.set(castTensor(builder, op.getLoc(), packed.get(), type.clone(shape)));
  op.setStaticInnerTiles(known);
  op.getInnerTilesMutable().assign(values);

  Value result = op.getResult();
  builder.setInsertionPointAfter(op);
  auto cast =
      tensor::CastOp::create(builder, op.getLoc(), result.getType(), result);
  result.replaceAllUsesExcept(cast, cast);
  result.setType(op.getDest().getType());
}

LogicalResult pcf::spellOutConstants(Operation *root) {
  WalkResult result = root->walk([&](Operation *op) {
    if (auto sparse = findValue<SparseElementsAttr>(op)) {
      FailureOr<Attribute> dense = densify(sparse, op->getLoc());
      if (failed(dense))
        return WalkResult::interrupt();
      op->setAttr(getValueName(op), *dense);
    } else if (auto pack = dyn_cast<linalg::PackOp>(op)) {
      fixTiles(pack, pack.getDestMutable());
    } else if (auto unpack = dyn_cast<linalg::UnPackOp>(op)) {
      fixTiles(unpack, unpack.getSourceMutable());
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

std::optional<double> pcf::findLargestInteger(Attribute value) {
  if (auto number = dyn_cast<IntegerAttr>(value))
    return std::abs(number.getValue().signedRoundToDouble());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    if (bool isSplat = false; DenseElementsAttr::isValidRawBuffer(
            resource.getType(), resource.getData(), isSplat))
      value = fromBytes(resource.getType(), resource.getData());
  auto numbers = dyn_cast<DenseIntElementsAttr>(value);
  if (!numbers)
    return std::nullopt;
  double largest = 0;
  for (const APInt &number : llvm::make_range(
           numbers.begin(),
           numbers.isSplat() ? std::next(numbers.begin()) : numbers.end()))
    largest = std::max(largest, std::abs(number.signedRoundToDouble()));
  return largest;
}

bool pcf::isPackedResource(Attribute value) {
  auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value);
  return resource &&
         (resource.getElementType().isInteger(4) ||
          resource.getElementType().isFloat(4)) &&
         std::ssize(resource.getData()) == (resource.size() + 1) / 2;
}

void pcf::unpackResources(Operation *root) {
  root->walk([](Operation *op) {
    if (auto resource = findValue<DenseResourceElementsAttr>(op);
        isPackedResource(resource))
      op->setAttr(getValueName(op), unpack(resource));
  });
}
