// Each function that has a cheaper form, on all 65,536 inputs of f16 and of
// bf16, against the host's library in f64.

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::pcf;

namespace {
struct Function {
  const char *name;
  /// Defines `%y` from `%x`, both of the type `!t`.
  const char *body;
  double (*exact)(double);
};

/// With the type of the array, and whether the body works in f32.
using Case = std::tuple<Function, const char *, bool>;
class Approximations : public testing::TestWithParam<Case> {};
} // namespace

constexpr Function kFunctions[] = {
    {"exp", "%y = math.exp %x : !t", [](double x) { return std::exp(x); }},
    {"exp2", "%y = math.exp2 %x : !t", [](double x) { return std::exp2(x); }},
    {"log", "%y = math.log %x : !t", [](double x) { return std::log(x); }},
    {"log2", "%y = math.log2 %x : !t", [](double x) { return std::log2(x); }},
    {"log10", "%y = math.log10 %x : !t",
     [](double x) { return std::log10(x); }},
    {"tanh", "%y = math.tanh %x : !t", [](double x) { return std::tanh(x); }},
    {"erf", "%y = math.erf %x : !t", [](double x) { return std::erf(x); }},
    {"sqrt", "%y = math.sqrt %x : !t", [](double x) { return std::sqrt(x); }},
    {"rsqrt", "%y = math.rsqrt %x : !t",
     [](double x) { return 1 / std::sqrt(x); }},
    {"over", "%c = arith.constant 3.0 : !t\n %y = arith.divf %c, %x : !t",
     [](double x) { return 3 / x; }},
    {"third", "%c = arith.constant 3.0 : !t\n %y = arith.divf %x, %c : !t",
     [](double x) { return x / 3; }},
    {"cube", "%c = arith.constant 3 : i64\n %y = math.fpowi %x, %c : !t, i64",
     [](double x) { return std::pow(x, 3); }},
    {"inverseSquare",
     "%c = arith.constant -2.0 : !t\n %y = math.powf %x, %c : !t",
     [](double x) { return std::pow(x, -2); }},
    {"sigmoid",
     "%c = arith.constant 1.0 : !t\n %n = arith.negf %x : !t\n"
     "%e = math.exp %n : !t\n %s = arith.addf %e, %c : !t\n"
     "%y = arith.divf %c, %s : !t",
     // As written, the power overflows f32 first.
     [](double x) { return x < -88.73 ? 0 : 1 / (1 + std::exp(-x)); }}};

static std::string writeProgram(const Function &function, StringRef type,
                                bool isInF32) {
  std::string body =
      isInF32
          ? llvm::formatv("(%in: {0}, %out: {0}) {{\n"
                          "%x = arith.extf %in : {0} to f32\n{1}\n"
                          "%z = arith.truncf %y : f32 to {0}\n"
                          "linalg.yield %z : {0}\n}",
                          type, function.body)
                .str()
          : llvm::formatv("(%x: !t, %out: !t) {{\n{0}\nlinalg.yield %y : !t\n}",
                          function.body)
                .str();
  return llvm::formatv(R"(!t = {1}
!all = tensor<65536x{0}>
func.func @main(%a: !all) -> !all {{
  %empty = tensor.empty() : !all
  %r = linalg.map ins(%a : !all) outs(%empty : !all) {2}
  return %r : !all
})",
                       type, isInF32 ? "f32" : type, body);
}

/// Expects each result to be what rounding gives of some number within `places`
/// last places of the exact one.
static void expectWithin(double places, const runtime::Array &result,
                         const Function &function) {
  const runtime::ElementType &type = result.getType();
  auto round = [&](double value) {
    APFloat number(value);
    bool isInexact = false;
    number.convert(type.name == "f16" ? APFloat::IEEEhalf() : APFloat::BFloat(),
                   APFloat::rmNearestTiesToEven, &isInexact);
    return number.convertToDouble();
  };
  for (size_t bits = 0; bits < result.getCount(); ++bits) {
    double x = type.decode(&bits), got = result.get(bits),
           want = function.exact(x);
    double error = std::ldexp(places, -type.mantissaBits - 1);
    auto [low, high] =
        std::minmax({round(want * (1 - error)), round(want * (1 + error))});
    ASSERT_TRUE(std::isnan(want) ? std::isnan(got)
                                 : got >= low && got <= high &&
                                       std::signbit(got) == std::signbit(want))
        << function.name << "(" << x << ") is " << got << ", not " << want;
  }
}

TEST_P(Approximations, AreWithinASixteenthOfAPlace) {
  auto [function, type, isInF32] = GetParam();
  for (const char *target : {"gfx942", "sm_90"}) {
    SCOPED_TRACE(target);
    expectWithin(
        1.0 / 16,
        test::Harness().runOnAllBits(writeProgram(function, type, isInF32),
                                     {.target = target, .emit = Emit::Rocdl}),
        function);
  }
}

INSTANTIATE_TEST_SUITE_P(
    All, Approximations,
    testing::Combine(testing::ValuesIn(kFunctions),
                     testing::Values("f16", "bf16"), testing::Bool()),
    [](const testing::TestParamInfo<Case> &test) {
      return llvm::formatv("{0}_{1}{2}", std::get<Function>(test.param).name,
                           std::get<1>(test.param),
                           std::get<bool>(test.param) ? "_in_f32" : "")
          .str();
    });
