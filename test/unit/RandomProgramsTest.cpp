#include "Harness.h"
#include "RandomProgram.h"

#include "llvm/Support/Process.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::pcf::test;

static uint64_t getSetting(StringRef name, uint64_t usual) {
  uint64_t value = 0;
  return llvm::to_integer(llvm::sys::Process::GetEnv(name).value_or(""), value)
             ? value
             : usual;
}

namespace {
class RandomPrograms : public testing::TestWithParam<uint64_t> {};
class RandomGraphs : public RandomPrograms {};
class RandomSoftmaxes : public RandomPrograms {};
class RandomQuantized : public RandomPrograms {};
class RandomConvolutions : public RandomPrograms {};
class RandomRoles : public RandomPrograms {};
} // namespace

/// What `pcf-run` needs to show the fault again.
static std::string describe(const RandomProgram &program, ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << "// --target=" << program.options.target
         << " --tile=" << program.options.tile
         << " --strategy=" << program.options.strategy
         << " --split-k=" << program.options.splitK
         << " --stream-k=" << program.options.streamK
         << " --persistent=" << program.options.persistent
         << "\n// SHAPES: " << program.shapes << '\n';
  if (module)
    stream << module;
  else
    stream << program.text;
  return text;
}

static void checkProgram(uint64_t seed, bool hasRoles) {
  // A forced tile or plan may be refused, but only as such, and the planner's
  // own may not.
  for (bool isForced : {true, false}) {
    RandomProgram program = RandomProgram::generate(seed, isForced, hasRoles);
    Harness harness;
    OwningOpRef<ModuleOp> module = harness.parse(program.text);
    std::string fault =
        module ? harness.check(*module, program) : harness.takeErrors();
    auto mentions = [&](StringRef text) {
      return StringRef(fault).contains(text);
    };
    if (isForced &&
        (mentions("cannot use a tile of") ||
         mentions("its tile has no bound") || mentions("is not for parallel") ||
         mentions("the plan's tile needs")))
      continue;
    // A caller may fuse more into one tile than a workgroup can hold.
    if (StringRef(program.text).contains("fuse_me") &&
        (mentions("needs a bound on its size") || mentions("bytes of LDS but")))
      GTEST_SKIP() << fault;
    EXPECT_EQ(fault, "") << describe(program, *module);
    return;
  }
}

TEST_P(RandomPrograms, MatchTheReference) { checkProgram(GetParam(), false); }
TEST_P(RandomRoles, MatchTheReference) { checkProgram(GetParam(), true); }

static void checkAsItIs(const RandomProgram &program) {
  Harness harness;
  OwningOpRef<ModuleOp> module = harness.parse(program.text);
  EXPECT_EQ(module ? harness.check(*module, program) : harness.takeErrors(), "")
      << describe(program, *module);
}

TEST_P(RandomGraphs, MatchTheReference) {
  checkAsItIs(RandomProgram::generateGraph(GetParam()));
}
TEST_P(RandomSoftmaxes, MatchTheReference) {
  checkAsItIs(RandomProgram::generateSoftmax(GetParam()));
}
TEST_P(RandomQuantized, MatchTheReference) {
  checkAsItIs(RandomProgram::generateQuantized(GetParam()));
}

TEST_P(RandomConvolutions, MatchTheReference) {
  checkAsItIs(RandomProgram::generateConvolution(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(
    Seed, RandomConvolutions,
    testing::Range<uint64_t>(0, getSetting("PCF_RANDOM_CONVOLUTIONS", 60)));
INSTANTIATE_TEST_SUITE_P(
    Seed, RandomQuantized,
    testing::Range<uint64_t>(0, getSetting("PCF_RANDOM_QUANTIZED", 150)));
INSTANTIATE_TEST_SUITE_P(
    Seed, RandomSoftmaxes,
    testing::Range<uint64_t>(0, getSetting("PCF_RANDOM_SOFTMAXES", 60)));
INSTANTIATE_TEST_SUITE_P(
    Seed, RandomGraphs,
    testing::Range<uint64_t>(0, getSetting("PCF_RANDOM_GRAPHS", 80)));
INSTANTIATE_TEST_SUITE_P(
    Seed, RandomPrograms,
    testing::Range<uint64_t>(0, getSetting("PCF_RANDOM_PROGRAMS", 200)));
INSTANTIATE_TEST_SUITE_P(
    Seed, RandomRoles,
    testing::Range<uint64_t>(0, getSetting("PCF_RANDOM_ROLES", 60)));
