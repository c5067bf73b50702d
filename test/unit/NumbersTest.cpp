// The compiler's, the runtime's and LLVM's idea of each narrow float must
// agree.

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct Format {
  const char *name;
  APFloat::Semantics semantics;
};

class NarrowFloats : public testing::TestWithParam<Format> {
protected:
  static APFloat fromBits(APFloat::Semantics format, uint64_t bits) {
    const llvm::fltSemantics &semantics = APFloat::EnumToSemantics(format);
    return {semantics, APInt(APFloat::getSizeInBits(semantics), bits)};
  }

  static void expectSame(double got, const APFloat &want, uint64_t input) {
    EXPECT_TRUE(want.isNaN() ? std::isnan(got)
                             : got == want.convertToDouble() &&
                                   std::signbit(got) == want.isNegative())
        << "bits " << input << " give " << got << ", not "
        << want.convertToDouble();
  }

  /// Runs a cast on a kernel, for every bit pattern of its input.
  void checkCast(StringRef op, Format from, Format to) {
    const runtime::ElementType &type = *runtime::ElementType::find(from.name);
    int64_t count = int64_t{1} << (8 * type.bytes);
    runtime::Array result = test::Harness().runOnAllBits(
        llvm::formatv(
            "func.func @main(%x: tensor<{0}x{1}>) -> tensor<{0}x{2}> {{\n %y = "
            "arith.{3} %x : tensor<{0}x{1}> to tensor<{0}x{2}>\n"
            "return %y : tensor<{0}x{2}>\n}",
            count, from.name, to.name, op)
            .str(),
        {});
    for (int64_t bits = 0; bits < count && !HasFailure(); ++bits) {
      APFloat want = fromBits(from.semantics, bits);
      bool isInexact = false;
      want.convert(APFloat::EnumToSemantics(to.semantics),
                   APFloat::rmNearestTiesToEven, &isInexact);
      expectSame(result.get(bits), want, bits);
    }
  }
};
} // namespace

TEST_P(NarrowFloats, DecodeAndEncodeAsLlvmDoes) {
  const runtime::ElementType &type =
      *runtime::ElementType::find(GetParam().name);
  for (uint64_t bits = 0; bits < 256; ++bits) {
    APFloat want = fromBits(GetParam().semantics, bits);
    expectSame(type.decode(&bits), want, bits);
    uint64_t encoded = 0;
    if (!want.isFiniteNonZero())
      continue;
    type.encode(want.convertToDouble(), &encoded);
    EXPECT_EQ(encoded, bits);
  }
}

TEST_P(NarrowFloats, ExtendExactly) {
  checkCast("extf", GetParam(), {"f32", APFloat::S_IEEEsingle});
}

TEST_P(NarrowFloats, RoundToNearestEven) {
  checkCast("truncf", {"f16", APFloat::S_IEEEhalf}, GetParam());
  checkCast("truncf", {"bf16", APFloat::S_BFloat}, GetParam());
}

INSTANTIATE_TEST_SUITE_P(
    All, NarrowFloats,
    testing::Values(Format{"f8E4M3FN", APFloat::S_Float8E4M3FN},
                    Format{"f8E5M2", APFloat::S_Float8E5M2},
                    Format{"f8E4M3FNUZ", APFloat::S_Float8E4M3FNUZ},
                    Format{"f8E5M2FNUZ", APFloat::S_Float8E5M2FNUZ}),
    [](const auto &test) { return test.param.name; });
