// The ops that read, write and view a slice of a ref.

#include "pcf/Dialect/PCF/IR/PCF.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::pcf;

Slice Slice::dense(MLIRContext *context, ArrayRef<OpFoldResult> offsets,
                   ArrayRef<OpFoldResult> sizes) {
  return {llvm::to_vector(offsets), llvm::to_vector(sizes),
          SmallVector<OpFoldResult>(sizes.size(),
                                    getAsIndexOpFoldResult(context, 1))};
}

void ReadSliceOp::build(OpBuilder &builder, OperationState &state, Type type,
                        Value ref, const Slice &slice) {
  auto [staticOffsets, offsets] = decomposeMixedValues(slice.offsets);
  auto [staticSizes, sizes] = decomposeMixedValues(slice.sizes);
  auto [staticStrides, strides] = decomposeMixedValues(slice.strides);
  build(builder, state, type, ref, offsets, sizes, strides, staticOffsets,
        staticSizes, staticStrides);
}

void WriteSliceOp::build(OpBuilder &builder, OperationState &state, Value value,
                         Value ref, const Slice &slice) {
  auto [staticOffsets, offsets] = decomposeMixedValues(slice.offsets);
  auto [staticSizes, sizes] = decomposeMixedValues(slice.sizes);
  auto [staticStrides, strides] = decomposeMixedValues(slice.strides);
  build(builder, state, value, ref, offsets, sizes, strides, staticOffsets,
        staticSizes, staticStrides);
}

void WriteSliceOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (isa<MemRefType>(getValue().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &getValueMutable());
  effects.emplace_back(MemoryEffects::Write::get(), &getRefMutable());
}

Value GetMemRefOp::getViewSource() { return getRef(); }

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

namespace {
/// One dimension of a slice, with what is not constant as `kDynamic`.
struct Extent {
  int64_t offset, size, stride;
};
} // namespace

static bool fitsRef(Extent extent, int64_t refSize) {
  if (ShapedType::isDynamic(extent.size) || extent.size == 0)
    return true;
  int64_t first = ShapedType::isDynamic(extent.offset) ? 0 : extent.offset;
  int64_t stride = ShapedType::isDynamic(extent.stride) ? 1 : extent.stride;
  std::optional<int64_t> last =
      llvm::checkedMulAdd(extent.size - 1, stride, first);
  return first >= 0 && last &&
         (ShapedType::isDynamic(refSize) || *last < refSize);
}

static bool fitsValue(int64_t size, ShapedType type, int64_t dim) {
  if (ShapedType::isDynamic(size) || type.isDynamicDim(dim))
    return true;
  return isa<VectorType>(type) ? size <= type.getDimSize(dim)
                               : size == type.getDimSize(dim);
}

/// Says what is wrong with a dimension of a slice, if anything.
static std::optional<StringRef> findFault(Extent extent, RefType ref,
                                          ShapedType value, int64_t dim) {
  if (ShapedType::isStatic(extent.size) && extent.size < 0)
    return "has a negative size";
  if (ShapedType::isStatic(extent.stride) && extent.stride < 1)
    return "has a stride below one";
  if (!fitsRef(extent, ref.getShape()[dim]))
    return "runs outside the ref";
  if (!fitsValue(extent.size, value, dim))
    return "has a size that does not fit the value";
  return std::nullopt;
}

static LogicalResult verifySlice(OffsetSizeAndStrideOpInterface op, RefType ref,
                                 Type value) {
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           op.getStaticOffsets(), op.getStaticSizes(), op.getStaticStrides()))
    if (std::optional<StringRef> fault =
            findFault({offset, size, stride}, ref, cast<ShapedType>(value),
                      static_cast<int64_t>(dim)))
      return op->emitOpError()
             << "slice " << *fault << " in dimension " << dim << "; the ref is "
             << ref << " and the value " << value;
  return success();
}

LogicalResult ReadSliceOp::verify() {
  return verifySlice(*this, getRef().getType(), getType());
}

LogicalResult WriteSliceOp::verify() {
  return verifySlice(*this, getRef().getType(), getValue().getType());
}

LogicalResult GetMemRefOp::verify() {
  auto layout = dyn_cast<StridedLayoutAttr>(getType().getLayout());
  if (!layout || ShapedType::isStatic(layout.getOffset()) ||
      llvm::any_of(layout.getStrides(), ShapedType::isStatic) ||
      getType().getMemorySpace())
    return emitOpError("result must have dynamic strides, a dynamic offset and "
                       "no memory space, because a ref has no layout yet");
  return verifySlice(*this, getRef().getType(), getType());
}

//===----------------------------------------------------------------------===//
// Folding
//===----------------------------------------------------------------------===//

/// Moves constant operands into the op's attributes, unless the op would then
/// not verify: such a slice may be in code that never runs.
template <typename SliceOp>
static LogicalResult foldConstants(SliceOp op, Type value) {
  Slice slice = Slice::of(op);
  bool changed = succeeded(foldDynamicOffsetSizeList(slice.offsets));
  changed |= succeeded(foldDynamicOffsetSizeList(slice.sizes));
  changed |= succeeded(foldDynamicStrideList(slice.strides));
  if (!changed)
    return failure();

  auto [staticOffsets, offsets] = decomposeMixedValues(slice.offsets);
  auto [staticSizes, sizes] = decomposeMixedValues(slice.sizes);
  auto [staticStrides, strides] = decomposeMixedValues(slice.strides);
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(staticOffsets, staticSizes, staticStrides))
    if (findFault({offset, size, stride}, op.getRef().getType(),
                  cast<ShapedType>(value), static_cast<int64_t>(dim)))
      return failure();
  op.setStaticOffsets(staticOffsets);
  op.setStaticSizes(staticSizes);
  op.setStaticStrides(staticStrides);
  op.getOffsetsMutable().assign(offsets);
  op.getSizesMutable().assign(sizes);
  op.getStridesMutable().assign(strides);
  return success();
}

OpFoldResult ReadSliceOp::fold(FoldAdaptor) {
  return succeeded(foldConstants(*this, getType())) ? getResult() : Value();
}

OpFoldResult GetMemRefOp::fold(FoldAdaptor) {
  return succeeded(foldConstants(*this, getType())) ? getResult() : Value();
}

LogicalResult WriteSliceOp::fold(FoldAdaptor, SmallVectorImpl<OpFoldResult> &) {
  return foldConstants(*this, getValue().getType());
}
