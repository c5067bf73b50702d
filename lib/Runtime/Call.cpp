#include "Runtime/Call.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iterator>
#include <sstream>

using namespace mlir::pcf::runtime;

static bool isSymbol(const Value &value) {
  return value.role == Role::Scalar && value.type->name == "index";
}

/// The shape that `value` must have, as far as it is known.
static std::string describeShape(const Value &value, const Symbols &symbols) {
  std::string text;
  for (const Size &size : value.shape) {
    std::optional<int64_t> known = size.evaluate(symbols);
    text += (text.empty() ? "" : "x") + (known ? std::to_string(*known) : "?");
  }
  return text.empty() ? "-" : text;
}

Result<Symbols> mlir::pcf::runtime::bindSymbols(const Function &function,
                                                std::span<const Shape> shapes) {
  Symbols symbols;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const Value &value = function.values[index];
    const Shape &shape = shapes[index];
    if (isSymbol(value) && shape.size() == 1) {
      symbols[value.name] = shape.front();
      continue;
    }
    std::string expected = describeShape(value, symbols);
    if (!std::ranges::equal(value.shape, shape,
                            [&](const Size &size, int64_t actual) {
                              if (size.isSymbol())
                                symbols.try_emplace(size.name, actual);
                              return size.evaluate(symbols) == actual;
                            }))
      return Error{"argument " + std::to_string(index) + " has shape " +
                   toString(shape) + ", but must have " + expected};
  }
  return symbols;
}

static std::optional<Error> addImage(Call &call, size_t index) {
  const Value &value = call.function->values[index];
  const Array &array = call.arrays[index];
  if (value.strides.empty() && !value.type->isPacked())
    return std::nullopt;
  std::vector<std::optional<int64_t>> known;
  for (const Size &stride : value.strides)
    known.push_back(stride.evaluate(call.symbols));
  Shape strides = chooseStrides(array.getShape(), known);
  for (size_t dim = 0; dim < strides.size(); ++dim)
    if (value.strides[dim].isSymbol())
      call.symbols[value.strides[dim].name] = strides[dim];
  if (value.maxLeadingStride &&
      strides[strides.size() - 2] > value.maxLeadingStride)
    return Error{"its rows are " + std::to_string(strides[strides.size() - 2]) +
                 " elements apart, past the limit of " +
                 std::to_string(*value.maxLeadingStride) +
                 "; make that stride static"};
  Result<Image> image = Image::of(array, strides);
  if (!image)
    return image.error();
  call.images.emplace(index, std::move(*image));
  return std::nullopt;
}

std::span<std::byte> Call::getMemory(size_t value) const {
  return images.contains(value) ? images.at(value).getBytes()
                                : arrays[value].getBytes();
}

std::optional<Error> Call::collect() const {
  for (const auto &[index, image] : images)
    if (function->values[index].role == Role::Inout &&
        !image.copyTo(arrays[index]))
      return Error{"a kernel wrote between the elements of " +
                   function->values[index].name};
  return std::nullopt;
}

