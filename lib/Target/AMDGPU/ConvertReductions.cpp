// The instructions that a reduction is made of: dot products within a lane, and
// exchanges between lanes.

#include "Target/AMDGPU/AMDGPU.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::amd;

/// The intrinsic that adds the products of one dword of each operand.
static StringRef findDotProduct(Type factor, Type sum, Generation generation) {
  if (factor.isF16() && sum.isF32())
    return "llvm.amdgcn.fdot2";
  if (factor.isBF16() && sum.isF32() && generation == Generation::Gfx950)
    return "llvm.amdgcn.fdot2.f32.bf16";
  return factor.isInteger(8) && sum.isInteger(32) ? "llvm.amdgcn.sdot4" : "";
}

static void convertDot(RewriterBase &rewriter, vector::ContractionOp op,
                       Generation generation) {
  VectorType type = op.getLhsType();
  Value sum = op.getAcc();
  if (type != op.getRhsType() || type.getRank() != 1 ||
      !sum.getType().isIntOrFloat() || !type.getElementType().isIntOrFloat() ||
      type.getElementType().isFloat(8) ||
      op.getKind() != vector::CombiningKind::ADD)
    return;
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  StringRef name =
      findDotProduct(type.getElementType(), sum.getType(), generation);
  int64_t width = 32 / type.getElementTypeBitWidth(), next = 0;
  for (; !name.empty() && next + width <= type.getNumElements();
       next += width) {
    auto getDword = [&](Value vector) -> Value {
      Value part = vector::ExtractStridedSliceOp::create(rewriter, loc, vector,
                                                         next, width, 1);
      return sum.getType().isInteger()
                 ? LLVM::BitcastOp::create(rewriter, loc, sum.getType(), part)
                 : part;
    };
    Value noClamp = arith::ConstantIntOp::create(rewriter, loc, 0, 1);
    sum = LLVM::CallIntrinsicOp::create(
              rewriter, loc, sum.getType(), rewriter.getStringAttr(name),
              {getDword(op.getLhs()), getDword(op.getRhs()), sum, noClamp})
              .getResult(0);
  }
  for (; next < type.getNumElements(); ++next) {
    auto getFactor = [&](Value vector) {
      return convertScalarToDtype(
          rewriter, loc, vector::ExtractOp::create(rewriter, loc, vector, next),
          sum.getType(), /*isUnsignedCast=*/false);
    };
    Value lhs = getFactor(op.getLhs()), rhs = getFactor(op.getRhs());
    if (sum.getType().isInteger())
      sum = arith::AddIOp::create(
          rewriter, loc, sum, arith::MulIOp::create(rewriter, loc, lhs, rhs));
    else
      sum = math::FmaOp::create(rewriter, loc, lhs, rhs, sum);
  }
  rewriter.replaceOp(op, sum);
}

/// What the lane whose id differs in `bits`, below 32, has in `dword`.
static Value exchange(OpBuilder &builder, Location loc, Value dword,
                      int64_t bits) {
  constexpr int64_t kRotateRowBy8 = 0x128, kAll = 0xF;
  // DPP is a modifier of the next instruction. It permutes quads freely, and
  // rotates rows of 16. A swizzle takes a trip through the LDS crossbar.
  int64_t inQuad = 0;
  for (int64_t lane : llvm::seq(4))
    inQuad |= (lane ^ bits) << 2 * lane;
  if (bits < 4 || bits == 8)
    return ROCDL::DPPUpdateOp::create(builder, loc, dword.getType(), dword,
                                      dword, bits == 8 ? kRotateRowBy8 : inQuad,
                                      kAll, kAll, /*boundCtrl=*/true);
  return ROCDL::DsSwizzleOp::create(
      builder, loc, dword.getType(), dword,
      arith::ConstantIntOp::create(builder, loc, bits << 10 | 0x1F, 32));
}

/// Upstream's conversion takes the others, with an address for each lane.
static void convertShuffle(RewriterBase &rewriter, gpu::ShuffleOp op) {
  int64_t bits = getConstantIntValue(op.getOffset()).value_or(-1);
  Type type = op.getValue().getType();
  if (op.getMode() != gpu::ShuffleMode::XOR || bits < 0 || bits >= 32 ||
      getConstantIntValue(op.getWidth()) != kLanes ||
      !op.getValid().use_empty() || !type.isIntOrFloat() ||
      type.getIntOrFloatBitWidth() != 32)
    return;
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  Value dword = rewriter.createOrFold<LLVM::BitcastOp>(
      loc, rewriter.getI32Type(), op.getValue());
  rewriter.replaceAllUsesWith(
      op.getShuffleResult(),
      rewriter.createOrFold<LLVM::BitcastOp>(
          loc, type, exchange(rewriter, loc, dword, bits)));
  rewriter.eraseOp(op);
}

void amd::convertReductions(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                            Generation generation) {
  kernel.walk([&](Operation *op) {
    if (auto dot = dyn_cast<vector::ContractionOp>(op))
      convertDot(rewriter, dot, generation);
    else if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op))
      convertShuffle(rewriter, shuffle);
  });
}
