#include "Analysis/Functions.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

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

std::string pcf::getKernelName(func::FuncOp function, unsigned index) {
  // Escape what an assembler would not take. '$' is escaped too, so that no two
  // names become one.
  std::string name;
  for (char letter : function.getName()) {
    if (llvm::isAlpha(letter) || letter == '_' ||
        (llvm::isDigit(letter) && !name.empty()))
      name += letter;
    else
      name += (name.empty() ? "_$$" : "$") + llvm::toHex(StringRef(&letter, 1));
  }
  return llvm::formatv("{0}_{1}", name, index);
}

int64_t pcf::getElementBytes(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 8 : llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}