Result<Call> Call::bind(const Function &function,
                        std::vector<Array> arguments) {
  if (arguments.size() != function.countArguments())
    return Error{"@" + function.name + " takes " +
                 std::to_string(function.countArguments()) +
                 " arguments, but got " + std::to_string(arguments.size())};
  std::vector<Shape> shapes;
  for (const Array &array : arguments) {
    Shape &shape = shapes.emplace_back(array.getShape());
    if (!isSymbol(function.values[shapes.size() - 1]))
      continue;
    if (!shape.empty())
      return Error{"argument " + std::to_string(shapes.size() - 1) +
                   " has shape " + toString(shape) + ", but is an index"};
    std::memcpy(&shape.emplace_back(), array.at(0), sizeof(int64_t));
  }
  Result<Symbols> symbols = bindSymbols(function, shapes);
  if (!symbols)
    return symbols.error();
  Call call{&function, std::move(arguments), std::move(*symbols)};
  for (size_t index = 0; index < call.arrays.size(); ++index)
    if (std::optional<Error> error = addImage(call, index))
      return Error{"argument " + std::to_string(index) + ": " + error->message};

  // A size that cannot be worked out is negative, which no array or grid takes.
  auto evaluate = [&](const Size &size) {
    return size.evaluate(call.symbols).value_or(-1);
  };
  for (const Value &value :
       std::span(function.values).subspan(call.arrays.size())) {
    Shape shape;
    std::ranges::transform(value.shape, std::back_inserter(shape), evaluate);
    Result<Array> array = Array::allocate(*value.type, shape);
    if (!array)
      return Error{value.name + ": " + array.error().message};
    call.arrays.push_back(std::move(*array));
  }
  for (const Launch &launch : function.launches) {
    std::ranges::transform(launch.grid, call.grids.emplace_back().begin(),
                           evaluate);
    if (std::ranges::min(call.grids.back()) < 0)
      return Error{"these sizes give " + launch.kernel + " no valid grid"};
  }
  return call;
}

std::string Call::describeShapes() const {
  std::string text;
  for (size_t index = 0; index < function->countArguments(); ++index) {
    const Value &value = function->values[index];
    text += isSymbol(value) && symbols.at(value.name) >= 0
                ? std::to_string(symbols.at(value.name))
                : toString(arrays[index].getShape());
    text += ' ';
  }
  return text;
}

static std::optional<Shape> parseShape(const std::string &word) {
  Shape shape;
  std::istringstream parts(word == "-" ? "" : word + "x");
  for (std::string part; std::getline(parts, part, 'x');) {
    auto [end, error] = std::from_chars(part.data(), part.data() + part.size(),
                                        shape.emplace_back());
    if (error != std::errc() || end != part.data() + part.size() ||
        shape.back() < 0)
      return std::nullopt;
  }
  return shape;
}

Result<std::vector<Shape>>
mlir::pcf::runtime::parseShapes(const Function &function,
                                const std::string &text) {
  std::istringstream stream(text);
  std::vector<std::string> words{std::istream_iterator<std::string>(stream),
                                 {}};
  size_t count = function.countArguments();
  if (!words.empty() && words.size() != count)
    return Error{"--shapes has " + std::to_string(words.size()) +
                 " entries, but @" + function.name + " takes " +
                 std::to_string(count) + " arguments; write '-' for a scalar"};
  std::vector<Shape> shapes;
  for (size_t index = 0; index < count; ++index) {
    std::string word = words.empty() || words[index] == "-"
                           ? describeShape(function.values[index], {})
                           : words[index];
    std::optional<Shape> shape = parseShape(word);
    if (!shape)
      return Error{
          "argument " + std::to_string(index) + " has shape '" + word +
          "'; give the sizes of all arguments as in --shapes=\"70x37 37x50\""};
    shapes.push_back(*shape);
  }
  return shapes;
}

Result<std::vector<Array>>
mlir::pcf::runtime::makeRandomArguments(const Function &function,
                                        const std::string &shapes,
                                        uint64_t seed, bool fullPrecision) {
  Result<std::vector<Shape>> parsed = parseShapes(function, shapes);
  if (!parsed)
    return parsed.error();
  std::mt19937_64 random(seed);
  std::vector<Array> arguments;
  for (const Shape &shape : *parsed) {
    const Value &value = function.values[arguments.size()];
    bool isGiven = isSymbol(value) && shape.size() == 1;
    Result<Array> array =
        Array::allocate(*value.type, isGiven ? Shape() : shape);
    if (!array)
      return array.error();
    if (isGiven)
      std::memcpy(array->at(0), shape.data(), sizeof(int64_t));
    else
      array->fillRandomly(random, fullPrecision);
    arguments.push_back(std::move(*array));
  }
  return arguments;
}
