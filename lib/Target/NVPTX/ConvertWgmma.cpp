// `wgmma`, as text: the dialect's op keeps its sums in one struct, which a loop
// would have to carry whole.

#include "Analysis/ElementTypes.h"
#include "Analysis/IndexFacts.h"
#include "Target/NVPTX/NVPTX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::nvptx;

/// Text that updates each element of `sums` in its register. Those are its
/// first operands, and then come theirs again if it `reads` them, and the
/// integers `others`.
static Value updateSums(OpBuilder &builder, Location loc, const Twine &text,
                        Value sums, ValueRange others = {}, bool reads = true) {
  SmallVector<Value> elements =
      vector::ToElementsOp::create(builder, loc, sums).getResults();
  Type element = elements.front().getType();
  SmallVector<std::string> constraints(elements.size(),
                                       element.isF32() ? "=f" : "=r");
  auto operands = reads ? elements : SmallVector<Value>();
  for (size_t index : llvm::seq(operands.size()))
    constraints.push_back(std::to_string(index));
  for (Value other : others)
    constraints.emplace_back(other.getType().isInteger(64) ? "l" : "r");
  llvm::append_range(operands, others);
  Value updated = buildPtx(
      builder, loc, text, llvm::join(constraints, ","), operands,
      LLVM::LLVMStructType::getLiteral(
          builder.getContext(), SmallVector<Type>(elements.size(), element)));
  for (auto [index, value] : llvm::enumerate(elements))
    value = LLVM::ExtractValueOp::create(builder, loc, updated,
                                         static_cast<int64_t>(index));
  return vector::FromElementsOp::create(builder, loc, sums.getType(), elements);
}

/// Its fields count 16 bytes: the address, from one panel to the next, and from
/// eight lines to the next. Its top bits choose the swizzle of 128 bytes.
static Value buildDescriptor(OpBuilder &builder, Location loc, Value address,
                             int64_t panelBytes) {
  constexpr int64_t kSwizzle = int64_t{1} << 62, kAddressMask = 0x3FFF;
  auto integer = [&](int64_t value, unsigned width) {
    return arith::ConstantIntOp::create(builder, loc, value, width);
  };
  Value low = arith::ShRUIOp::create(builder, loc, address, integer(4, 32));
  low = arith::AndIOp::create(builder, loc, low, integer(kAddressMask, 32));
  return arith::OrIOp::create(
      builder, loc,
      arith::ExtUIOp::create(builder, loc, builder.getI64Type(), low),
      integer(kSwizzle | pcf_gpu::kTileAlignment / 16 << 32 |
                  panelBytes / 16 << 16,
              64));
}

/// Its two fragments take turns.
static SmallVector<Value> splitRhs(OpBuilder &builder, Location loc,
                                   Value rhs) {
  auto type = cast<VectorType>(rhs.getType());
  rhs = vector::ShapeCastOp::create(
      builder, loc,
      VectorType::get(type.getNumElements(), type.getElementType()), rhs);
  Value words = vector::BitCastOp::create(
      builder, loc, VectorType::get(4, builder.getI32Type()), rhs);
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t word) -> Value {
    return vector::ExtractOp::create(builder, loc, words,
                                     word % 2 * 2 + word / 2);
  });
}

static StringRef getName(Type type, bool isUnsigned) {
  if (type.isInteger())
    return isUnsigned ? "u8" : "s8";
  if (type.isFloat(8))
    return isa<Float8E5M2Type>(type) ? "e5m2" : "e4m3";
  return type.isF16() ? "f16" : "bf16";
}

