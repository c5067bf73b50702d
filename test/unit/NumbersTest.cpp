// Each conversion of a small float, on every code and every target, against
// the definitions of the OCP's formats.

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

#include <bit>

using namespace mlir;
using namespace mlir::pcf;
using llvm::formatv;

namespace {
struct Format {
  /// What the codes with the greatest exponent are. `UnsignedZero` is the
  /// family of gfx942, whose one NaN has the code of -0.
  enum Top : uint8_t { Numbers, LastIsNan, Ieee, UnsignedZero };

  const char *name;
  int exponentBits, mantissaBits, bias;
  Top top;

  int getSign() const { return 1 << (exponentBits + mantissaBits); }
  /// As if the format had no end, and no special codes.
  double getMagnitude(int code) const {
    int exponent = code >> mantissaBits, mantissa = code % (1 << mantissaBits);
    double fraction = std::ldexp(mantissa, -mantissaBits);
    return exponent ? std::ldexp(1 + fraction, exponent - bias)
                    : std::ldexp(fraction, 1 - bias);
  }
  int getLargest() const {
    return getSign() - 1 -
           (top == Ieee ? 1 << mantissaBits
                        : static_cast<int>(top == LastIsNan));
  }

  double decode(int code) const {
    int rest = code % getSign();
    double value = getMagnitude(rest);
    if (rest > getLargest())
      value = top == Ieee && rest == getLargest() + 1 ? INFINITY : NAN;
    if (top == UnsignedZero && code == getSign())
      return NAN;
    return code < getSign() ? value : -value;
  }

  /// To nearest, and on a tie to the even code. Only a format without a NaN
  /// saturates.
  double round(double value) const {
    if (std::isnan(value))
      return top == Numbers ? 0 : value;
    int code = 0;
    auto getMiddle = [&] {
      return (getMagnitude(code) + getMagnitude(code + 1)) / 2;
    };
    while (code <= getLargest() &&
           (std::abs(value) > getMiddle() ||
            (std::abs(value) == getMiddle() && code % 2)))
      ++code;
    if (code > getLargest() && top != Numbers)
      return top == Ieee ? std::copysign(INFINITY, value) : NAN;
    if (!code && top == UnsignedZero)
      return 0;
    return std::copysign(getMagnitude(std::min(code, getLargest())), value);
  }
};

class SmallFloats
    : public testing::TestWithParam<std::tuple<Format, const char *>> {
protected:
  /// `body` makes `%y` of `%x`, which takes each of 65,536 codes.
  static void check(StringRef type, const Twine &body,
                    function_ref<double(int)> define) {
    std::string text = formatv(R"(
      func.func @main(%codes: tensor<65536xi16>) -> tensor<65536x{0}> {{
        %empty = tensor.empty() : tensor<65536x{0}>
        %result = linalg.map ins(%codes : tensor<65536xi16>) outs(%empty : tensor<65536x{0}>) (%x: i16, %out: {0}) {{
          {1}
          linalg.yield %y : {0}
        }
        return %result : tensor<65536x{0}>
      })",
                               type, body.str());
    CompileOptions options;
    options.target = std::get<1>(GetParam());
    runtime::Array result = options.target == "reference"
                                ? test::Harness().referOnAllBits(text)
                                : test::Harness().runOnAllBits(text, options);
    for (int bits = 0; bits < 1 << 16; ++bits) {
      double got = result.get(bits), want = define(bits);
      ASSERT_TRUE(std::isnan(want)
                      ? std::isnan(got)
                      : got == want && std::signbit(got) == std::signbit(want))
          << "bits " << bits << " give " << got << ", not " << want;
    }
  }

  /// `%code` from the low bits of `%x`, and `%scale` from its high ones.
  std::string split() const {
    return formatv(R"(
      %low = arith.trunci %x : i16 to i{0}
      %code = arith.bitcast %low : i{0} to {1}
      %eight = arith.constant 8 : i16
      %moved = arith.shrui %x, %eight : i16
      %high = arith.trunci %moved : i16 to i8
      %scale = arith.bitcast %high : i8 to f8E8M0FNU
    )",
                   format.exponentBits + format.mantissaBits + 1, format.name);
  }
  double decodeLow(int bits) const {
    return format.decode(bits % (2 * format.getSign()));
  }

  Format format = std::get<0>(GetParam());
};

class Scales : public SmallFloats {};
} // namespace

