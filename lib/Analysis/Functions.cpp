#include "Analysis/Functions.h"
#include "Analysis/ElementTypes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;

SmallVector<func::FuncOp> pcf::getCompiledFunctions(ModuleOp module) {
  auto all =
      llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                             [](func::FuncOp op) { return !op.isExternal(); });
  auto marked = llvm::filter_to_vector(
      all, [](func::FuncOp op) { return op->hasAttr(kKernelAttr); });
  return marked.empty() ? all : marked;
}

std::string pcf::getArgumentName(unsigned argument) {
  return llvm::formatv("arg{0}", argument);
}

Attribute pcf::getArgumentSize(func::FuncOp function, unsigned argument,
                               int64_t dim) {
  auto type = cast<ShapedType>(function.getArgumentTypes()[argument]);
  Builder builder(function.getContext());
  if (!type.isDynamicDim(dim))
    return builder.getI64IntegerAttr(type.getDimSize(dim));
  auto sizes = function.getArgAttrOfType<ArrayAttr>(argument, kSizesAttr);
  if (sizes && dim < std::ssize(sizes) &&
      isa<IntegerAttr, StringAttr>(sizes[dim]))
    return sizes[dim];
  return builder.getStringAttr(getArgumentName(argument) + "_dim" + Twine(dim));
}

BlockArgument pcf::getArgument(Value value) {
  if (isa_and_present<bufferization::ToBufferOp, bufferization::ToTensorOp>(
          value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp())
             ? argument
             : nullptr;
}

int64_t pcf::getAlignment(BlockArgument argument) {
  if (isa<TensorType>(argument.getType()))
    return kBufferAlignment;
  auto promised = cast<func::FuncOp>(argument.getOwner()->getParentOp())
                      .getArgAttrOfType<IntegerAttr>(argument.getArgNumber(),
                                                     kAlignmentAttr);
  return std::max(promised ? std::gcd(promised.getInt(), kBufferAlignment) : 1,
                  getElementBytes(argument.getType()));
}

std::optional<int64_t> pcf::getLeadingDimension(MemRefType type) {
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  if (type.getLayout().isIdentity() || strides.size() < 2 ||
      strides.back() != 1 || ShapedType::isStatic(strides[strides.size() - 2]))
    return std::nullopt;
  return type.getRank() - 2;
}

int64_t pcf::getMaxLeadingStride(MemRefType type) {
  return (int64_t{8} << 20) / getElementBytes(type);
}
