// For a host that lowers the launches itself: its own call of the driver.

#include "Analysis/ElementTypes.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::pcf;

Value nvptx::encodeTileMap(OpBuilder &outer, pcf_gpu::TileMapOp op,
                           Value address) {
  constexpr llvm::StringLiteral kEncode = "cuTensorMapEncodeTiled";
  constexpr unsigned kMapAlignment = 64;
  constexpr int64_t kPromote128Bytes = 2;
  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  Type pointer = LLVM::LLVMPointerType::get(op.getContext()),
       i32 = builder.getI32Type(), i64 = builder.getI64Type();
  int64_t bytes = getElementBytes(op.getBuffer().getType());
  auto word = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, i32, value);
  };
  auto widen = [&](Value index, int64_t scale = 1) -> Value {
    return builder.createOrFold<arith::MulIOp>(
        arith::IndexCastOp::create(builder, i64, index),
        arith::ConstantIntOp::create(builder, i64, scale));
  };
  // The driver's lists have the innermost dimension first.
  auto storeList = [&](Type type, ArrayRef<Value> values) {
    Value list = LLVM::AllocaOp::create(builder, pointer, type,
                                        word(std::ssize(values)));
    for (auto [index, value] : llvm::enumerate(llvm::reverse(values)))
      LLVM::StoreOp::create(
          builder, value,
          LLVM::GEPOp::create(builder, pointer, type, list,
                              word(static_cast<int64_t>(index))));
    return list;
  };

  ArrayRef<int64_t> box = op.getBox();
  Value map = LLVM::AllocaOp::create(builder, pointer, op.getType(), word(1),
                                     kMapAlignment);
  Value first = arith::AddIOp::create(builder, widen(address),
                                      widen(op.getOffset(), bytes));
  // Unsigned integers of 1, 2, 4 and 8 bytes have the codes 0, 1, 2 and 4.
  SmallVector<Value> operands{
      map,
      word(bytes / 2),
      word(std::ssize(box)),
      LLVM::IntToPtrOp::create(builder, pointer, first),
      storeList(i64, llvm::map_to_vector(
                         op.getSizes(),
                         [&](Value size) {
                           // The driver refuses an empty view.
                           return builder.createOrFold<arith::MaxSIOp>(
                               widen(size),
                               arith::ConstantIntOp::create(builder, i64, 1));
                         })),
      storeList(i64, llvm::map_to_vector(
                         op.getStrides().drop_back(),
                         [&](Value stride) { return widen(stride, bytes); })),
      storeList(i32, llvm::map_to_vector(box, word)),
      storeList(i32, SmallVector<Value>(box.size(), word(1))),
      word(0),
      word(llvm::Log2_64(box.back() * bytes / 16)),
      word(kPromote128Bytes),
      word(0)};

  auto module = op->getParentOfType<ModuleOp>();
  auto encode = module.lookupSymbol<LLVM::LLVMFuncOp>(kEncode);
  if (!encode) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    encode = LLVM::LLVMFuncOp::create(
        top, op.getLoc(), kEncode,
        LLVM::LLVMFunctionType::get(
            i32, llvm::to_vector(ValueRange(operands).getTypes())));
  }
  LLVM::CallOp::create(builder, encode, operands);
  return LLVM::LoadOp::create(builder, op.getType(), map, kMapAlignment);
}
