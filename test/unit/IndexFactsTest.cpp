// Whatever is claimed of random index arithmetic in a kernel must hold on every
// thread, for every workgroup and argument.

#include "Analysis/IndexFacts.h"
#include "Dice.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/MathExtras.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kLanes = 4, kThreads = 8, kWorkgroups = 5;
constexpr std::array<int64_t, 5> kArguments{-1000, -3, 0, 6, 1001};
constexpr int64_t kRuns = kThreads * kWorkgroups * kArguments.size();

namespace {
/// An index, and what it is in each run. The thread varies fastest.
struct Index {
  Value value;
  std::array<int64_t, kRuns> runs;
};

class KernelWriter {
public:
  explicit KernelWriter(gpu::GPUFuncOp kernel)
      : builder(ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(),
                                                   &kernel.getBody().front())),
        leaves{define(gpu::LaneIdOp::create(builder, nullptr),
                      [](int64_t run) { return run % kLanes; }),
               define(gpu::SubgroupIdOp::create(builder, nullptr),
                      [](int64_t run) { return run % kThreads / kLanes; }),
               define(gpu::BlockIdOp::create(builder, gpu::Dimension::x),
                      [](int64_t run) { return run / kThreads % kWorkgroups; }),
               define(kernel.getArgument(0), [](int64_t run) {
                 return kArguments[run / kThreads / kWorkgroups];
               })} {}

  Index write(int depth);
  Index writeComparison(const Index &a, const Index &b);

private:
  static Index define(Value value, function_ref<int64_t(int64_t)> inRun) {
    Index index{value};
    for (int64_t run : llvm::seq(kRuns))
      index.runs[run] = inRun(run);
    return index;
  }
  Index writeConstant(int64_t least, int64_t most) {
    int64_t number = least + static_cast<int64_t>(dice.below(most - least + 1));
    return define(arith::ConstantIndexOp::create(builder, number),
                  [&](int64_t) { return number; });
  }
  template <typename Op>
  Index apply(const Index &a, const Index &b,
              function_ref<int64_t(int64_t, int64_t)> meaning) {
    return define(Op::create(builder, a.value, b.value), [&](int64_t run) {
      return meaning(a.runs[run], b.runs[run]);
    });
  }
  Index writeByConstant(const Index &a);

  test::Dice dice{1};
  ImplicitLocOpBuilder builder;
  std::array<Index, 4> leaves;
};
} // namespace

Index KernelWriter::writeByConstant(const Index &a) {
  Index by = writeConstant(1, 8);
  switch (dice.below(6)) {
  case 0:
    return apply<arith::DivSIOp>(a, by, std::divides());
  case 1:
    return apply<arith::FloorDivSIOp>(
        a, by, llvm::divideFloorSigned<int64_t, int64_t>);
  case 2:
    return apply<arith::RemSIOp>(a, by, std::modulus());
  case 3:
    return apply<arith::RemUIOp>(a, by, std::modulus<uint64_t>());
  case 4:
    return apply<arith::AndIOp>(a, by, std::bit_and());
  default:
    return apply<arith::ShRSIOp>(a, by,
                                 [](int64_t x, int64_t y) { return x >> y; });
  }
}

Index KernelWriter::writeComparison(const Index &a, const Index &b) {
  auto predicate = static_cast<arith::CmpIPredicate>(
      dice.below(arith::getMaxEnumValForCmpIPredicate() + 1));
  return define(arith::CmpIOp::create(builder, predicate, a.value, b.value),
                [&](int64_t run) {
                  return arith::applyCmpPredicate(predicate,
                                                  APInt(64, a.runs[run], true),
                                                  APInt(64, b.runs[run], true));
                });
}

Index KernelWriter::write(int depth) {
  if (depth == 0)
    return dice.oneIn(3) ? writeConstant(-4, 8)
                         : leaves[dice.below(leaves.size())];
  Index a = write(depth - 1);
  if (dice.oneIn(2))
    return writeByConstant(a);
  Index b = write(static_cast<int>(dice.below(depth)));
  switch (dice.below(5)) {
  case 0:
    return apply<arith::AddIOp>(a, b, std::plus());
  case 1:
    return apply<arith::SubIOp>(a, b, std::minus());
  case 2:
    return apply<arith::MulIOp>(a, writeConstant(-4, 8), std::multiplies());
  case 3:
    return apply<arith::MinSIOp>(a, b, std::ranges::min);
  default:
    return apply<arith::MaxSIOp>(a, b, std::ranges::max);
  }
}

static bool holds(const Facts &facts, const Index &index) {
  return llvm::all_of(llvm::seq(kRuns), [&](int64_t run) {
    int64_t value = index.runs[run];
    return facts.min <= value && value <= facts.max &&
           (facts.divisor ? value % facts.divisor : value) == 0 &&
           (!facts.isUniform || value == index.runs[run - run % kLanes]) &&
           (facts.table.empty() || value == facts.table[run % kThreads]);
  });
}

TEST(IndexFacts, ClaimOnlyWhatHolds) {
  constexpr int64_t kTrials = 3000;
  MLIRContext context;
  context.loadDialect<arith::ArithDialect, gpu::GPUDialect>();
  OpBuilder builder(&context);
  OwningOpRef<gpu::GPUFuncOp> kernel = gpu::GPUFuncOp::create(
      builder, builder.getUnknownLoc(), "kernel",
      builder.getFunctionType(builder.getIndexType(), {}));
  kernel->setKnownBlockSize(ArrayRef<int32_t>{kThreads, 1, 1});
  kernel->setKnownGridSize(ArrayRef<int32_t>{kWorkgroups, 1, 1});
  KernelWriter writer(*kernel);
  IndexFacts analysis(*kernel, kLanes);

  int64_t bounded = 0, multiples = 0, decided = 0;
  for (int64_t trial = 0; trial < kTrials; ++trial) {
    Index index = writer.write(4),
          condition = writer.writeComparison(index, writer.write(1));
    const Facts &facts = analysis.get(index.value);
    ASSERT_TRUE(holds(facts, index)) << "trial " << trial;
    ASSERT_TRUE(holds(analysis.get(LinearForm::of(index.value)), index))
        << "trial " << trial;
    ASSERT_TRUE(holds(analysis.get(condition.value), condition))
        << "trial " << trial;
    if (!facts.table.empty())
      continue;
    bounded += facts.max < Facts::kUnbounded;
    multiples += facts.divisor > 1;
    decided += analysis.get(condition.value).getConstant().has_value();
  }
  // An analysis that claims nothing would pass too.
  EXPECT_GT(std::min({bounded, multiples, decided}), kTrials / 100);
}