static void convertProduct(RewriterBase &rewriter, pcf_gpu::MmaSharedOp op,
                           AddressBuilder getAddress) {
  pcf_gpu::Instruction instruction = op.getInstruction().describe();
  Type type = instruction.lhs.type;
  auto describe = [&](Value buffer, Value offset,
                      std::optional<int64_t> panel) {
    // Those of one step then differ by constants.
    LinearForm form = LinearForm::of(offset);
    int64_t bytes = getElementBytes(type);
    Value shift =
        arith::ConstantIndexOp::create(rewriter, op.getLoc(), form.constant);
    Value first = buildDescriptor(
        rewriter, op.getLoc(),
        getAddress(buffer,
                   arith::SubIOp::create(rewriter, op.getLoc(), offset, shift)),
        panel.value_or(0) * bytes);
    return Value(arith::AddIOp::create(
        rewriter, op.getLoc(), first,
        arith::ConstantIntOp::create(rewriter, op.getLoc(),
                                     form.constant * bytes / 16, 64)));
  };
  int64_t count = op.getType().getNumElements();
  auto list = [](int64_t first, int64_t end) {
    return "{$" +
           llvm::join(llvm::map_range(llvm::seq(first, end), llvm::itostr),
                      ",$") +
           "}";
  };
  // Our rhs is the instruction's A.
  bool isHeld = !op.getRhsOffset();
  SmallVector<Value> operands =
      isHeld ? splitRhs(rewriter, op.getLoc(), op.getRhs())
             : SmallVector{
                   describe(op.getRhs(), op.getRhsOffset(), op.getRhsPanel())};
  bool adds = !matchPattern(op.getAcc(), m_AnyZeroFloat()) &&
              !matchPattern(op.getAcc(), m_Zero());
  int64_t first = adds ? 2 * count : count, last = first + std::ssize(operands);
  operands.push_back(
      describe(op.getLhs(), op.getLhsOffset(), op.getLhsPanel()));
  std::string text =
      llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4} {5}, "
                    "{6}, ${7}, {8}",
                    op.getType().getDimSize(0) * instruction.lhs.rows,
                    instruction.depth, type.isInteger() ? "s32" : "f32",
                    getName(instruction.rhs.type, op.getRhsUnsigned()),
                    getName(type, op.getLhsUnsigned()), list(0, count),
                    isHeld ? list(first, last) : "$" + llvm::itostr(first),
                    last, adds ? 1 : 0);
  if (!type.isInteger())
    text += ", 1, 1";
  if (type.isFloat(16) && !isHeld)
    text += op.getRhsPanel() ? ", 1" : ", 0";
  if (type.isFloat(16))
    text += op.getLhsPanel() ? ", 1" : ", 0";
  rewriter.replaceAllOpUsesWith(op,
                                updateSums(rewriter, op.getLoc(), text + ";",
                                           op.getAcc(), operands, adds));
}

static bool endsBatch(Operation *op) {
  do
    op = op->getNextNode();
  while (op && !isa<pcf_gpu::MmaSharedOp, pcf_gpu::MmaWaitOp>(op));
  return !isa_and_present<pcf_gpu::MmaSharedOp>(op);
}

void nvptx::convertWgmma(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                         AddressBuilder getAddress) {
  kernel.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    Location loc = op->getLoc();
    if (auto product = dyn_cast<pcf_gpu::MmaSharedOp>(op)) {
      convertProduct(rewriter, product, getAddress);
      // Not at the wait: ptxas takes an empty batch for a missing fence.
      if (endsBatch(product))
        buildPtx(rewriter, loc, "wgmma.commit_group.sync.aligned;");
    } else if (isa<pcf_gpu::MmaBeginOp>(op)) {
      buildPtx(rewriter, loc, "wgmma.fence.sync.aligned;");
    } else if (auto wait = dyn_cast<pcf_gpu::MmaWaitOp>(op)) {
      buildPtx(rewriter, loc, "wgmma.wait_group.sync.aligned $0;", "n",
               Value(arith::ConstantIntOp::create(rewriter, loc,
                                                  wait.getInFlight(), 32)));
      // Or else LLVM could read them before the wait.
      for (auto [sums, result] :
           llvm::zip_equal(wait.getSums(), wait.getResults()))
        rewriter.replaceAllUsesWith(result,
                                    updateSums(rewriter, loc, "", sums));
    } else {
      return;
    }
    rewriter.eraseOp(op);
  });
}
