#include "Layout/Banks.h"

#include "gtest/gtest.h"

#include <set>

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kRows = 32, kBytes = 2, kRun = kMaxAccessBytes / kBytes,
                  kLanesInPhase = 8;

class Swizzle : public testing::TestWithParam<int64_t> {};

/// Each lane reads 16 bytes of its own row, and a row is written by adjacent
/// lanes.
TEST_P(Swizzle, FreesAColumnOfConflicts) {
  int64_t depth = GetParam();
  MLIRContext context;
  Layout layout{{kRows, depth},
                AffineMap::get(2, 0,
                               getAffineDimExpr(0, &context) * depth +
                                   getAffineDimExpr(1, &context))};
  BankModel banks = BankModel::inRuns(32, kRows, kLanesInPhase);
  auto access = [&](int64_t stride) {
    return BankAccess{
        &banks, kMaxAccessBytes,
        llvm::map_to_vector<0>(llvm::seq(kRows),
                               [&](int64_t lane) { return lane * stride; })};
  };
  std::array accesses{access(depth), access(kRun)};
  ASSERT_GT(countConflicts(layout, accesses, kBytes), 0);
  chooseSwizzle(layout, accesses, kBytes);

  // The lanes of a phase must take all eight runs of the banks.
  for (const BankAccess &each : accesses)
    for (int64_t first = 0; first < kRows; first += kLanesInPhase) {
      std::set<int64_t> runs;
      for (int64_t offset : ArrayRef(each.offsets).slice(first, kLanesInPhase))
        runs.insert(layout.applySwizzle(offset) / kRun % kLanesInPhase);
      EXPECT_EQ(std::ssize(runs), kLanesInPhase);
    }
  std::set<int64_t> places;
  for (int64_t offset : llvm::seq(kRows * depth)) {
    places.insert(layout.applySwizzle(offset));
    EXPECT_EQ(layout.applySwizzle(offset) % kRun, offset % kRun);
  }
  EXPECT_EQ(std::ssize(places), kRows * depth);
  EXPECT_EQ(*places.rbegin(), kRows * depth - 1);
}

INSTANTIATE_TEST_SUITE_P(Depth, Swizzle, testing::Values(16, 32, 64, 128, 256));
