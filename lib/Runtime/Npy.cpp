#include "Runtime/Npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

using namespace mlir::pcf::runtime;

constexpr std::string_view kMagic = "\x93NUMPY";

/// The letters by which NumPy may call `type`, the usual one first.
static std::string_view getKinds(const ElementType &type) {
  if (type.name == "i1")
    return "b";
  if (!type.isFloat())
    return type.isPacked() ? "iuV" : "iu";
  if (type.name == "f8E5M2")
    return "Vuf";
  return type.name == "bf16" || type.bytes == 1 ? "Vu" : "f";
}

/// What follows a key of the header's dictionary.
static std::string_view findValue(std::string_view header,
                                  std::string_view key) {
  size_t position = header.find(key);
  if (position != std::string_view::npos)
    position = header.find_first_not_of("'\": ", position + key.size());
  return position == std::string_view::npos ? std::string_view()
                                            : header.substr(position);
}

static std::optional<Shape> parseShape(std::string_view text) {
  if (!text.starts_with('('))
    return std::nullopt;
  Shape shape;
  for (text.remove_prefix(1); !text.starts_with(')');) {
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(),
                                        shape.emplace_back());
    size_t next = text.find_first_not_of("L, ", end - text.data());
    if (error != std::errc() || next == std::string_view::npos)
      return std::nullopt;
    text.remove_prefix(next);
  }
  return shape;
}

static void copyFromFortranOrder(std::string_view source, const Array &array) {
  const Shape &shape = array.getShape();
  size_t bytes = array.getType().bytes;
  for (size_t index = 0; index < array.getCount(); ++index) {
    size_t target = 0, rest = index;
    for (int64_t size : shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    std::memcpy(array.at(target), &source[index * bytes], bytes);
  }
}

Result<Array> mlir::pcf::runtime::parseNpy(std::string_view contents,
                                           const ElementType &type) {
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (!contents.starts_with(kMagic) || contents.size() < kLengthOffset + 4)
    return Error{"it is not a .npy file; write it with numpy.save"};
  size_t lengthBytes = contents[kMagic.size()] == 1 ? 2 : 4, length = 0;
  std::memcpy(&length, contents.data() + kLengthOffset, lengthBytes);
  contents.remove_prefix(kLengthOffset + lengthBytes);
  std::string_view header = contents.substr(0, length);
  std::optional<Shape> shape = parseShape(findValue(header, "shape"));
  std::string_view descriptor = findValue(header, "descr");
  descriptor = descriptor.substr(0, descriptor.find_first_of("'\""));
  if (header.size() < length || !shape || descriptor.size() < 3)
    return Error{"its .npy header is damaged"};

  std::string_view kinds = getKinds(type);
  if (kinds.find(descriptor[1]) == std::string_view::npos ||
      descriptor.substr(2) != std::to_string(type.bytes))
    return Error{"its type is '" + std::string(descriptor) +
                 "', but the argument is " + std::string(type.name) +
                 "; save it as '<" + kinds.front() +
                 std::to_string(type.bytes) + "'"};
  contents.remove_prefix(length);
  Result<Array> array = Array::allocate(type, *shape);
  if (!array)
    return array;
  if (contents.size() < array->getBytes().size())
    return Error{"it is cut short: " + toString(*shape) + " needs " +
                 std::to_string(array->getBytes().size()) +
                 " bytes, but there are " + std::to_string(contents.size())};

  if (findValue(header, "fortran_order").starts_with("True"))
    copyFromFortranOrder(contents, *array);
  else
    std::memcpy(array->at(0), contents.data(), array->getBytes().size());
  for (size_t index = 0; descriptor.front() == '>' && index < array->getCount();
       ++index)
    std::reverse(array->at(index), array->at(index + 1));
  // The bits may stand for a signed number or an unsigned one. The int4 of
  // ml_dtypes has no others.
  for (size_t index = 0;
       type.isPacked() && descriptor[1] != 'V' && index < array->getCount();
       ++index) {
    int number = std::to_integer<int>(*array->at(index));
    number -= descriptor[1] == 'i' && number > INT8_MAX ? 256 : 0;
    if (number < -8 || number > 15)
      return Error{"its element " + std::to_string(index) + " is " +
                   std::to_string(number) + ", which is out of range for " +
                   std::string(type.name) +
                   "; give one number from -8 to 15 in each byte"};
  }
  return array;
}

std::string mlir::pcf::runtime::printNpy(const Array &array) {
  constexpr size_t kAlignment = 64, kPrefixBytes = kMagic.size() + 4;
  const ElementType &type = array.getType();
  std::string header = std::string("{'descr': '<") + getKinds(type).front() +
                       std::to_string(type.bytes) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t size : array.getShape())
    header += std::to_string(size) + ", ";
  header += "), }";
  header
      .append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ')
      .push_back('\n');

  std::string contents(kMagic);
  contents += {1, 0, static_cast<char>(header.size()),
               static_cast<char>(header.size() >> 8)};
  contents += header;
  return contents.append(reinterpret_cast<const char *>(array.at(0)),
                         array.getBytes().size());
}
