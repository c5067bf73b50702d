#include "Target/LLVM/Globals.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/Functions.h"
#include "Support/Constants.h"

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

ArrayRef<char> pcf::getLargeConstant(LLVM::GlobalOp global) {
  auto resource =
      dyn_cast_if_present<DenseResourceElementsAttr>(global.getValueAttr());
  return resource ? resource.getData() : ArrayRef<char>();
}

SetVector<Operation *> pcf::getUsedSymbols(Operation *kernel,
                                           const SymbolTable &symbols) {
  SetVector<Operation *> used;
  kernel->walk([&](Operation *op) {
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      used.insert(symbols.lookup(address.getGlobalName()));
    else if (auto call = dyn_cast<LLVM::CallOp>(op))
      used.insert(symbols.lookup(call.getCallee().value_or("")));
  });
  return used;
}

/// The data of a constant, if that is already what memory is to hold. It lasts
/// as long as the context.
static ArrayRef<char> findPlainBytes(memref::GlobalOp global) {
  MemRefType type = global.getType();
  Attribute value = global.getConstantInitValue();
  ArrayRef<char> bytes;
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(value);
      dense && !type.getElementType().isInteger(1))
    bytes = dense.getRawData();
  else if (auto resource =
               dyn_cast_if_present<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  if (isPackedResource(value))
    return bytes;
  return !isPacked(type) && std::ssize(bytes) ==
                                getElementBytes(type) * type.getNumElements()
             ? bytes
             : ArrayRef<char>();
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

/// The value of a global of bytes, and their number.
static FailureOr<std::pair<Attribute, int64_t>>
convertValue(memref::GlobalOp global) {
  constexpr int64_t kLargeBytes = 4096;
  Builder builder(global.getContext());
  ArrayRef<char> bytes = findPlainBytes(global);
  FailureOr<std::string> built =
      bytes.empty() ? getBytes(global) : std::string();
  if (failed(built))
    return failure();
  bool lasts = !bytes.empty();
  if (!lasts)
    bytes = {built->data(), built->size()};
  int64_t size = std::ssize(bytes);
  if (size <= kLargeBytes)
    return std::pair<Attribute, int64_t>(
        builder.getStringAttr(StringRef(bytes.data(), size)), size);
  return std::pair<Attribute, int64_t>(
      DenseResourceElementsAttr::get(
          RankedTensorType::get({size}, builder.getI8Type()), "pcf_constant",
          lasts ? UnmanagedAsmResourceBlob::allocateInferAlign(bytes)
                : HeapAsmResourceBlob::allocateAndCopyInferAlign(bytes)),
      size);
}

LogicalResult pcf::convertConstants(gpu::GPUModuleOp module,
                                    SymbolTable &symbols) {
  DenseMap<StringAttr, StringRef> names;
  for (auto global : llvm::to_vector(module.getOps<memref::GlobalOp>())) {
    auto value = convertValue(global);
    if (failed(value))
      return failure();
    // The user's name may mean something to LLVM, to an assembler or to us.
    StringRef name = addGlobal(symbols, global.getLoc(),
                               "pcf.constant" + Twine(names.size()),
                               value->second, kGlobalSpace, value->first)
                         .getName();
    names[global.getSymNameAttr()] = name;
    symbols.erase(global);
  }
  module.walk([&](memref::GetGlobalOp use) {
    use.setName(names.lookup(use.getNameAttr().getAttr()));
  });
  return success();
}
