#include "Runtime/Overlap.h"
#include "Dice.h"

#include <gtest/gtest.h>
#include <set>

using namespace mlir::pcf::runtime;
using mlir::pcf::test::Dice;

/// Against a list of every byte of two small views.
TEST(Overlap, IsFoundExactly) {
  Dice dice(1);
  auto below = [&](size_t limit) {
    return static_cast<int64_t>(dice.below(limit));
  };
  std::array<std::byte, 1024> memory{};
  int refused = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    Function function{"main"};
    std::vector<Shape> shapes, strides;
    std::vector<void *> pointers;
    std::set<int64_t> taken;
    bool overlaps = false;
    for (Role role : {Role::Input, Role::Inout}) {
      const ElementType *type = ElementType::find(dice.choose({"i8", "f16"}));
      auto bytes = static_cast<int64_t>(type->bytes);
      Shape shape{1 + below(4), 1 + below(4)}, steps{below(30) - 8, below(5)};
      int64_t first = 200 + below(24);
      for (int64_t i = 0; i < shape[0]; ++i)
        for (int64_t j = 0; j < shape[1]; ++j)
          for (int64_t byte = 0; byte < bytes; ++byte)
            overlaps |=
                !taken
                     .insert(first + (i * steps[0] + j * steps[1]) * bytes +
                             byte)
                     .second &&
                role == Role::Inout;
      function.values.push_back({"arg",
                                 role,
                                 type,
                                 {{shape[0]}, {shape[1]}},
                                 {{steps[0]}, {steps[1]}}});
      shapes.push_back(shape);
      strides.push_back(steps);
      pointers.push_back(&memory[first]);
    }
    Result<Binding> binding = Binding::bind(function, shapes, strides);
    ASSERT_TRUE(binding);
    ASSERT_EQ(checkOverlaps(*binding, pointers).has_value(), overlaps) << trial;
    refused += overlaps;
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 3000);
}
