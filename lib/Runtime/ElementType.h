#ifndef PCF_RUNTIME_ELEMENTTYPE_H
#define PCF_RUNTIME_ELEMENTTYPE_H

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mlir::pcf::runtime {

/// A type that a manifest can name, and how its bits stand for numbers.
struct ElementType {
  /// What a float format does with the codes that are no numbers.
  enum class Kind : uint8_t {
    Integer,
    Ieee,
    FiniteWithNan,
    FiniteWithUnsignedZero,
    Finite,
    /// Without a sign or a zero, and with one NaN.
    PowerOfTwo
  };

  std::string_view name;
  size_t bytes;
  Kind kind;
  int mantissaBits = 0, bias = 0;

  bool isFloat() const { return kind != Kind::Integer; }
  /// Whether two elements share a byte on a device. An `Array` has one in each.
  bool isPacked() const { return name == "i4" || name == "f4E2M1FN"; }
  size_t getBits() const { return isPacked() ? 4 : 8 * bytes; }
  /// What it is in a program whose floats are all f64.
  const ElementType &getWide() const {
    return isFloat() ? *find("f64") : *this;
  }
  double decode(const void *element) const;
  /// `value` must be finite and in range; it is rounded towards zero.
  void encode(double value, void *element) const;

  /// Null if there is none of that name.
  static const ElementType *find(std::string_view name);
};

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_ELEMENTTYPE_H
