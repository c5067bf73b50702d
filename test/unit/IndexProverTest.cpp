// Whatever the prover claims of random indices must hold for all their values.

#include "Support/IndexProver.h"
#include "Dice.h"
#include "pcf/Layout/Layout.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace mlir::pcf;

static AffineExpr makeExpr(test::Dice &dice, MLIRContext *context, int depth) {
  auto number = static_cast<int64_t>(1 + dice.below(4));
  if (depth == 0)
    return dice.oneIn(4) ? getAffineConstantExpr(number - 2, context)
                         : getAffineDimExpr(dice.below(2), context);
  AffineExpr lhs = makeExpr(dice, context, depth - 1),
             rhs = makeExpr(dice, context, depth - 1);
  return dice.choose({lhs + rhs, lhs - rhs, lhs * number, lhs.floorDiv(number),
                      lhs.ceilDiv(number), lhs % number});
}

TEST(IndexProver, ClaimsOnlyWhatHolds) {
  constexpr int64_t kTrials = 3000, kSizes = 13;
  MLIRContext context;
  context.loadDialect<affine::AffineDialect, tensor::TensorDialect>();
  OpBuilder builder(&context);
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  Block &block = *module->getBody();
  Value tensor = block.addArgument(
      RankedTensorType::get({ShapedType::kDynamic, ShapedType::kDynamic},
                            builder.getF32Type()),
      loc);
  builder.setInsertionPointToStart(&block);
  SmallVector<Value> sizes{tensor::DimOp::create(builder, loc, tensor, 0),
                           tensor::DimOp::create(builder, loc, tensor, 1)};

  test::Dice dice(1);
  IndexProver prover(&context);
  int64_t equalities = 0, orders = 0;
  for (int64_t trial = 0; trial < kTrials; ++trial) {
    std::array exprs{makeExpr(dice, &context, 2), makeExpr(dice, &context, 2)};
    auto expand = [&](AffineExpr expr) {
      return prover.expand(affine::AffineApplyOp::create(
                               builder, loc, AffineMap::get(2, 0, expr), sizes)
                               .getResult());
    };
    AffineExpr lhs = expand(exprs[0]), rhs = expand(exprs[1]);
    bool isEqual = prover.isEqual(lhs, rhs),
         isAtLeast = prover.isAtLeast(lhs, rhs);
    equalities += isEqual;
    orders += isAtLeast && !isEqual;
    for (int64_t point = 0; point < kSizes * kSizes; ++point) {
      int64_t gap = evaluate(exprs[0], {point / kSizes, point % kSizes}) -
                    evaluate(exprs[1], {point / kSizes, point % kSizes});
      ASSERT_TRUE((!isEqual || gap == 0) && (!isAtLeast || gap >= 0))
          << "trial " << trial;
    }
  }
  // A prover that claims nothing would pass too.
  EXPECT_GT(equalities, kTrials / 100);
  EXPECT_GT(orders, kTrials / 100);
}

TEST(IndexProver, FindsDivisorsThroughMinima) {
  MLIRContext context;
  context.loadDialect<affine::AffineDialect>();
  OpBuilder builder(&context);
  Location loc = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  Value size = module->getBody()->addArgument(builder.getIndexType(), loc);
  builder.setInsertionPointToStart(module->getBody());
  AffineExpr x = builder.getAffineDimExpr(0);
  auto least = [&](Value of, AffineExpr expr, int64_t limit) -> Value {
    return affine::AffineMinOp::create(
        builder, loc,
        AffineMap::get(1, 0, {expr, builder.getAffineConstantExpr(limit)},
                       &context),
        of);
  };
  IndexProver prover(&context);
  Value whole = least(size, x * 8, 128);
  EXPECT_EQ(prover.getDivisor(prover.expand(whole)), 8);
  EXPECT_EQ(prover.getDivisor(prover.expand(least(whole, x - 16, 12))), 4);
  EXPECT_EQ(prover.getDivisor(prover.expand(least(whole, x - 3, 16))), 1);
}
