// Breaks up the ops that the conversion to LLVM does not take whole, or not on
// vectors of every rank.

#include "Target/LLVM/KernelConverter.h"

#include "Analysis/Functions.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::pcf;

static LogicalResult expandIsNaN(math::IsNaNOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(op, arith::CmpFPredicate::UNO,
                                             op.getOperand(), op.getOperand());
  return success();
}

template <typename Op, arith::CmpFPredicate Predicate>
static LogicalResult compareWithInfinity(Op op, PatternRewriter &rewriter) {
  Value magnitude =
      math::AbsFOp::create(rewriter, op.getLoc(), op.getOperand());
  auto element = cast<FloatType>(getElementTypeOrSelf(magnitude));
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(
      op, Predicate, magnitude,
      createScalarOrSplatConstant(
          rewriter, op.getLoc(), magnitude.getType(),
          APFloat::getInf(element.getFloatSemantics())));
  return success();
}

/// Upstream's expansion swaps the bounds.
static LogicalResult expandClamp(math::ClampFOp op, PatternRewriter &rewriter) {
  Value atMost = arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(),
                                           op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, atMost, op.getMin());
  return success();
}

static LogicalResult expandSincos(math::SincosOp op,
                                  PatternRewriter &rewriter) {
  Value sine = math::SinOp::create(rewriter, op.getLoc(), op.getOperand());
  Value cosine = math::CosOp::create(rewriter, op.getLoc(), op.getOperand());
  rewriter.replaceOp(op, {sine, cosine});
  return success();
}

template <typename Op, typename Extend>
static LogicalResult expandWideProduct(Op op, PatternRewriter &rewriter) {
  Type type = op.getLhs().getType();
  auto element = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  if (!element)
    return failure();
  Type wide = rewriter.getIntegerType(2 * element.getWidth());
  if (auto vector = dyn_cast<VectorType>(type))
    wide = vector.clone(wide);
  Location loc = op.getLoc();
  Value lhs = Extend::create(rewriter, loc, wide, op.getLhs());
  Value rhs = Extend::create(rewriter, loc, wide, op.getRhs());
  Value product = arith::MulIOp::create(rewriter, loc, lhs, rhs);
  Value shifted = arith::ShRUIOp::create(
      rewriter, loc, product,
      createScalarOrSplatConstant(rewriter, loc, wide,
                                  int64_t{element.getWidth()}));
  Value low = arith::TruncIOp::create(rewriter, loc, type, product);
  Value high = arith::TruncIOp::create(rewriter, loc, type, shifted);
  rewriter.replaceOp(op, {low, high});
  return success();
}

static LogicalResult expandMagnitude(math::AbsIOp op,
                                     PatternRewriter &rewriter) {
  Value number = op.getOperand();
  Value zero = arith::ConstantOp::create(rewriter, op.getLoc(),
                                         rewriter.getZeroAttr(op.getType()));
  Value negated = arith::SubIOp::create(rewriter, op.getLoc(), zero, number);
  rewriter.replaceOpWithNewOp<arith::MaxSIOp>(op, number, negated);
  return success();
}

static LogicalResult expandCarry(arith::AddUIExtendedOp op,
                                 PatternRewriter &rewriter) {
  Value sum =
      arith::AddIOp::create(rewriter, op.getLoc(), op.getLhs(), op.getRhs());
  Value carry = arith::CmpIOp::create(
      rewriter, op.getLoc(), arith::CmpIPredicate::ult, sum, op.getLhs());
  rewriter.replaceOp(op, {sum, carry});
  return success();
}

static LogicalResult expandAssertion(cf::AssertOp op,
                                     PatternRewriter &rewriter) {
  auto branch = scf::IfOp::create(rewriter, op.getLoc(), op.getArg(),
                                  /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.elseBlock());
  LLVM::Trap::create(rewriter, op.getLoc())
      ->setDiscardableAttr(kMessageAttr, op.getMsgAttr());
  rewriter.eraseOp(op);
  return success();
}

FrozenRewritePatternSet pcf::getExpansions(MLIRContext *context,
                                           int64_t lanes) {
  RewritePatternSet patterns(context);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorContractLoweringPatterns(
      patterns, vector::VectorContractLowering::OuterProduct);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorMaskMaterializationPatterns(
      patterns, /*force32BitVectorIndices=*/false);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerReduction);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorStepLoweringPatterns(patterns);
  vector::populateVectorTransposeLoweringPatterns(
      patterns, vector::VectorTransposeLowering::EltWise);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  vector::populateVectorFromElementsUnrollPatterns(patterns);
  vector::populateVectorToElementsUnrollPatterns(patterns);
  vector::populateVectorRankReducingFMAPattern(patterns);
  math::populateExpansionPatterns(patterns, {"ctlz"});
  patterns.add(expandIsNaN)
      .add(compareWithInfinity<math::IsInfOp, arith::CmpFPredicate::OEQ>)
      .add(compareWithInfinity<math::IsFiniteOp, arith::CmpFPredicate::ONE>)
      .add(expandClamp)
      .add(expandSincos)
      .add(expandWideProduct<arith::MulSIExtendedOp, arith::ExtSIOp>)
      .add(expandWideProduct<arith::MulUIExtendedOp, arith::ExtUIOp>)
      .add(expandMagnitude)
      .add(expandCarry)
      .add(expandAssertion);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateGpuBreakDownSubgroupReducePatterns(patterns);
  populateGpuLowerSubgroupReduceToShufflePatterns(patterns, lanes);
  populateGpuLowerClusteredSubgroupReduceToShufflePatterns(patterns, lanes);
  return patterns;
}