static double decodeScale(int byte) {
  return byte == 255 ? NAN : std::ldexp(1, byte - 127);
}
static double decodeBf16(int bits) { return std::bit_cast<float>(bits << 16); }

constexpr Format kHalf{"f16", 5, 10, 15, Format::Ieee};

TEST_P(SmallFloats, ExtendExactly) {
  for (const char *wide : {"f32", "bf16"})
    check(wide,
          split() +
              formatv("%y = arith.extf %code : {0} to {1}", format.name, wide),
          [&](int bits) { return decodeLow(bits); });
}

TEST_P(SmallFloats, RoundToNearestEven) {
  for (StringRef wide : {"f16", "bf16"})
    check(format.name,
          formatv("%wide = arith.bitcast %x : i16 to {0}\n%y = arith.truncf "
                  "%wide : {0} to {1}",
                  wide, format.name),
          [&](int bits) {
            return format.round(wide == "f16" ? kHalf.decode(bits)
                                              : decodeBf16(bits));
          });
}

TEST_P(SmallFloats, ExtendByEveryScale) {
  check("f32",
        split() +
            formatv(
                "%y = arith.scaling_extf %code, %scale : {0}, f8E8M0FNU to f32",
                format.name),
        [&](int bits) {
          return static_cast<float>(decodeLow(bits) * decodeScale(bits >> 8));
        });
}

TEST_P(SmallFloats, RoundByEveryScale) {
  check(format.name,
        split() + formatv(R"(
      %byte = arith.trunci %x : i16 to i8
      %steps = arith.sitofp %byte : i8 to f32
      %unit = arith.constant 0.0625 : f32
      %value = arith.mulf %steps, %unit : f32
      %y = arith.scaling_truncf %value, %scale : f32, f8E8M0FNU to {0})",
                          format.name),
        [&](int bits) {
          return format.round(static_cast<float>(
              static_cast<int8_t>(bits) / 16.0 / decodeScale(bits >> 8)));
        });
}

TEST_P(Scales, ExtendExactly) {
  check("f32", split() + "%y = arith.extf %scale : f8E8M0FNU to f32",
        [](int bits) { return decodeScale(bits >> 8); });
}

TEST_P(Scales, RoundAsAsked) {
  // From which multiple of a power of two on the next is taken.
  for (auto [mode, limit] : {std::pair("", 1.5), std::pair("toward_zero", 2.0),
                             std::pair("upward", 1.001)})
    check("f8E8M0FNU",
          formatv("%wide = arith.bitcast %x : i16 to bf16\n%y = arith.truncf "
                  "%wide {0} : bf16 to f8E8M0FNU",
                  mode),
          [limit = limit](int bits) {
            int byte = 0;
            while (byte < 255 &&
                   !(std::abs(decodeBf16(bits)) < limit * decodeScale(byte)))
              ++byte;
            return decodeScale(byte);
          });
}

constexpr Format kFormats[] = {{"f4E2M1FN", 2, 1, 1, Format::Numbers},
                               {"f8E4M3FN", 4, 3, 7, Format::LastIsNan},
                               {"f8E5M2", 5, 2, 15, Format::Ieee},
                               {"f8E4M3FNUZ", 4, 3, 8, Format::UnsignedZero},
                               {"f8E5M2FNUZ", 5, 2, 16, Format::UnsignedZero}};
constexpr const char *kTargets[] = {"gfx90a", "gfx942", "gfx950", "sm_90",
                                    "reference"};

static std::string
getName(const testing::TestParamInfo<SmallFloats::ParamType> &test) {
  return formatv("{0}_{1}", std::get<0>(test.param).name,
                 std::get<1>(test.param));
}

INSTANTIATE_TEST_SUITE_P(All, SmallFloats,
                         testing::Combine(testing::ValuesIn(kFormats),
                                          testing::ValuesIn(kTargets)),
                         getName);
INSTANTIATE_TEST_SUITE_P(All, Scales,
                         testing::Combine(testing::Values(kFormats[0]),
                                          testing::ValuesIn(kTargets)),
                         getName);

TEST(Runtime, EncodesWhatItDecodes) {
  for (const Format &format : kFormats)
    for (int code = 0; code < 2 * format.getSign(); ++code) {
      const runtime::ElementType &type =
          *runtime::ElementType::find(format.name);
      double value = format.decode(code);
      if (!std::isfinite(value) || value == 0)
        continue;
      int encoded = 0;
      type.encode(value, &encoded);
      EXPECT_EQ(encoded, code);
      EXPECT_EQ(type.decode(&code), value);
    }
}
