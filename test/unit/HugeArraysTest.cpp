// Offsets and grids past 32 bits. Only the first and last workgroups run, and
// only the pages that they touch take memory.

#include "Conversion/Conversion.h"
#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct HugeCase {
  const char *name;
  /// Of C[b][m][n] = A[b][m][k] * B[b][k][n].
  int64_t b, m, n, k;
  bool isDynamic;
  const char *target, *strategy;
};

class HugeArrays : public testing::TestWithParam<HugeCase> {};
} // namespace

static std::string writeProgram(const HugeCase &sizes) {
  auto type = [&](int64_t rows, int64_t columns, StringRef element) {
    return sizes.isDynamic ? llvm::formatv("tensor<?x?x?x{0}>", element).str()
                           : llvm::formatv("tensor<{0}x{1}x{2}x{3}>", sizes.b,
                                           rows, columns, element)
                                 .str();
  };
  return llvm::formatv(R"(func.func @main(%a: {0}, %b: {1}, %c: {2}) -> {2} {{
    %d = linalg.batch_matmul ins(%a, %b : {0}, {1}) outs(%c : {2}) -> {2}
    return %d : {2}
  })",
                       type(sizes.m, sizes.k, "f16"),
                       type(sizes.k, sizes.n, "f16"),
                       type(sizes.m, sizes.n, "f32"));
}

TEST_P(HugeArrays, HaveTheirFirstAndLastElementsRight) {
  HugeCase sizes = GetParam();
  test::Harness harness;
  OwningOpRef<ModuleOp> module = harness.parse(writeProgram(sizes));
  FailureOr<Compiled> compiled =
      runPipeline(*module, {.target = sizes.target,
                            .strategy = sizes.strategy,
                            .persistent = "off"});
  ASSERT_TRUE(succeeded(compiled)) << harness.takeErrors();

  const runtime::Function &function = compiled->manifest.functions.front();
  std::vector<runtime::Array> arguments;
  for (auto [value, shape] : llvm::zip(
           function.values,
           std::array<runtime::Shape, 3>{{{sizes.b, sizes.m, sizes.k},
                                          {sizes.b, sizes.k, sizes.n},
                                          {sizes.b, sizes.m, sizes.n}}})) {
    auto array = runtime::Array::allocate(*value.type, shape);
    ASSERT_TRUE(array) << array.error().message;
    // The first elements meet in the first sum, and the last ones in the last.
    value.type->encode(2, array->at(0));
    value.type->encode(3, array->at(array->getCount() - 1));
    arguments.push_back(std::move(*array));
  }
  auto call = runtime::Call::bind(function, std::move(arguments));
  ASSERT_TRUE(call) << call.error().message;
  EXPECT_LT(call->grids.front()[0] * function.launches.front().block[0],
            int64_t{1} << 32);

  auto counters =
      emulator::run(getKernelModule(*compiled->module), *call, {.onlyEnds = 8});
  ASSERT_TRUE(counters) << counters.error().message;
  const runtime::Array &result = call->getOutputs().front();
  EXPECT_EQ(result.getType().decode(result.at(0)), 2 * 2 + 2);
  EXPECT_EQ(result.getType().decode(result.at(result.getCount() - 1)),
            3 * 3 + 3);
}

INSTANTIATE_TEST_SUITE_P(
    All, HugeArrays,
    testing::Values(
        HugeCase{"Result", 1, 65536, 32768, 16, false, "gfx942", ""},
        HugeCase{"FirstOperand", 1, 1 << 24, 32, 256, false, "gfx950", ""},
        HugeCase{"RowsGibibytesApart", 1, 16, 1 << 27, 32, false, "gfx942", ""},
        HugeCase{"DynamicSizes", 1, 16, 1 << 27, 32, true, "gfx90a", ""},
        HugeCase{"Grid", 1 << 27, 2, 2, 8, false, "gfx942", "matrix"},
        HugeCase{"Parallel", 1 << 21, 32, 32, 2, false, "gfx942", "parallel"}),
    [](const auto &test) { return test.param.name; });
