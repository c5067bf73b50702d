#include "Runtime/Binding.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <set>
#include <sstream>
#include <unordered_set>

using namespace mlir::pcf::runtime;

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
  if (shapes.size() != function.countArguments())
    return Error{"@" + function.name + " takes " +
                 std::to_string(function.countArguments()) +
                 " arguments, but got " + std::to_string(shapes.size())};
  Symbols symbols;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const Value &value = function.values[index];
    const Shape &shape = shapes[index];
    if (value.isSymbol() && shape.size() == 1) {
      symbols[value.name] = shape.front();
      continue;
    }
    std::string expected = describeShape(value, symbols);
    auto [wanted, given] = std::ranges::mismatch(
        value.shape, shape, [&](const Size &size, int64_t actual) {
          if (size.isSymbol())
            symbols.try_emplace(size.name, actual);
          return size.evaluate(symbols) == actual;
        });
    if (wanted == value.shape.end() && given == shape.end())
      continue;
    auto reason = value.shapeReasons.find(wanted - value.shape.begin());
    return Error{
        "argument " + std::to_string(index) + " has shape " + toString(shape) +
        ", but must have " + expected +
        (reason == value.shapeReasons.end() ? "" : ": " + reason->second)};
  }
  auto open = std::ranges::find_if(function.values, [&](const Value &value) {
    return value.isSymbol() && !symbols.contains(value.name);
  });
  for (const auto &[holds, message] : function.requirements) {
    std::optional<int64_t> result = holds.evaluate(symbols);
    if (!result && open != function.values.end())
      return Error{"argument " +
                   std::to_string(open - function.values.begin()) +
                   " is an index that sizes depend on; give its value"};
    if (result.value_or(0) == 0)
      return Error{"@" + function.name +
                   " cannot take these sizes: " + message};
  }
  return symbols;
}

/// Nothing if it is negative, or too large for any memory.
static std::optional<int64_t> countBytes(const Shape &shape,
                                         const ElementType &type) {
  constexpr int64_t kMaxBytes = int64_t{1} << 48;
  auto bytes = static_cast<int64_t>(type.bytes);
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      return std::nullopt;
  return bytes <= kMaxBytes ? std::optional(bytes) : std::nullopt;
}

static std::optional<Error> bindStrides(const Value &value, const Shape &shape,
                                        const Shape &given, Symbols &symbols) {
  Shape dense(shape.size(), 1);
  for (size_t dim = shape.size(); dim-- > 1;)
    dense[dim - 1] = dense[dim] * std::max<int64_t>(shape[dim], 1);
  const Shape &strides = given.empty() ? dense : given;
  bool isEmpty = std::ranges::count(shape, 0) != 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    Size wanted = value.strides.empty() ? Size{dense[dim]} : value.strides[dim];
    if (wanted.isSymbol())
      symbols.try_emplace(wanted.name, strides[dim]);
    if (wanted.evaluate(symbols) != strides[dim] && shape[dim] > 1 && !isEmpty)
      return Error{"the stride of its dimension " + std::to_string(dim) +
                   " is " + std::to_string(strides[dim]) + ", but must be " +
                   std::to_string(wanted.evaluate(symbols).value_or(0))};
  }
  if (!value.maxLeadingStride)
    return std::nullopt;
  int64_t leading = strides[strides.size() - 2];
  if (leading < 0 || leading > value.maxLeadingStride)
    return Error{"its rows are " + std::to_string(leading) +
                 " elements apart, past the limit of " +
                 std::to_string(*value.maxLeadingStride) +
                 "; make that stride static"};
  return std::nullopt;
}

Result<Binding> Binding::bind(const Function &function,
                              std::span<const Shape> shapes,
                              std::span<const Shape> strides) {
  Result<Symbols> symbols = bindSymbols(function, shapes);
  if (!symbols)
    return symbols.error();
  Binding binding{&function, std::move(*symbols)};
  // A size that cannot be worked out is negative, which no array or grid takes.
  auto evaluate = [&](const Size &size) {
    return size.evaluate(binding.symbols).value_or(-1);
  };
  for (const Value &value : function.values) {
    size_t index = binding.shapes.size();
    Shape &shape = binding.shapes.emplace_back();
    std::ranges::transform(value.shape, std::back_inserter(shape), evaluate);
    if (!countBytes(shape, *value.type))
      return Error{value.name + ": cannot have an array of " + toString(shape) +
                   " " + std::string(value.type->name)};
    if (!value.isArgument())
      continue;
    if (std::optional<Error> error =
            bindStrides(value, shape, strides[index], binding.symbols))
      return Error{"argument " + std::to_string(index) + ": " + error->message};
  }
  // A launch that is skipped has an empty grid, and its maps need not suit
  // these sizes.
  std::set<std::string> needed;
  for (const Launch &launch : function.launches) {
    std::array<int64_t, 3> &grid = binding.grids.emplace_back();
    if (evaluate(launch.when) == 0)
      continue;
    needed.insert(launch.arguments.begin(), launch.arguments.end());
    std::ranges::transform(launch.grid, grid.begin(), evaluate);
    if (std::ranges::min(grid) < 0 || std::ranges::max(grid) > INT32_MAX)
      return Error{"these sizes give " + launch.kernel + " no valid grid"};
  }
  for (const TileMap &map : function.tileMaps) {
    if (!needed.contains(map.name))
      continue;
    TileView &view = binding.views[map.name];
    view.value = binding.find(map.value);
    view.elementBytes =
        static_cast<int64_t>(function.values[view.value].type->bytes);
    view.offset = evaluate(map.offset);
    std::ranges::transform(map.sizes, std::back_inserter(view.sizes), evaluate);
    std::ranges::transform(map.strides, std::back_inserter(view.strides),
                           evaluate);
    view.box = map.box;
    if (std::ranges::min(view.sizes) < 0 ||
        std::ranges::max(view.sizes) > INT32_MAX)
      return Error{map.value + " is copied in tiles, so its sizes must be "
                               "below 2^31; split the call"};
  }
  return binding;
}

size_t Binding::getBytes(size_t value) const {
  return countBytes(shapes[value], *function->values[value].type).value_or(0);
}

size_t Binding::find(const std::string &name) const {
  return std::ranges::find(function->values, name, &Value::name) -
         function->values.begin();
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

bool Binding::isLaunched(size_t launch) const {
  return std::ranges::min(grids[launch]) != 0;
}

std::vector<bool> Binding::findUsed() const {
  std::unordered_set<std::string_view> names;
  for (size_t launch = 0; launch < grids.size(); ++launch) {
    if (!isLaunched(launch))
      continue;
    for (const std::string &argument : function->launches[launch].arguments) {
      auto view = views.find(argument);
      names.insert(view == views.end()
                       ? argument
                       : function->values[view->second.value].name);
    }
  }
  std::vector<bool> used;
  used.reserve(function->values.size());
  for (const Value &value : function->values)
    used.push_back(names.contains(value.name));
  return used;
}
