#include "Runtime/Call.h"

#include <cstring>

using namespace mlir::pcf::runtime;

std::span<std::byte> Call::getMemory(size_t value) const {
  return images.contains(value) ? images.at(value).getBytes()
                                : arrays[value].getBytes();
}

std::optional<Error> Call::collect() const {
  for (const auto &[index, image] : images)
    if (function->values[index].role != Role::Input &&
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
    if (!function.values[shapes.size() - 1].isSymbol())
      continue;
    if (!shape.empty())
      return Error{"argument " + std::to_string(shapes.size() - 1) +
                   " has shape " + toString(shape) + ", but is an index"};
    std::memcpy(&shape.emplace_back(), array.at(0), sizeof(int64_t));
  }
  Result<Symbols> symbols = bindSymbols(function, shapes);
  if (!symbols)
    return symbols.error();
  std::vector<Shape> strides;
  for (const Array &array : arguments) {
    std::vector<std::optional<int64_t>> known;
    for (const Size &stride : function.values[strides.size()].strides)
      known.push_back(stride.evaluate(*symbols));
    strides.push_back(chooseStrides(array.getShape(), known));
  }
  Result<Binding> binding = Binding::bind(function, shapes, strides);
  if (!binding)
    return binding.error();

  Call call{std::move(*binding), std::move(arguments)};
  for (size_t index = 0; index < function.values.size(); ++index) {
    const Value &value = function.values[index];
    if (!value.isArgument()) {
      Result<Array> array = Array::allocate(*value.type, call.shapes[index]);
      if (!array)
        return Error{value.name + ": " + array.error().message};
      call.arrays.push_back(std::move(*array));
    }
    if (!value.strides.empty() || value.type->isPacked()) {
      Result<Image> image = Image::of(
          call.arrays[index], value.isArgument() ? strides[index] : Shape());
      if (!image)
        return Error{(value.isArgument() ? "argument " + std::to_string(index)
                                         : value.name) +
                     ": " + image.error().message};
      // Where elements share a place, they all have the value that is there.
      image->copyTo(call.arrays[index]);
      call.images.emplace(index, std::move(*image));
    }
  }
  return call;
}

std::string Call::describeShapes() const {
  std::string text;
  for (size_t index = 0; index < function->countArguments(); ++index) {
    const Value &value = function->values[index];
    text += value.isSymbol() && symbols.at(value.name) >= 0
                ? std::to_string(symbols.at(value.name))
                : toString(arrays[index].getShape());
    text += ' ';
  }
  return text;
}

Result<std::vector<Array>>
mlir::pcf::runtime::makeRandomArguments(const Function &function,
                                        const RandomOptions &options) {
  Result<std::vector<Shape>> parsed = parseShapes(function, options.shapes);
  if (!parsed)
    return parsed.error();
  std::mt19937_64 random(options.seed);
  std::vector<Array> arguments;
  for (const Shape &shape : *parsed) {
    const Value &value = function.values[arguments.size()];
    bool isGiven = value.isSymbol() && shape.size() == 1;
    Result<Array> array =
        Array::allocate(*value.type, isGiven ? Shape() : shape);
    if (!array)
      return array.error();
    bool indexes = options.indexing
                       ? options.indexing->contains(arguments.size())
                       : value.type->bytes > 1;
    bool isFull = value.type->isFloat() ? options.fullPrecision : !indexes;
    if (isGiven)
      std::memcpy(array->at(0), shape.data(), sizeof(int64_t));
    else
      array->fillRandomly(random,
                          isFull ? Array::Range::Full : Array::Range::Small);
    arguments.push_back(std::move(*array));
  }
  return arguments;
}
