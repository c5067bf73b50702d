#ifndef PCF_RUNTIME_ARRAY_H
#define PCF_RUNTIME_ARRAY_H

#include "Runtime/ElementType.h"
#include "Runtime/Result.h"

#include <memory>
#include <optional>
#include <random>
#include <span>
#include <vector>

namespace mlir::pcf::runtime {

using Shape = std::vector<int64_t>;

/// As in `70x37`, or `-` for no dimensions.
std::string toString(const Shape &shape);

/// A dense, row-major array in host memory. It starts as zeros, and only the
/// pages that are touched take memory.
class Array {
public:
  static Result<Array> allocate(const ElementType &type, Shape shape);

  Result<Array> clone() const;
  /// A copy with f64 for any float.
  Result<Array> widen() const;

  const ElementType &getType() const { return *type; }
  const Shape &getShape() const { return shape; }
  size_t getCount() const { return count; }
  std::span<std::byte> getBytes() const {
    return {data.get(), count * type->bytes};
  }
  std::byte *at(size_t index) const { return data.get() + index * type->bytes; }

  double get(size_t index) const { return type->decode(at(index)); }

  /// Small floats are quarters, so that sums are exact in any order, and small
  /// integers are below 16, so that they can index. Full floats use all of
  /// their mantissa, and full integers their range. Floats are in [-1, 1].
  enum class Range : uint8_t { Small, Full };
  void fillRandomly(std::mt19937_64 &random, Range range);

private:
  struct Unmap {
    size_t bytes;
    void operator()(std::byte *address) const;
  };

  Array(const ElementType &type, Shape shape, size_t count,
        std::unique_ptr<std::byte, Unmap> data)
      : type(&type), shape(std::move(shape)), count(count),
        data(std::move(data)) {}

  const ElementType *type;
  Shape shape;
  size_t count;
  std::unique_ptr<std::byte, Unmap> data;
};

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_ARRAY_H
