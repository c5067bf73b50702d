#include "Runtime/Array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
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

Result<Array> Array::widen() const {
  if (!type->isFloat())
    return clone();
  Result<Array> wide = allocate(type->getWide(), shape);
  for (size_t index = 0; wide && index < count; ++index) {
    double value = get(index);
    std::memcpy(wide->at(index), &value, sizeof(value));
  }
  return wide;
}

void Array::fillRandomly(std::mt19937_64 &random, Range range) {
  // The standard's distributions differ between libraries, and a seed should
  // not.
  auto below = [&](uint64_t limit) {
    return static_cast<double>(random() % limit);
  };
  for (size_t index = 0; index < count; ++index) {
    double value = 0;
    if (type->name == "i1") {
      value = below(2);
    } else if (type->kind == ElementType::Kind::PowerOfTwo) {
      value = std::exp2(below(4) - 2);
    } else if (type->isFloat() && type->isPacked()) {
      *at(index) = static_cast<std::byte>(random() % 16);
      continue;
    } else if (type->isFloat() && range == Range::Full) {
      value = (1 + 15 * std::ldexp(below(uint64_t{1} << 53), -53)) / 16;
      value = below(2) != 0 ? -value : value;
    } else if (type->isFloat()) {
      value = (below(9) - 4) / 4;
    } else if (range == Range::Small) {
      value = below(type->isPacked() ? 8 : 16);
    } else if (type->bytes == 1) {
      value = below(256) - 128;
    } else {
      // Every magnitude is as likely, so that small numbers meet large ones.
      auto bits = static_cast<int64_t>(random());
      bits >>= 63 - random() % (8 * type->bytes);
      std::memcpy(at(index), &bits, type->bytes);
      continue;
    }
    type->encode(value, at(index));
  }
}
