#ifndef PCF_TEST_UNIT_DICE_H
#define PCF_TEST_UNIT_DICE_H

#include <algorithm>
#include <random>
#include <vector>

namespace mlir::pcf::test {

/// Seeded choices that are the same with every standard library.
class Dice {
public:
  explicit Dice(uint64_t seed) : random(seed) {}

  size_t below(size_t limit) { return random() % limit; }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <typename T>
  T choose(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  std::vector<size_t> shuffle(std::vector<size_t> list) {
    for (size_t index = list.size(); index > 1; --index)
      std::swap(list[index - 1], list[below(index)]);
    return list;
  }

private:
  std::mt19937_64 random;
};

} // namespace mlir::pcf::test

#endif // PCF_TEST_UNIT_DICE_H
