#include "Runtime/Array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>
#include <sys/mman.h>

using namespace mlir::pcf::runtime;

std::string mlir::pcf::runtime::toString(const Shape &shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : "x") + std::to_string(size);
  return shape.empty() ? "-" : text;
}

void Array::Unmap::operator()(std::byte *address) const {
  munmap(address, bytes);
}

Result<Array> Array::allocate(const ElementType &type, Shape shape) {
  // An access that strays from one array should not land in the next.
  constexpr size_t kGap = 1 << 20;
  size_t count = 1, bytes = 0;
  bool fits = std::ranges::all_of(shape, [&](int64_t size) {
    return size >= 0 && !__builtin_mul_overflow(count, size, &count);
  });
  fits = fits && !__builtin_mul_overflow(count, type.bytes, &bytes) &&
         !__builtin_add_overflow(bytes, kGap, &bytes);
  void *address = fits
                      ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                      : MAP_FAILED;
  if (address == MAP_FAILED)
    return Error{"cannot allocate an array of " + toString(shape) + " " +
                 std::string(type.name)};
  return Array(type, std::move(shape), count,
               {static_cast<std::byte *>(address), Unmap{bytes}});
}

Result<Array> Array::clone() const {
  Result<Array> copy = allocate(*type, shape);
  if (copy)
    std::ranges::copy(getBytes(), copy->at(0));
  return copy;
}

void Array::fillRandomly(std::mt19937_64 &random, bool fullPrecision) {
  // The standard's distributions differ between libraries, and a seed should
  // not.
  auto below = [&](uint64_t limit) {
    return static_cast<double>(random() % limit);
  };
  for (size_t index = 0; index < count; ++index) {
    double value = 0;
    if (type->name == "i1")
      value = below(2);
    else if (!type->isFloat())
      value = type->bytes == 1 ? below(256) - 128 : below(16);
    else if (!fullPrecision)
      value = (below(9) - 4) / 4;
    else if (value = (1 + 15 * std::ldexp(below(uint64_t{1} << 53), -53)) / 16;
             below(2) != 0)
      value = -value;
    type->encode(value, at(index));
  }
}

static double findMedianMagnitude(const Array &array) {
  std::vector<double> magnitudes;
  for (size_t index = 0; index < array.getCount(); ++index)
    if (double value = array.getType().decode(array.at(index));
        std::isfinite(value))
      magnitudes.push_back(std::abs(value));
  auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return magnitudes.empty() ? 0 : *middle;
}

std::optional<std::string> Array::findMismatch(const Array &expected) const {
  if (type != expected.type || shape != expected.shape)
    return "it is " + toString(shape) + " " + std::string(type->name) +
           ", but should be " + toString(expected.shape) + " " +
           std::string(expected.type->name);
  // One rounding of the result, and what summing in another order may change.
  double epsilon = std::ldexp(1, -type->mantissaBits),
         floor = type->bytes == 8 ? 1e-12 : 2e-5;
  double slack = (floor + std::min(epsilon, 1e-3)) *
                 std::max(findMedianMagnitude(expected), 1.0);
  auto isClose = [&](size_t index) {
    double got = type->decode(at(index)),
           want = type->decode(expected.at(index));
    if (!type->isFloat())
      return type->bytes == 1
                 ? got == want
                 : !std::memcmp(at(index), expected.at(index), type->bytes);
    if (!std::isfinite(want))
      return got == want || (std::isnan(got) && std::isnan(want));
    return std::abs(got - want) <=
           slack + (floor + 1.01 * epsilon) * std::abs(want);
  };
  size_t wrong = 0, first = 0;
  for (size_t index = 0; index < count; ++index)
    if (!isClose(index) && wrong++ == 0)
      first = index;
  if (!wrong)
    return std::nullopt;

  std::string position;
  for (size_t dim = shape.size(), rest = first; dim--; rest /= shape[dim])
    position.insert(0, (dim ? ", " : "") + std::to_string(rest % shape[dim]));
  std::ostringstream text;
  text.precision(10);
  text << wrong << " of " << count << " elements are wrong; the first, at ["
       << position << "], is " << type->decode(at(first)) << " but should be "
       << type->decode(expected.at(first));
  return text.str();
}
