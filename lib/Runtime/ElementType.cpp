#include "Runtime/ElementType.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace mlir::pcf::runtime;
using enum ElementType::Kind;

constexpr ElementType kTypes[] = {
    {"f64", 8, Ieee, 52, 1023},
    {"f32", 4, Ieee, 23, 127},
    {"f16", 2, Ieee, 10, 15},
    {"bf16", 2, Ieee, 7, 127},
    {"f8E5M2", 1, Ieee, 2, 15},
    {"f8E4M3FN", 1, FiniteWithNan, 3, 7},
    {"f8E5M2FNUZ", 1, FiniteWithUnsignedZero, 2, 16},
    {"f8E4M3FNUZ", 1, FiniteWithUnsignedZero, 3, 8},
    {"f8E8M0FNU", 1, PowerOfTwo, 0, 127},
    {"f4E2M1FN", 1, Finite, 1, 1},
    {"index", 8, Integer},
    {"i64", 8, Integer},
    {"i32", 4, Integer},
    {"i16", 2, Integer},
    {"i8", 1, Integer},
    {"i4", 1, Integer},
    {"i1", 1, Integer},
};

const ElementType *ElementType::find(std::string_view name) {
  const ElementType *type = std::ranges::find(kTypes, name, &ElementType::name);
  return type == std::end(kTypes) ? nullptr : type;
}

double ElementType::decode(const void *element) const {
  uint64_t bits = 0, sign = uint64_t{1} << (getBits() - 1);
  std::memcpy(&bits, element, bytes);
  if (name == "i1")
    return static_cast<double>(bits & 1);
  bits &= 2 * sign - 1;
  if (kind == PowerOfTwo)
    return bits == UINT8_MAX ? NAN
                             : std::ldexp(1, static_cast<int>(bits) - bias);
  if (!isFloat())
    return static_cast<double>(static_cast<int64_t>((bits ^ sign) - sign));

  uint64_t magnitude = bits & (sign - 1), one = uint64_t{1} << mantissaBits;
  uint64_t mantissa = magnitude % one, exponent = magnitude / one;
  double value =
      std::ldexp(static_cast<double>(exponent ? one + mantissa : mantissa),
                 std::max(static_cast<int>(exponent), 1) - bias - mantissaBits);
  if (kind == Ieee && exponent == (sign - 1) / one)
    value = mantissa ? NAN : INFINITY;
  if ((kind == FiniteWithNan && magnitude == sign - 1) ||
      (kind == FiniteWithUnsignedZero && bits == sign))
    value = NAN;
  return bits & sign ? -value : value;
}

void ElementType::encode(double value, void *element) const {
  uint64_t bits = 0;
  if (!isFloat()) {
    bits = static_cast<int64_t>(value) & (isPacked() ? 15 : -1);
  } else if (kind == PowerOfTwo) {
    bits = value == 0 ? 0 : std::ilogb(value) + bias;
  } else if (value != 0) {
    int exponent = std::max(std::ilogb(value), 1 - bias);
    // The leading one of a normal number carries into the exponent's field.
    bits = static_cast<uint64_t>(
               std::ldexp(std::abs(value), mantissaBits - exponent)) +
           (static_cast<uint64_t>(exponent + bias - 1) << mantissaBits);
    if (bits && value < 0)
      bits |= uint64_t{1} << (getBits() - 1);
  }
  std::memcpy(element, &bits, bytes);
}
