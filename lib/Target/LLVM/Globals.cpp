#include "Target/LLVM/Globals.h"

#include "Analysis/Functions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::pcf;

LLVM::GlobalOp pcf::addGlobal(SymbolTable &symbols, Location loc,
                              const Twine &name, int64_t bytes, unsigned space,
                              Attribute value) {
  OpBuilder builder(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes),
      /*isConstant=*/value != nullptr, LLVM::Linkage::Internal, name.str(),
      value, space == kGlobalSpace ? kBufferAlignment : kMaxAccessBytes, space);
  symbols.insert(global, symbols.getOp()->getRegion(0).front().begin());
  return global;
}

/// The bytes of a constant as they lie in memory.
static FailureOr<std::string> getBytes(memref::GlobalOp global) {
  Attribute value = global.getConstantInitValue();
  int64_t size = getElementBytes(global.getType()),
          count = global.getType().getNumElements();
  std::string bytes;
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(value)) {
    if (dense.getElementType().isInteger(1))
      llvm::append_range(bytes, dense.getValues<bool>());
    else
      for (int64_t copies = dense.isSplat() ? count : 1; copies > 0; --copies)
        llvm::append_range(bytes, dense.getRawData());
  } else if (auto resource =
                 dyn_cast_if_present<DenseResourceElementsAttr>(value)) {
    llvm::append_range(bytes, resource.getData());
  }
  if (std::ssize(bytes) != size * count)
    return emitError(global.getLoc())
           << "a constant of type " << global.getType() << " needs "
           << size * count << " bytes of dense data, but has " << bytes.size()
           << "; print the program without eliding its constants";
  if (isPacked(global.getType())) {
    bytes.push_back(0);
    for (int64_t pair = 0; 2 * pair < count; ++pair)
      bytes[pair] =
          static_cast<char>((bytes[2 * pair] & 15) | bytes[2 * pair + 1] << 4);
    bytes.resize((count + 1) / 2);
  }
  return bytes;
}

LogicalResult pcf::convertConstants(gpu::GPUModuleOp module,
                                    SymbolTable &symbols) {
  DenseMap<StringAttr, StringRef> names;
  for (auto global : llvm::to_vector(module.getOps<memref::GlobalOp>())) {
    FailureOr<std::string> bytes = getBytes(global);
    if (failed(bytes))
      return failure();
    // The user's name may mean something to LLVM, to an assembler or to us.
    StringRef name =
        addGlobal(symbols, global.getLoc(),
                  "pcf.constant" + Twine(names.size()), std::ssize(*bytes),
                  kGlobalSpace, StringAttr::get(module.getContext(), *bytes))
            .getName();
    names[global.getSymNameAttr()] = name;
    symbols.erase(global);
  }
  module.walk([&](memref::GetGlobalOp use) {
    use.setName(names.lookup(use.getNameAttr().getAttr()));
  });
  return success();
}
