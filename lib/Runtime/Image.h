#ifndef PCF_RUNTIME_IMAGE_H
#define PCF_RUNTIME_IMAGE_H

#include "Runtime/Array.h"

namespace mlir::pcf::runtime {

/// An array as a kernel gets it, where that is not as an `Array` has it: with
/// strides, or with two elements in a byte.
class Image {
public:
  /// `strides` are in elements, and empty for a dense array.
  static Result<Image> of(const Array &array, const Shape &strides);

  /// From the first element to the end of the last.
  std::span<std::byte> getBytes() const { return memory.getBytes(); }
  /// Copies the elements back. Gives false if a byte between them has changed.
  bool copyTo(const Array &array) const;

private:
  Image(Array memory, Shape strides)
      : memory(std::move(memory)), strides(std::move(strides)) {}

  Array memory;
  Shape strides;
};

/// The strides that a test gives an array. Each that is not `known` leaves a
/// gap of a few elements, so that rows are misaligned and a stray write shows.
Shape chooseStrides(const Shape &shape,
                    const std::vector<std::optional<int64_t>> &known);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_IMAGE_H
