#include "Analysis/SizeReader.h"
#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct Case {
  const char *op;
  int64_t (*expected)(int64_t, int64_t);
};
} // namespace

/// The manifest's arithmetic against that of C++, in a narrow type too.
TEST(Sizes, RoundAndWrapAsTheOpsDo) {
  using Number = int64_t;
  const Case cases[] = {
      {"%y = arith.divsi %a, %b : index",
       [](Number a, Number b) { return a / b; }},
      {"%y = arith.remsi %a, %b : index",
       [](Number a, Number b) { return a % b; }},
      {"%y = arith.floordivsi %a, %b : index",
       [](Number a, Number b) { return llvm::divideFloorSigned(a, b); }},
      {"%y = arith.ceildivsi %a, %b : index",
       [](Number a, Number b) { return llvm::divideCeilSigned(a, b); }},
      {"%y = arith.minui %a, %b : index",
       [](Number a, Number b) { return Number(std::min<uint64_t>(a, b)); }},
      {"%c = arith.cmpi ult, %a, %b : index\n%y = arith.select %c, %b, %a : "
       "index",
       [](Number a, Number b) { return Number(std::max<uint64_t>(a, b)); }},
      {"%c = arith.cmpi sgt, %a, %b : index\n%y = arith.index_cast %c : i1 to "
       "index",
       [](Number a, Number b) { return -Number(a > b); }},
      {"%p = arith.muli %i, %j : i8\n%y = arith.index_cast %p : i8 to index",
       [](Number a, Number b) { return llvm::SignExtend64<8>(a * b); }},
      {"%q = arith.divui %i, %j : i8\n%y = arith.index_castui %q : i8 to index",
       [](Number a, Number b) { return (a & 255) / (b & 255); }}};
  for (auto [op, expected] : cases) {
    test::Harness harness;
    OwningOpRef<ModuleOp> module = harness.parse(llvm::formatv(R"(
      func.func @main(%a: index, %b: index) -> index {{
        %i = arith.index_cast %a : index to i8
        %j = arith.index_cast %b : index to i8
        {0}
        return %y : index
      })",
                                                               op)
                                                     .str());
    ASSERT_TRUE(module) << harness.takeErrors();
    auto function = *module->getOps<func::FuncOp>().begin();
    runtime::Size size =
        SizeReader(function)
            .read(function.front().getTerminator()->getOperand(0))
            .value_or(runtime::Size());
    for (int64_t a : {-300, -7, -1, 0, 6, 7, 200})
      for (int64_t b : {-100, -2, 1, 2, 7})
        EXPECT_EQ(size.evaluate({{"arg0", a}, {"arg1", b}}), expected(a, b))
            << op << " of " << a << " and " << b;
  }
}
