#include "Runtime/Image.h"

#include <algorithm>
#include <cstring>

using namespace mlir::pcf::runtime;

/// A NaN in most formats.
constexpr std::byte kGap{0xFF};

static size_t locate(size_t index, const Shape &shape, const Shape &strides) {
  size_t offset = 0;
  for (size_t dim = strides.size(); dim--; index /= shape[dim])
    offset += index % shape[dim] * strides[dim];
  return strides.empty() ? index : offset;
}

Shape mlir::pcf::runtime::chooseStrides(
    const Shape &shape, const std::vector<std::optional<int64_t>> &known) {
  constexpr int64_t kGapElements = 3;
  // The span of the known strides comes first, whichever dimensions have them.
  int64_t span = 1;
  Shape strides(known.size());
  for (bool takesKnown : {true, false})
    for (size_t dim = known.size(); dim--;)
      if (known[dim].has_value() == takesKnown) {
        strides[dim] = known[dim].value_or(span + kGapElements);
        span += strides[dim] * std::max<int64_t>(shape[dim] - 1, 0);
      }
  return strides;
}

Result<Image> Image::of(const Array &array, const Shape &strides) {
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; }))
    return Error{"cannot make an array with a negative stride"};
  const ElementType &type = array.getType();
  size_t count = array.getCount();
  size_t span = count ? locate(count - 1, array.getShape(), strides) + 1 : 0;
  Result<Array> memory = Array::allocate(
      type, {static_cast<int64_t>(type.isPacked() ? (span + 1) / 2 : span)});
  if (!memory)
    return memory.error();
  if (!type.isPacked())
    std::ranges::fill(memory->getBytes(), kGap);
  for (size_t index = 0; index < count; ++index) {
    size_t offset = locate(index, array.getShape(), strides);
    if (type.isPacked())
      *memory->at(offset / 2) |= (*array.at(index) & std::byte{15})
                                 << offset % 2 * 4;
    else
      std::memcpy(memory->at(offset), array.at(index), type.bytes);
  }
  return Image(std::move(*memory), strides);
}

bool Image::copyTo(const Array &array) const {
  size_t bytes = array.getType().bytes;
  std::vector<bool> isElement(memory.getCount());
  for (size_t index = 0; index < array.getCount(); ++index) {
    size_t offset = locate(index, array.getShape(), strides);
    bool isPacked = array.getType().isPacked();
    if (isPacked)
      *array.at(index) =
          *memory.at(offset / 2) >> offset % 2 * 4 & std::byte{15};
    else
      std::memcpy(array.at(index), memory.at(offset), bytes);
    isElement[isPacked ? offset / 2 : offset] = true;
  }
  for (size_t offset = 0; offset < isElement.size(); ++offset)
    if (!isElement[offset] &&
        std::any_of(memory.at(offset), memory.at(offset + 1),
                    [](std::byte byte) { return byte != kGap; }))
      return false;
  return true;
}
